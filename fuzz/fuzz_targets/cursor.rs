//! Cursors, as typed and as forged with a right checksum. None may lead outside its query.
#![no_main]

use std::sync::LazyLock;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use hbpage::load::{Input, Options};
use hbpage::{At, ErrorKind, Layout, PageRequest, Query, Store, Value, blocking};

static TABLE: LazyLock<blocking::Table> = LazyLock::new(|| {
    let directory = tempfile::tempdir().unwrap();
    let address = directory.path().join("store.db").display().to_string();
    let store = Store::builder()
        .address(address)
        .create(true)
        .open()
        .unwrap();
    let layout = Layout::parse(include_str!("../../layouts/salted.toml")).unwrap();
    let table = blocking::Store::new(store).unwrap().table(layout);
    let users = ["u", "u1", "u10", "u2"].iter().cycle();
    let records = (10..50)
        .zip(users)
        .map(|(id, user)| format!("{user},2024-03-05T10:00:{id}Z,{id}\n"));
    let csv = "user,at,id\n".to_owned() + &records.collect::<String>();
    table
        .load(
            Input::reader("rows.csv", std::io::Cursor::new(csv)),
            &Options::new(),
        )
        .unwrap();
    table
});

/// The start of a real cursor, for each direction: its version, flags and query.
static HEADS: LazyLock<[Vec<u8>; 2]> = LazyLock::new(|| {
    [false, true].map(|reverse| {
        let page = TABLE.page(&query(reverse), PageRequest::new(At::First).size(1));
        BASE64.decode(page.unwrap().next.unwrap()).unwrap()[..10].to_vec()
    })
});

fn query(reverse: bool) -> Query {
    Query::new().eq("user", "u1").reverse(reverse)
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [choice, flags, place @ ..] = data else {
        return;
    };
    let reverse = choice % 2 == 1;
    let mut forged = [&HEADS[usize::from(reverse)], place].concat();
    forged[1] = *flags;
    forged.extend(crc32fast::hash(&forged).to_be_bytes());
    for cursor in [BASE64.encode(forged), String::from_utf8_lossy(place).into()] {
        match TABLE.page(&query(reverse), At::Cursor(cursor)) {
            Ok(page) => {
                let user = Some(Value::Text("u1".into()));
                assert!(page.rows.iter().all(|row| row.get("user") == user));
                assert!(
                    page.rows
                        .is_sorted_by(|a, b| (a.key()[1..] < b.key()[1..]) != reverse)
                );
            }
            Err(error) => assert_eq!(error.kind(), ErrorKind::Cursor),
        }
    }
});
