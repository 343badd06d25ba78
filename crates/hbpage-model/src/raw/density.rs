//! Guesses where the rows ahead lie, from the keys just read.
//!
//! Any cut of a range is correct, so a bad guess costs only speed. The bytes around the first
//! one in which the keys differ are read as a number. Each has a radix of its own, since digits
//! use 10 of a byte's 256 values and a delimiter one.

use super::{KeyRange, StoredRow};

/// Fewer rows than this are too small a sample.
const MIN_ROWS: usize = 16;
/// How many bytes on each side of the first difference are used. Together they must fit a u128.
const REACH: usize = 6;
/// A guess goes no further than this many times the rows it was made from.
const MAX_GROWTH: usize = 8;

const DIGITS: &[u8] = b"0123456789";
const HEX: &[u8] = b"0123456789abcdef";
static BYTES: [u8; 256] = {
    let (mut bytes, mut byte) = ([0; 256], 0);
    while byte < bytes.len() {
        bytes[byte] = byte as u8;
        byte += 1;
    }
    bytes
};

#[derive(Clone, Debug)]
pub struct Density {
    offset: usize,
    alphabets: Vec<&'static [u8]>,
    per_row: f64,
    rows: usize,
    pub row_bytes: usize,
}

#[derive(Debug, PartialEq)]
pub enum Cut {
    At(Vec<u8>),
    /// The range seems to hold no more rows than were asked for.
    Whole,
}

impl Density {
    /// `rows` may be in either order. `skipped` more rows, which were not sent, began at `start`.
    pub fn of(rows: &[StoredRow], skipped: u64, start: &[u8]) -> Option<Self> {
        if rows.len() < MIN_ROWS {
            return None;
        }
        let first = if skipped > 0 { start } else { rows[0].key() };
        let last = rows[rows.len() - 1].key();
        let differing = first.iter().zip(last).take_while(|(a, b)| a == b).count();
        let samples = || {
            rows.iter()
                .step_by(rows.len() / MIN_ROWS)
                .chain(rows.last())
        };
        let seen = |place: usize| samples().filter_map(move |row| row.key().get(place).copied());
        let fitting = |place| {
            [DIGITS, HEX]
                .into_iter()
                .find(|alphabet| seen(place).all(|byte| alphabet.contains(&byte)))
        };
        let is_text = fitting(differing).is_some();
        let alphabet = |place| match (seen(place).min(), fitting(place)) {
            (_, Some(DIGITS)) if is_text => DIGITS,
            (Some(only), _) if is_text && seen(place).all(|byte| byte == only) => {
                &BYTES[only.into()..=only.into()]
            }
            (_, Some(alphabet)) if is_text => alphabet,
            _ => &BYTES,
        };
        let offset = differing.saturating_sub(REACH);
        let alphabets = (offset..differing + REACH).map(alphabet).collect();
        let row_bytes = samples().map(StoredRow::size).sum::<usize>() / samples().count();
        let mut density = Self {
            offset,
            alphabets,
            per_row: 0.0,
            rows: rows.len() + skipped as usize,
            row_bytes,
        };
        density.per_row =
            density.number(first).abs_diff(density.number(last)) as f64 / (density.rows - 1) as f64;
        (density.per_row > 0.0).then_some(density)
    }

    /// The most rows for which a guess is worth making.
    pub fn reach(&self) -> usize {
        self.rows * MAX_GROWTH
    }

    /// Estimates the rows in `range`. Returns `None` if its ends differ before the bytes in use.
    pub fn rows_within(&self, range: &KeyRange) -> Option<usize> {
        let (start, end) = (&range.start, range.end.as_ref()?);
        let distance = self.number(end).checked_sub(self.number(start))?;
        (start.get(..self.offset)? == end.get(..self.offset)?)
            .then(|| (distance as f64 / self.per_row) as usize)
    }

    /// Guesses where the first `rows` rows of `range` end, or its last if `reverse`. `None` if it cannot.
    pub fn cut(&self, range: &KeyRange, reverse: bool, rows: usize) -> Option<Cut> {
        let from = if reverse {
            range.end.as_ref()?
        } else {
            &range.start
        };
        let distance = (self.per_row * rows as f64).ceil() as u128;
        let mut number = if reverse {
            self.number(from).saturating_sub(distance)
        } else {
            self.number(from).checked_add(distance)?
        };
        let mut cut = from.get(..self.offset)?.to_vec();
        for alphabet in self.alphabets.iter().rev() {
            let digit = (number % alphabet.len() as u128) as usize;
            cut.insert(self.offset, alphabet[digit]);
            number /= alphabet.len() as u128;
        }
        let moved = number == 0 && if reverse { cut < *from } else { cut > *from };
        moved.then(|| {
            if cut > range.start && range.ends_after(&cut) {
                Cut::At(cut)
            } else {
                Cut::Whole
            }
        })
    }

    fn number(&self, key: &[u8]) -> u128 {
        let mut number = 0;
        for (alphabet, place) in self.alphabets.iter().zip(self.offset..) {
            let rank = |byte| alphabet.partition_point(|known| known < byte);
            let digit = key.get(place).map_or(0, rank).min(alphabet.len() - 1);
            number = number * alphabet.len() as u128 + digit as u128;
        }
        number
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 100,000 evenly spaced keys fall into a piece that is cut to hold 4,000.
    fn rows_in_piece(key: impl Fn(u64) -> Vec<u8>, reverse: bool) -> usize {
        let keys: Vec<_> = (0..100_000).map(key).collect();
        let cell = hbpage_common::Cell {
            family: b"d",
            qualifier: b"",
            timestamp: 0,
            value: b"",
        };
        let sample: Vec<_> = keys[50_000..51_000]
            .iter()
            .map(|key| StoredRow::from_cells(key, [cell]).unwrap())
            .collect();
        let range = if reverse {
            KeyRange::below(keys[50_000].clone())
        } else {
            KeyRange::new(keys[51_000].clone(), None)
        };
        let Some(Cut::At(cut)) = Density::of(&sample, 0, &[])
            .unwrap()
            .cut(&range, reverse, 4000)
        else {
            panic!("no cut")
        };
        keys.iter()
            .filter(|key| range.contains(key) && (**key >= cut) == reverse)
            .count()
    }

    #[test]
    fn even_histories_are_cut_near_the_size_asked_for() {
        let digits =
            |n: u64| format!("u1{}{n:019}", 9_223_370_336_854_775_807 + n * 977).into_bytes();
        let binary = |n: u64| {
            [
                &b"u1\0"[..],
                &(0x7FFF_FE74_301A_97FF + n * 60_000).to_be_bytes(),
            ]
            .concat()
        };
        let users = |n: u64| format!("user{:05}${:02}", n / 50, n % 50).into_bytes();
        for reverse in [false, true] {
            for found in [
                rows_in_piece(digits, reverse),
                rows_in_piece(binary, reverse),
                rows_in_piece(users, reverse),
            ] {
                assert!((3800..=4200).contains(&found), "{found}");
            }
        }
    }
}
