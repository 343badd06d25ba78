//! Runs the `console` blocks of the README and the docs.
//!
//! Each file gets a scratch directory in which `hbpage demo` has run. A line that starts with `$ `
//! is a command for bash, and the lines below it are what it prints, on either stream; if there
//! are none, anything may be printed. It must succeed, unless one of them starts with `error`.
//! `...` stands for any text within a line or, alone on its line, for any number of lines.
//!
//! A block that opens with `# NAME.toml`, `# NAME.py` or `// NAME.java` is saved so. A command that ends in ` &`
//! is a server, which runs until the page ends and is reached as `localhost:8080`.
//!
//! A guide that holds `<!-- needs HBase -->` runs on the shared cluster instead: see [`on_hbase`].

use std::fs;
use std::path::{Path, PathBuf};

use hbpage_testbed::Cluster;

use crate::serve::Served;
use crate::support::{Scratch, checkout, jar};

/// Pairs of a name in the manual and the real one that a test uses in its place.
type StandIns = Vec<(&'static str, String)>;

#[derive(Debug, PartialEq)]
struct Example<'a> {
    line: usize,
    command: String,
    shown: Vec<&'a str>,
}

fn examples(markdown: &str) -> Vec<Example<'_>> {
    let mut examples: Vec<Example<'_>> = Vec::new();
    let (mut in_console, mut has_command) = (false, false);
    for (line, text) in (1..).zip(markdown.lines()) {
        if let Some(language) = text.trim_start().strip_prefix("```") {
            (in_console, has_command) = (language.trim() == "console", false);
            let block = markdown.lines().skip(line);
            let block = Vec::from_iter(block.take_while(|text| *text != "```"));
            if matches!(language, "toml" | "python" | "java")
                && let Some(("#" | "//", name)) = block[0].split_once(' ')
                && [".toml", ".py", ".java"]
                    .iter()
                    .any(|it| name.ends_with(it))
            {
                examples.push(Example {
                    line,
                    command: format!("cat > {name} <<'END'\n{}\nEND", block.join("\n")),
                    shown: Vec::new(),
                });
            }
        } else if !in_console {
        } else if let Some(command) = text.strip_prefix("$ ") {
            has_command = true;
            examples.push(Example {
                line,
                command: command.into(),
                shown: Vec::new(),
            });
        } else {
            assert!(
                has_command,
                "line {line}: a console block must open with `$ `"
            );
            let example = examples.last_mut().unwrap();
            match example.shown.is_empty() && example.command.ends_with('\\') {
                true => example.command += &format!("\n{text}"),
                false => example.shown.push(text),
            }
        }
    }
    examples
}

fn line_matches(shown: &str, printed: &str) -> bool {
    let Some((head, tail)) = shown.split_once("...") else {
        return shown == printed;
    };
    printed.strip_prefix(head).is_some_and(|rest| {
        (0..=rest.len()).any(|at| rest.get(at..).is_some_and(|rest| line_matches(tail, rest)))
    })
}

fn lines_match(shown: &[&str], printed: &[&str]) -> bool {
    match (shown, printed) {
        ([], printed) => printed.is_empty(),
        (["...", shown @ ..], _) => {
            (0..=printed.len()).any(|at| lines_match(shown, &printed[at..]))
        }
        ([first, shown @ ..], [line, printed @ ..]) => {
            line_matches(first, line) && lines_match(shown, printed)
        }
        (_, []) => false,
    }
}

fn output_matches(shown: &str, printed: &str) -> bool {
    let [shown, printed] = [shown, printed].map(|text| {
        text.trim_end()
            .lines()
            .map(str::trim_end)
            .collect::<Vec<_>>()
    });
    shown.is_empty() || lines_match(&shown, &printed)
}

/// What is wrong with the example, if anything.
fn fault(dir: &Scratch, example: &Example<'_>, stand_ins: &StandIns) -> Option<String> {
    let command = (stand_ins.iter()).fold(example.command.clone(), |text, (name, real)| {
        text.replace(name, real)
    });
    let output = dir
        .shell(&format!("exec 2>&1\n{command}"))
        .output()
        .unwrap();
    let printed = String::from_utf8_lossy(&output.stdout).into_owned();
    let printed = (stand_ins.iter()).fold(printed, |text, (name, real)| text.replace(real, name));
    let shown = example.shown.join("\n");
    let should_fail = example.shown.iter().any(|line| line.starts_with("error"));
    let is_sound = output.status.success() != should_fail && output_matches(&shown, &printed);
    (!is_sound).then(|| {
        format!(
            "$ {}\n{shown}\n--- but with {}, it printed ---\n{printed}",
            example.command, output.status
        )
    })
}

fn pages_in(folder: &str) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(checkout().join(folder)).unwrap();
    let paths = entries.map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "md"))
}

/// A directory whose store is the shared cluster, with `hbase-site.xml` beside `layouts/`.
///
/// Apache's client has filled `order_his`, the table of `layouts/orders.toml`, with 300 orders for
/// each of the users `u1` to `u20`. `hdfs://nn:8020/hbase` is the cluster's root directory.
/// `payment_log` is a table for the guide to make. Begin the name of a snapshot with `order_his`,
/// which makes it unique.
fn on_hbase() -> (Scratch, StandIns) {
    let (dir, cluster) = (Scratch::on_hbase(), Cluster::shared());
    let table = dir.table("guide");
    dir.java().create_split(&["d"], ["u13", "u2", "u6"]);
    dir.java().write_orders(20, 300);
    let layout = dir.read("layouts/orders.toml");
    dir.write("layouts/orders.toml", layout.replace("order_his", &table));
    fs::copy(cluster.site_xml(), dir.path("hbase-site.xml")).unwrap();
    let root = format!("file://{}/root", cluster.directory().display());
    let python = checkout().join("target/python-env/bin/python");
    let stand_ins = vec![
        ("order_his", table),
        ("payment_log", dir.table("guide")),
        ("hbase+zk://zk1:2181/hbase", cluster.zk_uri().into()),
        ("hdfs://nn:8020/hbase", root),
        ("python3", python.display().to_string()),
        ("java/target/hbpage-0.1.0.jar", jar().display().to_string()),
    ];
    (dir, stand_ins)
}

fn after_demo() -> (Scratch, StandIns) {
    let dir = Scratch::new();
    dir.ok(&["demo"]);
    (dir, Vec::new())
}

/// Runs a page's examples in order. Gives how many there are, and what is wrong with them.
fn run_page(path: &Path) -> (usize, Vec<String>) {
    let markdown = fs::read_to_string(path).unwrap();
    let examples = examples(&markdown);
    if examples.is_empty() {
        return (0, Vec::new());
    }
    let (dir, mut stand_ins) = match markdown.contains("<!-- needs HBase -->") {
        true => on_hbase(),
        false => after_demo(),
    };
    let (mut faults, mut servers) = (Vec::new(), Vec::new());
    for example in &examples {
        if let Some(command) = example.command.strip_suffix(" &") {
            let server = Served::start(&dir, command);
            stand_ins.push(("localhost:8080", server.address.clone()));
            servers.push(server);
        } else if let Some(fault) = fault(&dir, example, &stand_ins) {
            let name = path.file_name().unwrap().display();
            faults.push(format!("{name}:{}\n{fault}", example.line));
        }
    }
    (examples.len(), faults)
}

#[test]
fn every_console_block_does_what_it_shows() {
    let pages = pages_in("").chain(pages_in("docs"));
    let (commands, faults): (Vec<_>, Vec<_>) = pages.map(|page| run_page(&page)).unzip();
    let (commands, faults) = (commands.iter().sum::<usize>(), faults.concat());
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(commands > 0);
}

#[test]
#[ignore = "needs HBase and curl"]
fn every_guide_does_what_it_shows() {
    let guides = pages_in("docs/guides");
    let (commands, faults): (Vec<_>, Vec<_>) = guides.map(|guide| run_page(&guide)).unzip();
    let faults = faults.concat();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(commands.len() >= 3 && !commands.contains(&0));
}

/// The anchor that GitHub gives a heading.
fn anchor(heading: &str) -> String {
    let mut anchor = heading.trim_start_matches('#').trim().replace(' ', "-");
    anchor.retain(|it| it.is_alphanumeric() || "-_".contains(it));
    anchor.to_lowercase()
}

#[test]
fn every_link_leads_somewhere() {
    let (mut links, mut broken) = (0, Vec::new());
    for page in ["", "docs", "docs/guides"].into_iter().flat_map(pages_in) {
        for rest in fs::read_to_string(&page).unwrap().split("](").skip(1) {
            let (link, _) = rest.split_once(')').unwrap();
            if link.starts_with("https://") {
                continue;
            }
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let target = match file {
                "" => page.clone(),
                _ => page.parent().unwrap().join(file),
            };
            let has_heading = || {
                let text = fs::read_to_string(&target).unwrap();
                (text.lines()).any(|line| line.starts_with('#') && anchor(line) == wanted)
            };
            links += 1;
            if !(target.exists() && (wanted.is_empty() || has_heading())) {
                broken.push(format!("{}: {link}", page.file_name().unwrap().display()));
            }
        }
    }
    assert!(broken.is_empty(), "{}", broken.join("\n"));
    assert!(links > 100);
}

#[test]
fn a_block_that_shows_something_else_is_caught() {
    let dir = Scratch::new();
    let is_sound = |block: &str| {
        let markdown = format!("```sh\n$ false\n```\n```console\n{block}\n```\n$ false");
        examples(&markdown)
            .iter()
            .all(|example| fault(&dir, example, &Vec::new()).is_none())
    };
    for block in [
        "$ seq 9",
        "$ seq 9 \\\n  | tail -1\n9\n\n$ true",
        "$ seq 9\n1\n...\n9",
        "$ echo took 12 ms >&2\ntook ... ms",
        "$ echo error: no; false\nerror: ...",
    ] {
        assert!(is_sound(block), "{block}");
    }
    for block in [
        "$ false",
        "$ false | cat",
        "$ seq 3\n1\n2",
        "$ seq 9\n...\n8",
        "$ seq 2\n1...2",
        "$ echo error: no\nerror: no",
    ] {
        assert!(!is_sound(block), "{block}");
    }
}
