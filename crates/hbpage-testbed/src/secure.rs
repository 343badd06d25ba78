//! A cluster with Kerberos, TLS and access control.

use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::{Cluster, script};

/// HBase under a throwaway Kerberos realm, with the files that `testbed/secure` lists.
///
/// The servers offer all three levels of protection, and take connections with and without TLS.
/// Over TLS they demand a client certificate.
#[derive(Debug)]
pub struct Secured {
    /// The cluster, whose fixtures run as the superuser.
    pub cluster: Cluster,
    directory: PathBuf,
}

impl Secured {
    /// The one of this test process, started on first use.
    pub fn get() -> &'static Self {
        static SECURED: LazyLock<Secured> = LazyLock::new(Secured::start);
        &SECURED
    }

    /// The path of a keytab, ticket cache, certificate or `krb5.conf`.
    pub fn file(&self, name: &str) -> String {
        self.directory.join(name).display().to_string()
    }

    fn start() -> Self {
        let directory = std::env::temp_dir().join(crate::cluster::fresh_name("hbpage-secure"));
        let port = TcpListener::bind("127.0.0.1:0").and_then(|free| free.local_addr());
        let port = port.expect("a free loopback port").port();
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../testbed/secure");
        let numbers = [port.into(), std::process::id()].map(|number| number.to_string());
        script::run(Command::new(script).arg(&directory).args(numbers));

        let file = |name| directory.join(name).display().to_string();
        let mut builder = Cluster::builder()
            .classpath(&directory)
            .jvm(format!("-Djava.security.krb5.conf={}", file("krb5.conf")))
            .env("KRB5_CONFIG", file("krb5.conf"))
            .env("KRB5CCNAME", file("hbase.ticket"))
            .set("hbase.security.authentication", "kerberos")
            .set("hbase.security.authorization", true)
            .set("hbase.rpc.protection", "authentication,integrity,privacy")
            .set("hbase.server.netty.tls.enabled", true)
            .set("hbase.rpc.tls.keystore.location", file("server.pem"))
            .set("hbase.rpc.tls.truststore.location", file("ca.pem"));
        for role in ["master", "regionserver"] {
            builder = builder
                .set(
                    &format!("hbase.{role}.kerberos.principal"),
                    "hbase/_HOST@HBPAGE.TEST",
                )
                .set(&format!("hbase.{role}.keytab.file"), file("hbase.keytab"));
        }
        for place in ["master", "regionserver", "region"] {
            let controller = "org.apache.hadoop.hbase.security.access.AccessController";
            builder = builder.set(&format!("hbase.coprocessor.{place}.classes"), controller);
        }
        let cluster = builder.start();
        Self { cluster, directory }
    }
}
