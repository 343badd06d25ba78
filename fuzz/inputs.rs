//! Turns a fuzzer's bytes into the inputs of hbpage's parsers.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use hbpage::Layout;

static LAYOUTS: LazyLock<Vec<Layout>> = LazyLock::new(|| {
    let here = Path::new(env!("CARGO_MANIFEST_DIR"));
    let folders = ["layouts", "../layouts", "../layouts/recipes"];
    let files = folders
        .iter()
        .flat_map(|folder| fs::read_dir(here.join(folder)).unwrap());
    let mut paths: Vec<_> = files
        .map(|file| file.unwrap().path())
        .filter(|path| path.is_file())
        .collect();
    paths.sort();
    paths
        .iter()
        .map(|path| Layout::load(path).unwrap())
        .collect()
});

/// The layout that the first byte picks, and the other bytes.
pub fn layout_and_rest(data: &[u8]) -> (&'static Layout, &[u8]) {
    let (choice, rest) = data.split_first().unwrap_or((&0, &[]));
    (&LAYOUTS[usize::from(*choice) % LAYOUTS.len()], rest)
}

/// The text at the start, and what follows the first byte that is not UTF-8.
pub fn text_and_rest(data: &[u8]) -> (&str, &[u8]) {
    let text = data.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    (text, data.get(text.len() + 1..).unwrap_or_default())
}

/// If `text` is accepted as a layout, uses it to read `row` and to plan a condition on each field.
pub fn use_layout(text: &str, row: &[u8]) {
    let Ok(layout) = Layout::parse(text) else {
        return;
    };
    let _ = layout.split_keys(5);
    hbpage_files::fuzz::row(&layout, row);
    for field in layout.fields().iter().take(6) {
        for test in ["= 7", ">= 2024-03-05", "like 'a%'"] {
            hbpage_files::fuzz::condition(&layout, &format!("{} {test}", field.name()), row);
        }
    }
}
