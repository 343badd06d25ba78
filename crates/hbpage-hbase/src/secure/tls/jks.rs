//! Java's older key store format.
//!
//! It is a header, a list of keys and certificates, and a SHA-1 digest keyed by the password.

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA1_OUTPUT_LEN, digest};
use bytes::Buf;
use tokio_rustls::rustls::pki_types::CertificateDer;

use super::store::Store;

/// With the format's version, 2.
pub(super) const MAGIC: &[u8] = b"\xFE\xED\xFE\xED\0\0\0\x02";
const DIGEST_SALT: &[u8] = b"Mighty Aphrodite";
const PRIVATE_KEY: u32 = 1;

/// Gives `None` if the store is damaged or the password is wrong. As in Java, a store of
/// certificates alone can be read without its password.
pub(super) fn decode(bytes: &[u8], password: &str) -> Option<Store> {
    let password: Vec<u8> = password.encode_utf16().flat_map(u16::to_be_bytes).collect();
    let (content, check) = bytes.split_last_chunk()?;
    if !password.is_empty() && sha1(&[&password, DIGEST_SALT, content]) != *check {
        return None;
    }
    let rest = &mut content.strip_prefix(MAGIC)?;
    let mut store = Store::default();
    for _ in 0..rest.try_get_u32().ok()? {
        let kind = rest.try_get_u32().ok()?;
        let (_alias, _created) = (take_prefixed(rest, 2)?, rest.try_get_u64().ok()?);
        if kind == PRIVATE_KEY {
            let key = decrypt(take_prefixed(rest, 4)?, &password)?;
            let chain = (0..rest.try_get_u32().ok()?).map(|_| take_certificate(rest));
            store.add_key(chain.collect::<Option<_>>()?, key);
        } else {
            store.certificates.push(take_certificate(rest)?);
        }
    }
    Some(store)
}

/// The input is DER, `SEQUENCE { algorithm, OCTET STRING }`. The string is a salt, the key under a
/// stream of chained digests, and a digest of the key.
fn decrypt(mut der: &[u8], password: &[u8]) -> Option<Vec<u8>> {
    let fields = &mut take_der(&mut der)?;
    let (_algorithm, protected) = (take_der(fields)?, take_der(fields)?);
    let (salt, protected) = protected.split_first_chunk()?;
    let (hidden, check) = protected.split_last_chunk()?;
    let blocks = std::iter::successors(Some(*salt), |last| Some(sha1(&[password, last])));
    let stream = blocks.skip(1).flatten();
    let key: Vec<u8> = hidden.iter().zip(stream).map(|(a, b)| a ^ b).collect();
    (sha1(&[password, &key]) == *check).then_some(key)
}

fn sha1(parts: &[&[u8]]) -> [u8; SHA1_OUTPUT_LEN] {
    let digest = digest(&SHA1_FOR_LEGACY_USE_ONLY, &parts.concat());
    digest.as_ref().try_into().expect("the length of SHA-1")
}

fn take_certificate(rest: &mut &[u8]) -> Option<CertificateDer<'static>> {
    let _type_name = take_prefixed(rest, 2)?;
    Some(take_prefixed(rest, 4)?.to_vec().into())
}

/// The content of one DER element.
fn take_der<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let [_tag, length] = rest.try_get_u16().ok()?.to_be_bytes();
    match length {
        ..=0x7F => rest.split_off(..usize::from(length)),
        0x81..=0x84 => take_prefixed(rest, usize::from(length & 0x7F)),
        _ => None,
    }
}

/// Bytes behind a big-endian length that is `width` bytes wide.
fn take_prefixed<'a>(rest: &mut &'a [u8], width: usize) -> Option<&'a [u8]> {
    let length = rest.try_get_uint(width).ok()?;
    rest.split_off(..usize::try_from(length).ok()?)
}
