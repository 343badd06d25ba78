//! A directory and a store in which to run the binary.

use std::cell::RefCell;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::Rc;
use std::time::{Duration, Instant};
use std::{env, fs};

use hbpage_testbed::{Cluster, Proxy, Table};
use serde_json::Value;

/// Makes two tests of each function: one on the embedded store and one on HBase.
macro_rules! on_both_stores {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            #[test]
            fn embedded() {
                super::$name(&$crate::support::Scratch::new());
            }

            #[test]
            #[ignore = "needs HBase"]
            fn hbase() {
                super::$name(&$crate::support::Scratch::on_hbase());
            }
        }
    )*};
}

pub fn checkout() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// The Java library, as `testbed/jar build` leaves it.
pub fn jar() -> PathBuf {
    let version = env!("CARGO_PKG_VERSION");
    let jar = checkout().join(format!("target/java/hbpage-{version}.jar"));
    assert!(jar.exists(), "run `testbed/jar build` first");
    jar
}

/// A temporary directory that holds copies of `layouts/` and `examples/`.
pub struct Scratch {
    directory: tempfile::TempDir,
    cluster: Option<Cluster>,
    tables: RefCell<Vec<Rc<Table>>>,
}

pub struct Output {
    pub stdout: String,
    pub stderr: String,
}

impl Scratch {
    /// With the default store, `hbpage.db`.
    pub fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        for folder in ["layouts", "examples"] {
            fs::create_dir(directory.path().join(folder)).unwrap();
            for file in fs::read_dir(checkout().join(folder))
                .unwrap()
                .map(Result::unwrap)
            {
                if file.path().is_file() {
                    fs::copy(
                        file.path(),
                        directory.path().join(folder).join(file.file_name()),
                    )
                    .unwrap();
                }
            }
        }
        Self {
            directory,
            cluster: None,
            tables: RefCell::default(),
        }
    }

    /// With `HBPAGE_STORE` set to the shared cluster.
    pub fn on_hbase() -> Self {
        Self::on(Cluster::shared())
    }

    pub fn on(cluster: Cluster) -> Self {
        Self {
            cluster: Some(cluster),
            ..Self::new()
        }
    }

    /// A table name that no other test uses. On HBase the table is dropped afterwards.
    pub fn table(&self, topic: &str) -> String {
        let Some(cluster) = &self.cluster else {
            return topic.into();
        };
        let table = Rc::new(cluster.table(topic));
        self.tables.borrow_mut().push(table.clone());
        table.name().into()
    }

    /// Has a table of this name dropped afterwards, if the store is HBase.
    pub fn adopt(&self, name: &str) -> Option<Rc<Table>> {
        let table = Rc::new(self.cluster.as_ref()?.table_named(name));
        self.tables.borrow_mut().push(table.clone());
        Some(table)
    }

    /// The table named last, as Apache's client sees it.
    pub fn java(&self) -> Rc<Table> {
        self.tables
            .borrow()
            .last()
            .expect("a table on HBase")
            .clone()
    }

    /// Writes `NAME.toml` for a fresh table: `body` is all of a layout but its `table`.
    pub fn layout(&self, name: &str, body: &str) {
        self.write(
            &format!("{name}.toml"),
            format!("table = \"{}\"\n{body}", self.table(name)),
        );
    }

    /// Writes `NAME.toml` as a copy of `layouts/NAME.toml`, for a fresh table.
    pub fn example_layout(&self, name: &str) {
        let example = self.read(&format!("layouts/{name}.toml"));
        let body: Vec<_> = example
            .lines()
            .filter(|line| !line.starts_with("table"))
            .collect();
        self.layout(name, &body.join("\n"));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn program(&self, program: &str) -> Command {
        let mut path = OsString::from(Path::new(env!("CARGO_BIN_EXE_hbpage")).parent().unwrap());
        path.extend([":".into(), env::var_os("PATH").unwrap()]);
        let mut command = Command::new(program);
        (command.current_dir(self.directory.path()))
            .env("PATH", path)
            .env("XDG_CACHE_HOME", self.path("cache"))
            .env(
                "HBPAGE_STORE",
                self.cluster.as_ref().map_or("", |cluster| cluster.zk_uri()),
            );
        command
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program("hbpage");
        command.args(args);
        command
    }

    /// A line for bash, with `hbpage` on its PATH.
    pub fn shell(&self, line: &str) -> Command {
        let mut command = self.program("bash");
        command.args(["-o", "pipefail", "-c", line]);
        command
    }

    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> Output {
        exits_with(0, self.command(args))
    }

    /// Checks the exit code and that no data was printed, and gives the message.
    #[track_caller]
    pub fn fails(&self, code: i32, args: &[&str]) -> String {
        only_message(exits_with(code, self.command(args)))
    }

    /// Like [`ok`](Self::ok), for a line of shell.
    #[track_caller]
    pub fn sh(&self, line: &str) -> Output {
        exits_with(0, self.shell(line))
    }

    /// Like [`fails`](Self::fails), for a line of shell.
    #[track_caller]
    pub fn sh_fails(&self, code: i32, line: &str) -> String {
        only_message(exits_with(code, self.shell(line)))
    }

    /// Loads text into the table of `LAYOUT.toml`, and gives what `load` said.
    #[track_caller]
    pub fn load(&self, layout: &str, records: impl AsRef<[u8]>) -> String {
        self.write("input", records);
        self.ok(&["load", &format!("{layout}.toml"), "input"])
            .stderr
    }

    /// The page that `hbpage page ARGS` gives.
    #[track_caller]
    pub fn page(&self, args: &str) -> Value {
        serde_json::from_str(&self.sh(&format!("hbpage page {args} --format json")).stdout).unwrap()
    }

    /// Every page, from the first, by next cursors.
    #[track_caller]
    pub fn walk(&self, args: &str) -> Vec<Value> {
        let mut pages = vec![self.page(args)];
        while let Some(next) = pages[pages.len() - 1]["next"].as_str() {
            pages.push(self.page(&format!("{args} --cursor {next}")));
        }
        pages
    }

    #[track_caller]
    pub fn count(&self, args: &str) -> u64 {
        self.sh(&format!("hbpage count {args}"))
            .stdout
            .trim_end()
            .parse()
            .unwrap()
    }
}

#[track_caller]
fn exits_with(code: i32, mut command: Command) -> Output {
    let output = command.output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    let args: Vec<_> = command.get_args().collect();
    assert_eq!(
        output.status.code(),
        Some(code),
        "{args:?}\n{stdout}{stderr}"
    );
    Output { stdout, stderr }
}

#[track_caller]
fn only_message(output: Output) -> String {
    assert_eq!(output.stdout, "");
    assert_has(&output.stderr, &["error: "]);
    output.stderr
}

/// One field of each row of some pages, with a space between rows.
pub fn field<'a>(pages: impl IntoIterator<Item = &'a Value>, name: &str) -> String {
    let rows = pages
        .into_iter()
        .flat_map(|page| page["rows"].as_array().unwrap());
    let text = |value: &Value| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), String::from)
    };
    rows.map(|row| text(&row[name]))
        .collect::<Vec<_>>()
        .join(" ")
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// The flags that send a command through `proxy`, each after a space.
pub fn through(proxy: &Proxy) -> String {
    let flag = |(name, address)| format!(" --resolve {name}={address}");
    proxy.routes().into_iter().map(flag).collect()
}
