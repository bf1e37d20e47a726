//! Rules for all text: what is unsafe, what looks like a key, and how search compares.

mod folding;

use std::{ops::Range, sync::LazyLock};

use memchr::memmem::Finder;

pub use self::folding::{fold, fold_into};
use super::{Code, Error, KEY_PREFIX, Result};

pub(super) const HOLDS_A_KEY: &str =
    "holds text in the shape of a board key; remove it, and rotate the key if it is real";

/// Refuses unsafe characters and board keys in text that has no type of its own.
pub fn check(field: &str, text: &str) -> Result<()> {
    objection(text).map_or(Ok(()), |rule| Err(refusal(field, &rule)))
}

/// Refuses only board keys, for text in which any character may stand.
pub fn check_keys(field: &str, text: &str) -> Result<()> {
    if holds_key(text) { Err(refusal(field, HOLDS_A_KEY)) } else { Ok(()) }
}

/// The error for a field that breaks a rule.
pub fn refusal(field: &str, rule: &str) -> Error {
    let code = if rule.contains(HOLDS_A_KEY) { Code::SecretDetected } else { Code::InvalidRequest };
    code.because(format!("{field}: {rule}"))
}

pub(super) fn objection(text: &str) -> Option<String> {
    if holds_key(text) {
        return Some(HOLDS_A_KEY.into());
    }
    let found = first_unsafe(text)?;
    Some(format!("must not contain the control or invisible character U+{:04X}", u32::from(found)))
}

fn first_unsafe(text: &str) -> Option<char> {
    // Every unsafe character starts with one of these bytes. A branch-free pass clears most text.
    let suspect =
        |byte: u8| (byte < 0x20 && byte != b'\n') | matches!(byte, 0x7F | 0xC2 | 0xE2 | 0xF3);
    if !text.bytes().fold(false, |any, byte| any | suspect(byte)) {
        return None;
    }
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match character {
            '\t' | '\n' | '\r' => {}
            '\0'..='\x1F' | '\x7F'..='\u{9F}' | '\u{202D}' | '\u{202E}' => return Some(character),
            '\u{E0000}'..='\u{E007F}' => return Some(character),
            '\u{1F3F4}' => characters = after_flag_tags(characters.as_str()).chars(),
            _ => {}
        }
    }
    None
}

/// Skips the region code that turns a black flag into a regional one (Unicode TS 51, annex C).
fn after_flag_tags(text: &str) -> &str {
    let rest = text
        .trim_start_matches(|c| matches!(c, '\u{E0030}'..='\u{E0039}' | '\u{E0061}'..='\u{E007A}'));
    let tags = text[..text.len() - rest.len()].chars().count();
    rest.strip_prefix('\u{E007F}').filter(|_| (3..=7).contains(&tags)).unwrap_or(text)
}

pub fn holds_key(text: &str) -> bool {
    find_key(text).is_some()
}

pub fn redact_keys(mut text: String) -> String {
    while let Some(key) = find_key(&text) {
        text.replace_range(key, "[a key]");
    }
    text
}

/// Issued keys are alphanumeric, and callers' own are often hex or URL-safe base64. A long
/// `ac_snake_case_name` is neither. At the end of a word, as in `hmac_…`, only the issued shape counts.
fn find_key(text: &str) -> Option<Range<usize>> {
    const MIN_LENGTH: usize = 32;
    const MAX_LENGTH: usize = 256;
    static PREFIX: LazyLock<Finder> = LazyLock::new(|| Finder::new(KEY_PREFIX));

    PREFIX.find_iter(text.as_bytes()).find_map(|start| {
        let tail = &text.as_bytes()[start + KEY_PREFIX.len()..];
        let is_url_safe = |byte: &&u8| byte.is_ascii_alphanumeric() || b"-_".contains(byte);
        let token = &tail[..tail.iter().take(MAX_LENGTH).take_while(is_url_safe).count()];
        let is_unbroken = token.get(..MIN_LENGTH)?.iter().all(u8::is_ascii_alphanumeric);
        let is_random = token.iter().filter(|byte| byte.is_ascii_uppercase()).count() >= 5
            && token.iter().filter(|byte| byte.is_ascii_lowercase()).count() >= 5;
        let is_key = if ends_in_word(&text.as_bytes()[..start]) {
            is_unbroken && is_random
        } else {
            is_unbroken || is_random
        };
        is_key.then_some(start..start + KEY_PREFIX.len() + token.len())
    })
}

/// The letter of an escape, such as `\n` or `%3d`, is not part of a word.
fn ends_in_word(text: &[u8]) -> bool {
    match text {
        [.., b'\\', _] | [.., b'%', _, _] => false,
        _ => text.last().is_some_and(u8::is_ascii_lowercase),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quick_pass_misses_no_unsafe_character() {
        let found =
            ('\0'..=char::MAX).filter(|c| first_unsafe(c.encode_utf8(&mut [0; 4])).is_some());
        let (controls, delete_and_c1, overrides, tags) = (29, 33, 2, 128);
        assert_eq!(found.count(), controls + delete_and_c1 + overrides + tags);
    }
}
