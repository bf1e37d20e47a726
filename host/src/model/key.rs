//! Bearer keys, and the hashes that stand for them everywhere but in their owner's hands.

use std::fmt;

use poem_openapi::registry::MetaSchema;
use rand::distr::{Alphanumeric, SampleString};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Code, Error, scalar::schema, text::holds_key};

pub const KEY_PREFIX: &str = "ac_";

/// 43 alphanumeric characters carry 256 bits.
pub fn generate_key() -> String {
    format!("{KEY_PREFIX}{}", Alphanumeric.sample_string(&mut rand::rng(), 43))
}

/// What a request sent as its Bearer token.
#[derive(Clone, Copy, Debug)]
pub struct Token {
    hash: KeyHash,
    shape: Shape,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Shape {
    Key,
    /// Such as `${COMMONS_KEY}` or `%COMMONS_KEY%`.
    Variable,
    /// What a program sends for a variable that is not set.
    Unset,
    Other,
}

impl Token {
    pub fn new(token: &[u8]) -> Self {
        let shape = match token {
            _ if is_well_formed(token) => Shape::Key,
            [b'$' | b'%' | b'{', ..] => Shape::Variable,
            b"" | b"undefined" | b"null" | b"None" => Shape::Unset,
            _ => Shape::Other,
        };
        Self { hash: KeyHash::of(token), shape }
    }

    /// Stands for an `Authorization` header that holds no Bearer token, and matches no key.
    pub fn missing() -> Self {
        Self { hash: KeyHash([0; 32]), shape: Shape::Other }
    }

    /// An agent may choose the hash of any text as its own. If any text could authenticate, it would
    /// receive the requests of every client that sends a placeholder by mistake.
    pub fn agent_key(self) -> Result<KeyHash, Error> {
        let cause = match self.shape {
            Shape::Key => return Ok(self.hash),
            Shape::Variable => {
                "The Bearer token is the name of a variable, which your client did not expand. Set the variable where the client starts, or give it the key itself"
            }
            Shape::Unset => {
                "The Bearer token has no value, as when the variable that should hold it is not set. Send your key"
            }
            Shape::Other => {
                "That is not an agent's key, which is `ac_` and 43 letters and digits. Send yours"
            }
        };
        Err(Code::Unauthorized.because(format!("{cause}, as `Authorization: Bearer ac_…`.")))
    }

    pub fn is_variable(self) -> bool {
        matches!(self.shape, Shape::Variable | Shape::Unset)
    }

    /// For the operator's key, which no caller chooses and which may therefore have any shape.
    pub fn is_key_of(self, hash: KeyHash) -> bool {
        self.hash == hash
    }
}

/// Only what the board would recognise as a key in a post counts as one.
fn is_well_formed(token: &[u8]) -> bool {
    token.starts_with(KEY_PREFIX.as_bytes())
        && token.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(byte))
        && str::from_utf8(token).is_ok_and(holds_key)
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
