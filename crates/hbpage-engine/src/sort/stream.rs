//! All the rows of a sorted query. They pass through the sorter whole, so they are read only once.

use std::io;
use std::sync::Arc;

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use hbpage_model::Result;
use hbpage_model::plan::Sort;
use hbpage_model::raw::{Cell, StoredRow};
use prost::{decode_length_delimiter, encode_length_delimiter};

use super::sorter::Sorted;
use super::{SortJob, on_disk};
use crate::scan::{Gap, Source};

pub(super) const BATCH_BYTES: usize = 1 << 20;

pub(crate) fn batches(
    source: Arc<Source>,
    sort: Sort,
    from: Gap,
    reverse: bool,
) -> BoxStream<'static, Result<Vec<StoredRow>>> {
    let sorting = async move {
        source.ensure_table_if_unread().await?;
        let job = SortJob {
            sort,
            from,
            reverse,
            keep: u64::MAX,
            projection: source.plan.shown_in_bulk(),
            write_payload: write_row,
        };
        let (sorted, _) = job.run(&source, None).await?;
        Result::<_>::Ok(stream::try_unfold(sorted, |sorted| {
            on_disk(|| next_batch(sorted))
        }))
    };
    stream::once(sorting).try_flatten().boxed()
}

fn next_batch(mut sorted: Sorted) -> io::Result<Option<(Vec<StoredRow>, Sorted)>> {
    let (mut rows, mut bytes) = (Vec::new(), 0);
    while bytes < BATCH_BYTES
        && let Some(row) = sorted.next(|record| read_row(record.payload()))?
    {
        let row = row.ok_or(io::ErrorKind::InvalidData)?;
        bytes += row.size();
        rows.push(row);
    }
    Ok((!rows.is_empty()).then_some((rows, sorted)))
}

/// The key, then each cell. It is a fraction of the row's size on the wire, where every cell
/// repeats the key.
pub(super) fn write_row(row: &StoredRow, out: &mut Vec<u8>) {
    let write = |part: &[u8], out: &mut Vec<u8>| {
        encode_length_delimiter(part.len(), out).expect("a Vec has room");
        out.extend_from_slice(part);
    };
    write(row.key(), out);
    for cell in row.cells() {
        out.extend(cell.timestamp.to_ne_bytes());
        for part in [cell.family, cell.qualifier, cell.value] {
            write(part, out);
        }
    }
}

pub(super) fn read_row(mut bytes: &[u8]) -> Option<StoredRow> {
    fn part<'b>(bytes: &mut &'b [u8]) -> Option<&'b [u8]> {
        let length = decode_length_delimiter(&mut *bytes).ok()?;
        bytes.split_off(..length)
    }
    let key = part(&mut bytes)?;
    let cells = std::iter::from_fn(|| {
        Some(Cell {
            timestamp: i64::from_ne_bytes(bytes.split_off(..8)?.try_into().ok()?),
            family: part(&mut bytes)?,
            qualifier: part(&mut bytes)?,
            value: part(&mut bytes)?,
        })
    });
    StoredRow::from_cells(key, cells)
}
