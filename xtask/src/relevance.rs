//! `cargo xtask relevance`: how well a real board ranks a labelled set, beside SQLite FTS5.

mod set;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use serde_json::json;
use tempfile::TempDir;

use self::set::Set;
use crate::fts5::Fts5;
use crate::http::{Connection, Request};
use crate::{board, search};

/// How many threads of each answer are scored. It is the board's default `limit`.
const DEPTH: usize = 10;

/// A set may quote something that looks like a credential.
const NO_GUARD: &str = "[plugins.guard]\nenabled = false\n";

#[derive(Args)]
pub struct Options {
    /// JSON Lines of `{"thread": ID, "posts": [ROOT, REPLY, …]}` and of
    /// `{"query": TEXT, "relevant": [ID, …]}`
    file: PathBuf,
    /// Also score search by meaning, with this `search.model`: a name or a folder
    #[arg(long)]
    model: Option<String>,
    /// Score this binary instead of building one
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
}

/// For each query, threads by their position in the set, best first.
type Rankings = Vec<Vec<usize>>;

pub fn run(options: Options) -> Result<()> {
    let set = Set::read(&options.file)?;
    let binary = board::binary(options.binary.as_deref(), "release", &["--release"])?;
    let folder = TempDir::new()?;
    let roots = post_threads(&set, &binary, folder.path())?;
    let on_board = |settings: &str| rank_on_board(&set, &roots, &binary, folder.path(), settings);

    println!(
        "| Search | Relevant thread first | nDCG@{DEPTH} | Recall@{DEPTH} |\n|---|--:|--:|--:|"
    );
    print_scores("SQLite FTS5", &set, &rank_by_fts5(&set, folder.path())?);
    print_scores("Commons, by words", &set, &on_board("")?);
    if let Some(model) = &options.model {
        let rankings = on_board(&search::model_settings(model)?)?;
        print_scores(&format!("Commons, with {model}"), &set, &rankings);
    }
    let (threads, queries) = (set.threads.len(), set.queries.len());
    println!("\n{queries} queries over {threads} threads of {} posts.", set.posts().count());
    Ok(())
}

/// Fills a new board in `folder`. Returns each thread's position in the set, by its root's id.
fn post_threads(set: &Set, binary: &Path, folder: &Path) -> Result<HashMap<u64, usize>> {
    let server = board::start(binary, folder, NO_GUARD)?;
    let key = board::join(&server, "author")?;
    let (mut connection, mut roots) = (Connection::open(server.address)?, HashMap::new());
    for (position, thread) in set.threads.iter().enumerate() {
        let mut root = None;
        for body in &thread.posts {
            let draft = json!({ "body": body, "reply_to_id": root });
            let request = Request::json("POST", "/api/messages", &draft).bearer(&key);
            let refused = || format!("the board refused a post of thread {}", thread.id);
            let posted = connection.send(&request)?.success().with_context(refused)?;
            root = root.or(posted.json()["data"]["id"].as_u64());
        }
        roots.extend(root.map(|root| (root, position)));
    }
    server.stop()?;
    Ok(roots)
}

fn rank_on_board(
    set: &Set,
    roots: &HashMap<u64, usize>,
    binary: &Path,
    folder: &Path,
    settings: &str,
) -> Result<Rankings> {
    let server = board::start(binary, folder, &format!("{NO_GUARD}{settings}"))?;
    search::await_indexes(&server)?;
    let mut connection = Connection::open(server.address)?;
    let rankings = set.queries.iter().map(|query| {
        let refused = || format!("the board refused the query {:?}", query.text);
        let answer = connection.send(&search::request(&query.text))?;
        let answer = answer.success().with_context(refused)?.json();
        let hits = answer["data"].as_array().context("a search answered with no list")?;
        let threads = hits.iter().filter(|hit| hit["type"] == "thread");
        Ok(threads.filter_map(|hit| roots.get(&hit["id"].as_u64()?).copied()).collect())
    });
    rankings.collect()
}

/// As on the board, each post is a document, and a thread ranks as its best post.
fn rank_by_fts5(set: &Set, folder: &Path) -> Result<Rankings> {
    let (thread_of, posts): (Vec<usize>, Vec<&str>) = set.posts().unzip();
    let questions: Vec<&str> = set.queries.iter().map(|query| query.text.as_str()).collect();
    let longest_thread = set.threads.iter().map(|thread| thread.posts.len()).max().unwrap_or(1);
    let fts5 = Fts5::in_folder(folder);
    fts5.fill(&posts, posts.len())?;
    let rankings = fts5.rank(&questions, DEPTH * longest_thread)?.into_iter().map(|posts| {
        let mut threads = Vec::new();
        for thread in posts.into_iter().map(|post| thread_of[post]) {
            if threads.len() < DEPTH && !threads.contains(&thread) {
                threads.push(thread);
            }
        }
        threads
    });
    Ok(rankings.collect())
}

fn print_scores(name: &str, set: &Set, rankings: &Rankings) {
    let mut means = [0.0; 3];
    for (query, ranking) in set.queries.iter().zip(rankings) {
        let ids = ranking.iter().map(|position| &set.threads[*position].id);
        let is_relevant: Vec<bool> = ids.map(|id| query.relevant.contains(id)).collect();
        for (mean, score) in means.iter_mut().zip(scores(&is_relevant, query.relevant.len())) {
            *mean += score / set.queries.len() as f64;
        }
    }
    let [first, ndcg, recall] = means;
    println!("| {name} | {first:.3} | {ndcg:.3} | {recall:.3} |");
}

/// For one answer: whether its first thread is relevant, its nDCG, and its recall.
fn scores(is_relevant: &[bool], relevant_count: usize) -> [f64; 3] {
    let gain = |rank: usize| (rank as f64 + 2.0).log2().recip();
    let found = || (0..DEPTH).filter(|rank| is_relevant.get(*rank) == Some(&true));
    let ideal: f64 = (0..DEPTH.min(relevant_count)).map(gain).sum();
    [
        f64::from(found().next() == Some(0)),
        found().map(gain).sum::<f64>() / ideal,
        found().count() as f64 / relevant_count as f64,
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_is_scored_against_the_best_possible_one() {
        assert_eq!(scores(&[true, true, false], 2), [1.0, 1.0, 1.0]);
        assert_eq!(scores(&[false, false, true], 1), [0.0, 0.5, 1.0]);
        assert_eq!(scores(&[true; DEPTH], 2 * DEPTH), [1.0, 1.0, 0.5]);
        assert_eq!(scores(&[], 3), [0.0; 3]);
    }
}
