//! What every format does: take rows, and give bytes at places where an export can resume.

use std::fmt::Display;
use std::io::{self, Read, Write};

use hbpage_model::{Columns, Error, Query, Result, Row};

use super::text::TextSink;
use super::{Compression, Format};

/// Every choice that shapes the bytes of an export.
#[derive(Clone, Copy, Debug)]
pub(super) struct Encoding {
    pub format: Format,
    pub compression: Compression,
    pub for_excel: bool,
    pub escape: Option<char>,
    pub misfit_columns: bool,
    pub is_part: bool,
}

impl Encoding {
    /// Whether this is Parquet to which a misfit may not add its columns: a part, which must
    /// agree with the other parts, or an export of a layout with a `scale`.
    pub fn fixes_schema(self, columns: &Columns) -> bool {
        let mut fields = columns.layout().fields().iter();
        self.format == Format::Parquet
            && (self.is_part || fields.any(|field| field.scale().is_some()))
    }

    pub fn for_query(self, query: &Query) -> Self {
        let is_part = query.part.is_some();
        Self { is_part, ..self }
    }
}

/// Where a sink's bytes go.
pub(super) trait Output: Write + Send {
    /// Empties the output and gives what it held, unless that is beyond reach.
    fn take_back(&mut self) -> io::Result<Option<Box<dyn Read>>> {
        Ok(None)
    }

    /// Where large temporary files belong, if not in the system's directory for them.
    #[cfg(feature = "xlsx")]
    fn directory(&self) -> Option<std::path::PathBuf> {
        None
    }
}

impl Output for Vec<u8> {}

/// The encoder of one format.
///
/// A value that the format cannot hold is reported through [`refusal`].
pub(super) trait Sink: Send {
    /// Takes the next row. If it is a misfit, returns why.
    fn push(&mut self, row: &Row, out: &mut dyn Output) -> io::Result<Option<String>>;

    /// Writes out all the rows it holds, if this is a place to do so, and says whether it did.
    ///
    /// `due` asks for a cut now. A sink whose bytes show where it was cut ignores that: its
    /// cuts depend on the rows alone, so that a resumed export equals an unbroken one.
    fn cut(&mut self, due: bool, out: &mut dyn Output) -> io::Result<bool>;

    /// Writes all that remains.
    fn finish(&mut self, out: &mut dyn Output) -> io::Result<()>;

    /// What a new sink needs to go on from the last cut.
    fn state(&self) -> io::Result<Vec<u8>>;

    /// Goes on from the cut at which `state` was taken, `written` bytes into the output.
    fn restore(&mut self, state: &[u8], written: u64) -> io::Result<()>;
}

pub(super) fn open(encoding: Encoding, columns: &Columns) -> Result<Box<dyn Sink>> {
    Ok(match encoding.format {
        Format::Csv | Format::Tsv | Format::JsonLines => {
            Box::new(TextSink::new(encoding, columns)?)
        }
        #[cfg(feature = "parquet")]
        Format::Parquet => Box::new(super::parquet::ParquetSink::new(encoding, columns)),
        #[cfg(not(feature = "parquet"))]
        Format::Parquet => return Err(missing_feature("parquet")),
        #[cfg(feature = "xlsx")]
        Format::Xlsx => Box::new(super::xlsx::XlsxSink::new(columns)),
        #[cfg(not(feature = "xlsx"))]
        Format::Xlsx => return Err(missing_feature("xlsx")),
    })
}

#[cfg(not(all(feature = "compression", feature = "parquet", feature = "xlsx")))]
pub(super) fn missing_feature(feature: &str) -> Error {
    Error::request(format!(
        "this export needs hbpage's cargo feature `{feature}`, which this build leaves out"
    ))
}

/// Says that the rows do not fit the format, in a form that [`explain`] unwraps.
#[cfg(any(feature = "parquet", feature = "xlsx"))]
pub(super) fn refusal(message: impl Display) -> io::Error {
    io::Error::other(Error::request(format!(
        "{message} export to csv or jsonl, which hold anything"
    )))
}

/// Turns a sink's failure in writing `target` into the library's error.
pub(super) fn explain(target: impl Display, cause: io::Error) -> Error {
    let unwrapped = cause.downcast::<Error>();
    unwrapped.unwrap_or_else(|cause| Error::io(format_args!("write {target}"), cause))
}
