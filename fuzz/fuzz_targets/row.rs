//! Stored keys and cells, under each example layout.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let (layout, row) = hbpage_fuzz::layout_and_rest(data);
    hbpage_files::fuzz::row(layout, row);
});
