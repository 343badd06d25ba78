//! Whole layout files.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let (text, row) = hbpage_fuzz::text_and_rest(data);
    hbpage_fuzz::use_layout(text, row);
});
