//! Check-and-put: a write that happens only if a cell of its row is still as the caller last saw it.

use bytes::Bytes;
use hbpage_common::names::table_name;

use crate::regions::KeyPosition;
use crate::rpc::{CheckedPut, Write, WriteKind};
use crate::{Cell, Client, Error, Mutation, Result};

/// HBase cannot tell an empty cell from a missing one by equality. But any cell differs from these
/// bytes, and a missing one is never compared.
const UNLIKE_ANY_VALUE: &[u8] = b"\xFF\0no cell holds this\0\xFF";

impl Client {
    /// Writes `cell` if its column holds `expected`, in one atomic step, and says whether it did.
    /// An empty `expected` stands for a missing cell too.
    ///
    /// A call whose reply is lost is repeated, and then fails its own check. So after `false`, read
    /// the cell to learn whose value it holds.
    pub async fn check_and_put(
        &self,
        table: &str,
        key: &[u8],
        expected: &[u8],
        cell: Cell<'_>,
    ) -> Result<bool> {
        let [family, qualifier] = [cell.family, cell.qualifier].map(Bytes::copy_from_slice);
        let put = Mutation::Put {
            key: key.to_vec(),
            cells: vec![(family.clone(), qualifier.clone(), cell.value.to_vec())],
            timestamp: Some(cell.timestamp),
        };
        (self.checked_put(table, &(family, qualifier), expected, true, put)).await
    }

    /// Applies `put` if its row has a cell in `column`, given as family and qualifier, in one atomic
    /// step. It says whether it did.
    pub async fn put_if_present(
        &self,
        table: &str,
        column: &(Bytes, Bytes),
        put: Mutation,
    ) -> Result<bool> {
        (self.checked_put(table, column, UNLIKE_ANY_VALUE, false, put)).await
    }

    async fn checked_put(
        &self,
        table: &str,
        column: &(Bytes, Bytes),
        operand: &[u8],
        is_equal: bool,
        put: Mutation,
    ) -> Result<bool> {
        let (cluster, table) = (&self.cluster, table_name(table)?);
        let put = Write::encode(put)?.filter(|write| write.kind == WriteKind::Put);
        let put = &put.ok_or_else(|| Error::invalid("a checked write must put a cell"))?;
        let mut retry = cluster.retry("write to", table);
        let attempts = retry.run(|by| async move {
            let region = cluster.locate(table, KeyPosition::At(&put.key), by).await?;
            let request = CheckedPut {
                region: region.name.clone(),
                column,
                operand,
                is_equal,
                put,
            };
            match async { cluster.pool.call(region.address()?, &request, by).await }.await {
                Err(fault) => Err(cluster.blame(table, &region, fault, by).await),
                written => written,
            }
        });
        attempts.await
    }
}
