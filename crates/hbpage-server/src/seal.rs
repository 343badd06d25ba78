//! Encrypts a cursor that may hold the key of somebody else's row.

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use chacha20poly1305::aead::{Aead, Generate};
use chacha20poly1305::{Key, KeyInit, XChaCha20Poly1305, XNonce};
use sha2::{Digest, Sha256};

use crate::Token;
use crate::problem::{Code, Problem};

/// Begins a sealed cursor, and gives its format's version. No plain cursor holds a `~`.
const SEALED: &str = "~1";

/// For a server with no token.
static OWN_KEY: LazyLock<Key> = LazyLock::new(Key::generate);

/// The last token seals and any opens, so cursors pass between servers and outlive a rotation.
pub(crate) struct Seal(Vec<XChaCha20Poly1305>);

impl Seal {
    pub(crate) fn new(tokens: &[Token]) -> Self {
        let key = |token: &Token| Sha256::digest(format!("hbpage cursor key {}", token.secret));
        let keys = tokens.iter().rev().map(key).chain([*OWN_KEY]);
        Self(keys.map(|key| XChaCha20Poly1305::new(&key)).collect())
    }

    pub(crate) fn close(&self, cursor: &str) -> Result<String, Problem> {
        let nonce = XNonce::generate();
        let sealed = (self.0[0].encrypt(&nonce, cursor.as_bytes()))
            .map_err(|_| Problem::new(Code::Internal, "cannot seal the cursor"))?;
        let token = URL_SAFE_NO_PAD.encode([&nonce[..], &sealed].concat());
        Ok(format!("{SEALED}{token}"))
    }

    /// The cursor inside a sealed one, or `None` if this one is plain.
    pub(crate) fn open(&self, cursor: &str) -> Result<Option<String>, Problem> {
        let open = |token: &str| {
            let bytes = URL_SAFE_NO_PAD.decode(token).ok()?;
            let (nonce, sealed) = bytes.split_first_chunk::<24>()?;
            let nonce = XNonce::from(*nonce);
            String::from_utf8(
                self.0
                    .iter()
                    .find_map(|it| it.decrypt(&nonce, sealed).ok())?,
            )
            .ok()
        };
        let refusal = || {
            let detail = "the cursor is damaged, or another server made it; \
                          start again from the first page";
            Problem::new(Code::InvalidCursor, detail)
        };
        let token = cursor.strip_prefix(SEALED);
        token
            .map(|token| open(token).ok_or_else(refusal))
            .transpose()
    }
}
