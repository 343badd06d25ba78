//! Random conditions, each with its text and a plain evaluation in SQL's three-valued logic.

use std::cmp::Ordering;

use fastrand::Rng;
use hbpage::{Query, escape_bytes};

use super::round::Round;
use super::world::{
    DAY, FIRST_DAY, KEY_FIELDS, NUMBERS, Record, USERS, WORDS, pick, random_time, wall_clock,
};

pub type Truth = Box<dyn Fn(&Record) -> Option<bool>>;
/// How a record's field stands to an operand.
type Operand = (String, Box<dyn Fn(&Record) -> Option<Ordering>>);

const FIELDS: [&str; 11] = [
    "user", "user", "at", "at", "n", "word", "long", "digits", "price", "_key", "_written",
];

pub fn random_query(rng: &mut Rng, round: &Round) -> (Query, Truth) {
    let (mut query, mut truths) = (Query::new(), Vec::<Truth>::new());
    if rng.u8(..5) < 2 {
        let user = round.some_record(rng).user;
        query = query.eq("user", user);
        truths.push(Box::new(move |record| {
            Some(record.is_found_by("user") && record.user == user)
        }));
    }
    if rng.u8(..3) == 0 {
        let (from, to) = (
            FIRST_DAY + rng.i64(0..2) * DAY,
            FIRST_DAY + rng.i64(1..5) * DAY,
        );
        let (day, inclusive) = (|time| wall_clock(time, "%Y-%m-%d"), rng.bool());
        query = if inclusive {
            query.from(day(from)).to(day(to))
        } else {
            query.from(day(from)).before(day(to))
        };
        truths.push(Box::new(move |record| {
            Some(
                record.is_found_by("at")
                    && (from..to + DAY * i64::from(inclusive)).contains(&record.at),
            )
        }));
    }
    for _ in 0..pick(rng, &[0, 1, 1, 1, 2]) {
        let depth = rng.u8(..4);
        let (text, truth) = condition(rng, round, depth);
        query = query.filter(text);
        truths.push(truth);
    }
    (
        query,
        Box::new(move |record| Some(truths.iter().all(|truth| truth(record) == Some(true)))),
    )
}

fn condition(rng: &mut Rng, round: &Round, depth: u8) -> (String, Truth) {
    if depth == 0 {
        return comparison(rng, round);
    }
    let (left_text, left) = condition(rng, round, depth - 1);
    if rng.u8(..4) == 0 {
        return (
            format!("not ({left_text})"),
            Box::new(move |record| left(record).map(|truth| !truth)),
        );
    }
    let right_depth = rng.u8(..depth);
    let (right_text, right) = condition(rng, round, right_depth);
    let decisive = rng.u8(..5) < 3;
    let truth = move |record: &Record| match (left(record), right(record)) {
        (left, right) if left == Some(decisive) || right == Some(decisive) => Some(decisive),
        (left, right) => left.and(right),
    };
    (
        format!(
            "({left_text}) {} ({right_text})",
            if decisive { "or" } else { "and" }
        ),
        Box::new(truth),
    )
}

fn comparison(rng: &mut Rng, round: &Round) -> (String, Truth) {
    let field = pick(rng, &FIELDS);
    let (text, truth) = comparison_of(field, rng, round);
    // An unreadable cell is there, so it is not null. All else about it is unknown.
    let of_unreadable =
        (text.ends_with("is null") && !KEY_FIELDS.contains(&field)).then_some(false);
    let truth = move |record: &Record| match record.is_found_by(field) {
        true => truth(record),
        false => of_unreadable,
    };
    (text, Box::new(truth))
}

fn comparison_of(field: &'static str, rng: &mut Rng, round: &Round) -> (String, Truth) {
    let (text, order) = operand(rng, round, field);
    match rng.u8(..10) {
        0 => (
            format!("{field} is null"),
            Box::new(move |record| Some(order(record).is_none())),
        ),
        1 | 2 => {
            let (texts, orders): (Vec<_>, Vec<_>) = (0..rng.usize(1..12))
                .map(|_| operand(rng, round, field))
                .unzip();
            let truth = move |record: &Record| {
                order(record).map(|_| {
                    orders
                        .iter()
                        .any(|order| order(record) == Some(Ordering::Equal))
                })
            };
            (
                format!("{field} in ({})", texts.join(", ")),
                Box::new(truth),
            )
        }
        3 | 4 if matches!(field, "user" | "word") => {
            type Pattern = (&'static str, fn(&str) -> bool);
            let patterns: [Pattern; 7] = [
                ("like 'u%'", |text| text.starts_with('u')),
                ("like 'a%'", |text| text.starts_with('a')),
                ("like '1_'", |text| {
                    text.starts_with('1') && text.chars().count() == 2
                }),
                ("like '%.%'", |text| text.contains('.')),
                ("like '_'", |text| text.chars().count() == 1),
                ("like '%y'", |text| text.ends_with('y')),
                ("matches '[b9]$'", |text| text.ends_with(['b', '9'])),
            ];
            let (pattern, fits) = pick(rng, &patterns);
            (
                format!("{field} {pattern}"),
                Box::new(move |record| text_of(field, record).map(fits)),
            )
        }
        _ => {
            type Operator = (&'static str, fn(Ordering) -> bool);
            let operators: [Operator; 7] = [
                ("=", Ordering::is_eq),
                ("=", Ordering::is_eq),
                ("!=", Ordering::is_ne),
                ("<", Ordering::is_lt),
                ("<=", Ordering::is_le),
                (">", Ordering::is_gt),
                (">=", Ordering::is_ge),
            ];
            let (symbol, holds) = pick(rng, &operators);
            (
                format!("{field} {symbol} {text}"),
                Box::new(move |record| order(record).map(holds)),
            )
        }
    }
}

fn text_of(field: &str, record: &Record) -> Option<&'static str> {
    if field == "user" {
        Some(record.user)
    } else {
        record.word
    }
}

fn operand(rng: &mut Rng, round: &Round, field: &'static str) -> Operand {
    match field {
        "user" | "word" => {
            let known = pick(rng, if field == "user" { &USERS } else { &WORDS });
            let text = pick(
                rng,
                &[known, known, known, known, "u1$", "2", "longer than any"],
            );
            (
                format!("'{}'", text.replace('\'', "''")),
                Box::new(move |record| Some(text_of(field, record)?.cmp(text))),
            )
        }
        "_key" => {
            let mut key = round.some_record(rng).key.clone();
            key.truncate(pick(rng, &[1, 3, 8, usize::MAX, usize::MAX]));
            (
                format!("'{}'", escape_bytes(&key).replace('\'', "''")),
                Box::new(move |record| Some(record.key.cmp(&key))),
            )
        }
        "_written" => {
            let era = rng.usize(..round.era_ends.len());
            let side = move |record: &Record| record.era.cmp(&era).then(Ordering::Less);
            (
                round.era_ends[era].to_string(),
                Box::new(move |record| Some(side(record))),
            )
        }
        "at" if round.shape.has_dates() || rng.bool() => {
            let day = rng.i64(-1..6);
            (
                wall_clock(FIRST_DAY + day * DAY, "%Y-%m-%d"),
                Box::new(move |record| Some(((record.at - FIRST_DAY) / DAY).cmp(&day))),
            )
        }
        "at" => {
            let millis = random_time(rng) * 1000 + pick(rng, &[0, 0, 0, 1, -1]);
            (
                jiff::Timestamp::from_millisecond(millis)
                    .unwrap()
                    .to_string(),
                Box::new(move |record| Some((record.at * 1000).cmp(&millis))),
            )
        }
        _ => {
            let known = pick(rng, &NUMBERS);
            let number = pick(rng, &[known, known, known, known, 5, 1 << 40, -(1 << 40)]);
            let value = move |record: &Record| match field {
                "n" => Some(record.n),
                "long" => record.long,
                "digits" => record.digits,
                _ => record.price,
            };
            let text = if field == "price" {
                format!("{:.1}", number as f64 / 10.0)
            } else {
                number.to_string()
            };
            (
                text,
                Box::new(move |record| Some(value(record)?.cmp(&number))),
            )
        }
    }
}
