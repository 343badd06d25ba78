//! A block's header and checksums.

use crate::input::{BAD_LENGTH, Fault, Input, Parsed};

pub(crate) const HEADER: usize = 33;
/// HBase's blocks have 64 kB by default, and grow only to hold one large cell.
pub(crate) const MAX_BLOCK: usize = 256 << 20;
pub(crate) const TOO_LARGE: Fault = Fault::Unsupported("a block of over 256 MiB");

/// The first bytes of a block, which say what it holds.
pub(crate) type Magic = [u8; 8];
pub(crate) const PLAIN_DATA: Magic = *b"DATABLK*";
pub(crate) const ENCODED_DATA: Magic = *b"DATABLKE";
pub(crate) const ROOT_INDEX: Magic = *b"IDXROOT2";
pub(crate) const MIDDLE_INDEX: Magic = *b"IDXINTE2";
pub(crate) const LEAF_INDEX: Magic = *b"IDXLEAF2";
pub(crate) const FILE_INFO: Magic = *b"FILEINF2";

pub(crate) struct Header {
    pub magic: Magic,
    /// Of the whole block on disk.
    pub size: usize,
    /// Of the body, once it is decompressed.
    pub plain_size: usize,
    /// Where the body ends and the checksums begin.
    pub body_end: usize,
    checksum: u8,
    bytes_a_checksum: usize,
}

impl Header {
    pub fn parse(block: &[u8]) -> Parsed<Self> {
        let mut input = Input::new(block, 0);
        let magic = input.i64()?.to_be_bytes();
        let (size, plain_size) = (HEADER + input.u32()?, input.u32()?);
        let _previous_block = input.i64()?;
        Ok(Self {
            magic,
            size,
            plain_size,
            checksum: input.u8()?,
            bytes_a_checksum: input.u32()?,
            body_end: input.u32()?,
        })
    }

    /// Checks the whole `block`, which this header starts.
    pub fn verify(&self, block: &[u8]) -> Parsed<()> {
        if self.size != block.len() || self.body_end < HEADER {
            return Err(BAD_LENGTH);
        }
        let (covered, sums) = block.split_at_checked(self.body_end).ok_or(BAD_LENGTH)?;
        let checksum = match self.checksum {
            0 => return Ok(()),
            1 => crc32fast::hash,
            2 => crc_fast::crc32_iscsi,
            _ => return Err(Fault::Damaged("a block has an unknown kind of checksum")),
        };
        let chunks = covered.chunks(self.bytes_a_checksum.max(1));
        let agrees = |(chunk, sum): (&[u8], &[u8])| checksum(chunk).to_be_bytes() == sum;
        match sums.len() == 4 * chunks.len() && chunks.zip(sums.chunks(4)).all(agrees) {
            true => Ok(()),
            false => Err(Fault::Damaged("a block's checksum is wrong")),
        }
    }
}
