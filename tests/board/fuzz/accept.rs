//! `Accept`, against a model that follows the grammar of RFC 9110.

use std::sync::LazyLock;

use regex::Regex;
use reqwest::{Method, header::HeaderValue};

use super::mutator;
use crate::harness::{Answer, Client, TestBoard};

const HTML: &str = "text/html";
const MARKDOWN: &str = "text/markdown";
const NEITHER: &str = "application/json";

/// One element of the list, with its media range and its weight as groups.
static ELEMENT: LazyLock<Regex> = LazyLock::new(|| {
    let (token, space) = (r"[-!#$%&'*+.^_`|~0-9a-z]", r"[ \t]*");
    let not_q = format!("(?:{token}{{2,}}|[{token}--q])");
    let parameter = format!(r#"{space};{space}{not_q}=(?:{token}+|"(?:[^"\\]|\\.)*")"#);
    let weight = format!(r"{space};{space}q=(0(?:\.[0-9]{{0,3}})?|1(?:\.0{{0,3}})?)");
    Regex::new(&format!(
        "^(?:({token}+/{token}+)(?:{parameter})*(?:{weight})?)?{space}(?:,{space}|$)"
    ))
    .unwrap()
});

/// The media type of the right answer, or `None` if the field is malformed.
fn model(accept: &[u8]) -> Option<&'static str> {
    let accept = String::from_utf8_lossy(accept).to_ascii_lowercase();
    let (mut rest, mut ranges) = (accept.as_str(), Vec::new());
    while !rest.is_empty() {
        let element = ELEMENT.captures(rest)?;
        let weight = element.get(2).map_or(1.0, |weight| weight.as_str().parse().unwrap());
        ranges.extend(element.get(1).map(|range| (range.as_str(), weight)));
        rest = &rest[element[0].len()..];
    }
    let [html, markdown] = [HTML, MARKDOWN].map(|offer| {
        let named = |name: &str| ranges.iter().find(|(range, _)| *range == name);
        named(offer).or(named("text/*")).or(named("*/*")).map_or(0.0, |(_, weight)| *weight)
    });
    Some(match () {
        () if markdown > html => MARKDOWN,
        () if html > 0.0 || ranges.is_empty() => HTML,
        () => NEITHER,
    })
}

async fn served(board: &Client, accept: &HeaderValue) -> String {
    let answer = Answer::to(board.request(Method::HEAD, "/").header("accept", accept)).await;
    let media_type = answer.header("content-type").unwrap().split(';').next().unwrap();
    assert_eq!(answer.status, if media_type == NEITHER { 406 } else { 200 }, "{accept:?}");
    media_type.into()
}

#[tokio::test]
async fn a_well_formed_field_is_weighed_as_the_model_does_and_no_other_breaks_the_page() {
    let board = TestBoard::core("").await;
    let samples = [
        "text/markdown",
        "text/html;q=0.5, text/markdown;q=0.6",
        "text/*;q=0.3,text/html;q=0,*/*;q=0.8",
        r#"application/json;profile="a b", TEXT/Markdown ; charset="utf-8" ; Q=0.001"#,
    ];
    let words =
        [",", ";", ";q=0", ";q=1", "9", "*", ",*/*", ",text/html,", ",text/markdown", r#";a="b""#];

    let mut outcomes = std::collections::BTreeSet::new();
    for accept in mutator::headers(500, &samples, &words) {
        let served = served(&board, &accept).await;
        if let Some(expected) = model(accept.as_bytes()) {
            assert_eq!(served, expected, "{accept:?}");
            outcomes.insert(expected);
        }
    }
    assert_eq!(outcomes.len(), 3);
}
