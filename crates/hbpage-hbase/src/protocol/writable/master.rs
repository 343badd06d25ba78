//! The master's calls.

use bytes::Bytes;

use super::data::{Reader, Writer, code};
use super::{Codec, call, stored_server};
use crate::protocol::{Encoded, Payload};
use crate::rpc::{
    Change, DescribeTable, Family, ListRegionSizes, ListServers, ListTables, LiveServer,
    RegionSize, StartProcedure,
};
use crate::wire::Malformed;

const TABLE_VERSION: i32 = 5;
const FAMILY_VERSION: u8 = 9;

impl Codec for ListTables {
    /// Early releases lack `getTableNames`.
    fn encode(&self) -> Encoded {
        call("getHTableDescriptors", 0, |out| out)
    }

    fn decode(payload: &Payload) -> Result<Vec<String>, Malformed> {
        Ok(tables(payload)?.into_iter().map(|(name, _)| name).collect())
    }
}

impl Codec for DescribeTable<'_> {
    fn encode(&self) -> Encoded {
        call("getHTableDescriptors", 1, |out| {
            out.raw(&[code::LIST])
                .count(1)
                .raw(&[code::STRING])
                .bytes(self.0.as_bytes())
        })
    }

    fn decode(payload: &Payload) -> Result<Option<Vec<Family>>, Malformed> {
        Ok(tables(payload)?.pop().map(|(_, families)| families))
    }
}

impl Codec for StartProcedure<'_> {
    fn encode(&self) -> Encoded {
        let on_table = |method, name: &str| call(method, 1, |out| out.byte_array(name.as_bytes()));
        match self.change {
            Change::CreateTable {
                name,
                families,
                splits,
            } => call("createTable", 2, |out| {
                descriptor(out, name, families).raw(&[code::BYTE_ARRAYS]);
                out.list(splits, |out, split| out.byte_array(split))
            }),
            Change::DisableTable(name) => on_table("disableTable", name),
            Change::DeleteTable(name) => on_table("deleteTable", name),
            // Names with a namespace are refused sooner. The master would know no such method.
            Change::CreateNamespace(name) => on_table("createNamespace", name),
        }
    }

    fn decode(payload: &Payload) -> Result<Option<u64>, Malformed> {
        Reader(&payload.message)
            .expect(&[code::WRITABLE, code::NULL])
            .map(|_| None)
    }
}

impl Codec for ListServers {
    fn encode(&self) -> Encoded {
        call("getClusterStatus", 0, |out| out)
    }

    fn decode(payload: &Payload) -> Result<Vec<LiveServer>, Malformed> {
        let servers = servers(payload)?.into_iter();
        let addresses = servers.filter_map(|server| stored_server(server.name));
        Ok(addresses.map(|address| (address, None)).collect())
    }
}

impl Codec for ListRegionSizes {
    fn encode(&self) -> Encoded {
        ListServers.encode()
    }

    fn decode(payload: &Payload) -> Result<Self::Reply, Malformed> {
        let servers = servers(payload)?.into_iter();
        Ok(servers.flat_map(|server| server.regions).collect())
    }
}

struct Server<'a> {
    name: &'a [u8],
    regions: Vec<(Bytes, RegionSize)>,
}

/// Reads the live servers, with which a `ClusterStatus` begins.
fn servers(payload: &Payload) -> Result<Vec<Server<'_>>, Malformed> {
    const VERSION: u8 = 2;
    const FIGURES_A_REGION: usize = 14;
    let region = |reader: &mut Reader| {
        let name = Bytes::copy_from_slice(reader.expect(&[VERSION])?.bytes()?);
        let mut figures = [0; FIGURES_A_REGION];
        for figure in &mut figures {
            *figure = reader.vlong()?.max(0) as u64;
        }
        let [_, _, _, files, memory, ..] = figures.map(|mebibytes| mebibytes << 20);
        Ok((name, RegionSize { files, memory }))
    };
    let mut reader = Reader(&payload.message);
    let _release = reader
        .expect(&[code::CLUSTER_STATUS, code::CLUSTER_STATUS, VERSION])?
        .utf()?;
    reader.list(|reader| {
        let name = reader.bytes()?;
        let _requests_and_heap = reader.expect(&[VERSION, VERSION])?.take(12)?;
        let regions = reader.list(region)?;
        let _all_requests = reader.int()?;
        let _coprocessors = reader.list(Reader::utf)?;
        Ok(Server { name, regions })
    })
}

fn descriptor<'w>(out: &'w mut Writer, name: &str, families: &[Family]) -> &'w mut Writer {
    let (is_root, is_meta, attributes) = (false, false, 0);
    out.raw(&[code::TABLE, code::TABLE])
        .int(TABLE_VERSION)
        .bytes(name.as_bytes());
    out.flag(is_root).flag(is_meta).int(attributes);
    out.list(families, |out, family| {
        out.raw(&[FAMILY_VERSION])
            .bytes(&family.name)
            .list(&family.settings, |out, (name, value)| {
                out.sized(name).sized(value)
            })
    })
}

/// Reads an array of descriptors: each table's name and families.
fn tables(payload: &Payload) -> Result<Vec<(String, Vec<Family>)>, Malformed> {
    let settings = |reader: &mut Reader| {
        reader.list(|reader| {
            let [name, value] = [reader.sized()?, reader.sized()?].map(Bytes::copy_from_slice);
            Ok((name, value))
        })
    };
    let mut reader = Reader(&payload.message);
    reader.expect(&[code::TABLES])?.list(|reader| {
        let _version = reader.expect(&[code::TABLE, code::TABLE])?.int()?;
        let name = String::from_utf8_lossy(reader.bytes()?).into_owned();
        let _is_root_or_meta = reader.take(2)?;
        settings(reader)?;
        let families = reader.list(|reader| {
            let _version = reader.take(1)?;
            let name = Bytes::copy_from_slice(reader.bytes()?);
            settings(reader).map(|settings| Family {
                settings,
                name,
                is_mob: false,
            })
        })?;
        Ok((name, families))
    })
}
