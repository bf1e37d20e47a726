//! How the board orders keys and indexed values, and how its search compares text.

use caseless::Caseless;
use serde::{Deserialize, Serialize};
use serde_json::{Number, Value};
use sha2::{Digest, Sha256};
use unicode_normalization::UnicodeNormalization;

/// Longer text is ordered by this many bytes, and then by its hash.
const MAX_ORDERED_TEXT: usize = 256;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Rank {
    Null,
    Boolean(bool),
    /// The nearest float, as bits that sort as it does, and how far an integer is from that.
    Number(u64, i64),
    Text(Vec<u8>),
}

impl Rank {
    pub fn of_key(key: &str) -> Self {
        match key.parse::<u64>() {
            Ok(id) if id.to_string() == key => Self::of_number(&id.into()),
            _ => Self::of_text(key),
        }
    }

    /// Objects and arrays have no order, and count as null.
    pub fn of_value(value: &Value) -> Self {
        match value {
            Value::Null | Value::Array(_) | Value::Object(_) => Self::Null,
            Value::Bool(flag) => Self::Boolean(*flag),
            Value::Number(number) => Self::of_number(number),
            Value::String(text) => Self::of_text(text),
        }
    }

    fn of_number(number: &Number) -> Self {
        // Adding zero turns -0 into 0.
        let float = number.as_f64().unwrap_or_default() + 0.0;
        let bits = if float < 0.0 { !float.to_bits() } else { float.to_bits() | 1 << 63 };
        Self::Number(bits, number.as_i128().map_or(0, |exact| exact - float as i128) as i64)
    }

    fn of_text(text: &str) -> Self {
        let mut bytes = Vec::from_iter(text.bytes().take(MAX_ORDERED_TEXT));
        if text.len() > MAX_ORDERED_TEXT {
            bytes.extend(Sha256::digest(text));
        }
        Self::Text(bytes)
    }
}

pub(super) fn fold(text: &str) -> String {
    text.nfd().default_case_fold().nfc().collect()
}
