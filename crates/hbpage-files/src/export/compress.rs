//! Compression in frames that stand alone: gzip members or Zstandard frames.
//!
//! Both standards define a file as any number of these, end to end.

use std::io::{self, Read, Write};

use hbpage_model::Result;

use super::Compression;

pub(super) enum Codec {
    Plain,
    #[cfg(feature = "compression")]
    Gzip,
    #[cfg(feature = "compression")]
    Zstd(zstd::bulk::Compressor<'static>),
}

impl Codec {
    pub fn new(compression: Compression) -> Result<Self> {
        match compression {
            Compression::None => Ok(Self::Plain),
            #[cfg(feature = "compression")]
            Compression::Gzip => Ok(Self::Gzip),
            #[cfg(feature = "compression")]
            Compression::Zstd => {
                let mut compressor = zstd::bulk::Compressor::default();
                let checksummed = compressor.include_checksum(true);
                checksummed.map_err(|cause| hbpage_model::Error::io("start zstd", cause))?;
                Ok(Self::Zstd(compressor))
            }
            #[cfg(not(feature = "compression"))]
            _ => Err(super::sink::missing_feature("compression")),
        }
    }

    pub fn is_plain(&self) -> bool {
        matches!(self, Self::Plain)
    }

    /// Writes `text` as one frame, in one call to `out`.
    pub fn write_frame(&mut self, text: &[u8], out: &mut dyn Write) -> io::Result<()> {
        match self {
            Self::Plain => out.write_all(text),
            #[cfg(feature = "compression")]
            Self::Gzip => {
                let mut member = flate2::write::GzEncoder::new(Vec::new(), Default::default());
                member.write_all(text)?;
                out.write_all(&member.finish()?)
            }
            #[cfg(feature = "compression")]
            Self::Zstd(compressor) => out.write_all(&compressor.compress(text)?),
        }
    }

    pub fn read_frames(&self, frames: Box<dyn Read>) -> io::Result<Box<dyn Read>> {
        Ok(match self {
            Self::Plain => frames,
            #[cfg(feature = "compression")]
            Self::Gzip => Box::new(flate2::read::MultiGzDecoder::new(frames)),
            #[cfg(feature = "compression")]
            Self::Zstd(_) => Box::new(zstd::Decoder::new(frames)?),
        })
    }
}
