//! Random layouts and rows, with keys and cells spelled here, apart from the library's codecs.

use fastrand::Rng;
use hbpage::escape_bytes;
use md5::{Digest, Md5};

use crate::rig::Write;

pub const USERS: [&str; 9] = ["1", "15", "19", "192", "u", "u1", "u10", "ub", "用"];
pub const WORDS: [&str; 8] = ["", "a", "ab", "b", "it's", "a.c", "x\ny", "户"];
pub const NUMBERS: [i64; 9] = [-70_000, -7, -1, 0, 1, 9, 10, 255, 256];
/// 2024-03-09T00:00 in the layout's zone, which is 8 hours ahead of UTC.
pub const FIRST_DAY: i64 = 1_709_913_600;
pub const DAY: i64 = 86_400;
pub const KEY_FIELDS: [&str; 3] = ["user", "at", "n"];
const CELL_FIELDS: [&str; 4] = ["word", "long", "digits", "price"];

pub fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// Seconds since 1970, often at the very edge of a day.
pub fn random_time(rng: &mut Rng) -> i64 {
    FIRST_DAY + rng.i64(0..5) * DAY + pick(rng, &[0, 1, 40_000, DAY - 1])
}

pub fn wall_clock(seconds: i64, format: &str) -> String {
    jiff::tz::Offset::constant(8)
        .to_datetime(jiff::Timestamp::from_second(seconds).unwrap())
        .strftime(format)
        .to_string()
}

fn java_bucket(start: i32, units: impl Iterator<Item = i32>, buckets: u8) -> u8 {
    let hash = units.fold(start, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit));
    (hash % i32::from(buckets)).unsigned_abs() as u8
}

fn bucket_of_user(user: &str, buckets: u8) -> u8 {
    java_bucket(0, user.encode_utf16().map(i32::from), buckets)
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Prefix {
    None,
    SaltByte(u8),
    /// Unpadded, and of no formula, so one key can lie in several buckets.
    AnyOf(u8),
    BucketOfUser,
    Md5OfUser,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum User {
    Delimited(&'static str),
    Reversed,
    Padded,
    Undelimited,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Time {
    SubtractedDigits,
    Seconds,
    Long,
    SubtractedLong,
    PhoenixDescending,
    Spelled,
    SubtractedDate,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Number {
    JavaInt,
    PhoenixInt,
    Padded,
    Unpadded,
}

/// What the tables of a set are for.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Set {
    Days,
    HashesOfUser,
    Buckets,
}

#[derive(Clone, Debug)]
pub struct Shape {
    prefix: Prefix,
    user: User,
    time: Time,
    number: Number,
    /// With the days or shards that have a table. One has none.
    set: Option<(Set, Vec<u8>)>,
}

#[derive(Clone, Debug)]
pub struct Record {
    pub key: Vec<u8>,
    /// The key without its bucket, and the bucket.
    pub order: (Vec<u8>, u8),
    pub user: &'static str,
    pub at: i64,
    pub n: i64,
    pub word: Option<&'static str>,
    pub long: Option<i64>,
    pub digits: Option<i64>,
    /// In tenths.
    pub price: Option<i64>,
    /// The fields whose bytes do not fit the layout.
    pub unreadable: Vec<&'static str>,
    /// In which of the round's eras the row was last written.
    pub era: usize,
    /// Which of the rig's tables holds the row.
    pub table: usize,
    /// The field that picks another table of the set, which is not even a neighbor.
    pub astray_by: Option<&'static str>,
}

impl Shape {
    /// Successive rounds go through all the prefixes.
    pub fn random(rng: &mut Rng, round: u64) -> Self {
        let prefixes = [
            Prefix::None,
            Prefix::SaltByte(rng.u8(2..10)),
            Prefix::None,
            Prefix::AnyOf(rng.u8(2..13)),
            Prefix::BucketOfUser,
            Prefix::Md5OfUser,
        ];
        let delimited = User::Delimited(pick(rng, &["$", "_", "\0", "::"]));
        let user = pick(
            rng,
            &[
                delimited,
                delimited,
                User::Reversed,
                User::Padded,
                User::Undelimited,
            ],
        );
        let times = [
            Time::SubtractedDigits,
            Time::Seconds,
            Time::Long,
            Time::SubtractedLong,
            Time::PhoenixDescending,
            Time::Spelled,
            Time::SubtractedDate,
        ];
        let numbers = [
            Number::JavaInt,
            Number::PhoenixInt,
            Number::Padded,
            Number::Unpadded,
        ];
        let number = pick(
            rng,
            &numbers[..if user == User::Undelimited { 3 } else { 4 }],
        );
        Self {
            prefix: prefixes[round as usize % prefixes.len()],
            user,
            time: pick(rng, &times),
            number,
            set: None,
        }
    }

    pub fn random_set(rng: &mut Rng, round: u64) -> Self {
        let shape = Self::random(rng, round);
        let (set, count) = match ((round + round / 6) % 3, shape.prefix) {
            (0 | 1, _) => (Set::Days, 5),
            (_, Prefix::BucketOfUser) => (Set::Buckets, 3),
            (_, Prefix::SaltByte(buckets)) if rng.bool() => (Set::Buckets, buckets),
            _ => (Set::HashesOfUser, 4),
        };
        let gap = rng.u8(..count);
        Self {
            set: Some((set, (0..count).filter(|&it| it != gap).collect())),
            ..shape
        }
    }

    /// For a set, its placeholder, and what stands for that in the name of each table.
    pub fn table_names(&self) -> Option<(&'static str, Vec<String>)> {
        let (set, tables) = self.set.as_ref()?;
        let name = |&table: &u8| match (set, self.prefix) {
            (Set::Days, _) => wall_clock(FIRST_DAY + i64::from(table) * DAY, "%Y%m%d"),
            (Set::Buckets, Prefix::BucketOfUser) => format!("{table:02}"),
            _ => table.to_string(),
        };
        let placeholder = match set {
            Set::Days => "{at:%Y%m%d}",
            Set::HashesOfUser => "{shard}",
            Set::Buckets => "{p}",
        };
        Some((placeholder, tables.iter().map(name).collect()))
    }

    /// One lane of evenly spread digits, which suits skipping on the server.
    pub fn unsalted(rng: &mut Rng) -> Self {
        Self {
            time: pick(rng, &[Time::SubtractedDigits, Time::SubtractedLong]),
            ..Self::random(rng, 0)
        }
    }

    pub fn has_dates(&self) -> bool {
        self.time == Time::SubtractedDate
    }

    pub fn definition(&self) -> String {
        let (prefix, prefix_field) = match self.prefix {
            Prefix::None => ("", String::new()),
            Prefix::SaltByte(buckets) => (
                "{p}",
                format!(
                    "p = {{ hash = 'java-bytes', buckets = {buckets}, encoding = 'java', width = 1 }}"
                ),
            ),
            Prefix::AnyOf(buckets) => ("t{p}-", format!("p = {{ buckets = {buckets} }}")),
            Prefix::BucketOfUser => (
                "{p}#",
                "p = { hash = 'java-string', of = '{user}', buckets = 3, width = 2 }".to_owned(),
            ),
            Prefix::Md5OfUser => (
                "{p}",
                "p = { hash = 'md5', of = '{user}', width = 1 }".to_owned(),
            ),
        };
        let (delimiter, user) = match self.user {
            User::Delimited(delimiter) => (escape_bytes(delimiter.as_bytes()), ""),
            User::Reversed => ("|".to_owned(), ", reverse_chars = true"),
            User::Padded => (String::new(), ", width = 4, pad = { right = ' ' }"),
            User::Undelimited => (String::new(), ""),
        };
        let time = match self.time {
            Time::SubtractedDigits => "type = 'timestamp', unit = 'ms', subtract_from = 'max'",
            Time::Seconds => "type = 'timestamp', unit = 's'",
            Time::Long => "type = 'timestamp', unit = 'ms', encoding = 'java'",
            Time::SubtractedLong => {
                "type = 'timestamp', unit = 'ms', encoding = 'java', subtract_from = 'max'"
            }
            Time::PhoenixDescending => {
                "type = 'timestamp', encoding = 'phoenix', descending = true"
            }
            Time::Spelled => "type = 'timestamp', format = '%Y-%m-%d %H:%M:%S'",
            Time::SubtractedDate => "type = 'date', format = '%Y%m%d', subtract_from = 99999999",
        };
        let number = match self.number {
            Number::JavaInt => ", encoding = 'java', width = 4",
            Number::PhoenixInt => ", encoding = 'phoenix', width = 4",
            Number::Padded => ", width = 5",
            Number::Unpadded => "",
        };
        let shard_field = match self.set {
            Some((Set::HashesOfUser, _)) => {
                "\nshard = { hash = 'java-string', of = '{user}', buckets = 4 }"
            }
            _ => "",
        };
        format!(
            "key = '{prefix}{{user}}{delimiter}{{at}}.{{n}}'\ntime = 'at'\ntimezone = 'Asia/Shanghai'\n[fields]\n{prefix_field}{shard_field}\n\
             user = {{ type = 'text'{user} }}\nat = {{ {time} }}\nn = {{ type = 'int'{number} }}\n\
             word = {{ type = 'text', column = 'd:w' }}\nlong = {{ type = 'int', encoding = 'java', strict = false, column = 'd:l' }}\n\
             digits = {{ type = 'int', column = 'e:d' }}\nprice = {{ type = 'decimal', column = 'd:p' }}"
        )
    }

    pub fn random_record(&self, rng: &mut Rng) -> Record {
        let (user, at, n) = (pick(rng, &USERS), random_time(rng), pick(rng, &NUMBERS));
        let record = match rng.u8(..20) {
            0 => self.misfit(rng),
            _ => self.record(user, at, n, rng),
        };
        self.placed(record, rng)
            .unwrap_or_else(|| self.random_record(rng))
    }

    /// Puts a row in a table of the set, which for a fifth of them is any.
    /// `None` if its bucket has no table.
    fn placed(&self, mut record: Record, rng: &mut Rng) -> Option<Record> {
        let Some((set, tables)) = &self.set else {
            return Some(record);
        };
        let (rest, bucket) = record.order;
        let home = match set {
            Set::Days => ((record.at - FIRST_DAY) / DAY) as u8,
            Set::HashesOfUser => bucket_of_user(record.user, 4),
            Set::Buckets => bucket,
        };
        record.table = match tables.binary_search(&home) {
            Ok(table) if *set == Set::Buckets || rng.u8(..5) > 0 => table,
            Err(_) if *set == Set::Buckets && bucket != u8::MAX => return None,
            _ => rng.usize(..tables.len()),
        };
        let table = tables[record.table];
        let is_newest_first = !matches!(self.time, Time::Seconds | Time::Long | Time::Spelled);
        record.order = match set {
            Set::Days => (
                [vec![if is_newest_first { !table } else { table }], rest].concat(),
                bucket,
            ),
            _ if bucket == u8::MAX => ([vec![0, table], rest].concat(), bucket),
            _ => (rest, table * 16 + bucket),
        };
        record.astray_by = match set {
            Set::Days if table.abs_diff(home) > 1 => Some("at"),
            Set::HashesOfUser if table != home => Some("user"),
            _ => None,
        };
        Some(record)
    }

    /// One user's history over the five days, in `bursts` stretches of very different density.
    pub fn history(&self, rows: usize, bursts: usize, rng: &mut Rng) -> Vec<Record> {
        let user = pick(rng, &USERS);
        let spans: Vec<_> = (0..bursts)
            .map(|burst| match burst {
                0 => FIRST_DAY..FIRST_DAY + 5 * DAY,
                _ => {
                    let start = FIRST_DAY + rng.i64(0..4 * DAY);
                    start..start + pick(rng, &[1, 600, DAY])
                }
            })
            .collect();
        let record = |span: &std::ops::Range<i64>| {
            let (at, n) = (rng.i64(span.clone()), rng.i64(-9999..10_000));
            self.placed(self.record(user, at, n, rng), rng)
        };
        spans.iter().cycle().take(rows).filter_map(record).collect()
    }

    /// A row whose key is too short for any field, and perhaps in no bucket.
    fn misfit(&self, rng: &mut Rng) -> Record {
        let user = pick(rng, &USERS);
        let stub = pick(rng, &["1", "15", "u", "u1"]);
        let has_buckets = !matches!(self.prefix, Prefix::None | Prefix::Md5OfUser);
        let (key, order) = match has_buckets && rng.bool() {
            true => (stub.into(), (stub.into(), u8::MAX)),
            false => self.prefixed(stub.into(), user, rng),
        };
        let mut record = self.record(user, FIRST_DAY, 0, rng);
        record.unreadable.extend(KEY_FIELDS);
        Record {
            key,
            order,
            ..record
        }
    }

    fn record(&self, user: &'static str, mut at: i64, mut n: i64, rng: &mut Rng) -> Record {
        if self.has_dates() {
            at -= (at - FIRST_DAY) % DAY;
        }
        if matches!(self.number, Number::Padded | Number::Unpadded) {
            n = n.abs();
        }
        let rest = [
            self.user_bytes(user),
            self.time_bytes(at),
            b".".to_vec(),
            self.number_bytes(n),
        ]
        .concat();
        let (key, order) = self.prefixed(rest, user, rng);
        Record {
            key,
            order,
            user,
            at,
            n,
            word: None,
            long: None,
            digits: None,
            price: None,
            unreadable: Vec::new(),
            era: 0,
            table: 0,
            astray_by: None,
        }
        .with_new_cells(rng)
    }

    /// The whole key, and its place in the order. The literal after a bucket's number is part of
    /// the bucket only where the numbers differ in width.
    fn prefixed(&self, mut rest: Vec<u8>, user: &str, rng: &mut Rng) -> (Vec<u8>, (Vec<u8>, u8)) {
        let (bucket, prefix) = match self.prefix {
            Prefix::None => (0, Vec::new()),
            Prefix::SaltByte(buckets) => {
                let bucket =
                    java_bucket(1, rest.iter().map(|&byte| i32::from(byte as i8)), buckets);
                (bucket, vec![bucket])
            }
            Prefix::AnyOf(buckets) => {
                let bucket = rng.u8(..buckets);
                if buckets > 10 {
                    (bucket, format!("t{bucket}-").into_bytes())
                } else {
                    rest.insert(0, b'-');
                    (bucket, format!("t{bucket}").into_bytes())
                }
            }
            Prefix::BucketOfUser => {
                let bucket = bucket_of_user(user, 3);
                rest.insert(0, b'#');
                (bucket, format!("{bucket:02}").into_bytes())
            }
            Prefix::Md5OfUser => {
                rest.insert(
                    0,
                    b"0123456789abcdef"[usize::from(Md5::digest(user)[0] >> 4)],
                );
                (0, Vec::new())
            }
        };
        ([prefix, rest.clone()].concat(), (rest, bucket))
    }

    fn user_bytes(&self, user: &str) -> Vec<u8> {
        match self.user {
            User::Delimited(delimiter) => format!("{user}{delimiter}").into_bytes(),
            User::Reversed => user
                .chars()
                .rev()
                .chain(['|'])
                .collect::<String>()
                .into_bytes(),
            User::Padded => user.bytes().chain([b' '; 4]).take(4).collect(),
            User::Undelimited => user.into(),
        }
    }

    fn time_bytes(&self, at: i64) -> Vec<u8> {
        match self.time {
            Time::SubtractedDigits => (i64::MAX - at * 1000).to_string().into_bytes(),
            Time::Seconds => at.to_string().into_bytes(),
            Time::Long => (at * 1000).to_be_bytes().to_vec(),
            Time::SubtractedLong | Time::PhoenixDescending => {
                (i64::MAX - at * 1000).to_be_bytes().to_vec()
            }
            Time::Spelled => wall_clock(at, "%Y-%m-%d %H:%M:%S").into_bytes(),
            Time::SubtractedDate => (99_999_999 - wall_clock(at, "%Y%m%d").parse::<i64>().unwrap())
                .to_string()
                .into_bytes(),
        }
    }

    fn number_bytes(&self, n: i64) -> Vec<u8> {
        match self.number {
            Number::JavaInt => (n as i32).to_be_bytes().to_vec(),
            Number::PhoenixInt => (n as i32 ^ i32::MIN).to_be_bytes().to_vec(),
            Number::Padded => format!("{n:05}").into_bytes(),
            Number::Unpadded => n.to_string().into_bytes(),
        }
    }
}

impl Record {
    pub fn with_new_cells(mut self, rng: &mut Rng) -> Self {
        self.unreadable.retain(|field| KEY_FIELDS.contains(field));
        self.unreadable
            .extend(CELL_FIELDS.into_iter().filter(|_| rng.u8(..25) == 0));
        let mut number = || Some(pick(rng, &NUMBERS)).filter(|_| rng.u8(..4) > 0);
        let (long, digits, price) = (number(), number(), number());
        Self {
            long,
            digits,
            price,
            word: Some(pick(rng, &WORDS)).filter(|_| rng.u8(..4) > 0),
            ..self
        }
    }

    pub fn can_read(&self, field: &str) -> bool {
        !self.unreadable.contains(&field)
    }

    /// Whether a condition on the field can match.
    pub fn is_found_by(&self, field: &str) -> bool {
        self.can_read(field) && self.astray_by != Some(field)
    }

    pub fn write(&self) -> Write {
        // Java programs write the same column as a long or as an int.
        let long = |value: i64| {
            if value % 2 == 0 {
                value.to_be_bytes().to_vec()
            } else {
                (value as i32).to_be_bytes().to_vec()
            }
        };
        let cell_of = |field, cell| match self.unreadable.contains(&field) {
            true => Some(b"1\xFF unreadable".to_vec()),
            // An empty number is as null as a missing one.
            false if field != "word" && self.n % 3 == 0 => Option::or(cell, Some(Vec::new())),
            false => cell,
        };
        let cells = [
            // No field names this cell. It keeps a row of nulls alive, in one family or the other.
            (
                if self.n % 2 == 0 { "d:a" } else { "e:z" },
                Some(Vec::new()),
            ),
            ("d:w", cell_of("word", self.word.map(Vec::from))),
            ("d:l", cell_of("long", self.long.map(long))),
            (
                "e:d",
                cell_of(
                    "digits",
                    self.digits.map(|value| value.to_string().into_bytes()),
                ),
            ),
            (
                "d:p",
                cell_of(
                    "price",
                    self.price
                        .map(|tenths| format!("{:.2}", tenths as f64 / 10.0).into_bytes()),
                ),
            ),
        ];
        (
            self.key.clone(),
            cells
                .map(|(column, value)| (column.to_owned(), value))
                .to_vec(),
        )
    }
}
