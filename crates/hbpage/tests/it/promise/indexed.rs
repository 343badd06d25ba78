//! Indexes and the shared page map change what an answer costs, never the answer.

use std::time::Duration;

use fastrand::Rng;
use futures_util::TryStreamExt;
use hbpage::index::Options;
use hbpage::{At, PageRequest, Query, SummaryRequest, Table};

use super::condition::random_query;
use super::round::{Round, Scale};
use super::seeds;
use super::world::{Shape, pick};
use crate::rig::{Where, keys, on_both_stores, page};

on_both_stores!(
    answers_are_the_same_with_and_without_indexes,
    so_they_are_in_sets_of_tables
);

const INDEXES: [&[&str]; 7] = [
    &["word"],
    &["price:desc"],
    &["user", "long:desc"],
    &["word", "digits"],
    &["n:desc", "word"],
    &["at"],
    &["digits:desc", "price"],
];

async fn answers_are_the_same_with_and_without_indexes(place: Where) {
    play(place, Shape::random, 5).await;
}

async fn so_they_are_in_sets_of_tables(place: Where) {
    play(
        place,
        Shape::random_set,
        if place == Where::HBase { 2 } else { 3 },
    )
    .await;
}

async fn play(place: Where, shapes: fn(&mut Rng, u64) -> Shape, rounds: u64) {
    let (mut queries, mut served) = (0, 0);
    for seed in seeds(place, rounds) {
        let rng = &mut Rng::with_seed(seed);
        let shape = shapes(rng, seed);
        let scale = if seed % 5 == 3 {
            Scale::Cut
        } else {
            Scale::Small
        };
        let mut round = Round::new(place, shape, scale, false, rng).await;
        let indexes = rng.choose_multiple(INDEXES, 3);
        let lines = (indexes.iter().zip(0..)).map(|(on, n)| format!("\ni{n} = {{ on = {on:?} }}"));
        let definition = round.shape.definition() + "\n[indexes]" + &String::from_iter(lines);
        let table = round.rig.table(&definition);
        table.build_indexes(&Options::new()).await.unwrap();
        for turn in 0..if scale == Scale::Small { 24 } else { 8 } {
            if turn % 2 == 1 {
                round.change(rng).await;
                // The embedded store cannot tell which rows changed, so it needs more syncs.
                if rng.u8(..4) < if place == Where::HBase { 1 } else { 3 } {
                    table.sync_indexes(&Options::new()).await.unwrap();
                }
            }
            let query = match rng.u8(..5) {
                0 => random_query(rng, &round).0,
                _ => aimed_at(pick(rng, &indexes), &table, round.model.len(), rng).await,
            };
            let query = query.reverse(rng.bool()).valid_keys_only(rng.u8(..4) == 0);
            let query = match rng.bool() {
                true => query.max_age(Duration::from_secs(600)),
                false => query,
            };
            let context = format!("seed {seed}, turn {turn}\n{definition}\n{query:?}");
            served += usize::from(compare(&table, &query, &context, rng).await);
            queries += 1;
        }
        let reports = table.verify_indexes(&Options::new()).await.unwrap();
        let rows = round.model.len() as u64;
        assert!(
            reports
                .iter()
                .all(|it| (it.differences, it.entries) == (0, rows)),
            "{reports:?}"
        );
        table.drop_indexes(&Options::new()).await.unwrap();
    }
    assert!(served * 3 > queries, "{served} of {queries}");
}

/// Equalities on some leading fields, with the values of some row; then a range, a sort or both.
async fn aimed_at(on: &[&str], table: &Table, rows: usize, rng: &mut Rng) -> Query {
    let some_row = At::Offset(rng.u64(..rows as u64));
    let row = page(table, &Query::new().no_index(true), some_row, 1)
        .await
        .rows
        .remove(0);
    let (mut query, equalities) = (Query::new(), rng.usize(..=on.len()));
    for (place, term) in on.iter().enumerate().take(equalities + rng.usize(..2)) {
        let field = term.split(':').next().unwrap();
        let value = row.get(field).unwrap();
        let operator = if place < equalities {
            "="
        } else {
            pick(rng, &["<", "<=", ">", ">="])
        };
        query = query.filter(match value.is_null() {
            true if place < equalities => format!("{field} is null"),
            true => format!("{field} is not null"),
            false => format!(
                "{field} {operator} '{}'",
                value.to_string().replace('\'', "''")
            ),
        });
    }
    if rng.u8(..5) == 0 {
        query = query.filter("long is not null");
    }
    match rng.u8(..3) {
        0 => query,
        _ => query.sort(on[equalities..].join(",")),
    }
}

/// Gives whether an index served the first page.
async fn compare(table: &Table, query: &Query, context: &str, rng: &mut Rng) -> bool {
    let plain = query.clone().no_index(true).max_age(Duration::ZERO);
    let streamed = async |query: &Query| -> Vec<String> {
        let rows = table.rows(query).unwrap();
        rows.map_ok(|row| hbpage::escape_bytes(row.key()))
            .try_collect()
            .await
            .unwrap()
    };
    let all = streamed(&plain).await;
    assert_eq!(streamed(query).await, all, "{context}");
    assert_eq!(
        table.count(query).await.unwrap().rows,
        all.len() as u64,
        "{context}"
    );
    let sums = SummaryRequest::new().by("word").sum("digits");
    let groups = async |query: &Query| {
        let summary = table.summary(query, &sums).await;
        summary
            .ok()
            .map(|summary| serde_json::to_string(&summary.groups).unwrap())
    };
    assert_eq!(groups(query).await, groups(&plain).await, "{context}");

    let size = (all.len() / rng.usize(1..5)).clamp(1, 3000);
    let offsets = [rng.u64(..all.len() as u64 + 3), all.len() as u64, u64::MAX];
    for at in [At::Last, At::Tail]
        .into_iter()
        .chain(offsets.map(At::Offset))
    {
        let request = PageRequest::new(at.clone()).size(size.min(9)).total(true);
        let with = table.page(query, request.clone()).await.unwrap();
        let without = table.page(&plain, request).await.unwrap();
        assert_eq!(
            (
                keys(&with),
                with.total,
                with.offset,
                with.next.is_some(),
                with.prev.is_some()
            ),
            (
                keys(&without),
                without.total,
                without.offset,
                without.next.is_some(),
                without.prev.is_some()
            ),
            "{at:?}, {context}"
        );
    }
    // Each cursor is followed by either way of reading.
    for backward in [false, true] {
        let (mut at, mut pages) = (
            Some(if backward { At::Tail } else { At::First }),
            Vec::new(),
        );
        while let Some(here) = at {
            let found = page(table, pick(rng, &[query, &plain]), here, size).await;
            pages.insert(if backward { 0 } else { pages.len() }, keys(&found));
            at = if backward { found.prev } else { found.next }.map(At::Cursor);
        }
        assert_eq!(pages.concat(), all, "{context}");
    }
    page(table, query, At::First, 5).await.as_of.is_some()
}
