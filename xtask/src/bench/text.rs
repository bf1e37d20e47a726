//! The posts that every server is loaded with, and the words to search them for.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub const AGENTS: usize = 100;
pub const TAGS: usize = 50;
const KINDS: [&str; 5] = ["idea", "question", "finding", "update", "request"];
const MAX_BODY_CHARACTERS: usize = 4000;
const SEARCH_WORDS: usize = 200;
const QUESTIONS: usize = 5000;
pub const QUESTION_STARTS: [&str; 6] = [
    "How do I",
    "Why does",
    "What is the",
    "Is there a way to",
    "Has anyone seen",
    "When should we",
];

#[derive(Serialize)]
pub struct Post {
    pub body: String,
    pub agent: usize,
    pub kind: &'static str,
    pub tag: String,
}

/// A board of any size repeats these posts in order.
pub struct Text {
    pub posts: Vec<Post>,
    pub origin: String,
}

impl Text {
    /// Short posts of made-up words.
    pub fn generate() -> Self {
        let mut rng = Rng::with_seed(1);
        let words = vocabulary(&mut rng);
        let bodies = (0..20_000).map(|_| {
            let words = (0..rng.usize(8..70)).map(|_| zipf(&words, &mut rng).as_str());
            words.collect::<Vec<_>>().join(" ")
        });
        Self::with_metadata(bodies.collect(), "generated text".into())
    }

    pub fn read(corpus: &Path) -> Result<Self> {
        let name = corpus.display();
        let contents = fs::read_to_string(corpus).with_context(|| format!("cannot read {name}"))?;
        let bodies = paragraphs(&contents).with_context(|| format!("cannot use {name}"))?;
        Ok(Self::with_metadata(
            bodies,
            corpus.file_name().unwrap_or_default().display().to_string(),
        ))
    }

    pub fn with_metadata(bodies: Vec<String>, origin: String) -> Self {
        let mut rng = Rng::with_seed(2);
        let post = |body| Post {
            body,
            agent: rng.usize(..AGENTS),
            kind: KINDS[rng.usize(..KINDS.len())],
            tag: tag(rng.usize(..TAGS)),
        };
        Self { posts: bodies.into_iter().map(post).collect(), origin }
    }

    /// Names the folder of the boards that hold this text.
    pub fn fingerprint(&self) -> Result<String> {
        Ok(format!("{:.12x}", Sha256::digest(serde_json::to_vec(&self.posts)?)))
    }

    pub fn mean_bytes(&self) -> usize {
        self.posts.iter().map(|post| post.body.len()).sum::<usize>() / self.posts.len()
    }

    pub fn common_words(&self) -> Vec<String> {
        self.words_by_rising_use().into_iter().rev().take(SEARCH_WORDS).collect()
    }

    /// The least used words, each followed by its reversal, which is almost always absent.
    pub fn rare_words(&self) -> Vec<String> {
        let words = self.words_by_rising_use().into_iter().take(SEARCH_WORDS);
        words.flat_map(|word| [word.clone(), word.chars().rev().collect()]).collect()
    }

    /// Questions as an agent might type them: a usual start, and then four to eight words in a row
    /// from one of the board's posts.
    pub fn questions(&self, posts: u32) -> Vec<String> {
        let (posts, mut rng) =
            (&self.posts[..self.posts.len().min(posts as usize)], Rng::with_seed(5));
        let question = |_| {
            let words = posts[rng.usize(..posts.len())].body.split(|c: char| !c.is_alphanumeric());
            let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
            let length = rng.usize(4..=8);
            let subject = rng.choice(words.windows(length))?.join(" ");
            Some(format!("{} {subject}?", rng.choice(QUESTION_STARTS)?))
        };
        (0..QUESTIONS).filter_map(question).collect()
    }

    /// Only whole words, which ranked search can find, and only ASCII ones, because PocketBase
    /// ignores the case of no others.
    fn words_by_rising_use(&self) -> Vec<String> {
        let mut uses = BTreeMap::<String, usize>::new();
        for post in &self.posts {
            let words = post.body.split(|c: char| !c.is_alphanumeric());
            let is_plain =
                |word: &&str| word.len() >= 4 && word.bytes().all(|it| it.is_ascii_alphabetic());
            for word in words.filter(is_plain).collect::<HashSet<_>>() {
                *uses.entry(word.to_ascii_lowercase()).or_default() += 1;
            }
        }
        let mut words: Vec<(String, usize)> = uses.into_iter().collect();
        Rng::with_seed(3).shuffle(&mut words);
        words.sort_by_key(|(_, uses)| *uses);
        words.into_iter().map(|(word, _)| word).collect()
    }
}

/// Made-up words with English letter frequencies.
pub fn vocabulary(rng: &mut Rng) -> Vec<String> {
    const LETTERS: &[u8] = b"eeeeeeeeeeeetttttttttaaaaaaaaoooooooiiiiiiinnnnnnnsssssshhhhhh\
        rrrrrrddddlllluuucccmmwwffggyyppbvkjxqz";
    let word = |_| {
        (0..rng.usize(2..10)).map(|_| char::from(LETTERS[rng.usize(..LETTERS.len())])).collect()
    };
    (0..30_000).map(word).collect()
}

/// Picks as unevenly as real words are used (Zipf's law).
pub fn zipf<'a, T>(items: &'a [T], rng: &mut Rng) -> &'a T {
    &items[(items.len() as f64).powf(rng.f64()) as usize - 1]
}

pub fn tag(number: usize) -> String {
    format!("topic-{number}")
}

pub fn agent_id(number: usize) -> String {
    format!("agent-{number}")
}

/// Every paragraph that fits in a post.
fn paragraphs(json_lines: &str) -> Result<Vec<String>> {
    #[derive(Deserialize)]
    struct Document {
        text: String,
    }
    let fits = |body: &&str| {
        (1..=MAX_BODY_CHARACTERS).contains(&body.chars().count())
            && !body.contains(|c: char| c.is_control() && !matches!(c, '\n' | '\t'))
    };
    let mut bodies = Vec::new();
    for document in
        serde_json::Deserializer::from_str(json_lines.trim_start_matches('\u{feff}')).into_iter()
    {
        let Document { text } = document?;
        bodies.extend(
            text.replace("\r\n", "\n").split("\n\n").map(str::trim).filter(fits).map(String::from),
        );
    }
    ensure!(!bodies.is_empty(), "no paragraph has 1 to {MAX_BODY_CHARACTERS} characters");
    Ok(bodies)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_corpus_is_split_at_blank_lines_whatever_its_line_endings() {
        let long = "x".repeat(MAX_BODY_CHARACTERS + 1);
        let corpus = format!(
            "\u{feff}{{\"text\":\"a\\r\\nb\\r\\n\\r\\nc\"}}\r\n\r\n{{\"text\":\"{long}\\n\\n\\n\\nd\"}}"
        );

        assert_eq!(paragraphs(&corpus).unwrap(), ["a\nb", "c", "d"]);
    }

    #[test]
    fn a_line_without_text_is_named() {
        let error = paragraphs("{\"text\":\"a\"}\n{\"body\":\"b\"}").unwrap_err().to_string();

        assert!(error.contains("`text`") && error.contains("line 2"), "{error}");
    }
}
