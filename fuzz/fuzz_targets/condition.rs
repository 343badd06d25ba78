//! Conditions: parsed, planned, explained, and tested on a row.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let (layout, rest) = hbpage_fuzz::layout_and_rest(data);
    let (condition, row) = hbpage_fuzz::text_and_rest(rest);
    hbpage_files::fuzz::condition(layout, condition, row);
});
