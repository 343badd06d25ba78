//! The binary against an HBase with Kerberos, TLS and access control.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Child, Stdio};
use std::sync::{Arc, LazyLock, Mutex};
use std::thread;
use std::time::Duration;

use hbpage_testbed::{Cell, Cluster, Secured, Table};

use crate::support::{Scratch, assert_has, wait_until};

const ROWS: usize = 3000;

/// A region on each server. `reader` and `brief` may read it, and no more.
static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let cluster = &Secured::get().cluster;
    let table = cluster.table("secure");
    table.create_split(&["d"], ["k1500"]);
    let cell = |n| Cell::new(format!("k{n:04}"), "d:v", format!("confidential {n}"));
    table.put(&(0..ROWS).map(cell).collect::<Vec<_>>());
    if table.regions()[0].server == table.regions()[1].server {
        table.move_region("k0000");
    }
    for user in ["reader", "brief"] {
        cluster.call("Access.grantRead", [table.name(), user]);
    }
    let count = "hbpage count t.toml -D hbase.client.keytab.file=$S/brief.keytab";
    let user = User::of_table(table.name(), "none");
    wait_until("the grants arrive", || {
        user.dir
            .shell(&user.line(count))
            .output()
            .unwrap()
            .status
            .success()
    });
    table
});

/// A shell with a ticket cache, the cluster as its store, and `$S` for the realm's files.
struct User {
    dir: Scratch,
    exports: String,
}

impl User {
    fn new(ticket: &str) -> Self {
        Self::of_table(TABLE.name(), ticket)
    }

    fn of_table(table: &str, ticket: &str) -> Self {
        let (secured, dir) = (Secured::get(), Scratch::new());
        let fields = "[fields]\nk = { type = 'text' }\nv = { type = 'text', column = 'd:v' }";
        dir.write(
            "t.toml",
            format!("table = '{table}'\nkey = '{{k}}'\n{fields}"),
        );
        let exports = format!(
            "S={}; export KRB5_CONFIG=$S/krb5.conf KRB5CCNAME=$S/{ticket}.ticket HBPAGE_STORE={}",
            secured.file(""),
            secured.cluster.site_xml().display()
        );
        Self { dir, exports }
    }

    fn line(&self, command: &str) -> String {
        format!("{}; {command}", self.exports)
    }

    #[track_caller]
    fn run(&self, command: &str) -> String {
        self.dir.sh(&self.line(command)).stdout
    }

    #[track_caller]
    fn reads_with(&self, flags: &str) {
        assert_eq!(
            self.run(&format!("hbpage count t.toml {flags}")),
            format!("{ROWS}\n")
        );
    }

    /// Also checks that the refusal was not retried.
    #[track_caller]
    fn is_refused_with(&self, flags: &str, code: i32, parts: &[&str]) {
        let page = self.line(&format!("hbpage page t.toml {flags}"));
        let message = self.dir.sh_fails(code, &page);
        assert_has(&message, parts);
        assert!(!message.contains("gave up"), "{message}");
    }
}

/// Forwards to every region server and records what they send. It may alter one row on the way.
struct Tap {
    flags: String,
    seen: Arc<Mutex<Vec<u8>>>,
}

impl Tap {
    fn new(alters: bool) -> Self {
        let seen = Arc::new(Mutex::new(Vec::new()));
        let mut flags = String::new();
        for server in Secured::get().cluster.servers() {
            let listener = TcpListener::bind("127.0.0.1:0").unwrap();
            flags += &format!(" --resolve {server}={}", listener.local_addr().unwrap());
            let seen = Arc::clone(&seen);
            thread::spawn(move || {
                for client in listener.incoming().flatten() {
                    let (server, seen) = (TcpStream::connect(&server).unwrap(), Arc::clone(&seen));
                    thread::spawn(move || Self::forward(&client, &server, &seen, alters));
                }
            });
        }
        Self { flags, seen }
    }

    fn forward(
        mut client: &TcpStream,
        mut server: &TcpStream,
        seen: &Mutex<Vec<u8>>,
        alters: bool,
    ) {
        thread::scope(|scope| {
            scope.spawn(move || {
                let _ = io::copy(&mut client, &mut server);
                server.shutdown(Shutdown::Both)
            });
            let mut buffer = [0; 1 << 16];
            while let Ok(length @ 1..) = server.read(&mut buffer) {
                seen.lock().unwrap().extend(&buffer[..length]);
                if let Some(place) = Self::find_row(&buffer[..length]).filter(|_| alters) {
                    buffer[place] = b'C';
                }
                let _ = client.write_all(&buffer[..length]);
            }
        });
    }

    fn find_row(bytes: &[u8]) -> Option<usize> {
        bytes
            .windows(12)
            .position(|window| window == b"confidential")
    }

    fn saw_a_row(&self) -> bool {
        let seen = self.seen.lock().unwrap();
        assert!(!seen.is_empty());
        Self::find_row(&seen).is_some()
    }
}

#[test]
#[ignore = "needs HBase"]
fn read_permission_is_enough_to_page_count_and_export_at_every_level() {
    let reader = User::new("reader");
    let rows = (0..ROWS).map(|n| format!("k{n:04},confidential {n}"));
    let csv: Vec<_> = ["k,v".into()].into_iter().chain(rows).collect();
    for level in ["authentication", "integrity", "privacy"] {
        let tap = Tap::new(false);
        let flags = format!("-D hbase.rpc.protection={level}{}", tap.flags);
        reader.reads_with(&flags);
        // The second time, the page map is there and is checked against the table.
        for _ in 0..2 {
            let jump = "--page 101 --total --max-age 1h --format csv";
            let page = reader.run(&format!("hbpage page t.toml {jump} {flags}"));
            assert!(page.lines().skip(1).eq(&csv[2001..2021]), "{page}");
        }
        let export = reader.run(&format!(
            "hbpage export t.toml --out - --format csv {flags}"
        ));
        assert!(export.lines().eq(&csv));
        assert_eq!(tap.saw_a_row(), level != "privacy");
        let doctor = reader.run(&format!("hbpage doctor {} {flags}", TABLE.name()));
        assert_has(
            &doctor,
            &[
                "as reader@HBPAGE.TEST",
                &format!("Kerberos ({level})"),
                "can be read",
            ],
        );
    }
    let load = reader.line("echo '{\"k\": \"x\", \"v\": \"y\"}' | hbpage load t.toml -");
    assert_has(&reader.dir.sh_fails(1, &load), &["AccessDenied"]);
}

#[test]
#[ignore = "needs HBase"]
fn a_row_altered_on_the_way_passes_only_without_integrity() {
    let (reader, tap) = (User::new("reader"), Tap::new(true));
    let page = format!(
        "hbpage page t.toml -D hbase.client.retries.number=1{}",
        tap.flags
    );
    assert_has(
        &reader.run(&format!("{page} -D hbase.rpc.protection=authentication")),
        &["Confidential"],
    );
    let signed = reader.line(&format!("{page} -D hbase.rpc.protection=integrity"));
    assert_has(
        &reader.dir.sh_fails(1, &signed),
        &["Kerberos rejected a message"],
    );
}

#[test]
#[ignore = "needs HBase"]
fn without_a_ticket_there_is_a_keytab_or_a_prompt_refusal() {
    let nobody = User::new("none");
    nobody.is_refused_with("", 1, &["Kerberos authentication failed", "kinit"]);
    let simple = "-D hbase.security.authentication=simple";
    nobody.is_refused_with(
        simple,
        1,
        &["Authentication is required", "authentication=kerberos"],
    );
    nobody.is_refused_with(
        "-D hbase.client.keytab.file=absent",
        1,
        &["cannot read the keytab absent"],
    );
    assert_has(
        &nobody.run("hbpage doctor || true"),
        &["FAILED   login", "kinit"],
    );

    let keytab = "-D hbase.client.keytab.file=$S/reader.keytab";
    nobody.reads_with(keytab);
    nobody.reads_with(&format!(
        "{keytab} -D hbase.client.keytab.principal=reader@HBPAGE.TEST"
    ));
    User::new("stranger").is_refused_with("", 1, &["AccessDenied", "stranger", "READ"]);
}

#[test]
#[ignore = "needs HBase"]
fn a_server_must_prove_its_name_and_must_not_drop_kerberos() {
    let reader = User::new("reader");
    let other = "-D hbase.regionserver.kerberos.principal=other/_HOST";
    reader.is_refused_with(other, 1, &["refused the ticket", "other/localhost"]);

    let plain = format!(
        "--store {} -D hbase.security.authentication=kerberos",
        Cluster::shared().zk_uri()
    );
    reader.is_refused_with(&plain, 1, &["does not use Kerberos"]);
    let allowed = "-D hbase.ipc.client.fallback-to-simple-auth-allowed=true";
    assert_has(
        &reader.run(&format!("hbpage doctor {plain} {allowed}")),
        &["no authentication"],
    );
}

/// HBase 3.0.0-alpha-4 without Kerberos leaves a ticket unanswered.
#[test]
#[ignore = "needs HBase"]
fn an_unanswered_ticket_is_named_and_soon_given_up() {
    let (reader, silent) = (
        User::new("reader"),
        TcpListener::bind("127.0.0.1:0").unwrap(),
    );
    let mut flags = "-D hbase.ipc.client.socket.timeout.connect=2000".to_owned();
    for server in Secured::get().cluster.servers() {
        flags += &format!(" --resolve {server}={}", silent.local_addr().unwrap());
    }
    let page = reader.line(&format!("hbpage page t.toml {flags}"));
    assert_has(
        &reader.dir.sh_fails(1, &page),
        &["did not answer the Kerberos ticket", "after 4 attempts"],
    );
}

#[test]
#[ignore = "needs HBase"]
fn an_address_is_laid_over_the_settings_in_hbase_conf_dir() {
    let cluster = &Secured::get().cluster;
    let store = if cluster.release() >= (2, 3) {
        cluster.rpc_uri()
    } else {
        cluster.zk_uri()
    };
    let doctor = format!(
        "HBASE_CONF_DIR=$(dirname $HBPAGE_STORE) hbpage doctor --store '{store}?hbase.rpc.protection=integrity'"
    );
    let reader = User::new("reader");
    assert_has(&reader.run(&doctor), &["Kerberos (integrity)"]);
    let overridden = reader.run(&format!("{doctor} -D hbase.rpc.protection=privacy"));
    assert_has(&overridden, &["Kerberos (privacy)"]);
}

struct Server(Child, String);

impl Server {
    fn start(user: &User, flags: &str) -> Self {
        let line = user.line(&format!(
            "exec hbpage serve t.toml --listen 127.0.0.1:0 {flags}"
        ));
        let mut child = user
            .dir
            .shell(&line)
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut log = BufReader::new(child.stderr.take().unwrap())
            .lines()
            .map_while(Result::ok);
        let address = log.find_map(|line| Some(line.split_once("http://")?.1.to_owned()));
        thread::spawn(move || log.count());
        Self(child, address.unwrap())
    }

    fn row(&self, key: &str) -> String {
        let mut socket = TcpStream::connect(&self.1).unwrap();
        let path = format!("/v1/tables/{}/page?eq=k%3D{key}", TABLE.name());
        write!(socket, "GET {path} HTTP/1.0\r\nHost: localhost\r\n\r\n").unwrap();
        io::read_to_string(socket).unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
#[ignore = "needs HBase"]
fn a_long_running_server_logs_in_again_after_its_ticket_has_expired() {
    // One region is beside meta, so the other needs a connection that is not yet open.
    let cluster = &Secured::get().cluster;
    let meta = cluster.call("Regions.list", ["hbase:meta"]).remove(2);
    let is_near = |index: usize| TABLE.regions()[index].server.as_bytes() == meta;
    let (near, far) = if is_near(0) {
        ("k0000", "k2000")
    } else {
        ("k2000", "k0000")
    };

    let (user, privacy) = (User::new("brief"), "-D hbase.rpc.protection=privacy");
    let by_keytab = Server::start(
        &user,
        &format!("{privacy} -D hbase.client.keytab.file=$S/brief.keytab"),
    );
    let by_ticket = Server::start(&user, privacy);
    let kinit = || user.run("kinit -k -t $S/brief.keytab brief");
    kinit();
    for server in [&by_ticket, &by_keytab] {
        assert_has(&server.row(near), &["confidential"]);
    }
    thread::sleep(Duration::from_secs(6));
    for server in [&by_ticket, &by_keytab] {
        assert_has(&server.row(near), &["confidential"]);
    }
    assert_has(&by_keytab.row(far), &["confidential"]);
    assert_has(
        &by_ticket.row(far),
        &["Kerberos authentication failed", "expired"],
    );
    kinit();
    assert_has(&by_ticket.row(far), &["confidential"]);
}

#[cfg(feature = "tls")]
mod tls {
    use super::*;

    fn stores(keys: &str, trusted: &str) -> String {
        let store = |role, file: &str| {
            let location = if file.is_empty() {
                String::new()
            } else {
                format!("$S/{file}")
            };
            format!(
                "-D hbase.rpc.tls.{role}.location={location} -D hbase.rpc.tls.{role}.password=secret"
            )
        };
        let enabled = "-D hbase.client.netty.tls.enabled=true";
        format!(
            "{enabled} {} {}",
            store("keystore", keys),
            store("truststore", trusted)
        )
    }

    #[test]
    #[ignore = "needs HBase"]
    fn a_cluster_without_tls_is_refused() {
        let reader = User::new("reader");
        let good = stores("client.pem", "ca.pem");
        let plain = format!("{good} --store {}", Cluster::shared().zk_uri());
        let message = reader
            .dir
            .sh_fails(1, &reader.line(&format!("hbpage page t.toml {plain}")));
        assert_has(&message, &["TLS handshake", "has TLS enabled"]);
    }

    #[test]
    #[ignore = "needs HBase"]
    fn certificates_are_read_and_a_ticket_used_by_the_python_package() {
        let reader = User::new("reader");
        let script = "import hbpage, sys\n\
            settings = dict(word.split('=') for word in sys.argv[1:] if '=' in word)\n\
            print(len(list(hbpage.connect(settings=settings).table('t.toml').query())))";
        reader.dir.write("read.py", script);
        let package = crate::support::checkout().join("target/python");
        assert!(package.exists(), "run `testbed/python build` first");
        let flags = stores("client.p12", "ca.p12");
        let python = format!("PYTHONPATH={} python3 read.py {flags}", package.display());
        assert_eq!(reader.run(&python), format!("{ROWS}\n"));
        for (wrong, words) in [
            (format!("KRB5CCNAME=none {python}"), "DeniedError"),
            (
                python.replace("client.p12", "stranger.pem"),
                "TLS handshake",
            ),
        ] {
            let output = reader.dir.shell(&reader.line(&wrong)).output().unwrap();
            assert_has(&String::from_utf8_lossy(&output.stderr), &[words]);
        }
    }

    #[test]
    #[ignore = "needs HBase"]
    fn certificates_are_read_and_a_keytab_used_by_the_java_library() {
        let reader = User::new("none");
        let program = r#"class Read {
            public static void main(String[] words) {
              var store = hbpage.Store.builder().address(System.getenv("HBPAGE_STORE"));
              for (String word : words) {
                if (word.contains("=")) store = store.setting(word.split("=")[0], word.split("=")[1]);
              }
              var rows = store.open().table(java.nio.file.Path.of("t.toml")).query();
              System.out.println(rows.stream(hbpage.Row.class).count());
            }}"#;
        reader.dir.write("Read.java", program);
        let (jar, flags) = (crate::support::jar(), stores("client.p12", "ca.p12"));
        let java = format!("java -cp {} Read.java {flags}", jar.display());
        let keytab = format!("{java} hbase.client.keytab.file=$S/brief.keytab");
        assert_eq!(reader.run(&keytab), format!("{ROWS}\n"));
        let output = reader.dir.shell(&reader.line(&java)).output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert_has(&stderr, &["HbpageException$Denied"]);
    }

    #[test]
    #[ignore = "needs HBase"]
    fn certificates_are_read_in_every_form_and_checked_on_both_sides() {
        let (reader, cluster) = (User::new("reader"), &Secured::get().cluster);
        assert!(cluster.release() >= (2, 6), "this release has no TLS");
        let good = stores("client.pem", "ca.pem");
        for form in ["pem", "p12", "jks"] {
            let tap = Tap::new(false);
            let flags = stores(&format!("client.{form}"), &format!("ca.{form}")) + &tap.flags;
            let export = reader.run(&format!(
                "hbpage export t.toml --out - --format csv {flags}"
            ));
            assert_eq!(export.matches("confidential").count(), ROWS);
            assert!(!tap.saw_a_row());
        }
        reader.reads_with(&format!("{good} -D hbase.rpc.protection=privacy"));

        for keys in ["", "stranger.pem"] {
            let page = reader.line(&format!("hbpage page t.toml {}", stores(keys, "ca.pem")));
            assert_has(
                &reader.dir.sh_fails(1, &page),
                &["TLS handshake", "keystore.location"],
            );
        }
        let any_host = "-D hbase.client.netty.tls.verify.server.hostname=false";
        for extra in ["", any_host] {
            let untrusted = format!("{} {extra}", stores("client.pem", "stranger.pem"));
            reader.is_refused_with(&untrusted, 1, &["UnknownIssuer", "truststore.location"]);
        }
        for form in ["p12", "jks"] {
            let wrong = " -D hbase.rpc.tls.keystore.password=wrong";
            let flags = stores(&format!("client.{form}"), "ca.pem") + wrong;
            reader.is_refused_with(&flags, 2, &["keystore.password is wrong"]);
        }

        // The certificate names localhost, and this address does not.
        let by_number = format!(
            "{good} --store {} -D hbase.security.authentication=kerberos",
            cluster.rpc_uri()
        );
        reader.is_refused_with(&by_number, 1, &["not valid for name"]);
        reader.reads_with(&format!("{by_number} {any_host}"));
    }
}
