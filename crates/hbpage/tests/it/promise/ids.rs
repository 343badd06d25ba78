//! An id gets only its own rows, however the answer is found, and is told of those left out.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use futures_util::TryStreamExt;
use hbpage::index::Options;
use hbpage::{At, ErrorKind, PageRequest, Query, SummaryRequest, Table, escape_bytes};

use hbpage_testbed::{Cluster, Proxy};

use super::seeds;
use super::world::pick;
use crate::rig::{Rig, Where, bare_rows, keys, on_both_stores, on_every_store, row};

const NUMBERED: &str =
    "key = '{user}_{n}'\n[fields]\nuser = { type = 'text' }\nn = { type = 'int', width = 6 }";

on_both_stores!(an_id_gets_only_its_own_rows);
on_every_store!(a_long_count_passes_no_row_of_a_longer_id);

const USERS: [&str; 3] = ["a", "ab", "b"];

/// What follows `{user}_` in the key.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Tail {
    Digits,
    Text,
    /// Text, in a layout that says that no user holds the delimiter.
    SettledText,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mode {
    Default,
    AllKeys,
    ValidKeysOnly,
    Scope,
}

#[derive(Clone, Copy, PartialEq)]
enum Reading {
    Own,
    Invalid,
    Ambiguous,
}

struct Stored {
    user: &'static str,
    reading: Reading,
    /// `None` for a cell of another width than the field's.
    amount: Option<i64>,
}

/// By the key without its bucket, and the bucket.
type Model = BTreeMap<(String, String), Stored>;

async fn an_id_gets_only_its_own_rows(place: Where) {
    let mut outcomes = BTreeMap::<_, usize>::new();
    for seed in seeds(place, 6) {
        let rng = &mut Rng::with_seed(seed);
        let tail = [Tail::Digits, Tail::Text, Tail::SettledText][seed as usize % 3];
        let is_salted = seed % 2 == 1;
        let rig = Rig::unsplit(place).await;
        let store = rig.reopen().bookmark_every(rng.u64(2..9)).open().unwrap();
        let table = store.table(rig.layout(&definition(tail, is_salted)));
        let mut model = Model::new();
        let rows = add_rows(&mut model, 1500, tail, is_salted, rng);
        rig.seed(&rows).await;
        for turn in 0..24 {
            match turn {
                8 => drop(table.build_indexes(&Options::new()).await.unwrap()),
                4 | 14 => {
                    let doubtful = model.extract_if(.., |_, it| it.reading != Reading::Own);
                    let doomed = doubtful.map(|((key, bucket), _)| bucket + &key);
                    rig.delete(&Vec::from_iter(doomed)).await;
                    rig.put(&add_rows(&mut model, 3, tail, is_salted, rng))
                        .await;
                }
                18 => drop(table.sync_indexes(&Options::new()).await.unwrap()),
                _ => {}
            }
            // The whole table's map lends to those of single users.
            if turn % 4 == 0 && rng.bool() {
                let everyone = Query::new().max_age(Duration::from_secs(600));
                assert_eq!(
                    table.count(&everyone).await.unwrap().rows,
                    model.len() as u64
                );
            }
            let context = format!("seed {seed}, turn {turn}");
            *outcomes
                .entry(ask(&table, &model, &context, rng).await)
                .or_default() += 1;
        }
    }
    assert_eq!(outcomes.len(), 3, "{outcomes:?}");
}

fn definition(tail: Tail, is_salted: bool) -> String {
    let (salt, salt_field) = [("", ""), ("{p}", "p = { buckets = 2 }")][usize::from(is_salted)];
    let (is_settled, tail) = match tail {
        Tail::Digits => (false, "type = 'int', width = 4"),
        text => (text == Tail::SettledText, "type = 'text'"),
    };
    format!(
        "key = '{salt}{{user}}_{{tail}}'\n[fields]\n{salt_field}\n\
         user = {{ type = 'text', never_holds_delimiter = {is_settled} }}\ntail = {{ {tail} }}\n\
         amount = {{ type = 'int', encoding = 'java', column = 'd:a' }}\n\
         [indexes]\nby_amount = {{ on = ['user', 'amount'] }}"
    )
}

/// The first and the last of the rows are of an id that is longer than `a`.
fn add_rows(
    model: &mut Model,
    count: usize,
    tail: Tail,
    is_salted: bool,
    rng: &mut Rng,
) -> Vec<crate::rig::Write> {
    let mut rows = BTreeMap::new();
    for number in 0..count {
        let (user, digits) = (pick(rng, &USERS), rng.u32(..10_000));
        let (user, rest, reading) = match tail {
            _ if number % (count - 1) != 0 => (user, "", Reading::Own),
            Tail::Digits => ("a", pick(rng, &["lee_", "5_"]), Reading::Invalid),
            Tail::Text => ("a", "5_", Reading::Ambiguous),
            Tail::SettledText => ("a", "5_", Reading::Own),
        };
        let key = format!("{user}_{rest}{digits:04}");
        let bucket = String::from_iter(is_salted.then(|| rng.digit(2)));
        let amount = Some(rng.i64(..100)).filter(|_| rng.u8(..50) > 0);
        let cell = amount.map_or(b"7".to_vec(), |amount| amount.to_be_bytes().to_vec());
        let whole = format!("{bucket}{key}");
        rows.insert(whole.clone(), row(whole, &[("d:a", &cell)]));
        model.insert(
            (key, bucket),
            Stored {
                user,
                reading,
                amount,
            },
        );
    }
    rows.into_values().collect()
}

/// Asks one query in every way, and tells how it ended.
async fn ask(table: &Table, model: &Model, context: &str, rng: &mut Rng) -> &'static str {
    use Mode::{AllKeys, Scope, ValidKeysOnly};
    let mode = pick(
        rng,
        &[Mode::Default, Mode::Default, AllKeys, ValidKeysOnly, Scope],
    );
    let mut users = vec![pick(rng, &["a", "a", "b"])];
    let mut query = match mode {
        Scope => Query::new().scope("user", users[0]),
        _ if rng.u8(..4) == 0 => {
            users.push("ab");
            Query::new().filter(format!("user in ({})", users.join(", ")))
        }
        _ => Query::new().eq("user", users[0]),
    };
    query = (query.all_keys(mode == AllKeys)).valid_keys_only(mode == ValidKeysOnly);
    if rng.u8(..4) > 0 {
        query = query.max_age(Duration::from_secs(600));
    }
    let mut rows = Vec::from_iter(model.iter().filter(|(_, it)| users.contains(&it.user)));
    let has = |reading| mode != AllKeys && rows.iter().any(|(_, it)| it.reading == reading);
    let fails = has(Reading::Ambiguous) && mode != Scope;
    let withheld = has(Reading::Ambiguous) || has(Reading::Invalid) && mode == Mode::Default;
    rows.retain(|(_, it)| mode == AllKeys || it.reading == Reading::Own);
    let summary = table.summary(&query, &SummaryRequest::new()).await;
    let is_sorted = rng.bool();
    let is_told = withheld && !(is_sorted && mode == Scope);
    if is_sorted {
        query = query.sort("amount");
        rows.sort_by_key(|(_, it)| (it.amount.is_none(), it.amount));
    }
    let expected = Vec::from_iter(
        rows.iter()
            .map(|((key, bucket), _)| format!("{bucket}{key}")),
    );
    let (total, context) = (expected.len() as u64, format!("{context}\n{query:?}"));

    let mut stream = table.rows(&query).unwrap();
    let streamed = (&mut stream).map_ok(|row| escape_bytes(row.key()));
    let streamed = streamed.try_collect::<Vec<_>>().await;
    if fails {
        let count = table.count(&query).await;
        for error in [summary.err(), streamed.err(), count.err()] {
            assert_eq!(
                error.map(|it| it.kind()),
                Some(ErrorKind::Record),
                "{context}"
            );
        }
        return "fails";
    }
    assert_eq!(streamed.unwrap(), expected, "{context}");
    assert_eq!(stream.withheld(), is_told, "{context}");
    let summary = summary.unwrap();
    assert_eq!(
        (summary.groups[0].rows(), summary.withheld),
        (total, withheld),
        "{context}"
    );
    // The second round comes from the page map that the first left.
    for _ in 0..2 {
        let count = table.count(&query).await.unwrap();
        assert_eq!((count.rows, count.withheld), (total, is_told), "{context}");
        let offset = rng.usize(..expected.len() - 5);
        let request = PageRequest::new(At::Offset(offset as u64))
            .size(5)
            .total(true);
        let page = table.page(&query, request).await.unwrap();
        assert_eq!(keys(&page), expected[offset..][..5], "{context}");
        assert_eq!(
            (page.total.unwrap().rows, page.withheld),
            (total, is_told),
            "{context}"
        );
    }
    if withheld { "withholds" } else { "is whole" }
}

async fn a_long_count_passes_no_row_of_a_longer_id(place: Where) {
    let rig = Rig::unsplit(place).await;
    let key = |number: u64| format!("a_{number:06}");
    let longer = [0, 9_000, 9_001, 25_000, 29_999].map(|number| key(number) + "_000001");
    rig.seed(&bare_rows((0..30_000).map(key).chain(longer)))
        .await;
    let table = rig.table(NUMBERED);
    let query = Query::new().eq("user", "a");
    let count = table.count(&query).await.unwrap();
    assert_eq!((count.rows, count.withheld), (30_000, true));
    assert!(count.stats.rows_scanned < 45_000, "{:?}", count.stats);
    for query in [query.clone(), query.max_age(Duration::from_secs(60))] {
        for offset in [9_001, 24_999, 29_999] {
            let page = table.page(&query, At::Offset(offset)).await.unwrap();
            assert_eq!(keys(&page)[0], key(offset));
            let back = query.clone().reverse(true);
            let page = table.page(&back, At::Offset(offset)).await.unwrap();
            assert_eq!(keys(&page)[0], key(29_999 - offset));
        }
    }
}

/// Servers skip rows only over a slow link, and must not count those of a longer id.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs HBase"]
async fn rows_skipped_on_the_server_are_the_ids_own() {
    let rig = Rig::unsplit(Where::HBase).await;
    let key = |number: u64| format!("a_{:06}", number * 7);
    rig.seed(&bare_rows((0..70_000).map(key))).await;
    rig.seed(&bare_rows(["a_400000_000001"])).await;
    let proxy = Proxy::around(&Cluster::shared());
    proxy.set_rate(2 << 20);
    // This changes nothing, and counts the scans that skip.
    let skipping_scans = proxy.rewrite(b"PageFilter", b"PageFilter");
    let table = rig.through(&proxy).table(rig.layout(NUMBERED));
    let query = Query::new().eq("user", "a");
    let count = table.count(&query).await.unwrap();
    assert_eq!((count.rows, count.withheld), (70_000, true));
    let before = skipping_scans.fired();
    assert!(before > 1, "only the probe skipped rows");
    let deep = table.page(&query, At::Offset(69_000)).await.unwrap();
    assert_eq!(keys(&deep)[0], key(69_000));
    assert!(skipping_scans.fired() > before, "the jump skipped no rows");
}
