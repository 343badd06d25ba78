//! What the tests share.

use hbpage_hbase::{Client, Config, Filter, Row, Scan, Scanner};
use hbpage_testbed::{Cell, Cluster, Proxy, Table};

pub fn configure(uri: &str, settings: &[(&str, &str)]) -> Config {
    let mut config = Config::from_uri(uri).unwrap();
    for (name, value) in settings {
        config.set(name, value).unwrap();
    }
    config
}

pub fn client() -> Client {
    Client::new(configure(Cluster::shared().zk_uri(), &[])).unwrap()
}

pub fn proxied(settings: &[(&str, &str)]) -> (Client, Proxy) {
    let cluster = Cluster::shared();
    let proxy = Proxy::around(&cluster);
    let mut config = configure(cluster.zk_uri(), settings);
    for (name, address) in proxy.routes() {
        config.resolve(&name, &address).unwrap();
    }
    (Client::new(config).unwrap(), proxy)
}

/// A table whose rows have the one cell `d:v`.
pub fn table_of(keys: &[impl AsRef<[u8]>], splits: &[&str]) -> Table {
    let table = Cluster::shared().table("client");
    table.create_split(&["d"], splits);
    let cells: Vec<_> = keys.iter().map(|key| Cell::new(key, "d:v", "1")).collect();
    table.put(&cells);
    table
}

/// `k0000`, `k0001` and so on.
pub fn numbered(count: usize) -> Vec<String> {
    (0..count).map(|n| format!("k{n:04}")).collect()
}

pub fn scan(table: &Table, change: impl FnOnce(&mut Scan)) -> Scan {
    let mut scan = Scan::new(table.name());
    change(&mut scan);
    scan
}

/// Makes the server sleep at every cell.
pub fn slow(milliseconds: u32) -> Filter {
    Filter::Custom {
        class: "server.SlowFilter".into(),
        bytes: milliseconds.to_string().into(),
    }
}

pub async fn drain(scanner: &mut Scanner) -> Vec<Row> {
    let mut rows = Vec::new();
    while let Some(batch) = scanner.next().await.unwrap() {
        rows.extend(batch.rows);
    }
    rows
}

pub fn keys(rows: &[Row]) -> Vec<String> {
    let text = |row: &Row| String::from_utf8_lossy(row.key()).into_owned();
    rows.iter().map(text).collect()
}

pub async fn read_keys(client: &Client, scan: Scan) -> Vec<String> {
    keys(&drain(&mut client.scan(scan)).await)
}

/// Reads in pages of `size`, each by a new scan of what the last one left.
pub async fn pages(client: &Client, mut scan: Scan, size: usize) -> Vec<String> {
    let mut pages = Vec::new();
    scan.limit = Some(size);
    loop {
        let mut scanner = client.scan(scan.clone());
        let page = keys(&drain(&mut scanner).await);
        pages.extend((!page.is_empty()).then(|| page.join(" ")));
        match scanner.remaining() {
            Some(range) => (scan.start, scan.end) = range,
            None => return pages,
        }
    }
}

#[track_caller]
pub fn assert_says(error: &hbpage_hbase::Error, kind: hbpage_hbase::ErrorKind, parts: &[&str]) {
    let message = error.to_string();
    assert_eq!(error.kind(), kind, "{message}");
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in: {message}");
    }
}

pub async fn family_names(client: &Client, table: &str) -> Vec<bytes::Bytes> {
    let families = client.families(table).await.unwrap();
    families.into_iter().map(|family| family.name).collect()
}
