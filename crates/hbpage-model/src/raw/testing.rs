//! Small key spaces that tests can cover exhaustively.

use super::{KeyRange, RangeSet};

const ALPHABET: [u8; 4] = [0, b'$', b'a', 0xFF];

/// Every key of up to four bytes over an alphabet that has both extremes.
pub(crate) fn short_keys() -> Vec<Vec<u8>> {
    let spell = |len: u32, n: usize| {
        (0..len)
            .map(|place| ALPHABET[n / 4_usize.pow(place) % 4])
            .collect()
    };
    (0..=4)
        .flat_map(|len| (0..4_usize.pow(len)).map(move |n| spell(len, n)))
        .collect()
}

pub(crate) fn random_set(rng: &mut fastrand::Rng) -> RangeSet {
    let key = |rng: &mut fastrand::Rng| -> Vec<u8> {
        (0..rng.usize(..4))
            .map(|_| ALPHABET[rng.usize(..4)])
            .collect()
    };
    (0..rng.usize(..4))
        .map(|_| KeyRange::new(key(rng), (rng.u8(..6) > 0).then(|| key(rng))))
        .collect()
}
