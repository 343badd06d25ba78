use hbpage_testbed::{Cell, Cluster, Delete};

#[test]
#[ignore = "needs HBase"]
fn cells_come_back_as_put_and_go_as_deleted() {
    let table = Cluster::shared().table("cells");
    table.create(&["d VERSIONS=2", "e"]);
    let odd = Cell::new(b"\0\xFF", b"d:\xFE:", b"").at(1);
    let old = Cell::new("version", "d:q", "old").at(1);
    table.put(&[odd.clone(), old.clone(), Cell::new("version", "d:q", "new")]);
    table.put(&["row", "family", "column"].map(|row| Cell::new(row, "e:q", "v")));
    table.delete(&[
        Delete::row("row"),
        Delete::family("family", "e"),
        Delete::column("column", "e:q"),
        Delete::version("version", "d:q"),
    ]);
    assert_eq!(table.scan(), [odd, old]);

    table.truncate();
    assert_eq!(table.scan(), []);
    table.remove();
    assert!(!table.exists());
}

#[test]
#[ignore = "needs HBase"]
fn regions_are_rearranged_and_keep_their_rows() {
    let table = Cluster::shared().table("regions");
    table.create_split(&["d"], ["u2"]);
    let orders = table.write_orders(3, 10);
    let starts = || -> Vec<_> {
        table
            .regions()
            .into_iter()
            .map(|region| region.start)
            .collect()
    };

    let before = table.regions();
    table.move_region("u3");
    assert_ne!(table.regions()[1].server, before[1].server);
    table.split("u3");
    assert_eq!(starts(), [&b""[..], b"u2", b"u3"]);
    table.merge("u2");
    assert_eq!(starts(), [&b""[..], b"u3"]);

    let keys: Vec<_> = orders
        .into_iter()
        .map(|order| order.key.into_bytes())
        .collect();
    assert_eq!(keys.len(), 30);
    assert_eq!(table.keys(), keys);
}

#[test]
#[ignore = "needs HBase"]
fn a_major_compaction_purges_delete_markers() {
    let table = Cluster::shared().table("compact");
    table.create(&["d"]);
    table.put(&[Cell::new("k", "d:q", "v")]);
    table.delete(&[Delete::row("k")]);
    table.major_compact();
    table.put(&[Cell::new("k", "d:q", "older than the marker").at(1)]);
    assert_eq!(table.keys(), [b"k"]);
}
