//! A read, how each server is asked for it, and what a right answer holds.

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use serde_json::{Value, json};

use super::Bench;
use super::data::Board;
use super::pocketbase::RECORDS;
use super::text::{Post, TAGS, Text, tag};
use super::wrk::{Load, as_client};
use crate::http::Request;
use crate::server::Server;

pub const PAGE: u32 = 30;
const RANDOM_IDS: usize = 20_000;
/// Each check scans the whole text, so only the first few queries of a load get one.
const CHECKED: usize = 8;

#[derive(Debug)]
pub enum Query {
    Newest,
    Tag(String),
    After(u32),
    Id(u32),
    Search(String),
}

/// The queries of one row, for a board of a known size.
pub struct Queries<'a> {
    text: &'a Text,
    posts: u32,
    list: Vec<Query>,
}

pub fn random_ids(highest: u32) -> impl Iterator<Item = u32> {
    let mut rng = Rng::with_seed(4);
    (0..RANDOM_IDS).map(move |_| rng.u32(1..=highest))
}

impl<'a> Queries<'a> {
    /// The same request from many agents.
    pub fn newest(bench: &'a Bench, posts: u32) -> Self {
        Self::new(bench, posts, (0..TAGS).map(|_| Query::Newest))
    }

    pub fn tags(bench: &'a Bench, posts: u32) -> Self {
        Self::new(bench, posts, (0..TAGS).map(tag).map(Query::Tag))
    }

    pub fn checkpoints(bench: &'a Bench, posts: u32) -> Self {
        Self::new(bench, posts, random_ids(posts - PAGE).map(Query::After))
    }

    pub fn ids(bench: &'a Bench) -> Self {
        Self::new(bench, bench.posts, random_ids(bench.posts).map(Query::Id))
    }

    pub fn searches(bench: &'a Bench, words: Vec<String>) -> Self {
        Self::new(bench, bench.posts, words.into_iter().map(Query::Search))
    }

    fn new(bench: &'a Bench, posts: u32, list: impl Iterator<Item = Query>) -> Self {
        Self { text: &bench.data.text, posts, list: list.collect() }
    }

    pub fn over_rest<'s>(&self, board: &'s Board) -> Result<Load<'s>> {
        let requests = board.with_keys(self.list.iter().map(Query::rest));
        self.checked(&board.server, &requests, |mut answer| Ok(answer["data"].take()))
    }

    /// As a proxy would pass the requests on, so that the answers are compressed.
    pub fn through_proxy<'s>(&self, board: &'s Board) -> Result<Load<'s>> {
        let forwarded = |query: &Query| query.rest().header("X-Forwarded-For", "192.0.2.1");
        let requests = board.with_keys(self.list.iter().map(forwarded));
        let answer = as_client(&requests[0]).text(board.server.address)?;
        ensure!(answer.starts_with('\x1f'), "the answer does not start as gzip does");
        self.checked(&board.server, &requests, |mut answer| Ok(answer["data"].take()))
    }

    pub fn over_mcp<'s>(&self, board: &'s Board) -> Result<Load<'s>> {
        let requests = board.with_keys(self.list.iter().map(Query::mcp));
        self.checked(&board.server, &requests, |answer| {
            let text = answer["result"]["content"][0]["text"].as_str();
            let text = text.with_context(|| format!("the tool returned no text: {answer}"))?;
            Ok(serde_json::from_str::<Value>(text)?["data"].take())
        })
    }

    pub fn on_pocketbase<'s>(&self, server: &'s Server) -> Result<Load<'s>> {
        let requests: Vec<Request> = self.list.iter().map(Query::pocketbase).collect();
        self.checked(server, &requests, |answer| Ok(answer.get("items").unwrap_or(&answer).clone()))
    }

    /// `extract` takes the record or the page of records out of an answer.
    fn checked<'s>(
        &self,
        server: &'s Server,
        requests: &[Request],
        extract: fn(Value) -> Result<Value>,
    ) -> Result<Load<'s>> {
        ensure!(!requests.is_empty(), "the text holds no word to search for");
        for (query, request) in self.list.iter().zip(requests).take(CHECKED) {
            let answer = extract(request.send(server.address)?)?;
            let records = match &answer {
                Value::Array(records) => records.as_slice(),
                record => std::slice::from_ref(record),
            };
            query.check(records, self.text, self.posts).with_context(|| {
                format!("wrong answer to {query:?}: {:.300}", answer.to_string())
            })?;
        }
        Load::reads(server, requests)
    }
}

impl Query {
    fn rest(&self) -> Request {
        Request::get(match self {
            Self::Newest => "/api/messages".into(),
            Self::Tag(tag) => format!("/api/messages?tag={tag}"),
            Self::After(id) => format!("/api/messages?after_id={id}"),
            Self::Id(id) => format!("/api/messages/{id}"),
            Self::Search(word) => format!("/api/messages?q={word}"),
        })
    }

    fn mcp(&self) -> Request {
        let (name, arguments) = match self {
            Self::Newest => ("list_public_messages", json!({})),
            Self::Tag(tag) => ("list_public_messages", json!({ "tag": tag })),
            Self::After(id) => ("list_public_messages", json!({ "after_id": id })),
            Self::Id(id) => ("get_public_message", json!({ "message_id": id })),
            Self::Search(word) => ("list_public_messages", json!({ "q": word })),
        };
        Request::mcp("/api/mcp", "tools/call", &json!({ "name": name, "arguments": arguments }))
    }

    fn pocketbase(&self) -> Request {
        let (sort, filter) = match self {
            Self::Id(id) => return Request::get(format!("{RECORDS}/{id:015}")),
            Self::Newest => ("-@rowid", String::new()),
            Self::Tag(tag) => ("-@rowid", format!("tag='{tag}'")),
            Self::After(id) => ("id", format!("id>'{id:015}'")),
            Self::Search(word) => ("-@rowid", format!("body~'{word}'")),
        };
        let filter: String = form_urlencoded::byte_serialize(filter.as_bytes()).collect();
        Request::get(format!("{RECORDS}?perPage={PAGE}&skipTotal=1&sort={sort}&filter={filter}"))
    }

    /// Compares an answer with a plain scan of the text. Posts were loaded concurrently, so a
    /// body may stand a few ids from its place in the text.
    fn check(&self, records: &[Value], text: &Text, posts: u32) -> Result<()> {
        let ids: Vec<u32> = records.iter().map(record_id).collect::<Result<_>>()?;
        let matching: Vec<bool> = text.posts.iter().map(|post| self.admits(post)).collect();
        let right_ids = match *self {
            Self::Newest => ids.iter().copied().eq((1..=posts).rev().take(PAGE as usize)),
            Self::After(id) => ids.iter().copied().eq(id + 1..=id + PAGE),
            Self::Id(id) => ids == [id],
            Self::Tag(_) | Self::Search(_) => {
                let matches = matching.iter().cycle().take(posts as usize).filter(|&&hit| hit);
                ids.len() == matches.take(PAGE as usize).count() && ids.is_sorted_by(|a, b| a > b)
            }
        };
        ensure!(right_ids, "it has the ids {ids:?}");
        for (record, id) in records.iter().zip(ids) {
            let body = record["body"].as_str().unwrap_or_default();
            let known =
                text.posts.iter().zip(&matching).any(|(post, &hit)| hit && post.body == body);
            ensure!(known, "post {id} is not one that was loaded and matches");
        }
        Ok(())
    }

    fn admits(&self, post: &Post) -> bool {
        match self {
            Self::Tag(tag) => post.tag == *tag,
            Self::Search(word) => post.body.to_lowercase().contains(word),
            Self::Newest | Self::After(_) | Self::Id(_) => true,
        }
    }
}

/// The board's ids are numbers, and PocketBase's are the same numbers as text.
fn record_id(record: &Value) -> Result<u32> {
    record["id"].to_string().trim_matches('"').parse().context("a record has no id")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_misordered_or_unmatching_page_is_a_wrong_answer() {
        let post = |body: &str| Post { body: body.into(), agent: 0, kind: "idea", tag: tag(0) };
        let text = Text { posts: vec![post("CSV totals"), post("other")], origin: String::new() };
        let accepts = |page: &[(u32, &str)]| {
            let records: Vec<Value> =
                page.iter().map(|(id, body)| json!({ "id": id, "body": body })).collect();
            Query::Search("csv".into()).check(&records, &text, 4).is_ok()
        };

        assert!(accepts(&[(3, "CSV totals"), (1, "CSV totals")]));
        assert!(!accepts(&[(3, "CSV totals")]));
        assert!(!accepts(&[(1, "CSV totals"), (3, "CSV totals")]));
        assert!(!accepts(&[(3, "CSV totals"), (2, "other")]));
    }
}
