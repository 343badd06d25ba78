//! Finding a number in the keys that tells when their rows were written: a snowflake id, or a count
//! of periods.

use std::ops::Range;

use hbpage_model::raw::{Stamps, StoredRow};

use super::clock::{Clock, Stamped, USUAL_ID, first_written};
use super::sketch::{Guess, Width};
use super::time::{Anchor, Locator};
use super::{most, spread};

/// The name of the drafted id.
pub(super) const ID: &str = "id";

/// The digits of the greatest Java long. Programs pad ids to this width, or to one more.
const LONG_DIGITS: usize = 19;

/// How a number may be stored in a key.
#[derive(Clone, Copy)]
struct Storage {
    width: usize,
    is_binary: bool,
    is_subtracted: bool,
}

/// Such a number, and where it lies in each key.
pub(super) struct StampedNumber {
    pub places: Vec<Option<Range<usize>>>,
    storage: Storage,
    clock: Clock,
    is_proved: bool,
    is_padded: bool,
}

impl Storage {
    fn all() -> impl Iterator<Item = Self> {
        let binary = [(8, false), (8, true), (4, false)].map(|it| (it, true));
        let digits = [20, 19, 18, 17, 16, 8, 7, 6].map(|width| (width, false));
        let digits = digits
            .into_iter()
            .chain([(20, true), (19, true)])
            .map(|it| (it, false));
        (binary.into_iter().chain(digits)).map(|((width, is_subtracted), is_binary)| Self {
            width,
            is_binary,
            is_subtracted,
        })
    }

    fn read(self, key: &[u8], place: Range<usize>) -> Option<i64> {
        let is_digit = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_digit);
        let stored = match &key[place.clone()] {
            [0x80..=0xFF, ..] => return None,
            bytes if self.is_binary => bytes
                .iter()
                .fold(0, |high, &byte| high << 8 | i64::from(byte)),
            _ if is_digit(key[..place.start].last()) || is_digit(key.get(place.end)) => {
                return None;
            }
            [b'0', ..] if self.width < LONG_DIGITS => return None,
            digits @ [b'0'..=b'9', ..] => str::from_utf8(digits).ok()?.parse().ok()?,
            _ => return None,
        };
        Some(if self.is_subtracted {
            i64::MAX - stored
        } else {
            stored
        })
    }
}

impl StampedNumber {
    /// `anchor` is the time that the keys' bytes alone suggest.
    pub fn find(rows: &[StoredRow], stamps: Stamps, anchor: Option<&Anchor<'_>>) -> Option<Self> {
        if anchor.is_some_and(Anchor::is_convincing) {
            return None;
        }
        let few = spread(rows, 60);
        let locators = Locator::all_in(few.get(few.len() / 2)?.key());
        let mut doubted = None;
        for storage in Storage::all() {
            for locator in &locators {
                let find = |row: &StoredRow| {
                    let place = locator.place(row.key(), storage.width)?;
                    Some((storage.read(row.key(), place.clone())?, place))
                };
                let stamped = |row| Some((find(row)?.0, first_written(row, stamps)?));
                let numbers = Vec::from_iter(few.iter().filter_map(stamped));
                if !most(numbers.len(), few.len()) {
                    continue;
                }
                let found = |clock, is_proved| {
                    let places = rows.iter().map(|row| Some(find(row)?.1)).collect();
                    Self {
                        places,
                        storage,
                        clock,
                        is_proved,
                        is_padded: (rows.iter()).any(|row| {
                            find(row).is_some_and(|(_, at)| row.key()[at.start] == b'0')
                        }),
                    }
                };
                match Clock::find(&numbers) {
                    Some(Clock::Count {
                        unit: "ns" | "us" | "ms" | "s",
                        ..
                    }) => return None,
                    Some(Clock::Count { unit: "d", .. }) => {}
                    Some(clock) => return Some(found(clock, true)),
                    None if anchor.is_some() && is_likelier_an_id(&numbers) => {
                        let id = found(USUAL_ID, false);
                        doubted = doubted.or(anchor
                            .is_some_and(|it| it.places == id.places)
                            .then_some(id));
                    }
                    None => {}
                }
            }
        }
        doubted
    }

    /// The field that stands in the key.
    pub fn guess(&self) -> Guess {
        let Storage {
            width,
            is_binary,
            is_subtracted,
        } = self.storage;
        let mut storage = String::from(if is_subtracted {
            r#", subtract_from = "max""#
        } else {
            ""
        });
        if is_binary {
            storage += &format!(r#", encoding = "java", width = {width}"#);
        } else if self.is_padded {
            storage += &format!(", width = {width}");
        }
        match self.clock {
            Clock::Count { .. } => {
                let attributes = format!(
                    r#"type = "timestamp", {}{storage}"#,
                    self.clock.attributes(ID)
                );
                let mut guess = Guess::new(attributes, Width::Fixed).named("at");
                guess
                    .comments
                    .push("The unit is judged by when the cells were written.".into());
                guess
            }
            Clock::Id { .. } => {
                let width = if is_binary || self.is_padded {
                    Width::Fixed
                } else {
                    Width::Seen(width)
                };
                Guess::new(format!(r#"type = "int"{storage}, json = "string""#), width).named(ID)
            }
        }
    }

    /// The time within the id, if the number is one.
    pub fn time_within(&self) -> Option<Guess> {
        matches!(self.clock, Clock::Id { .. }).then_some(())?;
        let attributes = format!(r#"type = "timestamp", {}"#, self.clock.attributes(ID));
        let mut guess = Guess::new(attributes, Width::Fixed).named("at");
        guess.comments.push(format!(
            "`{ID}` is a snowflake id, to judge by when the cells were written."
        ));
        Some(match (self.is_proved, self.clock.is_fitted()) {
            (false, _) => guess.unsure("as nanoseconds it would lie after its cells were written, but its `epoch` is only the usual one."),
            (_, true) => guess.unsure("`epoch` is estimated; take it from the program that makes the ids."),
            _ => guess,
        })
    }
}

/// For rows that were copied later: whether they were written before their time as nanoseconds, but
/// after their time as ids.
fn is_likelier_an_id(numbers: &[Stamped]) -> bool {
    let is_between = |(number, written): &&(i64, i64)| {
        (USUAL_ID.millis(*number)..number / 1_000_000).contains(written)
    };
    most(numbers.iter().filter(is_between).count(), numbers.len())
}
