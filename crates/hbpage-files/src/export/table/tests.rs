//! What an earlier release left on disk.

use std::fs;

use serde_json::json;

use super::*;
use crate::export::checkpoint::Checkpoint;

#[tokio::test]
async fn a_checkpoint_of_the_first_release_resumes() {
    let directory = tempfile::tempdir().unwrap();
    let path = |suffix: &str| directory.path().join(format!("out.csv{suffix}"));
    let layout = "table = 't'\nkey = '{id}'\n[fields]\nid = { type = 'int', width = 2 }";
    let records = (10..50).map(|id| json!({ "id": id }));
    let table = StoredTable::for_test(directory.path(), layout.parse().unwrap(), records)
        .await
        .unwrap();
    let mut saved = Checkpoint::parse(include_bytes!("checkpoint-1")).unwrap();
    let store = table.backend.identity().await.unwrap();
    saved.identity.insert("store".into(), store);
    saved.save(&path(".part.checkpoint")).unwrap();
    fs::write(path(".part"), "id\n10\n11\n12\n1").unwrap();
    let (all, resume) = (Query::new(), Options::new().resume(true));
    let done = export(&table, &all, path(""), &resume).await.unwrap();
    assert_eq!(done.resumed_rows, 3);
    let ids: String = (10..50).map(|id| format!("{id}\n")).collect();
    assert_eq!(fs::read_to_string(path("")).unwrap(), format!("id\n{ids}"));
    assert!(!path(".part").exists() && !path(".part.checkpoint").exists());
}
