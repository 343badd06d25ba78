//! The functions by which writers turn a key's fields into its prefix.

use md5::Digest as _;

/// A message digest, as Java's `MessageDigest` gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Digest {
    Md5,
    Sha1,
    Sha256,
}

/// How a digest's bytes stand in a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spelling {
    Raw,
    LowerHex,
    UpperHex,
}

/// How bytes become a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Formula {
    JavaString,
    JavaBytes,
    Value,
    Crc32,
    Murmur3 {
        seed: u32,
    },
    /// Some bytes of a digest, as a signed big-endian number.
    Take {
        digest: Digest,
        skip: usize,
        take: usize,
    },
}

/// What becomes of a negative number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sign {
    Abs,
    Mask,
    Floor,
    /// Java's plain `%`, which leaves the remainder negative.
    Keep,
    Unsigned,
}

impl Digest {
    pub const NAMED: [(&str, Self); 3] = [
        ("md5", Self::Md5),
        ("sha1", Self::Sha1),
        ("sha256", Self::Sha256),
    ];

    pub fn of(self, input: &[u8], spelling: Spelling) -> Vec<u8> {
        let bytes = match self {
            Self::Md5 => md5::Md5::digest(input).to_vec(),
            Self::Sha1 => sha1::Sha1::digest(input).to_vec(),
            Self::Sha256 => sha2::Sha256::digest(input).to_vec(),
        };
        let digits = match spelling {
            Spelling::Raw => return bytes,
            Spelling::LowerHex => b"0123456789abcdef",
            Spelling::UpperHex => b"0123456789ABCDEF",
        };
        let nibbles = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
        nibbles.map(|nibble| digits[usize::from(nibble)]).collect()
    }

    pub fn length(self, spelling: Spelling) -> usize {
        self.of(&[], spelling).len()
    }
}

impl Sign {
    pub const NAMED: [(&str, Self); 5] = [
        ("abs", Self::Abs),
        ("mask", Self::Mask),
        ("floor", Self::Floor),
        ("keep", Self::Keep),
        ("unsigned", Self::Unsigned),
    ];
}

impl Formula {
    /// Those that need no other attribute than `hash`.
    pub const NAMED: [(&str, Self); 5] = [
        ("java-string", Self::JavaString),
        ("java-bytes", Self::JavaBytes),
        ("value", Self::Value),
        ("crc32", Self::Crc32),
        ("murmur3", Self::Murmur3 { seed: 0 }),
    ];

    pub fn hash(self, input: &[u8]) -> Option<i128> {
        let step = |hash: i32, unit: i32| hash.wrapping_mul(31).wrapping_add(unit);
        Some(match self {
            Self::JavaString => {
                let text = String::from_utf8_lossy(input);
                text.encode_utf16().map(i32::from).fold(0, step).into()
            }
            Self::JavaBytes => {
                let signed = input.iter().map(|&byte| i32::from(byte as i8));
                signed.fold(1, step).into()
            }
            Self::Value => str::from_utf8(input).ok()?.parse().ok()?,
            Self::Crc32 => crc32fast::hash(input).into(),
            Self::Murmur3 { seed } => (murmur3::murmur3_32_of_slice(input, seed) as i32).into(),
            Self::Take { digest, skip, take } => {
                let digest = digest.of(input, Spelling::Raw);
                let (&first, rest) = digest.get(skip..skip + take)?.split_first()?;
                let append = |number: i128, &byte: &u8| number << 8 | i128::from(byte);
                rest.iter().fold((first as i8).into(), append)
            }
        })
    }

    /// The size of the Java type that holds the number. CRC32 comes as a long, but has 32 bits.
    pub fn bits(self) -> usize {
        match self {
            Self::Value => 64,
            Self::Take { take, .. } => 8 * take,
            _ => 32,
        }
    }

    /// What `sign` makes of a hash before it is divided.
    pub fn signed(self, hash: i128, sign: Sign) -> i128 {
        match sign {
            Sign::Abs => hash.saturating_abs(),
            Sign::Mask => hash & ((1 << (self.bits() - 1)) - 1),
            Sign::Unsigned => hash & ((1 << self.bits()) - 1),
            Sign::Floor | Sign::Keep => hash,
        }
    }

    /// The number of a hash's bucket, as the key spells it.
    pub fn remainder(self, hash: i128, sign: Sign, buckets: usize) -> i64 {
        match sign {
            Sign::Floor => hash.rem_euclid(buckets as i128) as i64,
            _ => (self.signed(hash, sign) % buckets as i128) as i64,
        }
    }

    /// The position of a hash's bucket among `count` prefixes, where -1, -2 and so on follow the rest.
    pub(super) fn position(self, hash: i128, sign: Sign, count: usize) -> usize {
        let buckets = match sign {
            Sign::Keep => count.div_ceil(2),
            _ => count,
        };
        match self.remainder(hash, sign, buckets) {
            bucket @ 0.. => bucket as usize,
            negative => buckets - 1 + negative.unsigned_abs() as usize,
        }
    }
}
