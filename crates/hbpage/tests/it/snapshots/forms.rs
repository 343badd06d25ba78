//! Files in every form that HBase's writer has, and some of unusual size.

use futures_util::TryStreamExt;
use hbpage::{At, ErrorKind, Layout, Query, Row};
use hbpage_testbed::Cell;

use super::{CREATED, Root, Stored, assert_reads, assert_same, cells_of, put};
use crate::rig::page;

/// Each has a TTL of its own, which has run out in every seventh. One value needs several chunks.
fn cells_with_ttls() -> (Vec<Stored>, Vec<Cell>) {
    let (mut stored, mut live, mut rng) = (Vec::new(), Vec::new(), fastrand::Rng::with_seed(1));
    for n in 0..600 {
        let length = if n == 100 { 700_000 } else { n % 9 };
        let value = Vec::from_iter((0..length).map(|_| rng.u8(..4)));
        let cell = Cell::new(format!("r{:03}", n / 3), format!("d:q{}", n % 3), value);
        let cell = cell.at(CREATED - 1000 - n);
        // More of them than a block's dictionary of tags holds.
        let ttl = if n % 7 == 0 {
            999 + n
        } else {
            2000 + rng.i64(0..200)
        };
        live.extend((n % 7 != 0).then(|| cell.clone()));
        let tag = ttl.to_string();
        stored.push(Stored { tag, ..put(cell) });
    }
    (stored, live)
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs HBase"]
async fn every_codec_and_encoding_is_read() {
    let (stored, live) = cells_with_ttls();
    let codecs = ["GZ", "SNAPPY", "LZ4", "LZO", "BZIP2", "ZSTD", "ZSTD_STREAM"];
    let codecs = codecs.map(|codec| format!("codec={codec} block=4000"));
    let encodings = ["NONE", "PREFIX", "DIFF", "FAST_DIFF", "ROW_INDEX_V1"];
    let encodings = encodings.into_iter().flat_map(|encoding| {
        [
            "checksum=NULL",
            "checksum=CRC32 tags=plain block=100 index=100",
        ]
        .map(|rest| format!("encoding={encoding} {rest}"))
    });
    for form in codecs.into_iter().chain(encodings) {
        let root = Root::new("", &form, &stored);
        assert_reads(&root.builder("s").open().unwrap(), "t", &live, &form).await;
    }
    assert_eq!(Root::new("", "", &[]).versions().await.unwrap(), []);
}

/// HBase 2 cannot write version 2, which differs only in having no tags and a shorter trailer.
#[tokio::test]
#[ignore = "needs HBase"]
async fn version_2_is_read() {
    let cells = [Cell::new("r", "d:q", "v").at(1)];
    let root = Root::new("", "tags=none", &cells.clone().map(put));
    let mut file = std::fs::read(root.hfile()).unwrap();
    let (size, trailer) = (file.len(), file.len() - 4096);
    file.copy_within(trailer..trailer + 208, size - 212);
    file[trailer..size - 212].fill(0);
    file[size - 1] = 2;
    std::fs::write(root.hfile(), file).unwrap();
    assert_eq!(root.versions().await.unwrap(), cells);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs HBase"]
async fn cells_expire_by_the_snapshots_own_time() {
    let cell = |row, age| Cell::new(row, "d:q", "v").at(CREATED - age);
    let cells = [cell("a", 60_001), cell("b", 60_000), cell("c", 0)];
    let with_own_ttl = cells.clone().map(|cell| Stored {
        tag: "60000".into(),
        ..put(cell)
    });
    for (family, stored) in [("TTL=60", cells.clone().map(put)), ("", with_own_ttl)] {
        let root = Root::new(family, "", &stored);
        assert_eq!(root.versions().await.unwrap(), cells[1..]);

        // The two snapshots have the same file.
        let directory = root.0.path().join(".hbase-snapshot");
        root.add("later", CREATED + 1, family, "", &[]);
        std::fs::copy(root.manifest(), directory.join("later/data.manifest")).unwrap();
        let [old, new] = ["s", "later"].map(|name| root.builder(name).open().unwrap());
        let [old, new] = [old, new].map(|store| store.table(Layout::raw("t").unwrap()));
        let rows = new.diff(&old, &Query::new()).unwrap().rows();
        let rows: Vec<Row> = rows.try_collect().await.unwrap();
        let shown = |row: &Row| (row.get("_change").unwrap().to_string(), row.key().to_vec());
        assert_eq!(
            Vec::from_iter(rows.iter().map(shown)),
            [("removed".into(), b"b".into())]
        );
    }
}

/// The family keeps fewer versions than the file has, so each one's place must be known.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs HBase"]
async fn a_page_deep_in_a_long_column_or_a_wide_row_reads_little() {
    let long = (0..9000).map(|n| Cell::new("r", "d:long", "value").at(9000 - n));
    let wide = (0..9000).map(|n| Cell::new("r", format!("d:w{n:04}"), "value").at(1));
    let mut cells = Vec::from_iter(long.chain(wide));
    let mut stored = Vec::from_iter(cells.iter().cloned().map(put));
    // Most of the wide row has expired.
    let is_expired = |cell: &Cell| (&b"d:w"[..]..&b"d:w7"[..]).contains(&&cell.column[..]);
    for it in stored.iter_mut().filter(|it| is_expired(&it.cell)) {
        it.tag = "1".into();
    }
    let root = Root::new("VERSIONS=8000", "block=1024 index=500", &stored);
    cells.retain(|cell| !is_expired(cell));
    cells.drain(8000..9000);
    let store = root.builder("s").open().unwrap();
    let table = store.table(Layout::raw_cells("t").unwrap());
    assert_same(
        &cells_of(&table, &Query::new()).await.unwrap(),
        &cells,
        "all",
    );
    let size = std::fs::metadata(root.hfile()).unwrap().len();
    for offset in [7000, 9000] {
        let before = page(&table, &Query::new(), At::Offset(offset - 20), 20).await;
        let next = page(&table, &Query::new(), At::Cursor(before.next.unwrap()), 40).await;
        let found = Vec::from_iter(next.rows.iter().flat_map(|row| super::cells_in(row, true)));
        assert_same(&found, &cells[offset as usize..][..40], "a next page");
        assert!(
            next.stats.bytes_received < size / 10,
            "{:?} of {size}",
            next.stats
        );
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs HBase"]
async fn a_snapshot_is_described_inferred_and_checked_but_not_written() {
    let cell = |n| put(Cell::new(format!("u{}_{n:03}", n % 7), "d:status", "paid").at(1));
    let root = Root::new("VERSIONS=3", "", &Vec::from_iter((0..200).map(cell)));
    let store = root.builder("s").open().unwrap();
    let raw = store.table(Layout::raw("t").unwrap());
    let description = raw.describe().await.unwrap();
    let size = std::fs::metadata(root.hfile()).unwrap().len();
    assert_eq!(description.families[0].versions(), Some(3));
    assert_eq!(description.regions[0].stored_bytes, Some(size));

    let draft = raw.infer(100).await.unwrap().to_string();
    let table = store.table(Layout::parse(&draft).unwrap());
    assert!(table.check(100).await.unwrap().is_ok(), "{draft}");
    let paid = Query::new().eq("status", "paid");
    assert_eq!(table.count(&paid).await.unwrap().rows, 200);

    let error = raw
        .delete([serde_json::json!({ "key": "u0_000" })])
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Request, "{error}");
}
