//! Searching one commit of the index on disk.

use std::sync::Arc;

use anyhow::Result;
use smol_str::SmolStr;
use tantivy::{
    Index, InvertedIndexReader, ReloadPolicy, Searcher, SegmentReader, Term,
    columnar::ColumnValues,
    query::{
        Bm25StatisticsProvider, BooleanQuery, BoostQuery, ConstScoreQuery, EnableScoring, Occur,
        PhraseQuery, Query, TermQuery,
    },
    schema::{Field, IndexRecordOption},
};

use super::{KEY_NAME, TEXT};
use crate::search::{Key, KeySet, Plan, Scope, TopGroups};

/// These narrow a search enough. The scope checks every phrase whole.
const MAX_PHRASES: usize = 4;
const MAX_PHRASE_WORDS: usize = 12;

#[derive(Default)]
pub struct DiskReader {
    searcher: Option<Searcher>,
    segments: Vec<Segment>,
    ignored: KeySet,
}

struct Segment {
    reader: SegmentReader,
    words: Arc<InvertedIndexReader>,
    keys: Arc<dyn ColumnValues<u64>>,
}

impl DiskReader {
    pub(super) fn open(index: &Index) -> Result<Self> {
        let reader = index.reader_builder().reload_policy(ReloadPolicy::Manual).try_into()?;
        let searcher = reader.searcher();
        let segments = searcher.segment_readers().iter().map(|reader| {
            let keys = reader.fast_fields().u64(KEY_NAME)?.first_or_default_col(0);
            Ok(Segment { words: reader.inverted_index(TEXT)?, keys, reader: reader.clone() })
        });
        let ignored = KeySet::default();
        Ok(Self { segments: segments.collect::<Result<_>>()?, searcher: Some(searcher), ignored })
    }

    /// Leaves out texts that are yet to be removed, since their keys may name other texts by now.
    pub fn without(self, ignored: KeySet) -> Self {
        Self { ignored, ..self }
    }

    /// Whether a segment still has the terms of removed texts, as it may after a crash.
    pub fn has_remains(&self) -> bool {
        self.segments.iter().any(|segment| segment.reader.has_deletes())
    }

    pub fn keys(&self) -> impl Iterator<Item = Key> {
        self.segments.iter().flat_map(|segment| {
            segment.reader.doc_ids_alive().map(|document| Key(segment.keys.get_val(document)))
        })
    }

    pub fn search(&self, plan: &Plan, scope: &dyn Scope, top: &mut TopGroups) -> Result<()> {
        let Some(searcher) = self.searcher.as_ref().filter(|_| !plan.terms.is_empty()) else {
            return Ok(());
        };
        let weight =
            query(plan).weight(EnableScoring::enabled_from_statistics_provider(plan, searcher))?;
        for Segment { reader, keys, .. } in &self.segments {
            // The threshold lets tantivy skip the blocks that cannot reach it.
            weight.for_each_pruning(top.threshold(), reader, &mut |document, score| {
                let key = Key(keys.get_val(document));
                if !reader.is_deleted(document) && !self.ignored.contains(key) {
                    top.offer(key, score, scope);
                }
                top.threshold()
            })?;
        }
        Ok(())
    }

    pub(in crate::search) fn frequency(&self, term: &str) -> Result<u64> {
        self.segments.iter().try_fold(0, |sum, segment| {
            Ok(sum + segment.words.terms().get(term)?.map_or(0, |info| u64::from(info.doc_freq)))
        })
    }

    pub(in crate::search) fn documents(&self) -> u64 {
        self.segments.iter().map(|segment| u64::from(segment.reader.max_doc())).sum()
    }

    pub(in crate::search) fn tokens(&self) -> u64 {
        self.segments.iter().map(|segment| segment.words.total_num_tokens()).sum()
    }
}

/// With no phrase this is a union of terms, which is the form that tantivy can prune.
fn query(plan: &Plan) -> BooleanQuery {
    let term = |text: &SmolStr| Term::from_field_text(TEXT, text);
    let word = |text| Box::new(TermQuery::new(term(text), IndexRecordOption::WithFreqs));
    let mut clauses: Vec<(Occur, Box<dyn Query>)> = Vec::new();
    for planned in &plan.terms {
        clauses
            .push((Occur::Should, Box::new(BoostQuery::new(word(&planned.text), planned.weight))));
    }
    for words in plan.phrases.iter().take(MAX_PHRASES) {
        let phrase: Box<dyn Query> = match &words[..] {
            [only] => word(only),
            _ => {
                Box::new(PhraseQuery::new(words.iter().take(MAX_PHRASE_WORDS).map(term).collect()))
            }
        };
        clauses.push((Occur::Must, Box::new(ConstScoreQuery::new(phrase, 0.0))));
    }
    BooleanQuery::new(clauses)
}

/// The counts of both indexes together, so that their scores can be compared.
impl Bm25StatisticsProvider for Plan {
    fn total_num_tokens(&self, _: Field) -> tantivy::Result<u64> {
        Ok(self.tokens)
    }

    fn total_num_docs(&self) -> tantivy::Result<u64> {
        Ok(self.documents)
    }

    fn doc_freq(&self, term: &Term) -> tantivy::Result<u64> {
        let text = term.serialized_value_bytes();
        let planned = self.terms.iter().find(|planned| planned.text.as_bytes() == text);
        Ok(planned.map_or(0, |planned| planned.frequency))
    }
}
