//! Encodes values as bytes that sort as the values do, and that can be joined into one index key.

use serde_json::{Number, Value};
use sha2::{Digest, Sha256};

pub const NULL: u8 = 1;
const FALSE: u8 = 2;
const TRUE: u8 = 3;
const NUMBER: u8 = 4;
const TEXT: u8 = 5;
/// Above the first byte of every encoded value.
const END: u8 = u8::MAX;

/// Longer text is cut here and ends in its hash, which keeps equality and bounds an entry's size.
const MAX_TEXT_BYTES: usize = 256;

/// Objects and arrays have no order, and count as null.
pub fn push_value(bytes: &mut Vec<u8>, value: &Value) {
    match value {
        Value::Null | Value::Array(_) | Value::Object(_) => bytes.push(NULL),
        Value::Bool(flag) => bytes.push(if *flag { TRUE } else { FALSE }),
        Value::Number(number) => push_number(bytes, number),
        Value::String(text) => push_text(bytes, text),
    }
}

/// A document's key: a decimal integer sorts by its value.
pub fn key(key: &str) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(16 + key.len());
    match key.parse::<u64>() {
        Ok(id) if itoa::Buffer::new().format(id) == key => push_number(&mut bytes, &id.into()),
        _ => push_text(&mut bytes, key),
    }
    bytes
}

/// The range of the keys that start with this text.
pub fn keys_starting_with(prefix: &str) -> std::ops::Range<Vec<u8>> {
    let start: Vec<u8> = [TEXT].into_iter().chain(prefix.bytes().map(|byte| byte + 1)).collect();
    start.clone()..end_of(&start)
}

/// A bound above everything that starts with these whole values.
pub fn end_of(values: &[u8]) -> Vec<u8> {
    [values, &[END]].concat()
}

/// Whether the bytes are one or more whole values.
pub fn is_encoded(mut bytes: &[u8]) -> bool {
    loop {
        let length = match bytes.first() {
            Some(&(NULL | FALSE | TRUE)) => Some(1),
            Some(&NUMBER) => Some(11),
            Some(&TEXT) => memchr::memchr(0, bytes).map(|end| end + 1),
            _ => None,
        };
        match length.and_then(|length| bytes.get(length..)) {
            Some([]) => return true,
            Some(rest) => bytes = rest,
            None => return false,
        }
    }
}

fn push_number(bytes: &mut Vec<u8>, number: &Number) {
    // Adding zero turns -0 into 0.
    let float = number.as_f64().unwrap_or_default() + 0.0;
    // Floats sort as their bits do once a positive one has its sign bit set, and a negative one has
    // every bit flipped.
    let bits = if float < 0.0 { !float.to_bits() } else { float.to_bits() | 1 << 63 };
    // A float rounds a 64-bit integer by at most 1,024, and the remainder tells neighbours apart.
    let remainder = number.as_i128().map_or(0, |exact| exact - float as i128);
    bytes.push(NUMBER);
    bytes.extend(bits.to_be_bytes());
    bytes.extend(((remainder + 0x8000) as u16).to_be_bytes());
}

pub fn push_text(bytes: &mut Vec<u8>, text: &str) {
    bytes.push(TEXT);
    // UTF-8 has no byte above 0xF4, so adding one frees zero to end the text.
    bytes.extend(text.bytes().take(MAX_TEXT_BYTES).map(|byte| byte + 1));
    if text.len() > MAX_TEXT_BYTES {
        bytes.extend(hex::encode(Sha256::digest(text)).bytes());
    }
    bytes.push(0);
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn encoded_values_sort_as_the_reference_says() {
        let ascending = json!([
            null,
            false,
            true,
            i64::MIN,
            i64::MIN + 1,
            -1.5,
            -1,
            0,
            0.5,
            2,
            10,
            u64::MAX - 1,
            u64::MAX,
            "",
            "\0",
            "a",
            "a\0",
            "ab",
            "z".repeat(256),
            "z".repeat(257),
            "é"
        ]);
        let encode = |value| {
            let mut bytes = Vec::new();
            push_value(&mut bytes, value);
            bytes
        };
        for pair in ascending.as_array().unwrap().windows(2) {
            assert!(end_of(&encode(&pair[0])) < encode(&pair[1]), "{pair:?}");
        }
        assert!(["2", "10", "+1", "02", "a"].map(key).is_sorted_by(|low, high| low < high));
    }
}
