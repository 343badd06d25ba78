//! Replies from HBase and ZooKeeper.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| hbpage_hbase::fuzz::reply_frame(data));
