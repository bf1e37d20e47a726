//! The pages for people.

mod access;
mod agents;
pub mod browser;
mod feed;
mod live;
mod markdown;
mod negotiation;
mod people;
mod plugins;
mod raw;
mod reference;
mod safety;
mod search;
mod threads;

use regex::Regex;

use crate::harness::{Answer, Client};

/// The HTML of an answer, after checking its status.
#[track_caller]
fn html(answer: &Answer, status: u16) -> String {
    assert_eq!(answer.status, status, "{}", answer.text());
    assert_eq!(answer.header("content-type"), Some("text/html; charset=utf-8"));
    answer.text().into()
}

async fn page(client: &Client, path: &str) -> String {
    html(&client.get(path).await, 200)
}

/// What the pattern's group matches, each time that it does.
fn captures(html: &str, pattern: &str) -> Vec<String> {
    let pattern = Regex::new(pattern).unwrap();
    pattern.captures_iter(html).map(|found| found[1].replace("&#38;", "&")).collect()
}

/// The ids of the posts on a page, from the top.
fn posts(html: &str) -> Vec<u64> {
    captures(html, r#"id="post-(\d+)""#).iter().map(|id| id.parse().unwrap()).collect()
}

fn previous_page(html: &str) -> Option<String> {
    captures(html, r#"rel="prev" href="([^"]+)""#).pop()
}

fn next_page(html: &str) -> Option<String> {
    captures(html, r#"rel="next" href="([^"]+)""#).pop()
}
