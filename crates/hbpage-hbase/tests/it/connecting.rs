//! Finding a cluster, and failing to.

use std::io::{Read, Write};
use std::net::TcpListener;

use hbpage_hbase::{Client, Config, Error, ErrorKind, Step, Verdict, diagnose};
use hbpage_testbed::Cluster;

use crate::support::*;

/// The address of a port that sends `answer` to every caller, and hangs up once it has heard one.
fn peer(answer: &'static [u8]) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let _ = socket.read(&mut [0; 4096]);
            let _ = socket.write_all(answer);
            if !answer.is_empty() {
                let _ = socket.read_to_end(&mut Vec::new());
            }
        }
    });
    address
}

/// A port that refuses connections, for as long as the socket lives.
fn closed_port() -> (tokio::net::TcpSocket, String) {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    (socket, address)
}

async fn ping_failure(uri: &str) -> Error {
    let config = configure(uri, &[("hbase.client.pause", "1")]);
    Client::new(config).unwrap().ping().await.unwrap_err()
}

#[tokio::test]
#[ignore = "needs HBase"]
async fn every_kind_of_address_leads_to_the_same_cluster() {
    let cluster = Cluster::shared();
    let table = table_of(&["a"], &[]);
    let (_socket, dead) = closed_port();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let others = format!("://{dead},{},", silent.local_addr().unwrap());
    let mut configs = vec![
        Config::from_site_xml(&cluster.site_xml()).unwrap(),
        configure(&cluster.zk_uri().replace("://", &others), &[]),
    ];
    if cluster.release() >= (2, 3) {
        configs.push(configure(cluster.rpc_uri(), &[]));
    }
    if cluster.release() >= (2, 5) {
        configs.push(configure(
            &format!("hbase+rpc{others}{}", cluster.servers()[0]),
            &[],
        ));
    }
    let id = client().cluster_id().await.unwrap();
    assert_eq!(id.len(), 36);
    for config in configs {
        let client = Client::new(config).unwrap();
        client.ping().await.unwrap();
        assert_eq!(client.cluster_id().await.unwrap(), id);
        assert_eq!(read_keys(&client, scan(&table, |_| {})).await, ["a"]);
        assert_eq!(family_names(&client, table.name()).await, ["d"]);
    }
}

#[tokio::test]
async fn an_unreachable_cluster_is_named_after_a_few_attempts() {
    let (_socket, address) = closed_port();
    for scheme in ["zk", "rpc"] {
        let error = ping_failure(&format!("hbase+{scheme}://{address}")).await;
        assert_says(
            &error,
            ErrorKind::Unavailable,
            &[&address, "after 4 attempts"],
        );
    }
}

#[tokio::test]
#[ignore = "needs HBase"]
async fn a_wrong_port_or_parent_is_named() {
    let cluster = Cluster::shared();
    let error = ping_failure(&format!("{}-secure", cluster.zk_uri())).await;
    assert_says(
        &error,
        ErrorKind::Unavailable,
        &["/hbase-secure", "zookeeper.znode.parent"],
    );
    let error = ping_failure(&format!("hbase+zk://{}", cluster.master())).await;
    assert_says(
        &error,
        ErrorKind::Unavailable,
        &["did not answer as ZooKeeper"],
    );
}

#[tokio::test]
async fn a_reply_over_256_mib_is_refused_from_its_length() {
    let address = peer(b"\x10\0\0\x01");
    let error = ping_failure(&format!("hbase+rpc://{address}")).await;
    assert_says(
        &error,
        ErrorKind::Server,
        &[&address, "268435457 bytes", "256 MiB"],
    );
}

#[tokio::test]
async fn a_port_that_hangs_up_may_be_hbase_094() {
    let error = ping_failure(&format!("hbase+rpc://{}", peer(b""))).await;
    assert_says(
        &error,
        ErrorKind::Unavailable,
        &["hung up", "Kerberos", "0.94"],
    );
}

/// The address of a cluster whose `znode` names a server of the shared one by `host`.
fn advertised_as(znode: &str, host: &str) -> String {
    let cluster = Cluster::shared();
    let uri = format!("{}-{:x}", cluster.zk_uri(), fastrand::u64(..));
    let path = format!("{}/{znode}", &uri[uri.rfind('/').unwrap()..]);
    let server = meta_server();
    cluster.call(
        "Znodes.advertise",
        [&path, host, server.rsplit(':').next().unwrap()],
    );
    uri
}

fn meta_server() -> String {
    let region = Cluster::shared().call("Regions.list", ["hbase:meta"]);
    String::from_utf8(region[2].clone()).unwrap()
}

async fn findings(config: Config, tables: &[&str]) -> Vec<Step> {
    let mut steps = Vec::new();
    let client = Client::new(config).unwrap();
    diagnose(&client, tables, |step| steps.push(step)).await;
    steps
}

#[tokio::test]
#[ignore = "needs HBase"]
async fn a_name_that_does_not_resolve_needs_a_mapping() {
    // A container's full id is too long for DNS, so no name server is even asked.
    let container = "c0".repeat(32);
    let uri = advertised_as("meta-region-server", &container);
    let remedy = format!("--resolve {container}=");
    let error = ping_failure(&uri).await;
    assert_says(
        &error,
        ErrorKind::Unavailable,
        &[&remedy, "after 4 attempts"],
    );
    let last = findings(configure(&uri, &[]), &[]).await.pop().unwrap();
    assert_eq!((last.name, last.verdict), ("hbase:meta", Verdict::Failed));
    assert!(last.detail.contains(&remedy));

    let table = table_of(&["a"], &[]);
    let mut config = configure(&uri, &[]);
    config.resolve(&container, "127.0.0.1").unwrap();
    let client = Client::new(config).unwrap();
    assert_eq!(read_keys(&client, scan(&table, |_| {})).await, ["a"]);
}

#[tokio::test]
#[ignore = "needs HBase"]
async fn the_doctor_tells_what_is_fatal_from_what_is_not() {
    let cluster = Cluster::shared();
    let table = table_of(&["a"], &[]);
    let (_socket, dead) = closed_port();
    let verdicts = async |config, tables: &[&str]| {
        let steps = findings(config, tables).await;
        let spell = |step: &Step| format!("{} {:?}", step.name, step.verdict);
        steps.iter().map(spell).collect::<Vec<_>>().join(", ")
    };

    let mut config = configure(
        &cluster.zk_uri().replace("://", &format!("://{dead},")),
        &[],
    );
    config.resolve(&cluster.master(), &dead).unwrap();
    assert_eq!(
        verdicts(config, &[table.name(), "absent"]).await,
        "login Passed, ZooKeeper Warning, ZooKeeper Passed, hbase:meta Passed, master Warning, \
         table Passed, table Failed"
    );

    let mut config = configure(cluster.zk_uri(), &[]);
    let other = cluster
        .servers()
        .into_iter()
        .find(|server| *server != meta_server());
    config.resolve(&other.unwrap(), &dead).unwrap();
    let found = verdicts(config, &[]).await;
    for step in [
        "master Passed",
        "region server Passed",
        "region server Failed",
        "clocks Passed",
    ] {
        assert!(found.contains(step), "{found}");
    }
}

/// No release that the testbed runs has the setting, so here it is the client that has it wrong.
#[tokio::test]
#[ignore = "needs HBase"]
async fn meta_is_asked_for_by_its_suffix_and_else_by_the_name_that_its_server_gives() {
    let table = table_of(&["a"], &[]);
    let (client, proxy) = proxied(&[("hbase.meta.table.suffix", "replica1")]);
    let suffixed = proxy.rewrite(b"hbase:meta_replica1,,1", b"hbase:meta_replica1,,1");
    assert_eq!(read_keys(&client, scan(&table, |_| {})).await, ["a"]);
    client.ping().await.unwrap();
    assert_eq!(suffixed.fired(), 1);
    assert_eq!(proxy.calls("GetMetaRegionLocations"), 1);
}
