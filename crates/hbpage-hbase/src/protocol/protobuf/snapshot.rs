//! The master's calls about snapshots.

use super::messages::master::{SnapshotDescription, Snapshots};
use super::{Codec, decode, encode};
use crate::protocol::{Encoded, Payload};
use crate::rpc::{DeleteSnapshot, ListSnapshots, PollSnapshot, Snapshot, TakeSnapshot};
use crate::wire::Malformed;

impl Codec for TakeSnapshot<'_> {
    /// It has no nonce, since with one HBase 2.6 would want to be polled in another way.
    fn encode(&self) -> Encoded {
        about("Snapshot", &self.0.name, &self.0.table, self.0.ttl)
    }

    fn decode(payload: &Payload) -> Result<(), Malformed> {
        decode(payload)
    }
}

impl Codec for PollSnapshot<'_> {
    fn encode(&self) -> Encoded {
        about("IsSnapshotDone", &self.0.name, &self.0.table, self.0.ttl)
    }

    fn decode(payload: &Payload) -> Result<bool, Malformed> {
        decode(payload)
    }
}

impl Codec for ListSnapshots {
    fn encode(&self) -> Encoded {
        encode("GetCompletedSnapshots", &())
    }

    fn decode(payload: &Payload) -> Result<Self::Reply, Malformed> {
        let Snapshots { snapshots } = decode(payload)?;
        let listed = snapshots.into_iter().map(|listed| Snapshot {
            name: listed.name,
            table: listed.table,
            created: listed.created,
            ttl: (listed.ttl > 0).then_some(listed.ttl as u64),
        });
        Ok(listed.collect())
    }
}

impl Codec for DeleteSnapshot<'_> {
    fn encode(&self) -> Encoded {
        about("DeleteSnapshot", self.0, "", None)
    }

    fn decode(payload: &Payload) -> Result<(), Malformed> {
        decode(payload)
    }
}

fn about(method: &'static str, name: &str, table: &str, ttl: Option<u64>) -> Encoded {
    let snapshots = vec![SnapshotDescription {
        name: name.into(),
        table: table.into(),
        created: 0,
        ttl: ttl.map_or(0, |seconds| seconds.min(i32::MAX as u64) as i64),
    }];
    encode(method, &Snapshots { snapshots })
}
