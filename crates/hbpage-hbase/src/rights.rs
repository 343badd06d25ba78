//! What the cluster's access control lets this user read.

use bytes::Bytes;
use hbpage_common::names::table_name;

use crate::regions::KeyPosition;
use crate::rpc::CheckReadRight;
use crate::{Client, Result};

impl Client {
    /// Whether this user has READ on each of `families` as a whole, or with none, on the table.
    /// That is so wherever there is no access control.
    ///
    /// A user who has it only on some columns or cells is not refused a scan, but gets only those.
    pub async fn may_read_whole(&self, table: &str, families: &[Bytes]) -> Result<bool> {
        let (cluster, table) = (&self.cluster, table_name(table)?);
        let mut retry = cluster.retry("check the rights on", table);
        let attempts = retry.run(|by| async move {
            let region = cluster.locate(table, KeyPosition::At(&[]), by).await?;
            let request = CheckReadRight {
                region: region.name.clone(),
                table,
                families,
            };
            match async { cluster.pool.call(region.address()?, &request, by).await }.await {
                Ok(()) => Ok(true),
                // The region has no AccessController to ask.
                Err(fault) if fault.exception == "UnknownProtocol" => Ok(true),
                Err(fault) if fault.exception == "AccessDenied" => Ok(false),
                Err(fault) => Err(cluster.blame(table, &region, fault, by).await),
            }
        });
        attempts.await
    }
}
