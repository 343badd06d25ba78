//! The sink of Parquet files.
//!
//! A file is row groups followed by a footer that lists them. The library's file writer cannot
//! take up a file that it did not start, so groups are encoded one by one and the footer is
//! kept here: saved in a checkpoint, it is all that a resumed export needs.

mod column;

use std::io::{self, Write};
use std::sync::Arc;

use hbpage_model::{Columns, Row};
use parquet::basic::Compression;
use parquet::errors::Result;
use parquet::file::FOOTER_SIZE;
use parquet::file::metadata::{
    FileMetaData, ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader,
    ParquetMetaDataWriter, RowGroupMetaData,
};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedRowGroupWriter, TrackedWrite};
use parquet::schema::types::{SchemaDescPtr, SchemaDescriptor, Type};

use self::column::Column;
use super::sink::{Encoding, Output, Sink};

const MAGIC: &[u8] = b"PAR1";
/// A row group is held in memory, and is what an interrupted export loses.
const GROUP_ROWS: usize = 1 << 18;
const GROUP_BYTES: usize = 16 << 20;

pub(super) struct ParquetSink {
    /// The selected columns, then the misfit columns.
    columns: Vec<Column>,
    selected: usize,
    /// The misfit columns are always written, but the footer lists them only if this is set.
    wide: bool,
    /// Whether a misfit may not add its columns.
    is_fixed: bool,
    held_rows: usize,
    held_bytes: usize,
    groups: Vec<RowGroupMetaData>,
    written: i64,
}

impl ParquetSink {
    pub fn new(encoding: Encoding, columns: &Columns) -> Self {
        let extra = columns.misfit_names().iter().map(|name| Column::text(name));
        Self {
            columns: columns.iter().map(Column::of).chain(extra).collect(),
            selected: columns.len(),
            wide: encoding.misfit_columns,
            is_fixed: encoding.fixes_schema(columns),
            held_rows: 0,
            held_bytes: 0,
            groups: Vec::new(),
            written: 0,
        }
    }

    /// The schema of the first `width` columns.
    fn schema(&self, width: usize) -> Result<SchemaDescPtr> {
        let fields = self.columns[..width].iter().map(Column::parquet_type);
        let root = Type::group_type_builder("schema").with_fields(fields.collect::<Result<_>>()?);
        Ok(Arc::new(SchemaDescriptor::new(Arc::new(root.build()?))))
    }

    fn write_group(&mut self, out: &mut dyn Output) -> io::Result<()> {
        let schema = self.schema(self.columns.len())?;
        let mut bytes = TrackedWrite::new(Vec::new());
        if self.written == 0 {
            bytes.write_all(MAGIC)?;
        }
        if self.held_rows > 0 {
            let properties = WriterProperties::builder()
                .set_compression(Compression::SNAPPY)
                .set_statistics_enabled(EnabledStatistics::Chunk);
            let properties = Arc::new(properties.build());
            let mut group = SerializedRowGroupWriter::new(schema, properties, &mut bytes, 0, None);
            for column in &mut self.columns {
                column.write(&mut group)?;
            }
            let group = group.close()?;
            self.groups.push(moved(&group, self.written)?);
        }
        let bytes = bytes.into_inner()?;
        self.written += bytes.len() as i64;
        (self.held_rows, self.held_bytes) = (0, 0);
        out.write_all(&bytes)
    }

    /// The footer of the groups written so far, listing their first `width` columns.
    fn footer(&self, width: usize) -> Result<Vec<u8>> {
        let schema = self.schema(width)?;
        let groups = self.groups.iter().map(|group| {
            let chunks = &group.columns()[..width];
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
    fn push(&mut self, row: &Row, _out: &mut dyn Output) -> io::Result<Option<String>> {
        let mut refused = None;
        let error = row.decode(|index, value| match self.columns[index].push(&value) {
            Ok(bytes) => self.held_bytes += bytes,
            Err(cause) => refused = Some(cause),
        });
        if let Some(cause) = refused {
            return Err(cause);
        }
        if let Some(error) = error.as_deref().filter(|_| self.is_fixed && !self.wide) {
            return Err(io::Error::other(row.refuse_as_misfit(error)));
        }
        for column in &mut self.columns[self.selected..] {
            self.held_bytes += column.push(&row.misfit_value(column.name(), error.as_deref()))?;
        }
        self.wide |= error.is_some();
        self.held_rows += 1;
        Ok(error)
    }

    fn cut(&mut self, _due: bool, out: &mut dyn Output) -> io::Result<bool> {
        let full = self.held_rows >= GROUP_ROWS || self.held_bytes >= GROUP_BYTES;
        if full {
            self.write_group(out)?;
        }
        Ok(full)
    }

    fn finish(&mut self, out: &mut dyn Output) -> io::Result<()> {
        self.write_group(out)?;
        let width = if self.wide {
            self.columns.len()
        } else {
            self.selected
        };
        out.write_all(&self.footer(width)?)
    }

    fn state(&self) -> io::Result<Vec<u8>> {
        let mut state = self.footer(self.columns.len())?;
        state.truncate(state.len() - FOOTER_SIZE);
        state.push(self.wide.into());
        Ok(state)
    }

    fn restore(&mut self, state: &[u8], written: u64) -> io::Result<()> {
        let (&wide, footer) = state.split_last().ok_or(io::ErrorKind::InvalidData)?;
        let in_full = ParquetMetaDataOptions::new().with_encoding_stats_as_mask(false);
        let footer = ParquetMetaDataReader::decode_metadata_with_options(footer, Some(&in_full))?;
        // Earlier releases chose a scale or a unit of time by the first rows.
        let schema = self.schema(self.columns.len())?;
        let (saved, wanted) = (
            footer.file_metadata().schema_descr().columns(),
            schema.columns(),
        );
        if !(saved.iter().map(|it| it.logical_type_ref()))
            .eq(wanted.iter().map(|it| it.logical_type_ref()))
        {
            return Err(io::Error::other(
                "its columns have other types than the layout gives; start over with --force",
            ));
        }
        self.groups = footer.row_groups().to_vec();
        self.wide = wide == 1;
        self.written = written as i64;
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
