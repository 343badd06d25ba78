//! What every format does with rows.
//!
//! | Step | Runs | Gives |
//! |---|---|---|
//! | [`Encoder::encode`] | on any thread | a batch of rows in the format's own form |
//! | [`Cutter`](super::piece::Cutter) | in order | pieces: frames of text, or row groups |
//! | [`Encoder::pack`] | on any thread | a piece's bytes, compressed |
//! | [`Sink::write`] | in order | the output, which can be resumed after any piece |

use std::fmt::Display;
use std::io::{self, Read, Write};
use std::sync::Arc;

use hbpage_model::raw::StoredRow;
use hbpage_model::{Columns, Error, Result, Row};

use super::piece::{Piece, PieceSize};
use super::text::TextEncoder;
use super::{Compression, Format};

/// Every choice that shapes the bytes of an export.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Encoding {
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
}

/// The steps of one format that keep no state.
///
/// A value that the format cannot hold is reported through [`refusal`].
pub(crate) trait Encoder: Send + Sync {
    fn encode(&self, rows: Vec<StoredRow>) -> io::Result<Encoded>;

    fn piece_size(&self) -> PieceSize;

    /// Sets [`Piece::bytes`].
    fn pack(&self, piece: &mut Piece) -> io::Result<()>;

    fn sink(&self) -> Box<dyn Sink>;
}

pub(crate) fn encoder(encoding: Encoding, columns: &Columns) -> Result<Arc<dyn Encoder>> {
    Ok(match encoding.format {
        Format::Csv | Format::Tsv | Format::JsonLines => {
            Arc::new(TextEncoder::new(encoding, columns)?)
        }
        #[cfg(feature = "parquet")]
        Format::Parquet => Arc::new(super::parquet::ParquetEncoder::new(encoding, columns)),
        #[cfg(not(feature = "parquet"))]
        Format::Parquet => return Err(missing_feature("parquet")),
        #[cfg(feature = "xlsx")]
        Format::Xlsx => Arc::new(super::xlsx::XlsxEncoder(columns.clone())),
        #[cfg(not(feature = "xlsx"))]
        Format::Xlsx => return Err(missing_feature("xlsx")),
    })
}

/// A batch of rows, with what a format has made of them.
pub(crate) struct Encoded {
    pub rows: Vec<StoredRow>,
    columns: Columns,
    pub body: Body,
}

/// Each format fills one of `text`, `arrays` and `rows`.
#[derive(Default)]
pub(crate) struct Body {
    /// Where each row starts, and where the last one ends, in bytes.
    pub offsets: Vec<usize>,
    /// The index and the error of each misfit.
    pub misfits: Vec<(usize, String)>,
    pub text: Vec<u8>,
    #[cfg(feature = "parquet")]
    pub arrays: Vec<arrow_array::ArrayRef>,
    #[cfg(feature = "xlsx")]
    pub rows: Vec<Row>,
}

impl Encoded {
    /// `encode` gives the size of a row in the format, and its error if it is a misfit.
    pub fn new(
        rows: Vec<StoredRow>,
        columns: &Columns,
        mut encode: impl FnMut(&Row) -> io::Result<(usize, Option<String>)>,
    ) -> io::Result<Self> {
        let (mut body, mut end) = (Body::default(), 0);
        body.offsets.reserve(rows.len() + 1);
        body.offsets.push(end);
        // Passed from row to row, since cloning it for each would show in the profile.
        let mut passed = columns.clone();
        for (index, stored) in rows.iter().enumerate() {
            let row = Row::new(stored.clone(), passed);
            let (size, error) = encode(&row)?;
            end += size;
            body.offsets.push(end);
            body.misfits.extend(error.map(|error| (index, error)));
            passed = row.into_columns();
        }
        let columns = passed;
        Ok(Self {
            rows,
            columns,
            body,
        })
    }

    pub fn row(&self, index: usize) -> Row {
        Row::new(self.rows[index].clone(), self.columns.clone())
    }
}

/// Puts the pieces of one output together.
pub(crate) trait Sink: Send {
    fn write(&mut self, piece: &Piece, out: &mut dyn Output) -> io::Result<()>;

    /// Writes what follows the last piece.
    fn finish(&mut self, _out: &mut dyn Output) -> io::Result<()> {
        Ok(())
    }

    /// What a new sink needs to go on after the pieces so far.
    fn state(&self) -> io::Result<Vec<u8>>;

    /// Goes on from where `state` was taken, `written` bytes into the output.
    fn restore(&mut self, state: &[u8], written: u64) -> io::Result<()>;
}

/// Where a sink's bytes go.
pub(crate) trait Output: Write + Send {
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

impl Output for std::fs::File {}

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

/// Turns a failure in writing `target` into the library's error.
pub(crate) fn explain(target: impl Display, cause: io::Error) -> Error {
    let unwrapped = cause.downcast::<Error>();
    unwrapped.unwrap_or_else(|cause| Error::io(format_args!("write {target}"), cause))
}
