//! The master's calls.

use super::discovery::address;
use super::messages::NamedBytes;
use super::messages::cluster::TableName;
use super::messages::master::{
    ClusterStatusRequest, ClusterStatusResponse, CreateNamespaceRequest, CreateTableRequest,
    FamilySchema, Procedure, ProcedureResult, TableNames, TableRequest, TableSchema, TableSchemas,
};
use super::{Codec, decode, encode};
use crate::protocol::{Encoded, Payload};
use crate::rpc::{
    Change, DescribeTable, Exception, Family, ListRegionSizes, ListServers, ListTables,
    PollProcedure, ProcedureState, RegionSize, StartProcedure,
};
use crate::wire::Malformed;

impl Codec for ListTables {
    fn encode(&self) -> Encoded {
        encode("GetTableNames", &())
    }

    fn decode(payload: &Payload) -> Result<Self::Reply, Malformed> {
        let spell = |name: &TableName| {
            let table = String::from_utf8_lossy(&name.qualifier);
            match &*String::from_utf8_lossy(&name.namespace) {
                "default" => table.into_owned(),
                namespace => format!("{namespace}:{table}"),
            }
        };
        decode(payload).map(|TableNames { names }| names.iter().map(spell).collect())
    }
}

impl Codec for DescribeTable<'_> {
    fn encode(&self) -> Encoded {
        let names = vec![TableName::of(self.0)];
        encode("GetTableDescriptors", &TableNames { names })
    }

    fn decode(payload: &Payload) -> Result<Self::Reply, Malformed> {
        let says_mob = |attribute: &NamedBytes| {
            attribute.name == "IS_MOB" && !attribute.value.eq_ignore_ascii_case(b"false")
        };
        let family = |schema: FamilySchema| Family {
            is_mob: schema.attributes.iter().any(says_mob),
            name: schema.name,
            settings: (schema.attributes.into_iter())
                .map(|setting| (setting.name, setting.value))
                .collect(),
        };
        let TableSchemas { schemas } = decode(payload)?;
        let table = schemas.into_iter().next();
        Ok(table.map(|table| table.families.into_iter().map(family).collect()))
    }
}

impl Codec for ListServers {
    fn encode(&self) -> Encoded {
        const LIVE_SERVERS: i32 = 2;
        let options = vec![LIVE_SERVERS];
        encode("GetClusterStatus", &ClusterStatusRequest { options })
    }

    fn decode(payload: &Payload) -> Result<Self::Reply, Malformed> {
        let ClusterStatusResponse { status } = decode(payload)?;
        let servers = status.live_servers.into_iter().filter_map(|server| {
            let (start, end) = (server.load.report_start_time, server.load.report_end_time);
            let next = end.saturating_add(end.saturating_sub(start));
            let clock = (end > 0).then_some((end as i64, next as i64));
            Some((address(server.name)?, clock))
        });
        Ok(servers.collect())
    }
}

impl Codec for ListRegionSizes {
    fn encode(&self) -> Encoded {
        ListServers.encode()
    }

    fn decode(payload: &Payload) -> Result<Self::Reply, Malformed> {
        let ClusterStatusResponse { status } = decode(payload)?;
        let loads = (status.live_servers.into_iter()).flat_map(|server| server.load.regions);
        let sizes = loads.map(|load| {
            let size = RegionSize {
                files: u64::from(load.file_mebibytes) << 20,
                memory: u64::from(load.memory_mebibytes) << 20,
            };
            (load.region.name, size)
        });
        Ok(sizes.collect())
    }
}

impl Codec for StartProcedure<'_> {
    fn encode(&self) -> Encoded {
        let (nonce_group, nonce) = self.nonces;
        let on_table = |name| TableRequest {
            name: TableName::of(name),
            nonce_group,
            nonce,
        };
        match self.change {
            Change::CreateNamespace(name) => {
                let request = CreateNamespaceRequest {
                    namespace: name.into(),
                    nonce_group,
                    nonce,
                };
                encode("CreateNamespace", &request)
            }
            Change::CreateTable {
                name,
                families,
                splits,
            } => {
                let request = CreateTableRequest {
                    schema: schema(name, families),
                    split_keys: splits.to_vec(),
                    nonce_group,
                    nonce,
                };
                encode("CreateTable", &request)
            }
            Change::DisableTable(name) => encode("DisableTable", &on_table(name)),
            Change::DeleteTable(name) => encode("DeleteTable", &on_table(name)),
        }
    }

    fn decode(payload: &Payload) -> Result<Self::Reply, Malformed> {
        decode(payload).map(|Procedure { id }| id)
    }
}

impl Codec for PollProcedure {
    fn encode(&self) -> Encoded {
        encode("getProcedureResult", &Procedure { id: Some(self.0) })
    }

    fn decode(payload: &Payload) -> Result<Self::Reply, Malformed> {
        const RUNNING: i32 = 1;
        const FINISHED: i32 = 2;
        let ProcedureResult { state, failure } = decode(payload)?;
        Ok(match (state, failure.map(|failure| failure.exception)) {
            (RUNNING, _) => ProcedureState::Running,
            (FINISHED, None) => ProcedureState::Finished(Ok(())),
            (FINISHED, Some(thrown)) => ProcedureState::Finished(Err(Exception {
                class: thrown.class,
                trace: thrown.message,
            })),
            _ => ProcedureState::Lost,
        })
    }
}

fn schema(table: &str, families: &[Family]) -> TableSchema {
    let family = |family: Family| FamilySchema {
        name: family.name,
        attributes: (family.settings.into_iter())
            .map(|(name, value)| NamedBytes::new(name, value))
            .collect(),
    };
    TableSchema {
        name: TableName::of(table),
        families: families.iter().cloned().map(family).collect(),
    }
}
