//! What happens to a table and its files while a snapshot of it is read.

use std::path::PathBuf;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt};
use hbpage::{Layout, Query, Result, Row, Rows};
use hbpage_testbed::{Cell, Cluster, Delete, Table};

use super::{assert_same, cells_in};
use crate::rig::Taken;

const ROWS: usize = 4000;

fn key(n: usize) -> String {
    format!("k{n:04}")
}

/// A stream that has given its first row, and has yet to open the later regions' files.
async fn begin(table: &Table, taken: &Taken) -> (Vec<Row>, Rows) {
    let store = taken.builder().open().unwrap();
    let table = store.table(Layout::raw(table.name()).unwrap());
    let mut rows = table.rows(&Query::new().jobs(1)).unwrap();
    (vec![rows.next().await.unwrap().unwrap()], rows)
}

async fn finish((mut found, rest): (Vec<Row>, Rows)) -> Result<Vec<Cell>> {
    found.extend(rest.try_collect::<Vec<_>>().await?);
    Ok(found.iter().flat_map(|row| cells_in(row, false)).collect())
}

fn files_under(directory: PathBuf) -> usize {
    let entries = directory.read_dir().into_iter().flatten().flatten();
    let count = |entry: std::fs::DirEntry| match entry.path() {
        path if path.is_dir() => files_under(path),
        path => usize::from(path.parent().unwrap().ends_with("d")),
    };
    entries.map(count).sum()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs HBase"]
async fn files_are_followed_to_the_archive_until_their_snapshot_is_deleted() {
    let table = Cluster::shared().table("moving");
    table.create_split(&["d"], [key(2000), key(3000), key(3500)]);
    let cells = Vec::from_iter((0..ROWS).map(|n| Cell::new(key(n), "d:q", n.to_string())));
    table.put(&cells);
    let taken = Taken::of(&table);
    let archive = format!("root/archive/data/default/{}", table.name());
    let archive = Cluster::shared().directory().join(archive);
    let mut streams = Vec::new();
    for _ in 0..3 {
        streams.push(begin(&table, &taken).await);
    }

    assert_eq!(files_under(archive.clone()), 0);
    table.delete(&Vec::from_iter(
        (0..ROWS).step_by(9).map(|n| Delete::row(key(n))),
    ));
    table.major_compact();
    // Each region's two files are replaced.
    for tries in 0.. {
        if files_under(archive.clone()) >= 8 {
            break;
        }
        assert!(tries < 600, "the compacted files were not archived");
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    assert_same(
        &finish(streams.remove(0)).await.unwrap(),
        &cells,
        "compacted",
    );

    table.remove();
    assert_same(&finish(streams.remove(0)).await.unwrap(), &cells, "dropped");

    // HBase's cleaner would take minutes to do this.
    drop(taken);
    std::fs::remove_dir_all(archive).unwrap();
    let error = finish(streams.remove(0)).await.unwrap_err();
    assert!(
        error.message().contains("the snapshot was deleted"),
        "{error}"
    );
}
