//! Decompresses the body of a block.

use std::io::Read;

use crate::input::{Fault, Input, Parsed};

const UNREADABLE: Fault = Fault::Damaged("a block does not decompress");
const ZSTD_MAGIC: [u8; 4] = [0x28, 0xB5, 0x2F, 0xFD];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Codec {
    Lzo,
    Gzip,
    Snappy,
    Lz4,
    Bzip2,
    Zstd,
}

impl Codec {
    /// By its number in a trailer. `None` if blocks are not compressed.
    pub fn numbered(number: Option<u32>) -> Parsed<Option<Self>> {
        Ok(Some(match number {
            None | Some(2) => return Ok(None),
            Some(0) => Self::Lzo,
            Some(1) => Self::Gzip,
            Some(3) => Self::Snappy,
            Some(4) => Self::Lz4,
            Some(5) => Self::Bzip2,
            Some(6) => Self::Zstd,
            Some(7) => return Err(Fault::Unsupported("LZMA compression")),
            Some(8) => return Err(Fault::Unsupported("Brotli compression")),
            Some(_) => return Err(Fault::Unsupported("an unknown compression")),
        }))
    }

    /// Fills all of `plain`.
    pub fn decompress(self, stored: &[u8], plain: &mut [u8]) -> Parsed<()> {
        match self {
            Self::Gzip => stream(flate2::bufread::MultiGzDecoder::new(stored), plain),
            Self::Bzip2 => stream(bzip2::bufread::MultiBzDecoder::new(stored), plain),
            Self::Snappy => frames(stored, plain, |from, to| {
                (snap::raw::Decoder::new().decompress(from, to)).or(Err(UNREADABLE))
            }),
            Self::Lz4 => frames(stored, plain, |from, to| {
                lz4_flex::block::decompress_into(from, to).or(Err(UNREADABLE))
            }),
            Self::Lzo => frames(stored, plain, |from, to| {
                lzokay::decompress::decompress(from, to).or(Err(UNREADABLE))
            }),
            // Hadoop's codec writes a bare stream, and HBase's own write frames.
            Self::Zstd if stored.starts_with(&ZSTD_MAGIC) => {
                let is_whole = zstd(stored, plain)? == plain.len();
                is_whole.then_some(()).ok_or(UNREADABLE)
            }
            Self::Zstd => frames(stored, plain, zstd),
        }
    }
}

fn stream(mut decoder: impl Read, plain: &mut [u8]) -> Parsed<()> {
    decoder.read_exact(plain).or(Err(UNREADABLE))
}

fn zstd(stored: &[u8], plain: &mut [u8]) -> Parsed<usize> {
    if zstd::zstd_safe::get_dict_id_from_frame(stored).is_some() {
        return Err(Fault::Unsupported("a zstd dictionary"));
    }
    zstd::bulk::decompress_to_buffer(stored, plain).or(Err(UNREADABLE))
}

/// Hadoop's framing: a plain length, then compressed chunks until that much has come out. After a
/// large cell the writer adds an empty frame.
fn frames(
    stored: &[u8],
    mut plain: &mut [u8],
    decompress: impl Fn(&[u8], &mut [u8]) -> Parsed<usize>,
) -> Parsed<()> {
    let mut input = Input::new(stored, 0);
    while !plain.is_empty() {
        let mut frame = plain.split_off_mut(..input.u32()?).ok_or(UNREADABLE)?;
        while !frame.is_empty() {
            let length = input.u32()?;
            let written = decompress(input.bytes(length)?, frame)?;
            frame.split_off_mut(..written).ok_or(UNREADABLE)?;
        }
    }
    Ok(())
}
