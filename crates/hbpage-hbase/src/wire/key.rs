//! Turns any byte string into a bound that HBase accepts.

use super::cell::MAX_KEY;

/// The least storable key at or after `bound`, or `None` if there is none.
///
/// No stored key lies between the two, so it serves as an inclusive start and as an exclusive end.
pub(crate) fn storable(bound: &[u8]) -> Option<Vec<u8>> {
    if bound.len() <= MAX_KEY {
        return Some(bound.to_vec());
    }
    let last = bound[..MAX_KEY].iter().rposition(|&byte| byte != 0xFF)?;
    let mut next = bound[..=last].to_vec();
    next[last] += 1;
    Some(next)
}

/// The key that directly follows `key`.
pub(crate) fn after(key: &[u8]) -> Vec<u8> {
    [key, &[0]].concat()
}

/// A key shortly before `key`, or the empty key.
///
/// Servers before 1.4 cannot include a reversed scan's stop row, so the scan stops here instead.
/// Keys may lie in between, and the caller drops them.
pub(crate) fn shortly_before(key: &[u8]) -> Vec<u8> {
    const PADDING: usize = 16;
    let mut before = key.to_vec();
    if let Some(last @ 1..) = before.pop() {
        before.push(last - 1);
        before.resize((key.len() + PADDING).min(MAX_KEY), 0xFF);
    }
    before
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlong_bounds_move_up_to_the_next_storable_key() {
        let mut longest = vec![0xFF; MAX_KEY];
        assert_eq!(storable(&longest), Some(longest.clone()));
        assert_eq!(storable(&after(&longest)), None);
        longest[1] = 7;
        assert_eq!(storable(&after(&longest)), Some(vec![0xFF, 8]));
    }

    #[test]
    fn the_key_before_is_lower_and_storable() {
        assert_eq!(shortly_before(b"a\0"), b"a");
        assert_eq!(shortly_before(b""), b"");
        for key in [&b"b"[..], b"a\x01", &[9; MAX_KEY]] {
            let before = shortly_before(key);
            assert!(before.as_slice() < key && before.len() <= MAX_KEY);
        }
    }
}
