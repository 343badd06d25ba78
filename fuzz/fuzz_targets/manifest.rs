//! The manifests of snapshots.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| hbpage_hfile::fuzz::manifest(data));
