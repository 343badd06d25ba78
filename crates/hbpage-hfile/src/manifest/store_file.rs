//! Which file a name in a manifest means, and which of its rows.

use bytes::Bytes;

use super::wire;
use crate::input::{Fault, Parsed, row_of};

/// A file of one family in one region.
#[derive(Debug)]
pub struct StoreFile {
    /// Its number among the snapshot's files.
    pub(crate) id: usize,
    /// As the manifest lists it.
    pub(crate) name: String,
    /// The number of its family, among the manifest's.
    pub family: usize,
    /// Of the file that has the bytes, from the root directory or its archive.
    pub path: String,
    /// Of that whole file.
    pub size: u64,
    /// The region has only the file's rows from this key on.
    pub start: Bytes,
    /// And only those before this key.
    pub end: Option<Bytes>,
    /// Whether it is the upper half of a file that the region inherited.
    pub is_top_half: bool,
    /// The sequence id that a bulk load put in its name.
    pub(crate) load_sequence: Option<i64>,
}

/// The directory and the keys of the region that lists a file.
pub(super) struct Owner<'a> {
    pub namespace: &'a str,
    pub table: &'a str,
    pub region: &'a str,
    pub start: &'a Bytes,
    pub end: Option<&'a Bytes>,
}

impl StoreFile {
    pub(super) fn new(
        id: usize,
        file: wire::File,
        (family, family_name): (usize, &str),
        owner: &Owner,
    ) -> Parsed<Self> {
        const BAD_NAME: Fault =
            Fault::Damaged("it lists a file under a name that HBase never gives");
        let [namespace, table, region, target] =
            locate(&file.name, file.half.is_some(), owner).ok_or(BAD_NAME)?;
        let load_sequence = (target.split_once("_SeqId_"))
            .map(|(_, number)| number.trim_end_matches('_').parse().or(Err(BAD_NAME)));
        let (mut start, mut end) = (owner.start.clone(), owner.end.cloned());
        if let Some(half) = &file.half {
            let split = Bytes::copy_from_slice(row_of(&half.split)?);
            match half.is_bottom {
                true => end = end.into_iter().chain([split]).min(),
                false => start = start.max(split),
            }
        }
        Ok(Self {
            id,
            family,
            path: format!("data/{namespace}/{table}/{region}/{family_name}/{target}"),
            size: file.size.ok_or(Fault::Unsupported("files with no size"))?,
            start,
            end,
            is_top_half: file.half.is_some_and(|half| !half.is_bottom),
            load_sequence: load_sequence.transpose()?,
            name: file.name,
        })
    }

    /// The part of the keys from `start` to `end` for which the region has this file.
    pub(crate) fn clip<'a>(
        &'a self,
        start: &'a [u8],
        end: Option<&'a [u8]>,
    ) -> (&'a [u8], Option<&'a [u8]>) {
        let end = end.into_iter().chain(self.end.as_deref()).min();
        (start.max(&self.start), end)
    }
}

/// The namespace, table, region and file that `name` means. A link is `[NAMESPACE=]TABLE=REGION-FILE`.
/// A half is a file's or a link's name, a dot, and the region that had it.
fn locate<'a>(name: &'a str, is_half: bool, owner: &Owner<'a>) -> Option<[&'a str; 4]> {
    let (name, region) = match is_half {
        true => name.rsplit_once('.')?,
        false => (name, owner.region),
    };
    let parts = match name.rsplit_once('=') {
        None => [owner.namespace, owner.table, region, name],
        Some((table, rest)) => {
            let (namespace, table) = table.split_once('=').unwrap_or(("default", table));
            let (region, file) = rest.split_once('-')?;
            [namespace, table, region, file]
        }
    };
    let is_name = |part: &&str| !part.contains(|c: char| c == '/' || c == '\\' || c.is_control());
    parts.iter().all(is_name).then_some(parts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_of_links_and_halves_lead_to_their_files() {
        let owner = Owner {
            namespace: "n",
            table: "t",
            region: "r",
            start: &Bytes::new(),
            end: None,
        };
        for (name, is_half, expected) in [
            ("f_SeqId_4_", false, Some("n/t/r/f_SeqId_4_")),
            ("f.old", true, Some("n/t/old/f")),
            ("a-1.b=q-f", false, Some("default/a-1.b/q/f")),
            ("m=a-1.b=q-f.old", true, Some("m/a-1.b/q/f")),
            ("f", true, None),
            ("../f", false, None),
        ] {
            let path = locate(name, is_half, &owner).map(|parts| parts.join("/"));
            assert_eq!(path.as_deref(), expected, "{name}");
        }
    }
}
