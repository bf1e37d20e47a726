//! The analyzer, in the shape that tantivy calls.

use std::ops::Range;

use tantivy::tokenizer::{Token, TokenStream, Tokenizer};

use crate::search::analyzer::analyze;

#[derive(Clone, Default)]
pub struct WordTokenizer {
    /// One text's terms, end to end.
    terms: String,
    /// Each token's place in `terms`, and its position.
    tokens: Vec<(Range<usize>, u32)>,
    current: Token,
}

pub struct WordStream<'a> {
    terms: &'a str,
    tokens: std::slice::Iter<'a, (Range<usize>, u32)>,
    current: &'a mut Token,
}

impl Tokenizer for WordTokenizer {
    type TokenStream<'a> = WordStream<'a>;

    fn token_stream<'a>(&'a mut self, text: &'a str) -> WordStream<'a> {
        let Self { terms, tokens, current } = self;
        terms.clear();
        tokens.clear();
        analyze(text, |token| {
            let start = terms.len();
            terms.push_str(&token.term());
            tokens
                .extend(std::iter::repeat_n((start..terms.len(), token.position), token.weight()));
        });
        WordStream { terms, tokens: tokens.iter(), current }
    }
}

impl TokenStream for WordStream<'_> {
    fn advance(&mut self) -> bool {
        let Some((place, position)) = self.tokens.next() else { return false };
        self.current.text.clear();
        self.current.text.push_str(&self.terms[place.clone()]);
        self.current.position = *position as usize;
        true
    }

    fn token(&self) -> &Token {
        self.current
    }

    fn token_mut(&mut self) -> &mut Token {
        self.current
    }
}
