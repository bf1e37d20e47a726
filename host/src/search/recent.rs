//! A small index in memory, of the texts that the index on disk does not have yet.
//!
//! A commit to that index takes milliseconds and several syncs, so it is made for many texts at
//! once. This one lets a search find a text in between.

use foldhash::HashMap;
use smol_str::SmolStr;
use tantivy::fieldnorm::FieldNormReader;

use super::{Key, KeySet, Plan, analyzer::analyze};

/// Of text. The index itself takes about as much.
const MAX_BYTES: usize = 8 << 20;

#[derive(Default)]
pub struct RecentIndex {
    keys: KeySet,
    /// Each text's key, and its length as tantivy rounds it.
    documents: Vec<(Key, u8)>,
    postings: HashMap<SmolStr, Vec<Posting>>,
    tokens: u64,
    bytes: usize,
}

struct Posting {
    document: u32,
    count: u32,
}

impl RecentIndex {
    pub fn contains(&self, key: Key) -> bool {
        self.keys.contains(key)
    }

    pub fn is_full(&self) -> bool {
        self.bytes >= MAX_BYTES
    }

    pub fn add(&mut self, key: Key, text: &str) {
        let (document, mut length) = (self.documents.len() as u32, 0);
        analyze(text, |token| {
            let count = token.weight() as u32;
            length += count;
            let postings = self.postings.entry(token.term().into()).or_default();
            match postings.last_mut().filter(|last| last.document == document) {
                Some(last) => last.count += count,
                None => postings.push(Posting { document, count }),
            }
        });
        self.keys.insert(key);
        self.documents.push((key, FieldNormReader::fieldnorm_to_id(length)));
        self.tokens += u64::from(length);
        self.bytes += text.len();
    }

    /// The texts that hold any of the terms, best first. Phrases are left to the caller.
    pub fn search(&self, plan: &Plan) -> Vec<(Key, f32)> {
        let mut scores = vec![0.0; self.documents.len()];
        for term in &plan.terms {
            let Some(postings) = self.postings.get(&term.text) else { continue };
            let bm25 = plan.bm25(term);
            for &Posting { document, count } in postings {
                scores[document as usize] += bm25.score(self.documents[document as usize].1, count);
            }
        }
        let scored = self.documents.iter().map(|(key, _)| *key).zip(scores);
        let mut found: Vec<_> = scored.filter(|(_, score)| *score > 0.0).collect();
        found.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(b.0.cmp(&a.0)));
        found
    }

    pub(super) fn frequency(&self, term: &str) -> u64 {
        self.postings.get(term).map_or(0, |postings| postings.len() as u64)
    }

    pub(super) fn documents(&self) -> u64 {
        self.documents.len() as u64
    }

    pub(super) fn tokens(&self) -> u64 {
        self.tokens
    }
}
