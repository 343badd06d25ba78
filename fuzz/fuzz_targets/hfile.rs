//! Whole HFiles. The seeds have no checksums, so that a changed byte reaches the decoders.
#![no_main]

use std::sync::LazyLock;

static DIRECTORY: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let path = DIRECTORY.path().join("f");
    // Some file systems write a file to disk when it is emptied and filled again.
    let _ = std::fs::remove_file(&path);
    std::fs::write(path, data).unwrap();
    hbpage_hfile::fuzz::hfile(DIRECTORY.path(), data.len() as u64);
});
