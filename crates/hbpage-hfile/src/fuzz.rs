//! What the targets in `fuzz/` run. Whatever the input, none of it may panic or hang.

use std::path::Path;

use bytes::Bytes;
use hbpage_common::Result;

use crate::manifest::{Family, Manifest, Region, Retention, SnapshotInfo, StoreFile};
use crate::storage::Storage;
use crate::{Scan, Snapshot, Step};

fn info() -> SnapshotInfo {
    SnapshotInfo {
        name: "s".into(),
        table: "t".into(),
        created: 20,
        ttl: None,
        version: 2,
    }
}

/// Parses a manifest, and finds its regions by their keys.
pub fn manifest(bytes: &[u8]) {
    let Ok(manifest) = Manifest::parse(info(), Bytes::copy_from_slice(bytes)) else {
        return;
    };
    let _ = manifest.select(&[]);
    for (number, region) in manifest.regions.iter().enumerate() {
        assert_eq!(manifest.region_of(&region.start), number);
        assert_eq!(manifest.region_before(region.end.as_deref()), number);
    }
}

/// Reads the file `f` in `directory` in every way, alone and merged with itself.
pub fn hfile(directory: &Path, size: u64) {
    for copies in [1, 2] {
        let file = |id| StoreFile {
            id,
            name: "f".into(),
            family: 0,
            path: "f".into(),
            size,
            start: Bytes::new(),
            end: None,
            is_top_half: false,
            load_sequence: None,
        };
        let family = Family {
            name: "d".into(),
            settings: Vec::new(),
            retention: Retention {
                versions: 3,
                min_versions: 0,
                ttl_seconds: 60,
            },
        };
        let region = Region {
            start: Bytes::new(),
            end: None,
            files: (0..copies).map(file).collect(),
        };
        let manifest = Manifest {
            info: info(),
            families: vec![family],
            regions: vec![region],
        };
        let root = Storage::local(directory);
        let snapshot = Snapshot::new(&root, manifest, true, crate::Caches::new(&root));
        if read(&snapshot, copies == 2).is_err() {
            return;
        }
    }
}

fn read(snapshot: &Snapshot, all_versions: bool) -> Result<()> {
    let mut scanner = snapshot.scanner(Scan {
        all_versions,
        keeps_blocks: all_versions,
        ..Scan::default()
    })?;
    let mut last: Option<Vec<u8>> = None;
    scanner.seek(&[], None)?;
    while scanner.next_row()? {
        assert!(last.as_deref() < Some(scanner.key()));
        last = Some(scanner.key().into());
        scanner.visit(|found| {
            let cell = found.with_value()?;
            Result::<_>::Ok(match cell.timestamp & 3 {
                0 => Step::Qualifier([cell.qualifier, b"x"].concat()),
                1 => Step::Stop,
                _ => Step::Next,
            })
        })?;
    }
    let mut end: Option<Vec<u8>> = None;
    while scanner.last_row(&[], end.as_deref())? {
        assert!(end.as_deref().is_none_or(|end| scanner.key() < end));
        end = Some(scanner.key().into());
    }
    for reverse in [false, true] {
        assert!(snapshot.cuts(&[], (&[], None), reverse, 200)?.is_sorted());
    }
    for outline in snapshot.outlines(&[], 0)? {
        snapshot.rows_in(outline.entry, 100)?;
    }
    Ok(())
}
