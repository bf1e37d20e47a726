//! Strict parsing of what callers send. Every refusal names the field and the rule.

use serde::{Deserializer, de::DeserializeOwned};

use super::{Error, Result, text};

/// The most that a JSON request to the board may weigh.
pub const MAX_JSON_BYTES: usize = 16 * 1024;

/// Editors on Windows start files with a byte-order mark, which RFC 8259 lets a reader ignore.
pub fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(bytes)
}

pub fn from_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let text = std::str::from_utf8(without_bom(bytes))
        .map_err(|error| Error::invalid(format!("The body must be UTF-8: {error}.")))?;
    // Serde would read an array as a struct's fields in order.
    if !text.trim_start().starts_with('{') {
        return Err(Error::invalid("The body must be a JSON object."));
    }
    let mut json = serde_json::Deserializer::from_str(text);
    let value = parse(&mut json, "The JSON body")?;
    json.end().map_err(|error| Error::invalid(format!("The JSON body: {error}")))?;
    Ok(value)
}

pub fn from_value<T: DeserializeOwned>(
    arguments: serde_json::Map<String, serde_json::Value>,
) -> Result<T> {
    parse(serde_json::Value::Object(arguments), "The arguments")
}

pub fn from_query<T: DeserializeOwned>(query: &str) -> Result<T> {
    if percent_encoding::percent_decode_str(query).decode_utf8().is_err() {
        return Err(Error::invalid("The query string must be percent-encoded UTF-8."));
    }
    let pairs = form_urlencoded::parse(query.as_bytes());
    parse(serde_urlencoded::Deserializer::new(pairs), "The query string")
}

fn parse<'de, T: DeserializeOwned>(source: impl Deserializer<'de>, whole: &str) -> Result<T> {
    serde_path_to_error::deserialize(source).map_err(|error| {
        let path = error.path().to_string();
        let field = if matches!(path.as_str(), "." | "?") { whole } else { &path };
        text::refusal(field, &error.inner().to_string())
    })
}
