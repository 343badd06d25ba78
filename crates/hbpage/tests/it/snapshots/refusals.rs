//! What files alone cannot answer is refused by name, and damage never gives a shorter answer.

use std::fs;

use hbpage::{ErrorKind, Layout, Query};
use hbpage_testbed::Cell;

use super::{Root, Stored, cells_of, put};

fn some_cells() -> Vec<Cell> {
    Vec::from_iter((0..12).map(|n| Cell::new(format!("r{n:02}"), "d:q", "value").at(1)))
}

fn root_of(family: &str, form: &str, tag: &str) -> Root {
    let mut stored = Vec::from_iter(some_cells().into_iter().map(put));
    stored[5] = Stored {
        tag: tag.into(),
        ..stored[5].clone()
    };
    Root::new(family, form, &stored)
}

async fn assert_refused(root: &Root, name: &str) {
    let error = root.versions().await.expect_err(name);
    assert!(
        error.with_flags().message().contains(name),
        "{name}: {error}"
    );
}

#[tokio::test]
#[ignore = "needs HBase"]
async fn cells_that_the_servers_would_hide_are_refused() {
    for form in ["encoding=NONE", "encoding=FAST_DIFF"] {
        for (tag, name) in [
            ("acl", "--ignore-cell-acls"),
            ("label", "visibility labels"),
        ] {
            let root = root_of("", form, tag);
            assert_refused(&root, name).await;
            let store = root.builder("s").open().unwrap();
            let count = store
                .table(Layout::raw("t").unwrap())
                .count(&Query::new())
                .await;
            assert!(count.is_err(), "{tag}");

            let store = root.builder("s").ignore_cell_acls(true).open().unwrap();
            let cells =
                cells_of(&store.table(Layout::raw_cells("t").unwrap()), &Query::new()).await;
            assert_eq!(cells.ok(), (tag == "acl").then(some_cells));
        }
    }
}

#[tokio::test]
#[ignore = "needs HBase"]
async fn other_formats_are_refused_by_name() {
    for family in ["NEW_VERSION_BEHAVIOR=true", "ENCRYPTION=AES"] {
        assert_refused(&root_of(family, "", ""), family.split('=').next().unwrap()).await;
    }

    let root = root_of("", "encoding=DIFF checksum=NULL", "");
    let sound = fs::read(root.hfile()).unwrap();
    // A field that is added to the trailer's message replaces the one that is there.
    let with_field = |field: &[u8]| {
        let (mut file, length) = (sound.clone(), sound.len() - 4096 + 8);
        let end = length + 1 + usize::from(file[length]);
        file[end..end + field.len()].copy_from_slice(field);
        file[length] += field.len() as u8;
        file
    };
    let with_byte = |place: usize, byte| [&sound[..place], &[byte], &sound[place + 1..]].concat();
    for (file, name) in [
        (with_field(b"\x60\x07"), "LZMA"),
        (with_field(b"\x60\x08"), "Brotli"),
        (with_field(b"\x60\x63"), "an unknown compression"),
        (with_field(b"\x6A\x03key"), "encrypted"),
        (with_field(b"\x5A\x04Meta"), "an unknown comparator"),
        (with_byte(34, 6), "PREFIX_TREE"),
        (with_byte(34, 9), "an unknown encoding"),
        (with_byte(sound.len() - 1, 1), "version below 2.3"),
        (with_byte(sound.len() - 1, 4), "version above 3"),
        (sound[1..].to_vec(), "its size"),
    ] {
        fs::write(root.hfile(), file).unwrap();
        assert_refused(&root, name).await;
    }
    fs::remove_file(root.hfile()).unwrap();
    assert_refused(&root, "is missing").await;

    let info = root.manifest().with_file_name(".snapshotinfo");
    let sound = fs::read(&info).unwrap();
    for (field, name) in [
        (&b"\x28\x00"[..], "manifest version"),
        (b"\x12\x0Ahbase:meta", "byte order"),
    ] {
        fs::write(&info, [&sound, field].concat()).unwrap();
        assert_refused(&root, name).await;
    }

    // The flags of the first frame say that a dictionary's id follows.
    let root = root_of("", "codec=ZSTD checksum=NULL", "");
    let mut file = fs::read(root.hfile()).unwrap();
    file[33 + 8 + 4] |= 3;
    fs::write(root.hfile(), file).unwrap();
    assert_refused(&root, "zstd dictionary").await;
}

#[tokio::test]
#[ignore = "needs HBase"]
async fn another_table_or_snapshot_is_named() {
    let root = root_of("", "", "");
    for (snapshot, table, named) in [
        ("s", "other", "is of the table t"),
        ("s2", "t", "no snapshot `s2`"),
    ] {
        let store = root.builder(snapshot).open().unwrap();
        let count = store
            .table(Layout::raw(table).unwrap())
            .count(&Query::new())
            .await;
        let error = count.unwrap_err();
        assert!(
            error.kind() == ErrorKind::NotFound && error.message().contains(named),
            "{error}"
        );
    }
}

#[tokio::test]
#[ignore = "needs HBase"]
async fn no_damaged_byte_changes_an_answer() {
    let (mut rng, cells) = (fastrand::Rng::with_seed(3), some_cells());
    let root = root_of("", "encoding=FAST_DIFF block=100 index=64", "");
    for path in [root.hfile(), root.manifest()] {
        let (sound, mut refusals) = (fs::read(&path).unwrap(), 0);
        // Most of a trailer is padding.
        let padding = match path == root.hfile() {
            true => sound.len() - 3900..sound.len() - 4,
            false => 0..0,
        };
        for place in (0..sound.len()).filter(|place| !padding.contains(place)) {
            let mut flipped = sound.clone();
            flipped[place] ^= 1 << rng.u8(..8);
            let cut = (padding.is_empty()).then(|| sound[..place].to_vec());
            for damaged in [flipped].into_iter().chain(cut) {
                fs::write(&path, damaged).unwrap();
                match root.versions().await {
                    Ok(found) => assert_eq!(found, cells, "byte {place} of {path:?}"),
                    Err(_) => refusals += 1,
                }
            }
        }
        assert!(
            2 * refusals > sound.len() - padding.len(),
            "{refusals} in {path:?}"
        );
        fs::write(&path, sound).unwrap();
    }
}
