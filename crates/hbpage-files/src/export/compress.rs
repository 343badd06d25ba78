//! Compression in frames that stand alone: gzip members or Zstandard frames.
//!
//! Both standards define a file as any number of these, end to end.

use std::io::{self, Read};

use super::Compression;

pub(super) fn frame(compression: Compression, text: Vec<u8>) -> io::Result<Vec<u8>> {
    match compression {
        #[cfg(feature = "compression")]
        Compression::Gzip => {
            let mut member = flate2::write::GzEncoder::new(Vec::new(), Default::default());
            io::Write::write_all(&mut member, &text)?;
            member.finish()
        }
        #[cfg(feature = "compression")]
        Compression::Zstd => {
            let mut compressor = zstd::bulk::Compressor::default();
            compressor.include_checksum(true)?;
            compressor.compress(&text)
        }
        _ => Ok(text),
    }
}

pub(super) fn read_frames(
    compression: Compression,
    frames: Box<dyn Read>,
) -> io::Result<Box<dyn Read>> {
    Ok(match compression {
        #[cfg(feature = "compression")]
        Compression::Gzip => Box::new(flate2::read::MultiGzDecoder::new(frames)),
        #[cfg(feature = "compression")]
        Compression::Zstd => Box::new(zstd::Decoder::new(frames)?),
        _ => frames,
    })
}
