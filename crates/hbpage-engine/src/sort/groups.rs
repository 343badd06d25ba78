//! Brings rows with the same key together, in bounded memory however many keys there are.

use std::io;
use std::pin::pin;

use futures_util::stream::{self, BoxStream};
use futures_util::{Stream, StreamExt, TryStreamExt};
use hbpage_model::Result;
use hbpage_model::raw::StoredRow;

use super::sorter::{Record, Sorted, Sorter};
use super::stream::{BATCH_BYTES, read_row, write_row};
use super::{MEMORY_BYTES, on_disk};
use crate::scan::Position;

/// A record's position is its key, a zero byte, and its number among the rows.
const SUFFIX_BYTES: usize = 9;

/// The next rows that have one key, in the order in which they were given.
pub struct Group {
    pub key: String,
    pub rows: Vec<StoredRow>,
    /// Whether no more rows have this key.
    pub is_last: bool,
}

/// Reads all of `keyed`, and gives its rows by key. No key may hold a zero byte.
pub async fn grouped(
    keyed: impl Stream<Item = Result<Vec<(String, StoredRow)>>>,
) -> Result<BoxStream<'static, Result<Group>>> {
    let (mut keyed, mut number) = (pin!(keyed), 0_u64);
    let mut sorter = Sorter::new(false, u64::MAX, MEMORY_BYTES);
    while let Some(rows) = keyed.try_next().await? {
        for (key, row) in rows {
            let key = &[key.as_bytes(), &[0], &number.to_be_bytes()].concat();
            sorter.push(Position { key, bucket: 0 }, |out| write_row(&row, out));
            number += 1;
        }
        if sorter.is_full() {
            sorter = on_disk(move || sorter.spill().map(|()| sorter)).await?;
        }
    }
    let start = on_disk(move || {
        let mut sorted = sorter.finish()?;
        Ok((next_row(&mut sorted)?, sorted))
    });
    Ok(stream::try_unfold(start.await?, |state| on_disk(|| next_group(state))).boxed())
}

/// The first row that no group has yet, and those after it.
type Rest = (Option<(String, StoredRow)>, Sorted);

fn next_group((first, mut sorted): Rest) -> io::Result<Option<(Group, Rest)>> {
    let Some((key, row)) = first else {
        return Ok(None);
    };
    let (mut bytes, mut rows) = (row.size(), vec![row]);
    loop {
        match next_row(&mut sorted)? {
            Some((same, row)) if same == key && bytes < BATCH_BYTES => {
                bytes += row.size();
                rows.push(row);
            }
            next => {
                let is_last = next.as_ref().is_none_or(|(next, _)| *next != key);
                return Ok(Some((Group { key, rows, is_last }, (next, sorted))));
            }
        }
    }
}

fn next_row(sorted: &mut Sorted) -> io::Result<Option<(String, StoredRow)>> {
    let read = |record: Record<'_>| {
        let (key, _) = record.position().key.split_last_chunk::<SUFFIX_BYTES>()?;
        Some((
            str::from_utf8(key).ok()?.to_owned(),
            read_row(record.payload())?,
        ))
    };
    (sorted.next(read)?)
        .map(|row| row.ok_or(io::ErrorKind::InvalidData.into()))
        .transpose()
}
