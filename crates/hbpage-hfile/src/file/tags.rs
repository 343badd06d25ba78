//! The tags of cells: their own TTLs, MOB references, ACLs and visibility labels.

use crate::input::{BAD_LENGTH, Fault, Input, Parsed};

const ACL: u8 = 1;
const VISIBILITY: [u8; 3] = [2, 4, 7];
const MOB_REFERENCE: u8 = 5;
const MOB_TABLE: u8 = 6;
const TTL: u8 = 8;

const NOT_IN_DICTIONARY: u8 = 0xFF;
const DICTIONARY_SLOTS: usize = 127;

/// How tags are judged. It is the same for all of a snapshot.
#[derive(Clone, Copy)]
pub(crate) struct TagRules {
    /// Milliseconds since 1970.
    pub now: i64,
    pub ignores_acls: bool,
}

/// What one cell's tags say.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tagged {
    pub is_expired: bool,
    /// The value names a MOB file, which holds the real one.
    pub is_mob: bool,
    /// Which of the block's `mob_tables` wrote that file.
    pub mob_table: Option<u16>,
}

/// Reads the tags of one block.
pub(crate) struct Tags<'a> {
    rules: TagRules,
    /// If tags are compressed: the block's recent tags, each with the turn of its last use.
    dictionary: Option<Vec<(&'a [u8], u64)>>,
    turn: u64,
    /// The tables that the block's MOB references name.
    pub mob_tables: Vec<Vec<u8>>,
}

impl<'a> Tags<'a> {
    pub fn new(rules: TagRules, are_compressed: bool) -> Self {
        Self {
            rules,
            dictionary: are_compressed.then(Vec::new),
            turn: 0,
            mob_tables: Vec::new(),
        }
    }

    /// Reads one cell's tags, which take `length` bytes when they are not compressed.
    pub fn read(
        &mut self,
        input: &mut Input<'a>,
        mut length: usize,
        timestamp: i64,
    ) -> Parsed<Tagged> {
        let (mut ttl, mut is_mob, mut mob_table) = (None, false, None);
        while length > 0 {
            let tag = self.next(input)?;
            length = length.checked_sub(2 + tag.len()).ok_or(BAD_LENGTH)?;
            match *tag.first().ok_or(BAD_LENGTH)? {
                ACL if !self.rules.ignores_acls => return Err(Fault::CellAcls),
                MOB_REFERENCE => is_mob = true,
                MOB_TABLE if mob_table.is_none() => {
                    if self.mob_tables.last().is_none_or(|last| *last != tag[1..]) {
                        self.mob_tables.push(tag[1..].into());
                    }
                    mob_table = Some(u16::try_from(self.mob_tables.len() - 1).or(Err(BAD_LENGTH))?);
                }
                // HBase goes by a cell's first TTL.
                TTL if ttl.is_none() => ttl = Some(Input::new(tag, 1).i64()?),
                kind if VISIBILITY.contains(&kind) => {
                    return Err(Fault::Unsupported("cells with visibility labels"));
                }
                _ => {}
            }
        }
        // The sum wraps around in HBase too.
        let is_expired = ttl.is_some_and(|ttl| timestamp.wrapping_add(ttl) < self.rules.now);
        Ok(Tagged {
            is_expired,
            is_mob,
            mob_table,
        })
    }

    /// A tag's type and contents.
    fn next(&mut self, input: &mut Input<'a>) -> Parsed<&'a [u8]> {
        let Some(dictionary) = &mut self.dictionary else {
            let length = input.u16()?;
            return input.bytes(length);
        };
        self.turn += 1;
        let first = input.u8()?;
        if first != NOT_IN_DICTIONARY {
            let slot = usize::from(u16::from_be_bytes([first, input.u8()?]));
            let (tag, used) = dictionary.get_mut(slot).ok_or(BAD_LENGTH)?;
            *used = self.turn;
            return Ok(tag);
        }
        let length = input.varint()?;
        let tag = input.bytes(length)?;
        if dictionary.len() < DICTIONARY_SLOTS {
            dictionary.push((tag, self.turn));
        } else if let Some(least_recent) = dictionary.iter_mut().min_by_key(|(_, used)| *used) {
            *least_recent = (tag, self.turn);
        }
        Ok(tag)
    }
}
