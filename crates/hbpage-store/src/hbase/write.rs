//! Writes to HBase, and what must be known before them.

use bytes::Bytes;
use futures_util::future::try_join3;
use futures_util::{StreamExt, TryStreamExt, stream};
use hbpage_hbase::{Client, ErrorKind, Filter, Mutation, Row, Scan};
use hbpage_model::Result;
use hbpage_model::raw::{Column, KeyRange, RangeSet, RowWrite};

use super::HBase;
use crate::backend::Backend;
use crate::write::WriteOutlook;

/// After this many rows that may hide a write, assume that the rest of the window may too.
const MOST_OBSTACLES: usize = 1000;
/// Each checked put is a call of its own.
const CONCURRENT_CHECKED_PUTS: usize = 32;

impl HBase {
    pub(super) async fn outlook(&self, table: &str, families: &[Bytes]) -> Result<WriteOutlook> {
        let client = &self.client;
        let guards = async {
            // The scans that follow then share one reading of the clock.
            self.now().await;
            if !client.abilities(table).await?.hidden_values {
                return Ok(WriteOutlook::default());
            }
            Ok(WriteOutlook {
                has_labels: self.labels.is_on(client).await?,
                is_unreadable: self.access_control.is_on(client).await?
                    && !client.may_read_whole(table, families).await?,
            })
        };
        let phoenix = self.phoenix.refuse_indexed(client, table);
        let families = check_families(client, table, families);
        Ok(try_join3(guards, phoenix, families).await?.0)
    }

    /// The rows with a cell or marker from `timestamp` on. It is cheap: the server skips older files.
    pub(super) async fn rows_stamped_since(
        &self,
        table: &str,
        window: KeyRange,
        timestamp: Option<i64>,
    ) -> Result<RangeSet> {
        let mut scan = Scan::new(table);
        (scan.start, scan.end) = (window.start, window.end);
        (scan.raw, scan.cache_blocks, scan.limit) = (true, false, Some(MOST_OBSTACLES));
        scan.since = Some(match timestamp {
            Some(timestamp) => timestamp,
            None => (self.now().await).unwrap_or_else(|| jiff::Timestamp::now().as_millisecond()),
        });
        // A label may hide a row's first cell from the user, and not from the filter.
        scan.filter = Some(
            match self.has_labels(self.client.abilities(table).await?).await? {
                true => Filter::KeyOnly,
                false => Filter::All(vec![Filter::FirstKeyOnly, Filter::KeyOnly]),
            },
        );
        let end = scan.end.clone();
        let rows = read_all(&self.client, scan).await?;
        let rest = (rows.get(MOST_OBSTACLES - 1)).map(|last| KeyRange::new(last.key(), end));
        let points = rows.iter().map(|row| KeyRange::point(row.key()));
        Ok(points.chain(rest).collect())
    }

    /// Only the puts are checked, since a delete never makes a row.
    pub(super) async fn write_if_present(
        &self,
        table: &str,
        rows: Vec<(RowWrite, Column)>,
    ) -> Result<Vec<bool>> {
        let put = |(write, witness): (RowWrite, Column)| async move {
            let (witness, mut deletes) = ((witness.family, witness.qualifier), Vec::new());
            for mutation in mutations(write) {
                if !matches!(mutation, Mutation::Put { .. }) {
                    deletes.push(mutation);
                } else if !(self.client.put_if_present(table, &witness, mutation)).await? {
                    return Result::<_>::Ok(None);
                }
            }
            Ok(Some(deletes))
        };
        let puts = stream::iter(Vec::from_iter(rows.into_iter().map(put)));
        let deletes: Vec<_> = puts.buffered(CONCURRENT_CHECKED_PUTS).try_collect().await?;
        let written = deletes.iter().map(Option::is_some).collect();
        let deletes = deletes.into_iter().flatten().flatten().collect();
        self.client.mutate(table, deletes).await?;
        Ok(written)
    }
}

/// Fails if a family is missing. HBase would reject a row's put but apply its delete, emptying the
/// row. With a single family both fail, so no check is needed.
async fn check_families(client: &Client, table: &str, families: &[Bytes]) -> Result<()> {
    if families.len() < 2 {
        return Ok(());
    }
    // A user who may not read checks by deleting a version that no row has.
    let key = b"\0".to_vec();
    let qualifier = Bytes::from_static(b"hbpage checks this family");
    match name_families(client, table, families).await {
        Err(error) if error.kind() == ErrorKind::Denied => {
            let columns = (families.iter()).map(|family| (family.clone(), qualifier.clone()));
            let nothing = Mutation::DeleteVersions {
                key,
                columns: columns.collect(),
                timestamp: 0,
            };
            Ok(client.mutate(table, vec![nothing]).await?)
        }
        named => Ok(named?),
    }
}

/// Fails if the table lacks one of the families. This needs only READ, unlike the descriptor.
pub(super) async fn name_families(
    client: &Client,
    table: &str,
    families: &[Bytes],
) -> hbpage_hbase::Result<()> {
    let mut scan = Scan::new(table);
    (scan.end, scan.families) = (Some(vec![0, 0]), families.to_vec());
    (scan.limit, scan.filter) = (Some(1), Some(Filter::FirstKeyOnly));
    read_all(client, scan).await.map(drop)
}

pub(super) async fn read_all(client: &Client, scan: Scan) -> hbpage_hbase::Result<Vec<Row>> {
    let (mut scanner, mut rows) = (client.scan(scan), Vec::new());
    while let Some(reply) = scanner.next().await? {
        rows.extend(reply.rows);
    }
    Ok(rows)
}

/// The put comes first, so that a row being replaced never vanishes in between.
pub(super) fn mutations(row: RowWrite) -> impl Iterator<Item = Mutation> {
    let delete_row = row.cells.is_empty().then(|| Mutation::DeleteRow {
        key: row.key.clone(),
        timestamp: row.timestamp,
    });
    let (mut cells, mut columns) = (Vec::with_capacity(row.cells.len()), Vec::new());
    for (column, value) in row.cells {
        match value {
            Some(value) => cells.push((column.family, column.qualifier, value)),
            None => columns.push((column.family, column.qualifier)),
        }
    }
    let delete = (!columns.is_empty()).then(|| {
        let key = row.key.clone();
        match row.timestamp {
            Some(timestamp) if row.spares_older => Mutation::DeleteVersions {
                key,
                columns,
                timestamp,
            },
            timestamp => Mutation::DeleteColumns {
                key,
                columns,
                timestamp,
            },
        }
    });
    let put = (!cells.is_empty()).then_some(Mutation::Put {
        key: row.key,
        cells,
        timestamp: row.timestamp,
    });
    [put, delete, delete_row].into_iter().flatten()
}
