//! The promise, as one seeded property: for any layout, query, sort, page size and store, pages walked
//! forward, walked backward and taken by number, the count, the export and the summary all
//! agree with one sorted list of the matching rows. So do mapped pages and totals, under another writer.
//!
//! `HBPAGE_ROUNDS` runs more rounds, and `HBPAGE_SEED` others.

mod case;
mod condition;
mod groups;
mod ids;
mod indexed;
mod oddities;
mod order;
mod round;
mod world;

use std::ops::Range;
use std::time::Duration;

use fastrand::Rng;
use hbpage::{At, Query, Table};
use hbpage_testbed::{Cluster, Proxy};

use crate::rig::{Where, keys, on_every_store, page};
use case::{Case, assert_rows};
use condition::random_query;
use groups::check_summary;
use order::Order;
use round::{Round, Scale};
use world::{Record, Shape};

on_every_store!(
    short_histories_agree_with_the_model,
    long_histories_agree_with_the_model,
    sets_of_tables_agree_with_the_model,
);

/// What the rounds came across, which shows that they test what they are meant to.
#[derive(Debug, Default)]
struct Reach {
    queries: usize,
    /// Queries that told rows apart.
    selective: usize,
    sorted: usize,
    /// Queries with several times the rows of a first read.
    long: usize,
    /// Queries that found a row in the wrong table of a set.
    astray: usize,
    cut_by_budgets: usize,
    read_by_maps: u64,
    read_by_recounts: u64,
}

async fn short_histories_agree_with_the_model(place: Where) {
    // Each change takes another snapshot.
    let rounds = if place == Where::Snapshot { 4 } else { 12 };
    let reach = play(place, Shape::random, Scale::Small, seeds(place, rounds), 20).await;
    assert!(reach.selective * 3 > reach.queries, "{reach:?}");
    assert!(reach.sorted * 6 > reach.queries, "{reach:?}");
    let proves_changes = place == Where::HBase && Cluster::shared().release() >= (2, 0);
    assert!(
        !proves_changes || reach.read_by_maps * 5 < reach.read_by_recounts * 4,
        "after changes, maps must read less than recounts: {reach:?}"
    );
}

async fn long_histories_agree_with_the_model(place: Where) {
    let reach = play(place, Shape::random, Scale::Cut, seeds(place, 4), 4).await;
    assert!(reach.long * 4 >= reach.queries, "{reach:?}");
    assert!(reach.cut_by_budgets > 0 && reach.sorted > 0, "{reach:?}");
}

/// Each set lacks a table, and has rows in the wrong ones.
async fn sets_of_tables_agree_with_the_model(place: Where) {
    let (short, long, turns) = match place {
        Where::Embedded => (12, 2, 8),
        Where::HBase => (3, 1, 6),
        Where::Snapshot => (2, 0, 4),
    };
    let reach = play(
        place,
        Shape::random_set,
        Scale::Small,
        seeds(place, short),
        turns,
    )
    .await;
    assert!(reach.selective * 4 > reach.queries, "{reach:?}");
    assert!(reach.sorted > 0 && reach.astray > 0, "{reach:?}");
    play(place, Shape::random_set, Scale::Cut, seeds(place, long), 2).await;
}

/// Servers skip rows only over a slow link, and must not count the deleted ones.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs HBase"]
async fn rows_skipped_on_the_server_agree_with_the_model() {
    let seed = seeds(Where::HBase, 1).start;
    let rng = &mut Rng::with_seed(seed);
    let shape = Shape::unsalted(rng);
    let mut round = Round::new(Where::HBase, shape, Scale::Skipped, false, rng).await;
    let proxy = Proxy::around(&Cluster::shared());
    proxy.set_rate(2 << 20);
    // This changes nothing, and counts the scans that skip.
    let skipping_scans = proxy.rewrite(b"PageFilter", b"PageFilter");
    let layout = round.rig.layout(&round.shape.definition());
    let table = round.rig.through(&proxy).table(layout);
    for reverse in [false, true] {
        round.change(rng).await;
        let (query, context) = (Query::new().reverse(reverse), format!("seed {seed}"));
        let expected = expected(&round, &|_| Some(true), &Order::of_keys(reverse));
        let count = table.count(&query).await.unwrap();
        assert_eq!(count.rows, expected.len() as u64, "{context}");
        let (offset, before) = (
            rng.usize(52_000..expected.len() - 9),
            skipping_scans.fired(),
        );
        let deep = page(&table, &query, At::Offset(offset as u64), 9).await;
        assert_rows(&keys(&deep), &expected[offset..][..9], &context);
        assert!(before > 1, "only the probe skipped rows: {context}");
        assert!(
            skipping_scans.fired() > before,
            "the jump skipped no rows: {context}"
        );
    }
}

pub fn seeds(place: Where, rounds: u64) -> Range<u64> {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let first = setting("HBPAGE_SEED", if place == Where::HBase { 1000 } else { 0 });
    first..first + setting("HBPAGE_ROUNDS", rounds)
}

async fn play(
    place: Where,
    shapes: fn(&mut Rng, u64) -> Shape,
    scale: Scale,
    seeds: Range<u64>,
    turns: usize,
) -> Reach {
    let mut reach = Reach::default();
    for seed in seeds {
        let rng = &mut Rng::with_seed(seed);
        let shape = shapes(rng, seed);
        // HBase takes about a millisecond for each MOB value.
        let is_mob = scale == Scale::Small && seed % 5 == 2 && shape.table_names().is_none();
        let mut round = Round::new(place, shape, scale, is_mob, rng).await;
        let bookmark_rows = rng.u64(if scale == Scale::Small { 1..5 } else { 16..200 });
        let open = |round: &Round| {
            let store = round.rig.reopen().bookmark_every(bookmark_rows);
            let layout = round.rig.layout(&round.shape.definition());
            store.open().unwrap().table(layout)
        };
        let mut table = open(&round);
        let renew = |round: &Round| (place == Where::Snapshot).then(|| open(round));
        for number in 0..turns {
            let context = format!("seed {seed}, turn {number}");
            turn(
                &mut round, &mut table, renew, number, &context, &mut reach, rng,
            )
            .await;
        }
    }
    reach
}

/// After a change, `renew` gives another table if this one cannot see it.
async fn turn(
    round: &mut Round,
    table: &mut Table,
    renew: impl Fn(&Round) -> Option<Table>,
    number: usize,
    context: &str,
    reach: &mut Reach,
    rng: &mut Rng,
) {
    // Each round begins with a query that keeps at least half of its rows.
    let (query, truth) = loop {
        let (query, truth) = random_query(rng, round);
        if number > 0 || expected(round, &truth, &Order::default()).len() * 2 >= round.model.len() {
            break (query, truth);
        }
    };
    let unsorted = if rng.u8(..4) == 0 {
        query.jobs(1)
    } else {
        query
    };
    let is_sorted = rng.u8(..5) < 2;
    let order = if is_sorted {
        Order::sorted(rng)
    } else {
        Order::of_keys(rng.bool())
    };
    let query = order.apply(unsorted.clone());
    let mapped = query.clone().max_age(Duration::from_secs(600));
    let context = &format!(
        "{context}, {:?}, MOB: {}\n{query:?}\n{}",
        round.shape,
        round.is_mob,
        table.explain(&query).unwrap()
    );
    let rows = expected(round, &truth, &order);
    let case = Case {
        table,
        query: &query,
        expected: &rows,
        context,
    };
    let size = (rows.len() / rng.usize(1..8)).max(1);
    case.walks(size).await;
    case.numbers(size, rng).await;
    case.streams().await;
    for _ in 0..2 {
        check_summary(table, &unsorted, &rows, &round.shape, context, rng).await;
    }
    Case {
        query: &mapped,
        ..case
    }
    .numbers(size, rng)
    .await;
    if number.is_multiple_of(2) {
        reach.cut_by_budgets += case.budgets(size, is_sorted, rng).await;
    }
    reach.queries += 1;
    reach.sorted += usize::from(is_sorted && rows.len() > 1);
    reach.selective += usize::from(!rows.is_empty() && rows.len() < round.model.len());
    reach.astray += usize::from(rows.iter().any(|row| row.astray_by.is_some()));
    reach.long += usize::from(rows.len() > 2048);
    if number.is_multiple_of(2) {
        return;
    }

    round.change(rng).await;
    // Only once more: a third file starts a compaction, and no map can see a delete that it has purged.
    if number == 9 {
        round.flush();
    }
    if let Some(renewed) = renew(round) {
        *table = renewed;
    }
    let changed = Case {
        table,
        query: &mapped,
        expected: &expected(round, &truth, &order),
        context,
    };
    changed.numbers(size, rng).await;
    // Later, the changes of the last 30 seconds touch most segments of so few rows.
    if number < 4 {
        reach.read_by_maps += table.count(&mapped).await.unwrap().stats.rows_scanned;
        reach.read_by_recounts += table.count(&query).await.unwrap().stats.rows_scanned;
    }
}

fn expected<'r>(
    round: &'r Round,
    truth: &dyn Fn(&Record) -> Option<bool>,
    order: &Order,
) -> Vec<&'r Record> {
    let matches = |record: &&Record| truth(record) == Some(true);
    let mut records: Vec<_> = round.model.values().filter(matches).collect();
    order.arrange(&mut records);
    records
}
