//! Choosing the terms to search for, and weighing them by what both indexes hold together.

use anyhow::Result;
use smol_str::SmolStr;
use tantivy::query::Bm25Weight;

use super::{DiskReader, Question, RecentIndex, analyzer::stem, typos};

/// A longer question keeps its rarest terms, which bounds the time of a search.
const MAX_TERMS: usize = 24;
const MAX_CORRECTED: usize = 4;
const CORRECTION_WEIGHT: f32 = 0.7;
/// Others make the same typo. So a word that this few texts hold is corrected too, if another
/// spelling is this many times as common.
const RARE: u64 = 2;
const COMMONER: u64 = 50;

pub struct Plan {
    pub(super) terms: Vec<PlannedTerm>,
    /// As stems.
    pub(super) phrases: Vec<Vec<SmolStr>>,
    pub(super) documents: u64,
    pub(super) tokens: u64,
}

pub(super) struct PlannedTerm {
    pub text: SmolStr,
    pub weight: f32,
    /// How many texts hold it.
    pub frequency: u64,
    is_quoted: bool,
}

impl Plan {
    pub fn new(question: &Question, disk: &DiskReader, recent: &RecentIndex) -> Result<Self> {
        let frequency_of = |term: &str| anyhow::Ok(disk.frequency(term)? + recent.frequency(term));
        let documents = disk.documents() + recent.documents();
        let (mut terms, mut corrected) = (Vec::new(), 0);
        for word in &question.words {
            let (frequency, is_quoted) = (frequency_of(&word.term)?, word.is_quoted);
            terms.push(PlannedTerm {
                text: word.term.clone(),
                weight: word.weight,
                frequency,
                is_quoted,
            });
            let is_doubtful = frequency <= RARE && frequency * COMMONER < documents;
            if !word.may_be_typo || !is_doubtful || corrected == MAX_CORRECTED {
                continue;
            }
            let mut best = (frequency * COMMONER, SmolStr::default());
            let corrections = typos::corrections(&word.text);
            corrected += usize::from(!corrections.is_empty());
            for text in corrections {
                best = best.max((frequency_of(&text)?, text));
            }
            let (found, text) = best;
            if found > frequency * COMMONER && question.words.iter().all(|word| word.term != text) {
                terms.push(PlannedTerm {
                    text,
                    weight: CORRECTION_WEIGHT,
                    frequency: found,
                    is_quoted,
                });
            }
        }
        terms.retain(|term| term.frequency > 0);
        terms.sort_by_key(|term| (!term.is_quoted, term.frequency, term.text.clone()));
        terms.dedup_by(|a, b| a.text == b.text);
        terms.truncate(MAX_TERMS);
        let stems = |words: &Vec<SmolStr>| words.iter().map(|word| stem(word).into()).collect();
        let phrases = question.phrases.iter().map(stems).collect();
        Ok(Self { terms, phrases, documents, tokens: disk.tokens() + recent.tokens() })
    }

    /// The formula that tantivy uses for the index on disk.
    pub(super) fn bm25(&self, term: &PlannedTerm) -> Bm25Weight {
        let average_length = self.tokens as f32 / self.documents as f32;
        Bm25Weight::for_one_term_without_explain(term.frequency, self.documents, average_length)
            .boost_by(term.weight)
    }

    /// How much a match of the term says: more for a rarer one.
    pub(super) fn importance(&self, term: &PlannedTerm) -> f32 {
        term.weight * (1.0 + self.documents as f32 / term.frequency as f32).ln()
    }
}
