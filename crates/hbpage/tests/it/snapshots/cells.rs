//! A seeded property: whatever Apache's client wrote, and however HBase stored it, a snapshot shows
//! exactly the cells that Apache's client scans. `HBPAGE_ROUNDS` and `HBPAGE_SEED` draw others.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use futures_util::TryStreamExt;
use hbpage::{Layout, Progress, Query, Row, Store};
use hbpage_testbed::{Cell, Cluster, Table};

use super::{Stored, assert_reads, assert_same, cells_of, file_arguments};
use crate::promise::seeds;
use crate::rig::{Taken, Where};

const HOUR: i64 = 3_600_000;
/// Timestamps lie whole hours before this. It is fixed, since they decide where blocks end.
const LATEST: i64 = 1_700_000_000_000;
const FOREVER: i64 = i32::MAX as i64;
const ENCODINGS: [&str; 5] = ["NONE", "PREFIX", "DIFF", "FAST_DIFF", "ROW_INDEX_V1"];
/// Those that the servers of every release can write.
const CODECS: [&str; 3] = ["NONE", "GZ", "SNAPPY"];

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// Draws what one round writes.
struct Writer {
    rng: Rng,
    /// A TTL of this plus whole hours ends between two timestamps, so no cell expires during a round.
    age: i64,
    has_cell_ttls: bool,
    has_family_ttls: bool,
}

impl Writer {
    fn family(&mut self, name: &str, encoding: &str, is_mob: bool) -> String {
        let rng = &mut self.rng;
        let versions = pick(rng, &[1, 2, 3, 100]);
        format!(
            "{name} VERSIONS={versions} KEEP_DELETED_CELLS={} DATA_BLOCK_ENCODING={encoding} \
             COMPRESSION={} BLOCKSIZE={} COMPRESS_TAGS={} IS_MOB={is_mob} MOB_THRESHOLD=12 \
             MIN_VERSIONS={} TTL=1700000000 hfile.index.block.max.size={} \
             hfile.index.block.min.entries=2 hbase.hstore.compaction.min=99",
            pick(rng, &["FALSE", "TRUE", "TTL"]),
            pick(rng, &CODECS),
            pick(rng, &[1024, 1024, 4096, 65_536]),
            rng.bool(),
            rng.u8(..3).min(versions - 1),
            pick(rng, &[100, 131_072]),
        )
    }

    /// Keys extend each other, and some are over 255 bytes long. The row `m` is wide.
    fn cell(&mut self, family: &str) -> Cell {
        let rng = &mut self.rng;
        let mut row = Vec::from_iter((0..rng.usize(1..5)).map(|_| pick(rng, b"\0amz")));
        let mut qualifier = pick(rng, &["", "a", "ab", "abc", "b"]).to_owned();
        match rng.u8(..10) {
            0 => row.resize(pick(rng, &[257, 258, 513]), b'x'),
            1 | 2 => (row, qualifier) = (b"m".into(), format!("q{}", rng.u8(..60))),
            _ => {}
        }
        let length = match rng.u16(..1000) {
            0 => 300_000,
            _ => pick(rng, &[0, 1, 1, 1, 8, 20]),
        };
        let value = Vec::from_iter((0..length).map(|_| rng.u8(..3)));
        Cell::new(row, format!("{family}:{qualifier}"), value).at(LATEST - rng.i64(0..8) * HOUR)
    }

    fn mutate(&mut self, table: &Table, count: usize) {
        let markers = [
            "row",
            "family",
            "family-version",
            "column",
            "version",
            "version",
        ];
        let mutation = |_| {
            let family = pick(&mut self.rng, &["d", "d", "e"]);
            let cell = self.cell(family);
            // HBase's own scan can loop forever at an expired marker in the empty qualifier, if a
            // cell of the next lower type has the same timestamp.
            let may_loop = self.has_family_ttls && cell.column.len() == 2;
            match self.rng.u8(..14) {
                0 | 1 if may_loop => (pick(&mut self.rng, &markers[..3]), cell),
                0 | 1 if cell.row != b"m" => (pick(&mut self.rng, &markers), cell),
                0 | 1 => (pick(&mut self.rng, &markers[3..]), cell),
                2 if self.has_cell_ttls => ("ttl", cell.at(9 * HOUR + self.rng.i64(0..200))),
                _ => ("put", cell),
            }
        };
        table.mutate(&Vec::from_iter((0..count).map(mutation)));
    }

    /// Only a loaded file can hold cells whose own TTLs have run out.
    fn load(&mut self, table: &Table, count: usize) {
        let family = pick(&mut self.rng, &["d", "e"]);
        let mut cells = BTreeMap::new();
        for _ in 0..count {
            let (cell, rng) = (self.cell(family), &mut self.rng);
            let kind = match rng.u8(..12) {
                0 if cell.column.len() == 2 => pick(rng, &["DeleteFamily", "DeleteFamilyVersion"]),
                0 => pick(rng, &["Delete", "DeleteColumn"]),
                _ => "Put",
            };
            let ttl = (self.has_cell_ttls && rng.bool())
                .then(|| self.age + rng.i64(0..8) * HOUR + rng.i64(0..40));
            let tag = ttl.map(|ttl| ttl.to_string()).unwrap_or_default();
            let key = (cell.row.clone(), cell.column.clone(), cell.timestamp, kind);
            cells.insert(key, Stored { kind, cell, tag });
        }
        let rng = &mut self.rng;
        let form = format!(
            "encoding={} codec={} block={} index=100 checksum={} tags={}",
            pick(rng, &ENCODINGS),
            pick(rng, &CODECS),
            pick(rng, &[1, 300, 65_536]),
            pick(rng, &["CRC32", "CRC32C"]),
            if self.has_cell_ttls {
                "compressed"
            } else {
                "none"
            },
        );
        let cells = Vec::from_iter(cells.into_values());
        let head = [table.name().into(), family.into()].into_iter();
        Cluster::shared().call("StoreFiles.load", head.chain(file_arguments(&form, &cells)));
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs HBase"]
async fn every_cell_is_what_java_scans() {
    let (cluster, mut names, mut has_spared) = (Cluster::shared(), BTreeSet::new(), false);
    let seeds = seeds(Where::Snapshot, 5);
    for seed in seeds.clone() {
        let mut writer = Writer {
            rng: Rng::with_seed(seed),
            age: jiff::Timestamp::now().as_millisecond() - HOUR / 2 - LATEST,
            has_cell_ttls: seed % 3 == 1,
            has_family_ttls: seed % 5 != 2,
        };
        let encodings = [seed, seed / 5 + seed + 2].map(|n| ENCODINGS[n as usize % 5]);
        let d = writer.family("d", encodings[0], seed % 2 == 1);
        let e = writer.family("e", encodings[1], false);
        let context = format!("seed {seed}, {d}, {e}");
        let mut tables = vec![cluster.table("cells")];
        tables[0].create_split(&[&d, &e], ["am"]);
        for _ in 0..3 {
            writer.mutate(&tables[0], 500);
            tables[0].flush();
        }
        writer.load(&tables[0], 400);
        // A flush leaves out expired cells, so they expire only now.
        let ttl = if writer.has_family_ttls {
            writer.age / 1000 + 5 * 3600
        } else {
            FOREVER
        };
        let ttls = [ttl, pick(&mut writer.rng, &[FOREVER, ttl])].map(|ttl| ttl.to_string());
        cluster.call("StoreFiles.alter", [tables[0].name(), &ttls[0], &ttls[1]]);

        let steps = [
            &[][..],
            &["split"],
            &["merge"],
            &["clone", "split"],
            &["split", "clone"],
        ];
        for step in steps[seed as usize % 5] {
            let table = &tables[tables.len() - 1];
            match *step {
                "split" => table.split("m\0"),
                "merge" => table.merge("am"),
                _ => {
                    let (taken, clone) = (Taken::of(table), cluster.table("clone"));
                    cluster.call("StoreFiles.cloneTo", [&taken.name, clone.name()]);
                    tables.push(clone);
                }
            }
            writer.mutate(&tables[tables.len() - 1], 200);
        }

        let (table, mut sides) = (&tables[tables.len() - 1], Vec::new());
        for is_later in [false, true] {
            if is_later {
                writer.mutate(table, 30);
                writer.load(table, 10);
            }
            let taken = Taken::of(table);
            let (store, versions) = (taken.builder().open().unwrap(), table.scan_versions());
            assert!(versions.len() > 300, "{context}");
            assert_reads(&store, table.name(), &versions, &context).await;
            assert_written_since(&store, table.name(), &versions, LATEST - 2 * HOUR).await;
            names.extend(kinds_of_files(&taken));
            sides.push((store, versions, taken));
        }
        let [old, new] = [0, 1].map(|side| (&sides[side].0, &sides[side].1[..]));
        has_spared |= assert_diff(table.name(), old, new, &context).await;
    }
    if seeds.count() >= 5 {
        assert_eq!(names.len(), 5, "{names:?}");
        assert!(has_spared, "every diff read both snapshots whole");
    }
}

async fn assert_written_since(store: &Store, table: &str, versions: &[Cell], since: i64) {
    let mut expected = versions.to_vec();
    expected.retain(|cell| cell.timestamp >= Some(since));
    let table = store.table(Layout::raw_cells(table).unwrap());
    let query = Query::new().filter(format!("timestamp >= {since}"));
    assert_same(&cells_of(&table, &query).await.unwrap(), &expected, "since");
}

/// Whether the diff read less than one side has.
async fn assert_diff(
    table: &str,
    (old, before): (&Store, &[Cell]),
    (new, after): (&Store, &[Cell]),
    context: &str,
) -> bool {
    let mut values = BTreeMap::<_, [Option<&[u8]>; 2]>::new();
    for (side, cells) in [before, after].into_iter().enumerate() {
        for cell in cells {
            let key = (&cell.row, &cell.column, cell.timestamp.map(|time| -time));
            values.entry(key).or_default()[side] = Some(&cell.value);
        }
    }
    let change = |((row, column, time), values): ((_, _, Option<i64>), [Option<&[u8]>; 2])| {
        let (change, value) = match values {
            [None, Some(value)] => ("added", value),
            [Some(value), None] => ("removed", value),
            [Some(old), Some(value)] if old != value => ("changed", value),
            _ => return None,
        };
        Some((change.to_owned(), Cell::new(row, column, value).at(-time?)))
    };
    let expected = Vec::from_iter(values.into_iter().filter_map(change));
    assert!(!expected.is_empty(), "{context}");

    let [old, new] = [old, new].map(|store| store.table(Layout::raw_cells(table).unwrap()));
    let progress = Progress::default();
    let diff = new
        .diff(&old, &Query::new().progress(progress.clone()))
        .unwrap();
    let rows: Vec<Row> = diff.rows().try_collect().await.unwrap();
    let shown = |row: &Row| {
        let cell = super::cells_in(row, true).next().unwrap();
        (row.get("_change").unwrap().to_string(), cell)
    };
    assert_same(&Vec::from_iter(rows.iter().map(shown)), &expected, context);
    progress.stats().rows_scanned < (before.len() + after.len()) as u64
}

/// Which unusual files a manifest lists, to show that the rounds reach them all.
fn kinds_of_files(taken: &Taken) -> Vec<&'static str> {
    let path = format!("root/.hbase-snapshot/{}/data.manifest", taken.name);
    let manifest = std::fs::read(Cluster::shared().directory().join(path)).unwrap();
    let manifest = String::from_utf8_lossy(&manifest);
    let names = manifest.split(|c: char| !c.is_ascii_graphic());
    let kind = |name: &str| match (name.contains('='), name.contains('.')) {
        _ if name.starts_with(".mob") => Some("MOB"),
        _ if name.len() < 32 => None,
        (true, true) => Some("half of a link"),
        (true, false) => Some("link"),
        (false, true) if !name.contains("hbase") && !name.contains("hfile") => Some("half"),
        _ => name.contains("_SeqId_").then_some("loaded"),
    };
    names.filter_map(kind).collect()
}
