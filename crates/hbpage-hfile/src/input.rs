//! Reads numbers and lengths from bytes that may be damaged.

use hbpage_common::{Error, ErrorKind};

/// Why a file's bytes cannot be used.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fault {
    /// Completes "the file is damaged: …".
    Damaged(&'static str),
    /// Completes "the file has …".
    Unsupported(&'static str),
    CellAcls,
}

pub(crate) type Parsed<T> = Result<T, Fault>;

pub(crate) const BAD_LENGTH: Fault = Fault::Damaged("a length in it does not fit");

impl Fault {
    #[cold]
    pub fn in_file(self, address: &str) -> Error {
        let (kind, message) = match self {
            Self::Damaged(how) => (
                ErrorKind::Damaged,
                format!("is damaged: {how}; copy it again, or take a new snapshot"),
            ),
            Self::Unsupported(what) => (
                ErrorKind::Unsupported,
                format!("has {what}, which hbpage cannot read from files; read the live table"),
            ),
            Self::CellAcls => (
                ErrorKind::Denied,
                "has cells with ACLs, which reading files would bypass; read the live table, or \
                 give <option:ignore_cell_acls> to see every cell"
                    .into(),
            ),
        };
        Error::new(kind, format!("{address} {message}"))
    }
}

/// Where some bytes lie in a block.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// A block is far smaller than 4 GiB, so its offsets fit.
    #[inline]
    pub fn new(start: usize, end: usize) -> Self {
        let (start, end) = (start as u32, end as u32);
        Self { start, end }
    }

    #[inline]
    pub fn len(self) -> usize {
        (self.end - self.start) as usize
    }

    #[inline]
    pub fn of(self, block: &[u8]) -> &[u8] {
        &block[self.start as usize..self.end as usize]
    }
}

/// A place in a block, from which reading goes on. Numbers are big-endian.
pub(crate) struct Input<'a> {
    block: &'a [u8],
    at: usize,
}

impl<'a> Input<'a> {
    #[inline]
    pub fn new(block: &'a [u8], at: usize) -> Self {
        Self { block, at }
    }

    /// Reads only `span`.
    #[inline]
    pub fn within(block: &'a [u8], span: Span) -> Self {
        Self::new(&block[..span.end as usize], span.start as usize)
    }

    #[inline]
    pub fn left(&self) -> usize {
        self.block.len().saturating_sub(self.at)
    }

    #[inline]
    pub fn bytes(&mut self, length: usize) -> Parsed<&'a [u8]> {
        let end = self.at.wrapping_add(length);
        let bytes = self.block.get(self.at..end).ok_or(BAD_LENGTH)?;
        self.at = end;
        Ok(bytes)
    }

    #[inline]
    pub fn span(&mut self, length: usize) -> Parsed<Span> {
        let start = self.at;
        self.bytes(length)?;
        Ok(Span::new(start, self.at))
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> Parsed<[u8; N]> {
        self.bytes(N)?.try_into().or(Err(BAD_LENGTH))
    }

    #[inline]
    pub fn u8(&mut self) -> Parsed<u8> {
        let byte = *self.block.get(self.at).ok_or(BAD_LENGTH)?;
        self.at += 1;
        Ok(byte)
    }

    #[inline]
    pub fn u16(&mut self) -> Parsed<usize> {
        Ok(u16::from_be_bytes(self.array()?).into())
    }

    #[inline]
    pub fn u32(&mut self) -> Parsed<usize> {
        Ok(u32::from_be_bytes(self.array()?) as usize)
    }

    #[inline]
    pub fn i64(&mut self) -> Parsed<i64> {
        Ok(i64::from_be_bytes(self.array()?))
    }

    /// An unsigned number of up to 8 bytes.
    #[inline]
    pub fn number(&mut self, length: usize) -> Parsed<u64> {
        let bytes = self.bytes(length)?.iter();
        Ok(bytes.fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    /// A length in protobuf's variable form.
    #[inline]
    pub fn varint(&mut self) -> Parsed<usize> {
        let mut number = 0;
        for shift in [0, 7, 14, 21, 28] {
            let byte = self.u8()?;
            number |= usize::from(byte & 0x7F) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        Err(BAD_LENGTH)
    }

    /// A number in Hadoop's variable form, whose first byte is the number, or its sign and length.
    #[inline]
    pub fn hadoop_varint(&mut self) -> Parsed<i64> {
        Ok(match i64::from(self.u8()? as i8) {
            small @ -112.. => small,
            first @ -120.. => self.number((-112 - first) as usize)? as i64,
            first => !self.number((-120 - first) as usize)? as i64,
        })
    }
}

/// A cell's key: its row, family, qualifier, timestamp and type.
#[derive(Clone, Copy)]
pub(crate) struct Key {
    pub row: Span,
    /// False in an index key that stands before all the cells of its row.
    pub has_family: bool,
    pub qualifier: Span,
    pub timestamp: i64,
    pub kind: u8,
}

impl Key {
    /// The bytes of the timestamp and the type.
    pub const TAIL: usize = 9;

    #[inline]
    pub fn parse(block: &[u8], span: Span) -> Parsed<Self> {
        let mut input = Input::within(block, span);
        let row_length = input.u16()?;
        let row = input.span(row_length)?;
        let family_length = input.u8()?;
        input.span(family_length.into())?;
        Ok(Self {
            row,
            has_family: family_length > 0,
            qualifier: input.span(input.left().saturating_sub(Self::TAIL))?,
            timestamp: input.i64()?,
            kind: input.u8()?,
        })
    }
}

/// The row of a key that stands alone.
pub(crate) fn row_of(key: &[u8]) -> Parsed<&[u8]> {
    let mut input = Input::new(key, 0);
    let length = input.u16()?;
    input.bytes(length)
}
