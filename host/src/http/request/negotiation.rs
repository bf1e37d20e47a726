//! `Accept` and `Accept-Encoding`, as RFC 9110 weighs them.

use poem::http::{HeaderMap, HeaderName, header};

/// The offered media type that the client likes best, the earliest among equals. `None` means 406.
pub fn choose<'a>(headers: &HeaderMap, offers: &[&'a str]) -> Option<&'a str> {
    if preferences(headers, header::ACCEPT).next().is_none() {
        return offers.first().copied();
    }
    let weighed = offers.iter().map(|offer| {
        let family = format!("{}/*", offer.split('/').next().unwrap_or_default());
        (*offer, quality(headers, header::ACCEPT, &[offer, &family, "*/*"]))
    });
    let best = weighed.rev().max_by(|(_, a), (_, b)| a.total_cmp(b));
    best.filter(|(_, quality)| *quality > 0.0).map(|(offer, _)| offer)
}

pub fn accepts_gzip(headers: &HeaderMap) -> bool {
    headers.contains_key(header::ACCEPT_ENCODING)
        && quality(headers, header::ACCEPT_ENCODING, &["gzip", "*"]) > 0.0
}

/// The weight of the first of `ranges`, which go from specific to general, that the header names.
fn quality(headers: &HeaderMap, header_name: HeaderName, ranges: &[&str]) -> f32 {
    let weight = |range: &&str| {
        preferences(headers, header_name.clone())
            .find(|(name, _)| name.eq_ignore_ascii_case(range.as_bytes()))
    };
    ranges.iter().find_map(weight).map_or(0.0, |(_, weight)| weight)
}

/// Each name in the header with its weight. One whose weight is malformed is left out.
fn preferences(headers: &HeaderMap, header_name: HeaderName) -> impl Iterator<Item = (&[u8], f32)> {
    let lines = headers.get_all(header_name).into_iter();
    lines.flat_map(|line| split_outside_quotes(line.as_bytes(), b',')).filter_map(|item| {
        let mut parts = split_outside_quotes(item, b';');
        let name = parts.next().map(<[u8]>::trim_ascii).filter(|name| !name.is_empty())?;
        let mut parameters = parts.filter_map(|part| str::from_utf8(part).ok()?.split_once('='));
        let weight = parameters.find(|(name, _)| name.trim().eq_ignore_ascii_case("q"));
        let weight = weight.map_or(Some(1.0), |(_, weight)| weight.trim().parse().ok())?;
        (0.0..=1.0).contains(&weight).then_some((name, weight))
    })
}

/// A parameter's quoted value may hold any separator, and any byte above ASCII.
fn split_outside_quotes(text: &[u8], separator: u8) -> impl Iterator<Item = &[u8]> {
    let (mut is_quoted, mut is_escaped) = (false, false);
    text.split(move |&byte| {
        is_quoted ^= byte == b'"' && !is_escaped;
        is_escaped = is_quoted && byte == b'\\' && !is_escaped;
        byte == separator && !is_quoted
    })
}
