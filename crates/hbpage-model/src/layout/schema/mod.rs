//! Cells that only a schema can decode. Each kind has a file here, and a cargo feature.

#[cfg(feature = "avro")]
mod avro;
#[cfg(feature = "protobuf")]
mod protobuf;

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use crate::lock;

/// One member of the cells of one schema.
pub(super) trait Member: Debug + Send + Sync {
    /// Its text, or its own bytes if it has such. `None` if it is missing or null. An error completes
    /// a sentence whose subject is the cell.
    fn read(&self, cell: &[u8]) -> Result<Option<Vec<u8>>, String>;
}

/// What a field says of its member.
#[cfg_attr(not(all(feature = "avro", feature = "protobuf")), allow(dead_code))]
pub(super) struct Wanted<'a> {
    pub file: &'a str,
    pub message: Option<&'a str>,
    pub steps: &'a [String],
    /// Whether the field has a `unit`, and so takes a time as the number that is stored.
    pub is_count: bool,
}

pub(super) fn member(wanted: &Wanted<'_>, files: &Files) -> Result<Arc<dyn Member>, String> {
    let lacks = |feature| {
        Err(format!(
            "this build of hbpage cannot read such cells; turn on its cargo feature `{feature}`"
        ))
    };
    let extension = wanted.file.rsplit('.').next().unwrap_or_default();
    // An unreadable file is the likeliest fault, and has the plainest message.
    files.text(wanted.file)?;
    match &*extension.to_ascii_lowercase() {
        #[cfg(feature = "protobuf")]
        "proto" => Ok(Arc::new(protobuf::Path::new(wanted, files)?)),
        #[cfg(feature = "avro")]
        "avsc" => Ok(Arc::new(avro::Path::new(wanted, files)?)),
        other if other == "proto" => lacks("protobuf"),
        other if other == "avsc" => lacks("avro"),
        _ => Err("a schema is a .proto or an .avsc file".into()),
    }
}

/// The schemas of one layout, by their paths from its directory. Clones share them.
#[derive(Clone, Debug, Default)]
pub(super) struct Files {
    /// `None` for a layout that is only text. Such a one may come from anyone, and reads no files.
    directory: Option<PathBuf>,
    texts: Arc<Mutex<BTreeMap<String, String>>>,
}

impl Files {
    pub fn in_directory(directory: Option<PathBuf>) -> Self {
        Self {
            directory,
            ..Self::default()
        }
    }

    pub fn given(texts: BTreeMap<String, String>) -> Self {
        Self {
            directory: None,
            texts: Arc::new(Mutex::new(texts)),
        }
    }

    pub fn text(&self, name: &str) -> Result<String, String> {
        let mut texts = lock(&self.texts);
        if let Some(text) = texts.get(name) {
            return Ok(text.clone());
        }
        let Some(directory) = &self.directory else {
            return Err("it is not under [schemas], and only a layout file without that section reads other files".into());
        };
        let path = directory.join(name);
        let text = super::file::text_of(&path)
            .map_err(|cause| format!("cannot read {}: {cause}", path.display()))?;
        Ok(texts.entry(name.to_owned()).or_insert(text).clone())
    }

    /// All that are known so far, as the section of a layout. Empty if there are none.
    pub fn section(&self) -> String {
        // JSON's strings are TOML's too, but for this one control character.
        let quote = |text: &str| {
            serde_json::Value::from(text)
                .to_string()
                .replace('\x7F', r"\u007F")
        };
        let texts = lock(&self.texts);
        let lines = texts
            .iter()
            .map(|(name, text)| format!("{} = {}\n", quote(name), quote(text)));
        match String::from_iter(lines) {
            lines if lines.is_empty() => lines,
            lines => format!("\n[schemas]\n{lines}"),
        }
    }
}

/// The fault of a step that a schema does not have.
#[cfg(any(feature = "avro", feature = "protobuf"))]
fn no_member(step: &str, names: &[&str]) -> String {
    let remedy = match super::nearest(step, names.iter().copied()) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None if names.is_empty() => "shorten `pointer`".into(),
        None => format!("there it has {}", names.join(", ")),
    };
    format!("it has no member {}; {remedy}", crate::value::quote(step))
}

/// A string's content, or else the JSON.
#[cfg(any(feature = "avro", feature = "protobuf"))]
fn text_of(json: serde_json::Value) -> Option<Vec<u8>> {
    match json {
        serde_json::Value::Null => None,
        serde_json::Value::String(text) => Some(text.into()),
        other => Some(other.to_string().into()),
    }
}
