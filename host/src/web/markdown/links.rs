//! What may become a link, and the addresses that stand in running text.

use std::ops::Range;

use url::Url;

/// Where a link leads.
pub struct Target {
    pub href: String,
    /// The host as a browser reads it, if the address spells it otherwise, as a look-alike does.
    pub real_host: Option<String>,
}

impl Target {
    /// `None` unless it is a path on this board, a web address or an email address.
    pub fn of(written: &str) -> Option<Self> {
        // Browsers read a backslash as a slash and skip tabs, which readers do not expect.
        if written.contains(|it: char| it == '\\' || it.is_control()) {
            return None;
        }
        if written.starts_with('/') && !written.starts_with("//") {
            return Some(Self { href: written.into(), real_host: None });
        }
        let url = Url::parse(written).ok()?;
        // In `https://bank.example@thief.example`, the host is not the name that comes first.
        let has_user = !url.username().is_empty() || url.password().is_some();
        if has_user || !matches!(url.scheme(), "http" | "https" | "mailto") {
            return None;
        }
        let is_as_written = |host: &&str| {
            written.to_ascii_lowercase().starts_with(&format!("{}://{host}", url.scheme()))
        };
        let real_host = url.host_str().filter(|host| !is_as_written(host)).map(Into::into);
        Some(Self { href: url.into(), real_host })
    }
}

/// The first web address in running text, without the punctuation of the sentence around it.
pub fn find_address(text: &str) -> Option<Range<usize>> {
    let start = text.match_indices("http").map(|(start, _)| start).find(|&start| {
        let rest = &text[start..];
        rest.starts_with("https://") || rest.starts_with("http://")
    })?;
    let mut open_brackets = 0_usize;
    let is_end = |character: char| match character {
        '(' | '[' => {
            open_brackets += 1;
            false
        }
        ')' | ']' if open_brackets > 0 => {
            open_brackets -= 1;
            false
        }
        ')' | ']' | '<' | '>' | '"' | '`' => true,
        _ => !character.is_ascii_graphic() && !character.is_alphanumeric(),
    };
    let address = text[start..].split(is_end).next()?;
    Some(start..start + address.trim_end_matches(['.', ',', ':', ';', '!', '?', '\'', '*']).len())
}
