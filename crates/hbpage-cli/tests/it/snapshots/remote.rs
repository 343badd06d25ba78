//! Backups in a real HDFS and a real S3 server, both on loopback.

use hbpage_testbed::Secured;

use super::Taken;
use crate::support::checkout;

const EXPORT: &str = "hbpage export orders.toml --snapshot $T --out -";

/// A server that holds a backup of the snapshot. `$HBPAGE_TESTBED_ROOT` is the shell's store.
struct Backup {
    taken: Taken,
    exports: String,
    /// The table as the live cluster exports it.
    rows: String,
}

impl Backup {
    fn on(server: &str, options: &str) -> Self {
        let taken = Taken::new();
        taken.back_up();
        // With small blocks in HDFS, reads cross their ends.
        let exports = taken.sh(&format!(
            "HBPAGE_TESTBED_HDFS_BLOCK=8k {} {server} server backup --owner {} {options}",
            checkout().join("testbed/hbase").display(),
            std::process::id()
        ));
        Self {
            rows: taken.sh("hbpage export orders.toml --out -"),
            exports: exports + "HBPAGE_STORE=$HBPAGE_TESTBED_ROOT; ",
            taken,
        }
    }

    #[track_caller]
    fn sh(&self, line: &str) -> String {
        self.taken.sh(&format!("{}{line}", self.exports))
    }

    #[track_caller]
    fn reads(&self, before: &str, flags: &str) {
        let rows = self.sh(&format!("{before} {EXPORT} {flags}"));
        assert!(rows == self.rows, "{before} {flags}");
    }

    #[track_caller]
    fn refuses(&self, code: i32, before: &str, flags: &str, words: &[&str]) -> String {
        let line = format!("{}{before} {EXPORT} {flags}", self.exports);
        self.taken.fails(code, &line, words)
    }

    fn passes_for_any_storage(&self) {
        self.reads("", "");
        assert!(self.sh("hbpage tables").contains(&self.taken.name));
        let page = "hbpage page orders.toml --page 9 --size 50 --reverse --format csv";
        assert_eq!(
            self.sh(&format!("{page} --snapshot $T")),
            self.taken.sh(page)
        );
        self.refuses(2, "T=${T}x;", "", &["has no snapshot", "did you mean"]);
    }
}

impl Drop for Backup {
    fn drop(&mut self) {
        let stop = format!("{} stop server", checkout().join("testbed/hbase").display());
        let _ = self.taken.dir.shell(&stop).output();
    }
}

fn site(settings: &[(&str, &str)]) -> String {
    let property = |(name, value): &(_, _)| format!("<property name='{name}' value='{value}'/>");
    let properties: String = settings.iter().map(property).collect();
    format!("<configuration>{properties}</configuration>")
}

#[test]
#[ignore = "needs HBase"]
fn a_backup_is_read_from_hdfs_also_through_a_name_service() {
    let backup = Backup::on("hdfs", "");
    backup.passes_for_any_storage();
    let private = "--store ${HBPAGE_STORE%/*}/private";
    backup.refuses(1, "HADOOP_USER_NAME=ann", private, &["denied", "ACLs"]);

    // The first NameNode is down.
    let name_node = backup.sh("cut -d/ -f3 <<<$HBPAGE_STORE");
    let service = [
        ("dfs.ha.namenodes.main", "a,b"),
        ("dfs.namenode.rpc-address.main.a", "127.0.0.1:1"),
        ("dfs.namenode.rpc-address.main.b", name_node.trim()),
    ];
    backup.sh("mkdir conf");
    let dir = &backup.taken.dir;
    dir.write("conf/hdfs-site.xml", site(&service));
    dir.write(
        "conf/core-site.xml",
        site(&[("fs.defaultFS", "hdfs://main")]),
    );
    dir.write("conf/hbase-site.xml", site(&[("hbase.rootdir", "/hbase")]));
    let flags = service.map(|(name, value)| format!(" -D {name}={value}"));
    let (unset, root) = ("HADOOP_CONF_DIR=", "--store hdfs://main/hbase");
    backup.reads(unset, "--store conf/hbase-site.xml");
    backup.reads("HADOOP_CONF_DIR=conf", root);
    backup.reads(unset, &format!("{root}{}", flags.concat()));
    let down = "--store hdfs://127.0.0.1:1/hbase -D dfs.client.failover.max.attempts=1";
    backup.refuses(
        1,
        "",
        down,
        &["hdfs://127.0.0.1:1/hbase", "check the address"],
    );
}

#[test]
#[ignore = "needs HBase and a KDC"]
fn a_secure_hdfs_takes_a_ticket_or_a_keytab() {
    let realm = Secured::get().file("");
    let backup = Backup::on("hdfs", &format!("--kerberos {realm}"));
    let ticket = |name| format!("KRB5_CONFIG={realm}krb5.conf KRB5CCNAME={realm}{name}.ticket");
    backup.reads(&ticket("reader"), "");
    let keytab = format!(
        "-D hbase.client.keytab.file={realm}reader.keytab -D hbase.client.keytab.principal=reader"
    );
    backup.reads(&ticket("none"), &keytab);
    backup.refuses(1, &ticket("none"), "", &["kinit"]);
    let simple = "-D hadoop.security.authentication=simple";
    backup.refuses(
        1,
        &ticket("none"),
        simple,
        &["hadoop.security.authentication"],
    );
}

#[test]
#[ignore = "needs HBase and Python"]
fn a_backup_is_read_from_s3_and_its_keys_never_show() {
    let backup = Backup::on("s3", "");
    backup.passes_for_any_storage();
    // The settings win over the environment, whose endpoint is now a closed port.
    let elsewhere = "HOST=${AWS_ENDPOINT_URL#*//}; AWS_ENDPOINT_URL=http://127.0.0.1:1";
    let settings = "--store s3a://backups/hbase -D fs.s3a.bucket.backups.endpoint=$HOST \
        -D fs.s3a.connection.ssl.enabled=false -D fs.s3a.access.key=id \
        -D fs.s3a.secret.key=s3cret -D fs.s3a.session.token=s3cret";
    backup.reads(elsewhere, settings);
    let shown = [
        backup.sh(&format!(
            "{elsewhere} hbpage page orders.toml --snapshot $T {settings} 2>&1"
        )),
        backup.refuses(
            1,
            "HOST=127.0.0.1:1;",
            &format!("{settings} -D fs.s3a.retry.limit=0"),
            &["fs.s3a.endpoint"],
        ),
        backup.refuses(
            2,
            "",
            "--store s3://id:s3cret@backups/hbase",
            &["as settings"],
        ),
        backup.refuses(
            2,
            "",
            "-D hbase.rootdir=s3://id:s3cret@backups",
            &["of its own"],
        ),
        backup.refuses(2, "", "-D fs.s3a.secret.key=s3cret", &["fs.s3a.access.key"]),
        backup.refuses(2, "", "-D fs.s3a.secret.key:s3cret", &["***"]),
    ];
    assert!(shown[0].contains("secret.key=***"), "{}", shown[0]);
    assert!(!shown.concat().contains("s3cret"), "{shown:?}");
}
