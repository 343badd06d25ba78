//! Decodes the cells of a data block: plain, PREFIX, DIFF, FAST_DIFF or ROW_INDEX_V1.
//!
//! Nothing is copied that lies whole in the block. A cell is only noted as where its parts are.

use std::cmp::Ordering;

use super::block::{MAX_BLOCK, TOO_LARGE};
use super::cells::{
    DELETE_COLUMN, DELETE_FAMILY, DELETE_FAMILY_VERSION, DELETE_VERSION, DataBlock, PUT,
    StoredCell, StoredRow,
};
use super::tags::{TagRules, Tagged, Tags};
use crate::input::{BAD_LENGTH, Fault, Input, Key, Parsed, Span};

const PREFIX: usize = 2;
const DIFF: usize = 3;
const FAST_DIFF: usize = 4;
const PREFIX_TREE: usize = 6;
const ROW_INDEX_V1: usize = 7;

/// A block of 16 MiB, the most that HBase's own checks allow, has under a million.
const MAX_CELLS: usize = 1 << 21;

pub(crate) const OUT_OF_ORDER: Fault = Fault::Damaged("its cells are out of order");

/// What follows each value in a file.
#[derive(Clone, Copy)]
pub(crate) struct CellFormat {
    pub has_tags: bool,
    pub compresses_tags: bool,
    pub has_sequence: bool,
}

/// Fills in the rows and cells of `block`, whose body begins at `start`.
pub(crate) fn decode(
    block: &mut DataBlock,
    start: usize,
    is_encoded: bool,
    format: CellFormat,
    rules: TagRules,
) -> Parsed<()> {
    let mut input = Input::new(&block.bytes, start);
    let encoding = is_encoded.then(|| input.u16()).transpose()?;
    let is_delta = matches!(encoding, Some(PREFIX | DIFF | FAST_DIFF));
    if is_delta {
        let _plain_length = input.u32()?;
    } else if encoding == Some(ROW_INDEX_V1) {
        // Its cells are plain. The offsets of their rows follow, and then the cells' length.
        let length = Input::new(&block.bytes, block.bytes.len().saturating_sub(4)).u32()?;
        input = Input::within(&block.bytes, input.span(length)?);
    }
    block.rows.clear();
    block.cells.clear();
    let mut decoder = Decoder {
        body: &block.bytes,
        joined: Vec::new(),
        rows: &mut block.rows,
        cells: &mut block.cells,
        format,
        tags: Tags::new(rules, is_delta && format.compresses_tags),
    };
    match encoding {
        None | Some(ROW_INDEX_V1) => decoder.plain(input),
        Some(PREFIX) => decoder.prefix(input),
        Some(DIFF) => decoder.diff(input),
        Some(FAST_DIFF) => decoder.fast_diff(input),
        Some(PREFIX_TREE) => Err(Fault::Unsupported("the PREFIX_TREE encoding")),
        Some(_) => Err(Fault::Unsupported("an unknown encoding")),
    }?;
    let joined = decoder.joined;
    block.mob_tables = decoder.tags.mob_tables;
    block.bytes.extend_from_slice(&joined);
    match block.rows.first() {
        Some(StoredRow { first_cell: 0, .. }) => Ok(()),
        _ => Err(Fault::Damaged("a data block does not begin with a row")),
    }
}

struct Decoder<'a> {
    body: &'a [u8],
    /// Keys and qualifiers that were put together. Their spans count on from the end of `body`.
    joined: Vec<u8>,
    rows: &'a mut Vec<StoredRow>,
    cells: &'a mut Vec<StoredCell>,
    format: CellFormat,
    tags: Tags<'a>,
}

/// The last cell, which DIFF and FAST_DIFF do not repeat in the next.
#[derive(Default)]
struct Last {
    key_length: usize,
    value_length: usize,
    row: Span,
    /// FAST_DIFF tells it only in a block's first key.
    family_length: Option<usize>,
    qualifier: Span,
    timestamp: i64,
    kind: u8,
    value: Span,
}

impl<'a> Decoder<'a> {
    fn plain(&mut self, mut input: Input<'a>) -> Parsed<()> {
        let (body, mut row) = (self.body, None);
        while input.left() > 0 {
            let (key_length, value_length) = (input.u32()?, input.u32()?);
            let key = Key::parse(body, input.span(key_length)?)?;
            let value = input.span(value_length)?;
            let last_row = row.replace(key.row.of(body));
            if last_row != row {
                self.begin_row(key.row)?;
            }
            let tags_length = self.format.has_tags.then(|| input.u16());
            let cell = (key.qualifier, key.timestamp, key.kind, value);
            self.push(cell, tags_length, &mut input)?;
        }
        Ok(())
    }

    fn prefix(&mut self, mut input: Input<'a>) -> Parsed<()> {
        let mut whole = Vec::new();
        while input.left() > 0 {
            let (rest, value_length, common) = (input.varint()?, input.varint()?, input.varint()?);
            if common > whole.len() {
                return Err(BAD_LENGTH);
            }
            whole.truncate(common);
            whole.extend_from_slice(input.bytes(rest)?);
            let key = Key::parse(&whole, Span::new(0, whole.len()))?;
            if common < key.row.end as usize {
                let row = self.copy(self.joined.len(), key.row.of(&whole))?;
                self.begin_row(row)?;
            }
            let qualifier = self.copy(self.joined.len(), key.qualifier.of(&whole))?;
            let cell = (
                qualifier,
                key.timestamp,
                key.kind,
                input.span(value_length)?,
            );
            let tags_length = self.format.has_tags.then(|| input.varint());
            self.push(cell, tags_length, &mut input)?;
        }
        Ok(())
    }

    fn diff(&mut self, mut input: Input<'a>) -> Parsed<()> {
        const SAME_KEY_LENGTH: u8 = 1;
        const SAME_VALUE_LENGTH: u8 = 1 << 1;
        const SAME_TYPE: u8 = 1 << 2;
        const IS_DIFFERENCE: u8 = 1 << 3;
        const IS_NEGATIVE: u8 = 1 << 7;
        let mut last = Last {
            family_length: Some(family_length(&mut input)?),
            ..Last::default()
        };
        while input.left() > 0 {
            let flags = input.u8()?;
            let lengths = [flags & SAME_KEY_LENGTH, flags & SAME_VALUE_LENGTH];
            self.up_to_timestamp(&mut last, lengths, &mut input)?;
            let length = usize::from(flags >> 4 & 7) + 1;
            let mut number = (input.number(length)?.swap_bytes() >> (64 - 8 * length)) as i64;
            if flags & IS_NEGATIVE != 0 {
                number = number.wrapping_neg();
            }
            last.timestamp = match flags & IS_DIFFERENCE {
                0 => number,
                _ => last.timestamp.wrapping_sub(number),
            };
            if flags & SAME_TYPE == 0 {
                last.kind = input.u8()?;
            }
            last.value = input.span(last.value_length)?;
            self.push_last(&last, &mut input)?;
        }
        Ok(())
    }

    fn fast_diff(&mut self, mut input: Input<'a>) -> Parsed<()> {
        const SHARED_TIMESTAMP_BYTES: u8 = 7;
        const SAME_KEY_LENGTH: u8 = 1 << 3;
        const SAME_VALUE_LENGTH: u8 = 1 << 4;
        const SAME_TYPE: u8 = 1 << 5;
        const SAME_VALUE: u8 = 1 << 6;
        let mut last = Last::default();
        while input.left() > 0 {
            let flags = input.u8()?;
            let lengths = [flags & SAME_KEY_LENGTH, flags & SAME_VALUE_LENGTH];
            self.up_to_timestamp(&mut last, lengths, &mut input)?;
            let shared = usize::from(flags & SHARED_TIMESTAMP_BYTES);
            let kept = last.timestamp as u64 & !(u64::MAX >> (8 * shared));
            last.timestamp = (kept | input.number(8 - shared)?) as i64;
            if flags & SAME_TYPE == 0 {
                last.kind = input.u8()?;
            }
            if flags & SAME_VALUE == 0 {
                last.value = input.span(last.value_length)?;
            }
            self.push_last(&last, &mut input)?;
        }
        Ok(())
    }

    /// Reads what DIFF and FAST_DIFF spell alike: the lengths whose flags are 0, how much of the
    /// last key is shared, and the rest of the row and the qualifier.
    #[inline(always)]
    fn up_to_timestamp(
        &mut self,
        last: &mut Last,
        [same_key_length, same_value_length]: [u8; 2],
        input: &mut Input<'a>,
    ) -> Parsed<()> {
        if same_key_length == 0 {
            last.key_length = input.varint()?;
        }
        if same_value_length == 0 {
            last.value_length = input.varint()?;
        }
        let common = input.varint()?;
        let is_new_row = common < 2 + last.row.len();
        if is_new_row {
            // The key begins with the row's length, in two bytes.
            let length = match common {
                0 => input.u16()?,
                1 => last.row.len() & 0xFF00 | usize::from(input.u8()?),
                _ => last.row.len(),
            };
            last.row = self.join(last.row, common.saturating_sub(2), length, input)?;
            self.begin_row(last.row)?;
            if last.family_length.is_none() {
                last.family_length = Some(family_length(input)?);
            }
        }
        let start = 2 + last.row.len() + 1 + last.family_length.ok_or(BAD_LENGTH)?;
        let length = (last.key_length.checked_sub(start + Key::TAIL)).ok_or(BAD_LENGTH)?;
        let shared = match is_new_row {
            true => 0,
            false => common.checked_sub(start).ok_or(BAD_LENGTH)?,
        };
        last.qualifier = self.join(last.qualifier, shared, length, input)?;
        Ok(())
    }

    /// The `length` bytes that begin with `shared` bytes of `old`, and go on in `input`.
    #[inline(always)]
    fn join(
        &mut self,
        old: Span,
        shared: usize,
        length: usize,
        input: &mut Input<'a>,
    ) -> Parsed<Span> {
        if shared == 0 {
            return input.span(length);
        } else if shared > old.len().min(length) {
            return Err(BAD_LENGTH);
        }
        let start = self.joined.len();
        match (old.start as usize).checked_sub(self.body.len()) {
            Some(at) => self.joined.extend_from_within(at..at + shared),
            None => self.joined.extend_from_slice(&old.of(self.body)[..shared]),
        }
        self.copy(start, input.bytes(length - shared)?)
    }

    /// Adds `bytes` to `joined`, and gives all of that from `start` on.
    #[inline]
    fn copy(&mut self, start: usize, bytes: &[u8]) -> Parsed<Span> {
        self.joined.extend_from_slice(bytes);
        let (base, end) = (self.body.len(), self.joined.len());
        (end <= MAX_BLOCK)
            .then_some(Span::new(base + start, base + end))
            .ok_or(TOO_LARGE)
    }

    #[inline]
    fn bytes(&self, span: Span) -> &[u8] {
        match (span.start as usize).checked_sub(self.body.len()) {
            Some(at) => &self.joined[at..at + span.len()],
            None => span.of(self.body),
        }
    }

    /// The next cells are in the row `key`, which may be the last row again.
    #[inline]
    fn begin_row(&mut self, key: Span) -> Parsed<()> {
        let order = |last: &StoredRow| self.bytes(key).cmp(self.bytes(last.key));
        match self.rows.last().map(order) {
            Some(Ordering::Less) => return Err(OUT_OF_ORDER),
            Some(Ordering::Equal) => {}
            _ => self.rows.push(StoredRow {
                key,
                first_cell: self.cells.len() as u32,
                is_plain: true,
            }),
        }
        Ok(())
    }

    #[inline(always)]
    fn push_last(&mut self, last: &Last, input: &mut Input<'a>) -> Parsed<()> {
        let tags_length = self.format.has_tags.then(|| input.varint());
        let cell = (last.qualifier, last.timestamp, last.kind, last.value);
        self.push(cell, tags_length, input)
    }

    /// Reads the tags and the sequence id that end a cell, and adds it.
    #[inline(always)]
    fn push(
        &mut self,
        (qualifier, timestamp, kind, value): (Span, i64, u8, Span),
        tags_length: Option<Parsed<usize>>,
        input: &mut Input<'a>,
    ) -> Parsed<()> {
        let tags = match tags_length.transpose()? {
            None | Some(0) => Tagged::default(),
            Some(length) => self.tags.read(input, length, timestamp)?,
        };
        if kind != PUT || tags.is_expired || tags.is_mob {
            self.note_unusual(kind)?;
        }
        let sequence = match self.format.has_sequence {
            true => input.hadoop_varint()?,
            false => 0,
        };
        if self.cells.len() == MAX_CELLS {
            return Err(Fault::Unsupported("a block of over 2 million cells"));
        }
        self.cells.push(StoredCell {
            qualifier,
            value,
            timestamp,
            sequence,
            kind,
            tags,
        });
        Ok(())
    }

    fn note_unusual(&mut self, kind: u8) -> Parsed<()> {
        self.rows.last_mut().ok_or(BAD_LENGTH)?.is_plain = false;
        match kind {
            PUT | DELETE_VERSION | DELETE_FAMILY_VERSION | DELETE_COLUMN | DELETE_FAMILY => Ok(()),
            _ => Err(Fault::Unsupported("a cell of an unknown type")),
        }
    }
}

/// Passes a family's name, and gives its length.
fn family_length(input: &mut Input) -> Parsed<usize> {
    let length = input.u8()?.into();
    input.span(length).map(Span::len)
}
