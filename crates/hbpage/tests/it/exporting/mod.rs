//! Exports of an embedded table, stopped at places that no signal can be aimed at.

#[cfg(all(feature = "arrow", feature = "snapshots"))]
mod diffs;

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use futures_util::TryStreamExt;
use serde_json::json;

use hbpage::export::{Format, Options, Summary};
use hbpage::{ErrorKind, Layout, Progress, Query, Result, Store, Table, blocking};

struct Scene {
    directory: tempfile::TempDir,
    store: Store,
    table: Table,
}

impl Scene {
    /// A table of the ids 10 to 49.
    async fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let address = directory.path().join("store.db").display().to_string();
        let store = Store::builder()
            .address(address)
            .create(true)
            .open()
            .unwrap();
        let layout = "table = 't'\nkey = '{id}'\n[fields]\nid = { type = 'int', width = 2 }";
        let table = store.table(Layout::parse(layout).unwrap());
        table.create(&[]).await.unwrap();
        table
            .put((10..50).map(|id| json!({ "id": id })))
            .await
            .unwrap();
        Self {
            directory,
            store,
            table,
        }
    }

    fn path(&self, suffix: &str) -> PathBuf {
        self.directory.path().join(format!("out.csv{suffix}"))
    }

    async fn export(&self, options: Options) -> Result<Summary> {
        self.table
            .export(&Query::new(), self.path(""), &options)
            .await
    }

    #[track_caller]
    fn assert_whole(&self) {
        let ids: String = (10..50).map(|id| format!("{id}\n")).collect();
        assert_eq!(
            fs::read_to_string(self.path("")).unwrap(),
            format!("id\n{ids}")
        );
        assert!(!self.path(".part").exists() && !self.path(".part.checkpoint").exists());
    }
}

async fn until(holds: impl Fn() -> bool) {
    while !holds() {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

#[tokio::test]
async fn a_dropped_export_had_an_estimate_and_resumes_at_once() {
    let (scene, meter) = (Scene::new().await, Progress::default());
    tokio::select! {
        ended = scene.export(Options::new().max_rate(5).progress(meter.clone())) => panic!("{ended:?}"),
        () = until(|| meter.time_left().is_some()) => {}
    }
    let done = scene.export(Options::new().resume(true)).await.unwrap();
    assert!(done.resumed_rows > 0 && done.rows == 40, "{done:?}");
    scene.assert_whole();
}

#[tokio::test]
async fn a_whole_export_resumes_on_either_side_of_its_rename() {
    for renamed in [false, true] {
        let scene = Scene::new().await;
        // Another program takes the name while the rows are read.
        let target = scene.path("");
        let rival = Query::new().matching(move |_| fs::write(&target, "theirs").is_ok());
        let refusal = scene
            .table
            .export(&rival, scene.path(""), &Options::new())
            .await;
        assert!(refusal.unwrap_err().message().contains("out.csv exists"));
        assert_eq!(fs::read_to_string(scene.path("")).unwrap(), "theirs");
        fs::remove_file(scene.path("")).unwrap();
        if renamed {
            fs::rename(scene.path(".part"), scene.path("")).unwrap();
        }
        let done = scene.export(Options::new().resume(true)).await.unwrap();
        assert_eq!((done.rows, done.resumed_rows), (40, 40));
        scene.assert_whole();
    }
}

#[tokio::test]
async fn a_stream_of_a_missing_table_is_one_error() {
    let scene = Scene::new().await;
    let absent = scene.store.table(Layout::raw("absent").unwrap());
    for query in [Query::new(), Query::new().filter("_key < a and _key > b")] {
        let mut chunks = absent.export_stream(&query, &Options::new()).unwrap();
        assert_eq!(
            chunks.try_next().await.unwrap_err().kind(),
            ErrorKind::NotFound
        );
        assert_eq!(chunks.try_next().await.unwrap(), None);
    }
}

#[test]
fn a_blocking_table_exports_to_files_and_writers() {
    let scene = tokio::runtime::Runtime::new()
        .unwrap()
        .block_on(Scene::new());
    let store = blocking::Store::new(scene.store.clone()).unwrap();
    let table = store.table(scene.table.layout().clone());
    table
        .export(&Query::new(), scene.path(""), &Options::new())
        .unwrap();
    scene.assert_whole();
    let (mut out, json) = (Vec::new(), Options::new().format(Format::JsonLines));
    let done = table
        .export_to(&Query::new().eq("id", "42"), &mut out, &json)
        .unwrap();
    assert_eq!(
        (&*out, done.rows, done.bytes),
        (&b"{\"id\":42}\n"[..], 1, 10)
    );
}
