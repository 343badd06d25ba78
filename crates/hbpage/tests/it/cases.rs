//! Small cases with known answers, each a way in which hand-written paging loses rows.

use std::time::Duration;

use hbpage::{At, ErrorKind, PageRequest, Query, Value};
use hbpage_testbed::Cell;

use crate::rig::{
    Rig, Where, bare_rows, keys, matching, on_both_stores, on_every_store, page, row, walk,
};

on_every_store!(
    page_size_holds_across_regions,
    a_small_page_reads_few_rows_in_one_call,
    large_and_wide_rows_are_one_row_each,
    keys_that_extend_each_other_are_all_seen,
    a_previous_cursor_works_in_another_process,
    reversed_ranges_keep_their_ends,
    offsets_count_matching_rows,
    cell_conditions_see_whole_rows,
    numbers_compare_as_numbers,
    misfits_are_counted_and_shown,
    closures_see_every_field,
    wrong_requests_are_refused,
    a_wrong_family_is_named,
);

on_both_stores!(
    cursors_outlive_writes,
    buckets_are_merged,
    hashed_decimals_are_found_by_equality,
);

fn long(value: i64) -> [u8; 8] {
    value.to_be_bytes()
}

fn with_cells(fields: &str) -> String {
    format!("key = '{{k}}'\n[fields]\nk = {{ type = 'text' }}\n{fields}")
}

async fn letters(place: Where, last: char, splits: &[&str]) -> Rig {
    let rig = Rig::new(place, splits).await;
    rig.seed(&bare_rows(('a'..=last).map(String::from))).await;
    rig
}

async fn page_size_holds_across_regions(place: Where) {
    let rig = letters(place, 'j', &["d", "h"]).await;
    let (table, all) = (rig.plain_table(), Query::new());
    assert_eq!(walk(&table, &all, 5).await, ["a b c d e", "f g h i j"]);
    for (number, expected, has_next) in [
        (3, "g h i", true),
        (4, "j", false),
        (5, "", false),
        (u64::MAX, "", false),
    ] {
        let found = page(&table, &all, At::Number(number), 3).await;
        assert_eq!(
            (keys(&found).join(" ").as_str(), found.next.is_some()),
            (expected, has_next)
        );
    }
    assert_eq!(
        keys(&page(&table, &all, At::Offset(4), 5).await),
        ["e", "f", "g", "h", "i"]
    );
}

async fn a_small_page_reads_few_rows_in_one_call(place: Where) {
    let rig = Rig::unsplit(place).await;
    rig.seed(&bare_rows((0..1000).map(|n| format!("k{n:04}"))))
        .await;
    let found = page(&rig.plain_table(), &Query::new(), At::First, 2).await;
    assert_eq!((found.stats.calls, found.stats.rows_scanned), (1, 3));
    assert!(rig.java.iter().all(|java| java.open_scanners() == 0));
}

async fn large_and_wide_rows_are_one_row_each(place: Where) {
    let rig = Rig::unsplit(place).await;
    let large: Vec<_> = ('a'..='j')
        .map(|key| row(String::from(key), &[("d:x", &vec![b'x'; 3 << 20])]))
        .collect();
    for rows in large.chunks(2) {
        rig.seed(rows).await;
    }
    rig.seed(&[(
        b"k".to_vec(),
        (0..250)
            .map(|n| (format!("d:{n}"), Some(b"1".to_vec())))
            .collect(),
    )])
    .await;
    assert_eq!(
        walk(&rig.plain_table(), &Query::new(), 8).await,
        ["a b c d e f g h", "i j k"]
    );
    assert_eq!(
        page(
            &rig.plain_table(),
            &Query::new().all_cells(true),
            At::Tail,
            2
        )
        .await
        .rows[1]
            .cells()
            .count(),
        250
    );
}

async fn keys_that_extend_each_other_are_all_seen(place: Where) {
    let rig = Rig::unsplit(place).await;
    rig.seed(&bare_rows(["a", "a\0", "a0", "b"])).await;
    assert_eq!(
        walk(&rig.plain_table(), &Query::new(), 1).await,
        ["a", r"a\x00", "a0", "b"]
    );
    assert_eq!(
        walk(&rig.plain_table(), &Query::new().reverse(true), 1).await,
        ["b", "a0", r"a\x00", "a"]
    );
}

async fn a_previous_cursor_works_in_another_process(place: Where) {
    let rig = letters(place, 'e', &[]).await;
    let all = Query::new();
    let last = page(&rig.plain_table(), &all, At::Last, 2).await;
    assert_eq!(keys(&last), ["e"]);
    let table = rig
        .reopen()
        .open()
        .unwrap()
        .table(rig.plain_table().layout().clone());
    let middle = page(&table, &all, At::Cursor(last.prev.unwrap()), 2).await;
    assert_eq!(keys(&middle), ["c", "d"]);
    let first = page(&table, &all, At::Cursor(middle.prev.unwrap()), 2).await;
    assert_eq!(
        (keys(&first).join(" "), first.prev),
        ("a b".to_owned(), None)
    );
    assert_eq!(keys(&page(&table, &all, At::Tail, 2).await), ["d", "e"]);
}

async fn reversed_ranges_keep_their_ends(place: Where) {
    let rig = letters(place, 'e', &["c"]).await;
    for (condition, expected) in [
        ("_key between b and d", "d c b"),
        ("k > b and k < d", "c"),
        ("_key = b", "b"),
        ("k < c", "b a"),
    ] {
        assert_eq!(
            walk(
                &rig.plain_table(),
                &Query::new().filter(condition).reverse(true),
                9
            )
            .await,
            [expected]
        );
    }
}

async fn offsets_count_matching_rows(place: Where) {
    let rig = Rig::new(place, &["k0450"]).await;
    rig.seed(&Vec::from_iter((1..=1000).map(|n| {
        row(
            format!("k{n:04}"),
            &[("d:gone", if n % 100 == 0 { b"0" } else { b"1" })],
        )
    })))
    .await;
    let (table, query) = (
        rig.table(&with_cells("gone = { type = 'text', column = 'd:gone' }")),
        Query::new().eq("gone", "0"),
    );
    assert_eq!(
        keys(&page(&table, &query, At::Offset(3), 2).await),
        ["k0400", "k0500"]
    );
    assert_eq!(
        walk(&table, &query.filter("k <= k0200"), 1).await,
        ["k0100", "k0200"]
    );
}

async fn cursors_outlive_writes(place: Where) {
    let rig = Rig::unsplit(place).await;
    let table = rig.table("key = '{t}{id}'\n[fields]\nt = { type = 'int', width = 2, subtract_from = 99 }\nid = { type = 'text' }");
    let key = |time: i32, id: &str| format!("{}{id}", 99 - time);
    rig.seed(&bare_rows([
        key(50, "a"),
        key(40, "a"),
        key(40, "b"),
        key(20, "a"),
    ]))
    .await;
    let first = page(&table, &Query::new(), At::First, 2).await;
    rig.put(&bare_rows([key(60, "a")])).await;
    rig.delete(&[key(40, "a")]).await;
    let second = page(&table, &Query::new(), At::Cursor(first.next.unwrap()), 2).await;
    assert_eq!(keys(&second), [key(40, "b"), key(20, "a")]);
    assert_eq!(
        keys(&page(&table, &Query::new(), At::Cursor(second.prev.unwrap()), 2).await),
        [key(60, "a"), key(50, "a")]
    );
}

async fn buckets_are_merged(place: Where) {
    let rig = Rig::unsplit(place).await;
    rig.seed(&bare_rows([
        "\0a", "\0e", "\x01b", "\x01f", "\x02c", "\x03d",
    ]))
    .await;
    let table = rig.table("key = '{b}{k}'\n[fields]\nb = { buckets = 4, encoding = 'java', width = 1 }\nk = { type = 'text' }");
    assert_eq!(
        walk(&table, &Query::new(), 3).await,
        [r"\x00a \x01b \x02c", r"\x03d \x00e \x01f"]
    );
    assert_eq!(
        walk(&table, &Query::new().reverse(true), 3).await[0],
        r"\x01f \x00e \x03d"
    );
    assert_eq!(table.count(&Query::new()).await.unwrap().rows, 6);

    rig.put(&bare_rows(["\x09a"])).await;
    let stray = page(&table, &Query::new(), At::First, 1).await;
    assert!(
        stray.rows[0].error().is_some() && stray.rows[0].key() == b"\x09a",
        "a key in no bucket is shown"
    );
    assert_eq!(matching(&table, "k = a").await, r"\x00a");
    assert_eq!(
        matching(&table, "k = a or _written < 1971-01-01").await,
        r"\x00a"
    );
}

async fn cell_conditions_see_whole_rows(place: Where) {
    let rig = Rig::unsplit(place).await;
    let rows = [
        row(
            "r1",
            &[
                ("d:a", b"1"),
                ("d:s", b"ok"),
                ("e:n", &long(5)),
                ("d:z", b"1"),
            ],
        ),
        row("r2", &[("d:a", b"1"), ("e:n", b""), ("d:z", b"0")]),
        row("r3", &[("d:a", b"1"), ("d:s", b"bad"), ("d:z", b"1")]),
        row("r4", &[("d:s", b"\xFF")]),
    ];
    rig.seed(&rows).await;
    let fields = "s = { type = 'text', column = 'd:s' }\nn = { type = 'int', encoding = 'java', column = 'e:n' }\nz = { type = 'text', column = 'd:z' }";
    let table = rig.table(&with_cells(fields));
    for (condition, expected) in [
        ("z = 1", "r1 r3"),
        ("n < 10", "r1"),
        ("not n < 10", ""),
        ("s is null", "r2"),
        ("s != ok", "r3"),
        ("s is not null", "r1 r3 r4"),
    ] {
        assert_eq!(matching(&table, condition).await, expected, "{condition}");
    }
    let selected = page(
        &table,
        &Query::new().eq("s", "ok").select(["n"]),
        At::First,
        9,
    )
    .await;
    assert_eq!(
        Vec::from_iter(selected.rows.iter().map(|row| row.values())),
        [[Value::Int(5)]]
    );
}

async fn numbers_compare_as_numbers(place: Where) {
    let rig = Rig::unsplit(place).await;
    rig.seed(
        &[(-7, "9"), (0, "10"), (7, "100")]
            .map(|(n, digits)| row(long(n), &[("d:v", &long(n)), ("d:t", digits.as_bytes())])),
    )
    .await;
    let table = rig.table(
        "key = '{k}'\n[fields]\nk = { type = 'int', encoding = 'java' }\n\
         v = { type = 'int', encoding = 'java', column = 'd:v' }\nt = { type = 'int', column = 'd:t' }",
    );
    for (condition, expected) in [
        ("k < 5", &[0, -7][..]),
        ("v < 5", &[0, -7]),
        ("k between -7 and 7", &[0, 7, -7]),
        ("v between -7 and 7", &[0, 7, -7]),
        ("t > 9", &[0, 7]),
    ] {
        assert_eq!(
            matching(&table, condition).await,
            Vec::from_iter(expected.iter().map(|n| hbpage::escape_bytes(&long(*n)))).join(" "),
            "{condition}"
        );
    }
}

#[tokio::test]
#[ignore = "needs HBase"]
async fn key_time_and_write_time_are_different_windows() {
    let rig = Rig::unsplit(Where::HBase).await;
    let (java, key) = (rig.java.as_ref().unwrap(), |time: i64| {
        long(i64::MAX - time)
    });
    java.put(
        &[(100, 900), (200, 150), (300, 300)]
            .map(|(time, written)| Cell::new(key(time), "d:new", "1").at(written)),
    );
    java.put(
        &[100, 200, 300]
            .map(|time| Cell::new(key(time), "e:old", "1").at(if time == 100 { 120 } else { 1 })),
    );
    let table = rig.table("key = '{at}'\ntime = 'at'\n[fields]\nat = { type = 'timestamp', unit = 'ms', encoding = 'java', subtract_from = 'max' }");
    let (from, to) = ("1970-01-01T00:00:00.100Z", "1970-01-01T00:00:00.299Z");
    let by_key = page(&table, &Query::new().from(from).to(to), At::First, 9).await;
    assert_eq!(
        Vec::from_iter(by_key.rows.iter().map(|row| row.key())),
        [key(200), key(100)]
    );
    let by_write = page(
        &table,
        &Query::new()
            .all_cells(true)
            .filter(format!("_written between {from} and {to}")),
        At::First,
        9,
    )
    .await;
    assert_eq!(
        Vec::from_iter(
            by_write
                .rows
                .iter()
                .map(|row| (row.key(), row.cells().count()))
        ),
        [(&key(200)[..], 2)]
    );
}

/// 1.5 equals 1.50, so a value does not tell its row's prefix.
async fn hashed_decimals_are_found_by_equality(place: Where) {
    let rig = Rig::unsplit(place).await;
    // Java's hash codes of these three texts leave 0, 0 and 2 when divided by 4.
    rig.seed(&bare_rows(["0_1.5", "0_1.50", "2_2"])).await;
    let table = rig.table(
        "key = '{p}_{v}'\n[fields]\nv = { type = 'decimal' }\n\
         p = { hash = 'java-string', of = '{v:stored}', buckets = 4, width = 1 }",
    );
    assert_eq!(matching(&table, "v = 1.5").await, "0_1.5 0_1.50");
    assert_eq!(matching(&table, "v in (2, 3)").await, "2_2");
}

async fn misfits_are_counted_and_shown(place: Where) {
    let rig = Rig::unsplit(place).await;
    rig.seed(&bare_rows([
        "junk", "u1$05$a", "u1$0x$a", "u1$1", "u1$20$b", "u2$05",
    ]))
    .await;
    let table = rig.table("key = '{user}${n}${kind}'\n[fields]\nuser = { type = 'text' }\nn = { type = 'int', width = 2 }\nkind = { type = 'text' }");
    let all = page(&table, &Query::new(), At::First, 9).await;
    assert_eq!(
        Vec::from_iter(all.rows.iter().map(|row| row.error().is_some())),
        [true, false, true, true, false, true]
    );
    for (condition, expected) in [
        ("user = u1 and n between 5 and 19", "u1$05$a"),
        (
            "user like u1 and n between 5 and 19",
            "u1$05$a u1$0x$a u1$1",
        ),
        ("n = 5", "u1$05$a u2$05"),
        ("user < u2 and kind != b", "u1$05$a u1$0x$a"),
    ] {
        assert_eq!(matching(&table, condition).await, expected, "{condition}");
        // This `or` leaves the whole condition to the client, which must not change the answer.
        assert_eq!(
            matching(&table, &format!("({condition}) or _written < 1971-01-01")).await,
            expected,
            "{condition}"
        );
    }
}

async fn closures_see_every_field(place: Where) {
    let rig = Rig::unsplit(place).await;
    rig.seed(&Vec::from_iter((0..30).map(|n| {
        row(format!("k{n:02}"), &[("d:n", n.to_string().as_bytes())])
    })))
    .await;
    let table = rig.table(&with_cells("n = { type = 'int', column = 'd:n' }"));
    let query = Query::new().select(["k"]).max_age(Duration::from_secs(60));
    let query = query.matching(|row| matches!(row.get("n"), Some(Value::Int(n)) if n % 7 == 0));
    assert_eq!(walk(&table, &query, 3).await, ["k00 k07 k14", "k21 k28"]);
    let count = table.count(&query).await.unwrap();
    assert_eq!((count.rows, count.as_of), (5, None));

    let by_class = Query::new().server_filter("server.KeySuffixFilter", "7");
    match place {
        Where::HBase => assert_eq!(
            (
                walk(&table, &by_class, 2).await.join("|"),
                table.count(&by_class).await.unwrap().rows
            ),
            ("k07 k17|k27".to_owned(), 3)
        ),
        Where::Embedded | Where::Snapshot => assert_eq!(
            table.count(&by_class).await.unwrap_err().kind(),
            ErrorKind::Request
        ),
    }
}

async fn wrong_requests_are_refused(place: Where) {
    let rig = letters(place, 'e', &[]).await;
    let (table, query) = (
        rig.plain_table(),
        Query::new().filter("k > a").filter("k!=c"),
    );
    let cursor = At::Cursor(page(&table, &query, At::First, 1).await.next.unwrap());
    assert_eq!(
        keys(
            &page(
                &table,
                &Query::new().filter("k <> 'c' AND k>a").select(["_key"]),
                cursor.clone(),
                5
            )
            .await
        ),
        ["d", "e"]
    );
    for other in [
        Query::new(),
        query.clone().reverse(true),
        query.clone().eq("k", "d"),
    ] {
        assert_eq!(
            table.page(&other, cursor.clone()).await.unwrap_err().kind(),
            ErrorKind::Cursor
        );
    }
    for size in [0, 10_001] {
        assert!(
            table
                .page(&query, PageRequest::new(At::First).size(size))
                .await
                .unwrap_err()
                .message()
                .contains("10,000")
        );
    }
    assert_eq!(page(&table, &query, At::First, 10_000).await.rows.len(), 3);
    let missing = rig
        .reader()
        .table(table.layout().with_table("no_such_table").unwrap());
    for query in [Query::new(), Query::new().filter("k = a and k = b")] {
        let error = missing.count(&query).await.unwrap_err();
        assert!(
            error.kind() == ErrorKind::NotFound && error.message().contains("no_such_table"),
            "{error}"
        );
    }
}

async fn a_wrong_family_is_named(place: Where) {
    let rig = letters(place, 'c', &[]).await;
    let table = rig.table(&with_cells("v = { type = 'text', column = 'nope:v' }"));
    let error = table.count(&Query::new()).await.unwrap_err();
    let message = error.message();
    assert!(
        error.kind() == ErrorKind::Layout
            && message.contains("family nope")
            && message.ends_with("check each `column` of the layout"),
        "{error}"
    );
}
