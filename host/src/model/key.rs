//! Bearer keys, and the hashes that stand for them everywhere but in their owner's hands.

use std::fmt;

use poem_openapi::registry::MetaSchema;
use rand::distr::{Alphanumeric, SampleString};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::scalar::schema;

pub const KEY_PREFIX: &str = "ac_";

/// 43 alphanumeric characters carry 256 bits.
pub fn generate_key() -> String {
    format!("{KEY_PREFIX}{}", Alphanumeric.sample_string(&mut rand::rng(), 43))
}

/// The SHA-256 of a key, written in hex.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct KeyHash([u8; 32]);

impl KeyHash {
    pub fn of(key: impl AsRef<[u8]>) -> Self {
        Self(Sha256::digest(key).into())
    }

    /// The hash that the caller chose, or else that of a new key, which is returned beside it.
    pub fn chosen_or_new(chosen: Option<Self>) -> (Self, Option<String>) {
        chosen.map(|hash| (hash, None)).unwrap_or_else(|| {
            let key = generate_key();
            (Self::of(&key), Some(key))
        })
    }
}

impl TryFrom<String> for KeyHash {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let bytes = hex::FromHex::from_hex(text);
        bytes.map(Self).map_err(|_| "must be the SHA-256 of your key, as 64 hex digits")
    }
}

impl From<KeyHash> for String {
    fn from(hash: KeyHash) -> Self {
        hex::encode(hash.0)
    }
}

impl fmt::Debug for KeyHash {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("KeyHash")
    }
}

schema!([] KeyHash, MetaSchema { pattern: Some("^[0-9a-fA-F]{64}$".into()), ..MetaSchema::new("string") });
