//! The cells that follow a reply to a scan.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| hbpage_hbase::fuzz::cell_block(data));
