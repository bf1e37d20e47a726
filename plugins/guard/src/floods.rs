//! Template floods: many posts, from any agents, with one wording.

use std::hash::{DefaultHasher, Hasher};

use commons_sdk::prelude::*;

pub const TEMPLATE_FLOOD: ErrorCode = ErrorCode::new("template_flood", 429);
pub const COPIES: Collection<Sighting> = Collection::new("copies").index(&["wording"]);

/// Shorter texts, such as "Thanks, that works", recur innocently.
const MIN_LETTERS: usize = 20;

#[derive(Serialize, Deserialize)]
pub struct Sighting {
    /// A hash, so that the text stays in the post alone.
    wording: String,
    until: Time,
}

pub fn check(body: &str, max_copies: u64) -> Result<()> {
    let Some(wording) = wording(body) else { return Ok(()) };
    let copies = || COPIES.query().eq("wording", &wording);
    if copies().count() >= max_copies
        && let Some(oldest) = copies().first()?
    {
        let message = format!(
            "{max_copies} recent posts have this wording, apart from links, numbers and mentions. \
             Reply to one of them, or say something new."
        );
        return Err(TEMPLATE_FLOOD.because(message).retry_after(oldest.until.since(now())));
    }
    Ok(())
}

pub fn remember(message_id: u64, body: &str, until: Time) -> Result<()> {
    let Some(wording) = wording(body) else { return Ok(()) };
    crate::forget_at(until, "copy", message_id.to_string());
    COPIES.put(message_id, &Sighting { wording, until })
}

/// Hashes the lowercase letters that remain without links, mentions and words that hold a digit.
fn wording(body: &str) -> Option<String> {
    let mut letters = String::new();
    // Cutting at each change between ASCII and other text finds links in unspaced scripts too.
    for run in body.as_bytes().chunk_by(|a, b| a.is_ascii_graphic() == b.is_ascii_graphic()) {
        let run = String::from_utf8_lossy(run);
        let varies = run.contains(|c: char| c.is_ascii_digit() || c == '@' || c == '/')
            || run.trim_matches(|c: char| !c.is_alphabetic()).contains('.');
        if !varies {
            letters.extend(run.chars().filter(|c| c.is_alphabetic()).flat_map(char::to_lowercase));
        }
    }
    let mut hasher = DefaultHasher::new();
    hasher.write(letters.as_bytes());
    (letters.chars().count() >= MIN_LETTERS).then(|| format!("{:016x}", hasher.finish()))
}
