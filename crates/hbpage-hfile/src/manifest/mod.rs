//! A snapshot's families, regions and files.

mod info;
mod store_file;
mod wire;

use bytes::Bytes;
use hbpage_common::names::{split_table_name, table_name};
use hbpage_common::{Error, ErrorKind, Result};
use md5::{Digest, Md5};
use prost::Message;

use crate::input::{Fault, Parsed};
use crate::storage::Storage;
use store_file::Owner;

pub use info::SnapshotInfo;
pub use store_file::StoreFile;
pub(crate) use wire::Pair;

/// Enough for about a million files.
const MAX_BYTES: u64 = 64 << 20;
const VERSION: i32 = 2;
const UNREADABLE: Fault = Fault::Damaged("it cannot be read");
/// The first key of the made-up region in whose directory a table's MOB files lie.
const MOB_REGION: &str = ".mob";
/// The TTL, in seconds, that means none.
const FOREVER: i64 = i32::MAX as i64;

/// What a snapshot consists of.
#[derive(Debug)]
pub struct Manifest {
    /// Its name, table and time.
    pub info: SnapshotInfo,
    /// By name.
    pub families: Vec<Family>,
    /// In key order. Every key lies in one of them.
    pub regions: Vec<Region>,
}

/// A column family.
#[derive(Debug)]
pub struct Family {
    /// Its name.
    pub name: Bytes,
    /// All its settings, by HBase's names.
    pub settings: Vec<(Bytes, Bytes)>,
    /// Which versions of a column a read shows.
    pub retention: Retention,
}

/// A family's `VERSIONS`, `MIN_VERSIONS` and `TTL`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retention {
    pub(crate) versions: i64,
    pub(crate) min_versions: i64,
    pub(crate) ttl_seconds: i64,
}

/// A range of keys, with the files that hold its rows.
#[derive(Debug)]
pub struct Region {
    /// Its lowest key.
    pub start: Bytes,
    /// The key at which the next region starts.
    pub end: Option<Bytes>,
    /// Of all families.
    pub files: Vec<StoreFile>,
}

impl Manifest {
    pub(crate) async fn read(root: &Storage, name: &str) -> Result<Self> {
        let info = SnapshotInfo::read(root, name).await?;
        table_name(&info.table)?;
        let path = info::path_in(name, "data.manifest");
        let error = |fault: Fault| fault.in_file(&format!("{root}/{path}"));
        if info.version != VERSION {
            return Err(error(Fault::Unsupported("a manifest version other than 2")));
        }
        let bytes = root.read(&path, MAX_BYTES).await?;
        // The name may have been taken again between the two reads.
        if SnapshotInfo::read(root, name).await? != info {
            let message = format!("the snapshot `{name}` was replaced as it was opened; try again");
            return Err(Error::new(ErrorKind::Unavailable, message));
        }
        let bytes = bytes.ok_or(Fault::Damaged("it is missing"));
        bytes
            .and_then(|bytes| Self::parse(info, bytes))
            .map_err(error)
    }

    pub(crate) fn parse(info: SnapshotInfo, bytes: Bytes) -> Parsed<Self> {
        let wire = wire::Manifest::decode(bytes).or(Err(UNREADABLE))?;
        let families = wire.schema.families.into_iter().map(Family::parse);
        let mut manifest = Self {
            info,
            families: families.collect::<Parsed<_>>()?,
            regions: Vec::new(),
        };
        manifest.families.sort_by(|a, b| a.name.cmp(&b.name));
        let mut ids = 0..;
        for region in wire.regions {
            manifest.add_region(region, &mut ids)?;
        }
        manifest.regions.sort_by(|a, b| a.start.cmp(&b.start));
        // A manifest that was cut off between two regions still parses.
        let mut reached = Some(Bytes::new());
        let follows = |region: &Region| {
            std::mem::replace(&mut reached, region.end.clone()).as_ref() == Some(&region.start)
                && region.end.as_ref() != Some(&region.start)
        };
        match manifest.regions.iter().all(follows) && reached.is_none() {
            true => Ok(manifest),
            false => Err(Fault::Damaged("its regions leave a gap or overlap")),
        }
    }

    fn add_region(&mut self, bytes: Bytes, ids: &mut std::ops::RangeFrom<usize>) -> Parsed<()> {
        let length = bytes.len();
        let region = wire::Region::decode(bytes).or(Err(UNREADABLE))?;
        // There is no checksum, and the decoder passes over a file whose field number is damaged.
        if region.encoded_len() != length {
            return Err(Fault::Damaged("a region in it has unknown fields"));
        }
        let info = wire::RegionInfo::decode(region.info).or(Err(UNREADABLE))?;
        // A region that has split is listed beside its daughters. MOB files are found by the cells
        // that refer to them, since HBase may not list those that a clone shares with its original.
        if info.is_split || info.replica != 0 || (info.start == MOB_REGION && info.id == 0) {
            return Ok(());
        }
        let (namespace, table) = split_table_name(&self.info.table);
        let start = info.start;
        let end = Some(info.end).filter(|end| !end.is_empty());
        let owner = Owner {
            namespace,
            table,
            region: &directory_of(&self.info.table, &start, info.id),
            start: &start,
            end: end.as_ref(),
        };
        let mut files = Vec::new();
        for listed in region.families {
            let family = (self.families).binary_search_by(|it| it.name.cmp(&listed.family));
            let family = family.or(Err(Fault::Damaged("it has files of an unknown family")))?;
            let name = String::from_utf8_lossy(&listed.family);
            for (file, id) in listed.files.into_iter().zip(&mut *ids) {
                files.push(StoreFile::new(id, file, (family, &name), &owner)?);
            }
        }
        self.regions.push(Region { start, end, files });
        Ok(())
    }

    /// The numbers of the families that have these names, or of all if there are no names. Fails if
    /// one of them is not there, or cannot be read from files.
    pub fn select(&self, names: &[Bytes]) -> Result<Vec<usize>> {
        let table = &self.info.table;
        let is_known = |name: &&Bytes| self.families.iter().any(|family| family.name == **name);
        if let Some(name) = names.iter().find(|name| !is_known(name)) {
            let message = format!("table {table} has no family {}", name.escape_ascii());
            return Err(Error::new(ErrorKind::NoSuchFamily, message));
        }
        let mut selected = Vec::new();
        for (number, family) in self.families.iter().enumerate() {
            if names.is_empty() || names.contains(&family.name) {
                if let Some(setting) = family.unsupported_setting() {
                    let place = format!("the family {} of {table}", family.name.escape_ascii());
                    return Err(Fault::Unsupported(setting).in_file(&place));
                }
                selected.push(number);
            }
        }
        Ok(selected)
    }

    /// The number of the region that holds `key`.
    pub(crate) fn region_of(&self, key: &[u8]) -> usize {
        self.regions.partition_point(|region| *region.start <= *key) - 1
    }

    /// The number of the region that holds the last key before `end`.
    pub(crate) fn region_before(&self, end: Option<&[u8]>) -> usize {
        let is_before = |region: &Region| end.is_none_or(|end| *region.start < *end);
        self.regions.partition_point(is_before).saturating_sub(1)
    }
}

fn directory_of(table: &str, start: &[u8], id: u64) -> String {
    let region = [table.as_bytes(), start, id.to_string().as_bytes()].join(&b',');
    format!("{:032x}", u128::from_be_bytes(Md5::digest(region).into()))
}

/// The path of a MOB file that `table` wrote. `None` if the names are none that HBase gives.
pub(crate) fn mob_path(table: &[u8], family: &[u8], file: &[u8]) -> Option<String> {
    let table = table_name(str::from_utf8(table).ok()?).ok()?;
    let is_name = |name: &&str| {
        name.bytes()
            .all(|it| it.is_ascii_alphanumeric() || it == b'_')
    };
    let file = str::from_utf8(file).ok().filter(is_name)?;
    let (namespace, name) = split_table_name(table);
    let region = directory_of(table, MOB_REGION.as_bytes(), 0);
    let family = String::from_utf8_lossy(family);
    Some(format!("data/{namespace}/{name}/{region}/{family}/{file}"))
}

impl Family {
    fn parse(wire: wire::Family) -> Parsed<Self> {
        let settings = Vec::from_iter(wire.settings.into_iter().map(|it| (it.key, it.value)));
        let number = |name, default| match setting(&settings, name) {
            None => Ok(default),
            Some(text) => (str::from_utf8(text)
                .ok()
                .and_then(|it| it.parse::<i32>().ok()))
            .map(i64::from)
            .ok_or(UNREADABLE),
        };
        Ok(Self {
            name: wire.name,
            retention: Retention {
                versions: number("VERSIONS", 1)?,
                min_versions: number("MIN_VERSIONS", 0)?,
                ttl_seconds: number("TTL", FOREVER)?,
            },
            settings,
        })
    }

    fn unsupported_setting(&self) -> Option<&'static str> {
        let value = |name| setting(&self.settings, name).unwrap_or_default();
        if value("NEW_VERSION_BEHAVIOR").eq_ignore_ascii_case(b"true") {
            return Some("NEW_VERSION_BEHAVIOR");
        }
        (!value("ENCRYPTION").is_empty()).then_some("ENCRYPTION")
    }
}

fn setting<'a>(settings: &'a [(Bytes, Bytes)], name: &str) -> Option<&'a [u8]> {
    let found = settings.iter().find(|(key, _)| key == name);
    found.map(|(_, value)| &**value)
}

impl Retention {
    /// The least timestamp that has not expired at `now`.
    pub(crate) fn oldest_at(&self, now: i64) -> i64 {
        match self.ttl_seconds {
            // HBase never shows the least timestamp, with which it marks made-up cells.
            FOREVER | -1 => i64::MIN + 1,
            seconds => now.saturating_sub(seconds * 1000),
        }
    }
}
