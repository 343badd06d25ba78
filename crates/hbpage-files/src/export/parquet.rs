//! Parquet files, from Arrow's columns.
//!
//! A file is row groups followed by a footer that lists them. The library's file writer cannot
//! take up a file that it did not start, so groups are encoded one by one and the footer is
//! kept here: saved in a checkpoint, it is all that a resumed export needs.

use std::io;
use std::sync::Arc;

use arrow_array::{Array, RecordBatch};
use arrow_schema::SchemaRef;
use hbpage_model::Columns;
use hbpage_model::raw::StoredRow;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::arrow::{ArrowSchemaConverter, ArrowWriter};
use parquet::basic::Compression as Codec;
use parquet::errors::Result;
use parquet::file::FOOTER_SIZE;
use parquet::file::metadata::{
    FileMetaData, ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader,
    ParquetMetaDataWriter, RowGroupMetaData,
};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::schema::types::SchemaDescPtr;

use super::Compression;
use super::encoder::{Encoded, Encoder, Encoding, Output, Sink, refusal};
use super::piece::{Piece, PieceSize};
use crate::arrow::Builder;

const MAGIC: &[u8] = b"PAR1";
const SCHEMA_ROOT: &str = "schema";

#[derive(Clone)]
pub(super) struct ParquetEncoder {
    encoding: Encoding,
    columns: Columns,
    /// The misfit columns are always written, but the footer may leave them out.
    schema: SchemaRef,
}

impl ParquetEncoder {
    pub fn new(encoding: Encoding, columns: &Columns) -> Self {
        Self {
            encoding,
            columns: columns.clone(),
            schema: Builder::new(columns, true, 0).schema(),
        }
    }
}

impl Encoder for ParquetEncoder {
    fn encode(&self, rows: Vec<StoredRow>) -> io::Result<Encoded> {
        let refuses = !self.encoding.misfit_columns && self.encoding.fixes_schema(&self.columns);
        let mut builder = Builder::new(&self.columns, true, rows.len());
        let mut encoded = Encoded::new(rows, &self.columns, |row| {
            match builder.push(row, "Parquet") {
                Err(unfit) => Err(refusal(format_args!("{unfit}, or"))),
                Ok((_, Some(error))) if refuses => {
                    Err(io::Error::other(row.refuse_as_misfit(&error)))
                }
                Ok(pushed) => Ok(pushed),
            }
        })?;
        encoded.body.arrays = builder.finish();
        Ok(encoded)
    }

    /// A row group is held in memory, and is what an interrupted export loses.
    fn piece_size(&self) -> PieceSize {
        PieceSize {
            rows: 1 << 18,
            bytes: 16 << 20,
            may_end_early: false,
        }
    }

    fn pack(&self, piece: &mut Piece) -> io::Result<()> {
        if piece.rows == 0 {
            return Ok(());
        }
        let properties = WriterProperties::builder()
            .set_compression(match self.encoding.compression {
                Compression::Zstd => Codec::ZSTD(Default::default()),
                _ => Codec::SNAPPY,
            })
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true);
        let options = ArrowWriterOptions::new()
            .with_properties(properties.build())
            .with_schema_root(SCHEMA_ROOT.into())
            .with_skip_arrow_metadata(true);
        // Written as one batch, so that the pages do not depend on how the rows arrived.
        let joined = (0..self.schema.fields().len()).map(|column| {
            let parts = piece.parts.iter();
            let parts = parts.map(|(body, rows)| body.arrays[column].slice(rows.start, rows.len()));
            let parts = Vec::from_iter(parts);
            arrow_select::concat::concat(&Vec::from_iter(parts.iter().map(|it| it as &dyn Array)))
        });
        let batch = (joined.collect::<Result<_, _>>())
            .and_then(|columns| RecordBatch::try_new(self.schema.clone(), columns))
            .map_err(io::Error::other)?;
        piece.parts.clear();
        let mut writer = ArrowWriter::try_new_with_options(Vec::new(), batch.schema(), options)?;
        writer.write(&batch)?;
        drop(batch);
        writer.flush()?;
        piece.row_group = writer.flushed_row_groups().first().cloned();
        let end = writer.bytes_written();
        piece.bytes = writer.into_inner()?;
        piece.bytes.truncate(end);
        Ok(())
    }

    fn sink(&self) -> Box<dyn Sink> {
        Box::new(ParquetSink {
            encoder: self.clone(),
            is_wide: self.encoding.misfit_columns,
            groups: Vec::new(),
            written: 0,
        })
    }
}

struct ParquetSink {
    encoder: ParquetEncoder,
    /// Whether the footer lists the misfit columns.
    is_wide: bool,
    groups: Vec<RowGroupMetaData>,
    written: u64,
}

impl ParquetSink {
    fn schema(&self, is_wide: bool) -> Result<SchemaDescPtr> {
        let schema = Builder::new(&self.encoder.columns, is_wide, 0).schema();
        let converter = ArrowSchemaConverter::new().schema_root(SCHEMA_ROOT);
        converter.convert(&schema).map(Arc::new)
    }

    /// The footer of the groups written so far.
    fn footer(&self, is_wide: bool) -> Result<Vec<u8>> {
        let schema = self.schema(is_wide)?;
        let groups = self.groups.iter().map(|group| {
            let chunks = &group.columns()[..schema.num_columns()];
            RowGroupMetaData::builder(schema.clone())
                .set_num_rows(group.num_rows())
                .set_total_byte_size(chunks.iter().map(|chunk| chunk.uncompressed_size()).sum())
                .set_column_metadata(chunks.to_vec())
                .build()
        });
        let groups = groups.collect::<Result<Vec<_>>>()?;
        let rows = groups.iter().map(RowGroupMetaData::num_rows).sum();
        let writer = format!("hbpage version {}", env!("CARGO_PKG_VERSION"));
        let file = FileMetaData::new(1, rows, Some(writer), None, schema, None);
        let mut footer = Vec::new();
        ParquetMetaDataWriter::new(&mut footer, &ParquetMetaData::new(file, groups)).finish()?;
        Ok(footer)
    }
}

impl Sink for ParquetSink {
    fn write(&mut self, piece: &Piece, out: &mut dyn Output) -> io::Result<()> {
        self.is_wide |= piece.misfit.is_some();
        if piece.is_first {
            out.write_all(MAGIC)?;
            self.written = MAGIC.len() as u64;
        }
        let Some(group) = &piece.row_group else {
            return Ok(());
        };
        // The piece was packed as the start of a file of its own.
        let (bytes, by) = (
            &piece.bytes[MAGIC.len()..],
            self.written - MAGIC.len() as u64,
        );
        self.groups.push(moved(group, by as i64)?);
        self.written += bytes.len() as u64;
        out.write_all(bytes)
    }

    fn finish(&mut self, out: &mut dyn Output) -> io::Result<()> {
        out.write_all(&self.footer(self.is_wide)?)
    }

    fn state(&self) -> io::Result<Vec<u8>> {
        let mut state = self.footer(true)?;
        state.truncate(state.len() - FOOTER_SIZE);
        state.push(self.is_wide.into());
        Ok(state)
    }

    fn restore(&mut self, state: &[u8], written: u64) -> io::Result<()> {
        let (&is_wide, footer) = state.split_last().ok_or(io::ErrorKind::InvalidData)?;
        let in_full = ParquetMetaDataOptions::new().with_encoding_stats_as_mask(false);
        let footer = ParquetMetaDataReader::decode_metadata_with_options(footer, Some(&in_full))?;
        // Earlier releases chose a scale or a unit of time by the first rows.
        let (saved, wanted) = (footer.file_metadata().schema_descr(), self.schema(true)?);
        if !(saved.columns().iter().map(|it| it.logical_type_ref()))
            .eq(wanted.columns().iter().map(|it| it.logical_type_ref()))
        {
            return Err(io::Error::other(
                "its columns have other types than the layout gives; start over with <option:force>",
            ));
        }
        self.groups = footer.row_groups().to_vec();
        (self.is_wide, self.written) = (is_wide == 1, written);
        Ok(())
    }
}

/// The description of `group` once its bytes lie `by` further into the file.
fn moved(group: &RowGroupMetaData, by: i64) -> Result<RowGroupMetaData> {
    let chunks = group.columns().iter().map(|chunk| {
        (chunk.clone().into_builder())
            .set_data_page_offset(chunk.data_page_offset() + by)
            .set_dictionary_page_offset(chunk.dictionary_page_offset().map(|at| at + by))
            .build()
    });
    let chunks = chunks.collect::<Result<_>>()?;
    group
        .clone()
        .into_builder()
        .set_column_metadata(chunks)
        .build()
}
