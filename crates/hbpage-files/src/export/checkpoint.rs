//! The record from which an interrupted export goes on.
//!
//! It is one line of JSON, and a line with that line's CRC-32.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::part::with_suffix;

const VERSION: u64 = 1;

/// What must be the same for an export to be resumed, by the name that a refusal gives it.
pub(super) type Identity = BTreeMap<String, String>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Checkpoint {
    pub identity: Identity,
    /// Whether the export was allowed to replace an existing file.
    pub replace: bool,
    /// Whether the bytes are the whole export, which now needs only its name.
    pub whole: bool,
    /// The gap after the last row written. It also ties the export to its conditions.
    pub cursor: String,
    pub rows: u64,
    pub misfits: u64,
    pub first_misfit: Option<String>,
    #[serde(default)]
    pub withheld: bool,
    /// The length and the CRC-32 of the output that holds those rows.
    pub bytes: u64,
    pub crc32: u32,
    /// The sink's own state, in Base64.
    pub sink: String,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u64,
    checkpoint: T,
}

impl Checkpoint {
    /// Reads a checkpoint's file, or says what is wrong with it.
    pub fn parse(bytes: &[u8]) -> Result<Self, &'static str> {
        const DAMAGED: &str = "is damaged";
        let text = str::from_utf8(bytes).map_err(|_| DAMAGED)?;
        let (json, checksum) = text.split_once('\n').ok_or(DAMAGED)?;
        let stored: Versioned<serde_json::Value> =
            serde_json::from_str(json).map_err(|_| DAMAGED)?;
        if stored.version != VERSION {
            return Err("was written by another version of hbpage");
        }
        if checksum.trim_end() != checksum_of(json) {
            return Err(DAMAGED);
        }
        serde_json::from_value(stored.checkpoint).map_err(|_| DAMAGED)
    }

    /// Replaces the file at `path` in one step that survives a loss of power.
    pub fn save(&self, path: &Path) -> io::Result<()> {
        let json = serde_json::to_string(&Versioned {
            version: VERSION,
            checkpoint: self,
        })?;
        let draft = with_suffix(path, ".new");
        let saved = File::create(&draft).and_then(|mut file| {
            file.write_all(format!("{json}\n{}\n", checksum_of(&json)).as_bytes())?;
            // One that records no output is not worth the wait.
            if self.bytes > 0 {
                file.sync_data()?;
            }
            fs::rename(&draft, path)
        });
        saved.inspect_err(|_| drop(fs::remove_file(&draft)))
    }

    /// The first thing in which this export differs from the one that `wanted` describes.
    pub fn difference<'a>(&self, wanted: &'a Identity) -> Option<&'a str> {
        let mut parts = wanted.iter();
        let differing = parts.find(|(name, value)| self.identity.get(*name) != Some(value));
        differing.map(|(name, _)| name.as_str())
    }
}

fn checksum_of(json: &str) -> String {
    format!("{:08x}", crc32fast::hash(json.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_changed_or_missing_byte_goes_unnoticed() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("checkpoint");
        let checkpoint = Checkpoint {
            cursor: "abc".into(),
            rows: 12,
            bytes: 345,
            ..Checkpoint::default()
        };
        checkpoint.save(&path).unwrap();
        let saved = fs::read(&path).unwrap();
        assert_eq!(Checkpoint::parse(&saved), Ok(checkpoint));
        for at in 0..saved.len() - 1 {
            let mut changed = saved.clone();
            changed[at] ^= 1;
            assert!(Checkpoint::parse(&changed).is_err(), "byte {at}");
            assert!(Checkpoint::parse(&saved[..at]).is_err(), "length {at}");
        }
    }

    #[test]
    fn a_later_version_is_named() {
        let refusal = Checkpoint::parse(b"{\"version\":2,\"checkpoint\":[]}\n").unwrap_err();
        assert!(refusal.contains("another version"));
    }
}
