//! File formats and compressions, and how a file's name gives them.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use hbpage_model::{Error, Result};

/// How rows are laid out in a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Comma-separated values under a header, quoted as in RFC 4180.
    Csv,
    /// The same with tabs.
    Tsv,
    /// One JSON object a line.
    JsonLines,
    /// Apache Parquet with typed columns. Needs the cargo feature `parquet`.
    Parquet,
    /// An Excel workbook. Needs the cargo feature `xlsx`.
    Xlsx,
}

impl Format {
    /// Every format.
    pub const ALL: &[Self] = &[
        Self::Csv,
        Self::Tsv,
        Self::JsonLines,
        Self::Parquet,
        Self::Xlsx,
    ];

    /// The usual end of a file's name, without the dot. It is also the format's name.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Csv => "csv",
            Self::Tsv => "tsv",
            Self::JsonLines => "jsonl",
            Self::Parquet => "parquet",
            Self::Xlsx => "xlsx",
        }
    }

    /// The value for an HTTP `Content-Type` header.
    pub fn media_type(self) -> &'static str {
        match self {
            Self::Csv => "text/csv; charset=utf-8",
            Self::Tsv => "text/tab-separated-values; charset=utf-8",
            Self::JsonLines => "application/x-ndjson",
            Self::Parquet => "application/vnd.apache.parquet",
            Self::Xlsx => "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
        }
    }

    /// Whether the format is lines of text, which can be compressed.
    pub fn is_text(self) -> bool {
        matches!(self, Self::Csv | Self::Tsv | Self::JsonLines)
    }

    /// The format that a name such as `orders.csv` or `orders.csv.gz` announces.
    pub(super) fn of_file(path: &Path) -> Result<Self> {
        let name = match Compression::of_file(path) {
            Compression::None => path,
            _ => Path::new(path.file_stem().unwrap_or_default()),
        };
        extension_of(name).parse().map_err(|_| {
            Error::request(format!(
                "the name {} does not give a format: end it in .csv, .tsv or .jsonl (each also \
                 with .gz or .zst), .parquet or .xlsx, or pass <option:format>",
                path.display()
            ))
        })
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.extension())
    }
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        if name.eq_ignore_ascii_case("ndjson") {
            return Ok(Self::JsonLines);
        }
        let mut formats = Self::ALL.iter().copied();
        formats
            .find(|format| name.eq_ignore_ascii_case(format.extension()))
            .ok_or_else(|| {
                Error::request(format!(
                    "there is no format `{name}`: use csv, tsv, jsonl, parquet or xlsx"
                ))
            })
    }
}

/// How a text format is compressed, which needs the cargo feature `compression`. Parquet takes
/// only [`Compression::Zstd`], for its pages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compression {
    /// Plain text.
    None,
    /// Gzip, as in `orders.csv.gz`.
    Gzip,
    /// Zstandard, as in `orders.csv.zst`.
    Zstd,
}

impl Compression {
    pub(super) fn of_file(path: &Path) -> Self {
        match extension_of(path).to_ascii_lowercase().as_str() {
            "gz" => Self::Gzip,
            "zst" => Self::Zstd,
            _ => Self::None,
        }
    }
}

impl fmt::Display for Compression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::None => "none",
            Self::Gzip => "gzip",
            Self::Zstd => "zstd",
        })
    }
}

impl FromStr for Compression {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name.to_ascii_lowercase().as_str() {
            "none" => Ok(Self::None),
            "gzip" | "gz" => Ok(Self::Gzip),
            "zstd" | "zst" => Ok(Self::Zstd),
            _ => Err(Error::request(format!(
                "there is no compression `{name}`: use gzip, zstd or none"
            ))),
        }
    }
}

fn extension_of(path: &Path) -> &str {
    let extension = path.extension().unwrap_or_default();
    extension.to_str().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_gives_format_and_compression_in_any_case() {
        for (name, format, compression) in [
            ("a.csv", Format::Csv, Compression::None),
            ("dir.gz/2024.03.TSV", Format::Tsv, Compression::None),
            ("a.CSV.GZ", Format::Csv, Compression::Gzip),
            ("a.ndjson.zst", Format::JsonLines, Compression::Zstd),
            ("a.parquet", Format::Parquet, Compression::None),
        ] {
            let path = Path::new(name);
            assert_eq!(Format::of_file(path).unwrap(), format, "{name}");
            assert_eq!(Compression::of_file(path), compression, "{name}");
        }
        for name in ["a", "a.gz", "a.json", "a.csv.bz2", "csv", ""] {
            let error = Format::of_file(Path::new(name)).unwrap_err();
            let error = error.with_flags();
            assert!(error.message().contains("--format"), "{name}");
        }
    }
}
