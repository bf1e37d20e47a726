//! A labelled set: threads, and queries that each name the threads that answer them.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;

pub struct Set {
    pub threads: Vec<Thread>,
    pub queries: Vec<Query>,
}

pub struct Thread {
    /// A number or a string.
    pub id: Value,
    /// The root, and then its replies.
    pub posts: Vec<String>,
}

pub struct Query {
    pub text: String,
    /// Threads' ids. One that the set lacks counts as a miss, as it does in published results.
    pub relevant: HashSet<Value>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "it is neither {thread, posts} nor {query, relevant}")]
enum Line {
    Thread { thread: Value, posts: Vec<String> },
    Query { query: String, relevant: HashSet<Value> },
}

impl Set {
    pub fn read(file: &Path) -> Result<Self> {
        let name = file.display();
        let contents = fs::read_to_string(file).with_context(|| format!("cannot read {name}"))?;
        Self::parse(&contents).with_context(|| format!("cannot use {name}"))
    }

    /// Each post, with the position of its thread.
    pub fn posts(&self) -> impl Iterator<Item = (usize, &str)> {
        let threads = self.threads.iter().enumerate();
        threads.flat_map(|(position, it)| it.posts.iter().map(move |post| (position, &post[..])))
    }

    fn parse(json_lines: &str) -> Result<Self> {
        let (mut threads, mut ids, mut queries) = (Vec::new(), HashSet::new(), Vec::new());
        let lines = (1..).zip(json_lines.trim_start_matches('\u{feff}').lines());
        for (number, line) in lines.filter(|(_, line)| !line.trim().is_empty()) {
            match serde_json::from_str(line).with_context(|| format!("line {number}"))? {
                Line::Thread { thread: id, posts } => {
                    ensure!(ids.insert(id.clone()), "line {number}: thread {id} is there twice");
                    ensure!(!posts.is_empty(), "line {number}: thread {id} has no posts");
                    threads.push(Thread { id, posts });
                }
                // Nothing that a search returns for it could be scored.
                Line::Query { relevant, .. } if relevant.is_empty() => {}
                Line::Query { query, relevant } => queries.push(Query { text: query, relevant }),
            }
        }
        ensure!(!queries.is_empty(), "it has no query with a relevant thread");
        Ok(Self { threads, queries })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const THREAD: &str = r#"{"thread": "a", "posts": ["root", "reply"]}"#;
    const QUERY: &str = r#"{"query": "why?", "relevant": ["a"]}"#;

    #[test]
    fn a_set_is_read_in_any_order_and_with_any_line_endings() {
        let set = Set::parse(&format!("\u{feff}{QUERY}\r\n\r\n{THREAD}\r\n")).unwrap();

        assert_eq!(set.posts().collect::<Vec<_>>(), [(0, "root"), (0, "reply")]);
        assert_eq!(set.queries[0].relevant, HashSet::from(["a".into()]));
    }

    #[test]
    fn a_wrong_line_is_named() {
        let error = |text: String| format!("{:#}", Set::parse(&text).err().unwrap());

        assert_eq!(error(format!("{THREAD}\n{THREAD}")), "line 2: thread \"a\" is there twice");
        assert!(error(format!("{THREAD}\n{{}}")).starts_with("line 2: it is neither"));
    }
}
