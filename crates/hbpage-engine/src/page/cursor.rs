//! Cursors, format 1: unpadded URL-safe base64 of
//!
//! | Bytes | Meaning |
//! |---|---|
//! | 1 | the format's version |
//! | 1 | bit 0: leads to the previous page; bits 1-2: 0 the start, 1 a key, 2 the end, 3 abridged |
//! | 8 | start of the MD5 of table, key definition, conditions, direction and any sort |
//! | 2 + n | at a key: its bucket, any sort values (`value/ordered.rs`), and the key without its bucket |
//! | 1,042 + n | abridged: the bucket, the MD5 and first 1,024 bytes of long sort values, and the key |
//! | 4 | CRC-32 of all that |
//!
//! Nothing is signed, because nothing is trusted: a cursor only says where, within the ranges of
//! the caller's own query, reading goes on.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use hbpage_model::plan::{Plan, Sort};
use hbpage_model::{Error, ErrorKind, Result};

use super::digest;
use crate::scan::{Gap, Source};
use crate::sort::abridged::Abridged;

const VERSION: u8 = 1;
/// Earlier releases wrote whole sort values, which can be as long as HBase's largest cell.
const MAX_CHARS: usize = 32 << 20;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Cursor {
    place: Place,
    pub to_previous: bool,
}

#[derive(Clone, Debug, PartialEq)]
enum Place {
    Whole(Gap),
    Abridged(Abridged),
}

impl Cursor {
    pub fn at(gap: Gap, to_previous: bool) -> Self {
        let place = Place::Whole(gap);
        Self { place, to_previous }
    }

    /// It reads from the store only if the cursor is abridged.
    pub async fn gap(&self, source: &Arc<Source>) -> Result<Gap> {
        match &self.place {
            Place::Whole(gap) => Ok(gap.clone()),
            Place::Abridged(abridged) => Box::pin(abridged.gap(source)).await,
        }
    }
}

/// Writes and reads the cursors of one query.
#[derive(Clone, Debug)]
pub(crate) struct Cursors {
    query: [u8; 8],
    sort: Option<Sort>,
}

impl Cursors {
    pub fn new(plan: &Plan, reverse: bool) -> Self {
        let direction = if reverse { "reverse" } else { "forward" };
        let (layout, sort) = (&plan.layout, plan.sort.as_ref().map(Sort::spelling));
        let key = layout.key_definition();
        let parts = [layout.table(), &key, &plan.cursor_spelling, direction];
        let digest = digest(&Vec::from_iter(parts.into_iter().chain(sort.as_deref())));
        Self {
            query: std::array::from_fn(|index| digest[index]),
            sort: plan.sort.clone(),
        }
    }

    pub fn write(&self, Cursor { place, to_previous }: &Cursor) -> String {
        let abridge = |gap| Abridged::of(gap, self.sort.as_ref()?);
        let (place, key) = match place {
            Place::Abridged(abridged) => (3, abridged.write()),
            Place::Whole(gap) if let Some(abridged) = abridge(gap) => (3, abridged.write()),
            Place::Whole(Gap::Start) => (0, Vec::new()),
            Place::Whole(Gap::At { key, bucket }) => (1, [&bucket.to_be_bytes()[..], key].concat()),
            Place::Whole(Gap::End) => (2, Vec::new()),
        };
        let mut bytes = [
            &[VERSION, place << 1 | u8::from(*to_previous)][..],
            &self.query,
            &key,
        ]
        .concat();
        bytes.extend(crc32fast::hash(&bytes).to_be_bytes());
        URL_SAFE_NO_PAD.encode(bytes)
    }

    pub fn read(&self, token: &str) -> Result<Cursor> {
        let refuse = |why: &str| Error::new(ErrorKind::Cursor, why);
        let damaged = || {
            refuse(
                "the cursor is damaged or cut short: copy it whole, or leave it out to start from the first page",
            )
        };
        let bytes = Some(token.trim())
            .filter(|token| token.len() <= MAX_CHARS)
            .and_then(|token| URL_SAFE_NO_PAD.decode(token).ok())
            .ok_or_else(damaged)?;
        let (body, checksum) = bytes.split_last_chunk().ok_or_else(damaged)?;
        if crc32fast::hash(body) != u32::from_be_bytes(*checksum) {
            return Err(damaged());
        }
        let ([version, flags, query @ ..], place) =
            body.split_first_chunk::<10>().ok_or_else(damaged)?;
        if *version != VERSION {
            return Err(refuse(
                "the cursor was made by a later release of hbpage: upgrade, or start from the first page",
            ));
        }
        if *query != self.query {
            return Err(refuse(
                "the cursor belongs to another query: repeat the table, key layout, conditions, sort and direction that it came from, or leave it out",
            ));
        }
        let place = match (flags >> 1, place) {
            (0, []) => Place::Whole(Gap::Start),
            (1, [high, low, key @ ..]) => Place::Whole(Gap::At {
                key: key.to_vec(),
                bucket: u16::from_be_bytes([*high, *low]),
            }),
            (2, []) => Place::Whole(Gap::End),
            (3, bytes) if self.sort.is_some() => {
                Place::Abridged(Abridged::read(bytes).ok_or_else(damaged)?)
            }
            _ => return Err(damaged()),
        };
        Ok(Cursor {
            place,
            to_previous: flags & 1 == 1,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CURSORS: Cursors = Cursors {
        query: *b"12345678",
        sort: None,
    };

    #[test]
    fn every_gap_comes_back() {
        let longest = Gap::At {
            key: vec![0xFF; 32_768],
            bucket: 4097,
        };
        for gap in [
            Gap::Start,
            Gap::End,
            Gap::At {
                key: Vec::new(),
                bucket: 0,
            },
            longest,
        ] {
            for to_previous in [false, true] {
                let cursor = Cursor::at(gap.clone(), to_previous);
                assert_eq!(CURSORS.read(&CURSORS.write(&cursor)).unwrap(), cursor);
            }
        }
    }

    #[test]
    fn any_changed_or_lost_character_is_noticed() {
        let key = b"u1$9".to_vec();
        let token = CURSORS.write(&Cursor::at(Gap::At { key, bucket: 1 }, false));
        for index in 0..token.len() {
            let other = if &token[index..=index] == "B" {
                "C"
            } else {
                "B"
            };
            for altered in [
                token[..index].to_owned(),
                format!("{}{other}{}", &token[..index], &token[index + 1..]),
            ] {
                assert_eq!(
                    CURSORS.read(&altered).unwrap_err().kind(),
                    ErrorKind::Cursor,
                    "{altered}"
                );
            }
        }
    }
}
