//! A tool's answer as a result that every client accepts.

use rmcp::model::ContentBlock;
use serde_json::Value;

/// Beyond this, clients cut a result in the middle of its JSON, or refuse it.
const MAX_CHARACTERS: usize = 40_000;
/// Room for the note that says that texts were cut.
const NOTE_CHARACTERS: usize = 200;
/// Ids, cursors, times and hashes are shorter, and so are never cut.
const MIN_TEXT_CHARACTERS: usize = 256;

/// Lists end early by themselves. Any other answer that is too large has its longest texts cut.
pub fn content(json: &[u8]) -> Vec<ContentBlock> {
    let json = String::from_utf8_lossy(json);
    let is_large = json.len() > MAX_CHARACTERS && json.chars().count() > MAX_CHARACTERS;
    match is_large.then(|| cut_to_fit(&json)).flatten() {
        Some((json, length)) => vec![
            ContentBlock::text(json),
            ContentBlock::text(format!(
                "This result was too large, so each text over {length} characters is cut, and ends \
                 in […]. The same operation over REST gives them whole."
            )),
        ],
        None => vec![ContentBlock::text(json)],
    }
}

/// The JSON with the length that its texts were cut to, or `None` if that is not enough.
fn cut_to_fit(json: &str) -> Option<(String, usize)> {
    let mut answer: Value = serde_json::from_str(json).ok()?;
    let room = MAX_CHARACTERS - NOTE_CHARACTERS;
    let mut length = room;
    while length > MIN_TEXT_CHARACTERS {
        length = (length * 7 / 8).max(MIN_TEXT_CHARACTERS);
        if cut_texts(&mut answer, length) {
            let json = answer.to_string();
            if json.chars().count() <= room {
                return Some((json, length));
            }
        }
    }
    None
}

/// Returns whether any text was longer.
fn cut_texts(value: &mut Value, length: usize) -> bool {
    let cut_one = |was_cut, value| cut_texts(value, length) | was_cut;
    match value {
        Value::Array(items) => items.iter_mut().fold(false, cut_one),
        Value::Object(members) => members.values_mut().fold(false, cut_one),
        Value::String(text) if text.len() > length => {
            let end = text.char_indices().nth(length).map(|(end, _)| end);
            end.inspect(|end| text.replace_range(*end.., "[…]")).is_some()
        }
        _ => false,
    }
}
