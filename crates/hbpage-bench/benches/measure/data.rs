//! The tables, and the formula that gives every row. `Event.java` holds the same formula.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, Write};

use jiff::Timestamp;

pub const PAGE: u64 = 20;
pub const DAY_SECONDS: u64 = 86_400;
/// Amounts repeat after this many events.
pub const AMOUNTS: u64 = 1_000_003;
const START_SECONDS: u64 = 1_704_067_200;
const KEY_LEN: usize = 36;
/// Events between one pause of a history and the next.
const BURST: u64 = 20_000;
pub const FIELDS: [&str; 8] = [
    "user", "at", "id", "amount", "kind", "note", "points", "status",
];

/// `users` histories of `rows` events each, `step` seconds apart, with `pause` seconds more after
/// each burst; 0 buckets means no salt.
#[derive(Clone, Copy)]
pub struct Shape {
    pub table: &'static str,
    pub users: u64,
    pub rows: u64,
    pub step: u64,
    pub buckets: u64,
    pub regions: u64,
    pub pause: u64,
    /// Whether its layout has an index on the amounts. The table is the same.
    pub indexed: bool,
    /// Whether its layout makes that promise.
    pub server_timestamps: bool,
    /// Whether it is a set, with a table for each month.
    pub monthly: bool,
}

pub const HISTORY: Shape = Shape::history("bench_history", 0, 4);
pub const PHOENIX: Shape = Shape::history("BENCH_PHOENIX", 0, 4);
pub const SINGLE: Shape = Shape::history("bench_single", 0, 1);
pub const SALTED: Shape = Shape::history("bench_salted", 8, 8);
/// The only table that is changed, so that the others stay a day old.
pub const LIVE: Shape = Shape::history("bench_live", 0, 4);
pub const BUCKETS: Shape = Shape {
    rows: 100_000,
    ..Shape::history("bench_buckets", 64, 8)
};
pub const TENFOLD: Shape = Shape {
    rows: 10_000_000,
    step: 3,
    ..Shape::history("bench_tenfold", 0, 4)
};
/// Three years.
pub const YEARS: Shape = Shape {
    step: 94,
    ..Shape::history("bench_years", 0, 4)
};
pub const MONTHLY: Shape = Shape {
    table: "bench_monthly",
    regions: 1,
    monthly: true,
    ..YEARS
};
pub const BURSTY: Shape = Shape {
    step: 1,
    pause: 30 * DAY_SECONDS,
    ..Shape::history("bench_bursty", 0, 1)
};
pub const USERS: Shape = Shape::many("bench_users", 1000, 1000, 3600);
pub const DAYS: Shape = Shape::many("bench_days", 200, 10_000, 3600);
pub const CROWD: Shape = Shape::many("bench_crowd", 100_000, 5, DAY_SECONDS);

impl Shape {
    pub const fn history(table: &'static str, buckets: u64, regions: u64) -> Self {
        Self {
            table,
            users: 1,
            rows: 1_000_000,
            step: 30,
            buckets,
            regions,
            pause: 0,
            indexed: false,
            server_timestamps: false,
            monthly: false,
        }
    }

    const fn many(table: &'static str, users: u64, rows: u64, step: u64) -> Self {
        Self {
            table,
            users,
            rows,
            step,
            buckets: 0,
            regions: 4,
            pause: 0,
            indexed: false,
            server_timestamps: false,
            monthly: false,
        }
    }

    pub fn layout(self) -> String {
        let Self {
            table,
            buckets,
            server_timestamps,
            ..
        } = self;
        let (prefix, salt) = match buckets {
            0 => ("", String::new()),
            _ => (
                "{salt}",
                format!(
                    r#"salt = {{ hash = "java-bytes", buckets = {buckets}, encoding = "java", width = 1 }}"#
                ),
            ),
        };
        // The index table has a name of its own, so that no other work finds a shared page map.
        let indexes = match self.indexed {
            true => format!(
                "index_table = '{table}_index'\nindexes.by_amount = {{ on = ['amount:desc'] }}"
            ),
            false => String::new(),
        };
        // Release 6661208 does not know this setting.
        let promise = match server_timestamps {
            true => "server_timestamps = true",
            false => "",
        };
        let month = if self.monthly { "_{at:%Y%m}" } else { "" };
        format!(
            r#"table = "{table}{month}"
{indexes}
{promise}
key = "{prefix}{{user}}|{{at}}|{{id}}"
time = "at"

[fields]
{salt}
user = {{ type = "text" }}
at = {{ type = "timestamp", unit = "ms", subtract_from = "max" }}
id = {{ type = "int", width = 8 }}
amount = {{ type = "decimal", column = "d:amount" }}
kind = {{ type = "text", column = "d:kind" }}
note = {{ type = "text", column = "d:note" }}
points = {{ type = "int", encoding = "java", column = "d:points" }}
status = {{ type = "text", column = "d:status" }}
"#
        )
    }

    /// `count` events of a user from `offset` on, the newest first unless `reversed`.
    pub fn events(
        self,
        user: u64,
        offset: u64,
        count: u64,
        reversed: bool,
    ) -> impl Iterator<Item = Event> {
        (offset..self.rows.min(offset + count)).map(move |place| {
            let id = if reversed {
                place
            } else {
                self.rows - 1 - place
            };
            Event {
                user,
                id,
                seconds: self.seconds(id),
                mix: (id * 2_654_435_761 + user * 40_503) % AMOUNTS,
            }
        })
    }

    fn seconds(self, id: u64) -> u64 {
        START_SECONDS + id * self.step + id / BURST * self.pause
    }

    /// When the event with this id happened.
    pub fn time(self, id: u64) -> Timestamp {
        instant(self.seconds(id))
    }

    /// The first user's history with the greatest amounts first, and ties in its own order.
    pub fn by_amount(self) -> impl Iterator<Item = Event> {
        let events = self.events(0, 0, self.rows, false);
        let mut places = Vec::from_iter(events.map(|event| Reverse(event.cents())).zip(0..));
        places.sort_unstable();
        (places.into_iter()).flat_map(move |(_, place)| self.events(0, place, 1, false))
    }

    /// The checksum of a line `status rows sum` for each status of the first user's history.
    pub fn sums_by_status(self) -> u64 {
        let mut totals = BTreeMap::<_, (u64, u64)>::new();
        for event in self.events(0, 0, self.rows, false) {
            let (rows, cents) = totals.entry(event.status()).or_default();
            (*rows, *cents) = (*rows + 1, *cents + event.cents());
        }
        let lines = totals.into_iter().map(|(status, (rows, cents))| {
            format!("{status} {rows} {}.{:02}\n", cents / 100, cents % 100)
        });
        crc32fast::hash(String::from_iter(lines).as_bytes()).into()
    }

    /// The first user's first key, the keys at which regions start, and a key past the last.
    pub fn region_bounds(self) -> Vec<String> {
        let starts = (0..self.regions)
            .flat_map(|region| self.events(0, self.rows * region / self.regions, 1, false));
        starts
            .map(|event| event.key())
            .chain([user_name(0) + "}"])
            .collect()
    }
}

/// The form that the Java peer reads.
impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            table,
            users,
            rows,
            step,
            buckets,
            regions,
            pause,
            ..
        } = self;
        write!(
            f,
            "{table}:{users}:{rows}:{step}:{buckets}:{regions}:{pause}"
        )
    }
}

#[derive(Clone, Copy)]
pub enum Text {
    Separated(&'static str),
    JsonLines,
}

impl Text {
    /// Writes events as an export spells them.
    pub fn write(
        self,
        events: impl Iterator<Item = Event>,
        out: &mut impl Write,
    ) -> io::Result<()> {
        if let Self::Separated(separator) = self {
            writeln!(out, "{}", FIELDS.join(separator))?;
        }
        for event in events {
            match self {
                Self::Separated(separator) => writeln!(out, "{}", event.values().join(separator))?,
                Self::JsonLines => writeln!(out, "{}", event.json())?,
            }
        }
        Ok(())
    }
}

pub const CSV: Text = Text::Separated(",");

pub struct Event {
    user: u64,
    id: u64,
    seconds: u64,
    mix: u64,
}

impl Event {
    pub fn key(&self) -> String {
        let stored_time = i64::MAX as u64 - self.seconds * 1000;
        format!("{}|{stored_time}|{:08}", user_name(self.user), self.id)
    }

    pub fn amount(&self) -> String {
        format!("{}.{:02}", self.mix / 100, self.mix % 100)
    }

    pub fn cents(&self) -> u64 {
        self.mix
    }

    pub fn status(&self) -> &'static str {
        ["paid", "sent", "cancelled"][self.mix as usize % 3]
    }

    pub fn points(&self) -> u64 {
        self.mix % 10_000
    }

    pub fn id(&self) -> u64 {
        self.id
    }

    /// As a CSV file spells them.
    pub fn values(&self) -> [String; 8] {
        let mix = self.mix;
        [
            user_name(self.user),
            instant(self.seconds).to_string(),
            self.id.to_string(),
            self.amount(),
            ["login", "purchase", "refund", "view", "logout"][mix as usize % 5].into(),
            format!("order {mix} of the day"),
            self.points().to_string(),
            self.status().into(),
        ]
    }

    /// Each column with its stored value, in order.
    pub fn cells(&self) -> [(&'static str, Vec<u8>); 5] {
        let [_, _, _, amount, kind, note, _, status] = self.values();
        [
            ("d:amount", amount.into()),
            ("d:kind", kind.into()),
            ("d:note", note.into()),
            ("d:points", self.points().to_be_bytes().into()),
            ("d:status", status.into()),
        ]
    }

    pub fn json(&self) -> String {
        let [user, at, id, amount, kind, note, points, status] = self.values();
        format!(
            r#"{{"user":"{user}","at":"{at}","id":{id},"amount":"{amount}","kind":"{kind}","note":"{note}","points":{points},"status":"{status}"}}"#
        )
    }
}

pub fn user_name(user: u64) -> String {
    format!("u{user:06}")
}

/// The start of a day of the histories, which begin on day 0.
pub fn day(number: u64) -> Timestamp {
    instant(START_SECONDS + number * DAY_SECONDS)
}

fn instant(seconds: u64) -> Timestamp {
    Timestamp::from_second(seconds as i64).expect("the histories lie in this century")
}

/// The checksum of keys and values that every contender gives for the rows it read.
pub fn digest(events: impl Iterator<Item = Event>) -> u64 {
    let mut crc = crc32fast::Hasher::new();
    for event in events {
        crc.update(event.key().as_bytes());
        for (_, value) in event.cells() {
            crc.update(&value);
        }
    }
    crc.finalize().into()
}

/// [`digest`] of rows that were read. A key's salt is left out.
pub fn digest_rows<'a>(rows: impl IntoIterator<Item = &'a hbpage::Row>) -> u64 {
    let mut crc = crc32fast::Hasher::new();
    for row in rows {
        crc.update(&row.key()[row.key().len().saturating_sub(KEY_LEN)..]);
        for (_, _, value) in row.cells() {
            crc.update(value);
        }
    }
    crc.finalize().into()
}

/// The `rows` member of a page's JSON, without its brackets.
pub fn json_rows(events: impl Iterator<Item = Event>) -> String {
    events
        .map(|event| event.json())
        .collect::<Vec<_>>()
        .join(",")
}
