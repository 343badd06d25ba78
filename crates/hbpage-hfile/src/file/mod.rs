//! One HFile: opening it, and reading its blocks.

mod block;
pub(crate) mod cells;
mod codec;
pub(crate) mod encoding;
mod handle;
pub(crate) mod index;
pub(crate) mod tags;
mod trailer;

use std::sync::Arc;

use hbpage_common::{Error, Result};

use crate::input::{BAD_LENGTH, Fault};
use crate::manifest::StoreFile;
use crate::storage::Storage;
use block::{HEADER, Header, MAX_BLOCK, Magic, TOO_LARGE};
use cells::DataBlock;
use codec::Codec;
use handle::{Fetched, Handle};
use index::{Extent, IndexBlock};
use tags::TagRules;
use trailer::{FileInfo, LARGEST_TRAILER, Trailer};

/// The root index and the file info lie together at the end, and one request of this size has both.
const OPENING_BYTES: u64 = 1 << 20;

pub(crate) struct HFile {
    blocks: Blocks,
    pub info: FileInfo,
    pub root: Arc<IndexBlock>,
    pub index_levels: usize,
    pub cells: u64,
    /// How many bytes of plain cells a stored byte holds, roughly.
    pub expansion: f64,
    /// Of two cells with the same key and sequence id, the file with the greater of these wins.
    pub sequence: i64,
    /// The sequence id of every cell, in a file that was bulk-loaded.
    pub cells_sequence: Option<i64>,
}

struct Blocks {
    handle: Handle,
    codec: Option<Codec>,
}

/// Memory that is used again from block to block.
#[derive(Default)]
pub(crate) struct Buffers {
    fetched: Fetched,
    compressed: Vec<u8>,
}

impl HFile {
    /// A MOB file has no `entry`.
    pub fn open(root: &Storage, path: &str, entry: Option<&StoreFile>) -> Result<Self> {
        let handle = Handle::open(root, path, entry.map(|entry| entry.size))?;
        let mut buffers = Buffers::default();
        let mut tail = vec![0; handle.size.min(LARGEST_TRAILER as u64) as usize];
        handle.fill(
            handle.size - tail.len() as u64,
            &mut tail,
            &mut buffers.fetched,
            || 0,
        )?;
        let trailer = Trailer::parse(&tail).map_err(|fault| handle.error(fault))?;
        let codec = Codec::numbered(trailer.codec).map_err(|fault| handle.error(fault))?;
        let blocks = Blocks { handle, codec };
        let error = |fault| blocks.handle.error(fault);

        let (bytes, start) =
            blocks.read_at(trailer.root_offset, block::ROOT_INDEX, &mut buffers)?;
        let index_levels = trailer.index_levels as usize;
        let root = IndexBlock::root(bytes, start, trailer.root_entries, index_levels);
        let (bytes, start) = blocks.read_at(trailer.info_offset, block::FILE_INFO, &mut buffers)?;
        let info = FileInfo::parse(&bytes[start..]).map_err(error)?;

        // As in HBase's `HStoreFile.open`.
        let load_sequence = entry.and_then(|entry| entry.load_sequence);
        let is_top_half = entry.is_some_and(|entry| entry.is_top_half);
        let is_loaded = load_sequence.is_some() || info.loaded_at.is_some();
        let sequence = (load_sequence.or(info.sequence))
            .map_or(-1, |id| id.saturating_add(is_top_half.into()))
            .saturating_add((is_loaded && info.keeps_sequences).into());
        let plain_bytes = trailer.cells as f64 * info.cell_bytes as f64;
        Ok(Self {
            root: Arc::new(root.map_err(error)?),
            index_levels,
            cells: trailer.cells,
            expansion: (plain_bytes / trailer.root_offset.max(1) as f64).max(1.0),
            sequence,
            cells_sequence: (is_loaded && !info.keeps_sequences).then_some(sequence),
            info,
            blocks,
        })
    }

    pub fn error(&self, fault: Fault) -> Error {
        self.blocks.handle.error(fault)
    }

    /// Whether the file may have rows from `start` to `end`.
    pub fn overlaps(&self, start: &[u8], end: Option<&[u8]>) -> bool {
        self.root.len() > 0
            && end.is_none_or(|end| start < end && self.root.row(0) < end)
            && (self.info.last_row.as_deref()).is_none_or(|last| start <= last)
    }

    /// The index block at `extent`. The root is at `depth` 0.
    pub fn index_block(&self, extent: Extent, depth: usize) -> Result<IndexBlock> {
        let magic = match depth + 1 == self.index_levels {
            true => block::LEAF_INDEX,
            false => block::MIDDLE_INDEX,
        };
        let (mut bytes, buffers) = (Vec::new(), &mut Buffers::default());
        let (_, start) = (self.blocks).read(extent, &[magic], &mut bytes, buffers, || 0)?;
        IndexBlock::below_root(bytes, start).map_err(|fault| self.error(fault))
    }

    /// Decodes the data block at `extent` into `block`. A remote file is read on to `ahead`.
    pub fn data_block(
        &self,
        extent: Extent,
        rules: TagRules,
        block: &mut DataBlock,
        buffers: &mut Buffers,
        ahead: impl Fn() -> u64,
    ) -> Result<()> {
        let magics = [block::PLAIN_DATA, block::ENCODED_DATA];
        let (magic, start) =
            (self.blocks).read(extent, &magics, &mut block.bytes, buffers, ahead)?;
        let is_encoded = magic == block::ENCODED_DATA;
        encoding::decode(block, start, is_encoded, self.info.format, rules)
            .map_err(|fault| self.error(fault))
    }
}

impl Blocks {
    /// As [`read`](Self::read), for a block whose size only its header tells.
    fn read_at(
        &self,
        offset: u64,
        magic: Magic,
        buffers: &mut Buffers,
    ) -> Result<(Vec<u8>, usize)> {
        let (mut bytes, ahead) = (vec![0; HEADER], || offset.saturating_add(OPENING_BYTES));
        (self.handle).fill(offset, &mut bytes, &mut buffers.fetched, ahead)?;
        let size = (Header::parse(&bytes).map_err(|fault| self.handle.error(fault))?).size;
        let (_, start) = self.read(
            Extent { offset, size },
            &[magic],
            &mut bytes,
            buffers,
            ahead,
        )?;
        Ok((bytes, start))
    }

    /// Reads, checks and decompresses a block that has one of `magics`. Gives its magic, and where
    /// in `plain` its body begins.
    fn read(
        &self,
        extent: Extent,
        magics: &[Magic],
        plain: &mut Vec<u8>,
        buffers: &mut Buffers,
        ahead: impl Fn() -> u64,
    ) -> Result<(Magic, usize)> {
        let error = |fault| self.handle.error(fault);
        if extent.end() > self.handle.size {
            return Err(error(BAD_LENGTH));
        } else if extent.size > MAX_BLOCK {
            return Err(error(TOO_LARGE));
        }
        let stored = match self.codec {
            None => &mut *plain,
            Some(_) => &mut buffers.compressed,
        };
        stored.resize(extent.size, 0);
        (self.handle).fill(extent.offset, stored, &mut buffers.fetched, ahead)?;
        let header = Header::parse(stored).map_err(error)?;
        if !magics.contains(&header.magic) {
            return Err(error(Fault::Damaged("a block is not of the expected kind")));
        }
        header.verify(stored).map_err(error)?;
        match self.codec {
            _ if header.plain_size > MAX_BLOCK => Err(error(TOO_LARGE)),
            None if HEADER + header.plain_size != header.body_end => Err(error(BAD_LENGTH)),
            None => {
                plain.truncate(header.body_end);
                Ok((header.magic, HEADER))
            }
            Some(codec) => {
                plain.resize(header.plain_size, 0);
                let body = &buffers.compressed[HEADER..header.body_end];
                codec.decompress(body, plain).map_err(error)?;
                Ok((header.magic, 0))
            }
        }
    }
}
