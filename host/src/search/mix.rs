//! One ranking from two: by a question's words, and by its meaning.
//!
//! The scores are mixed, and not the ranks. A rank hides how far ahead a match is, and mixing ranks
//! did worse on questions and answers.

use foldhash::HashMap;
use unicode_segmentation::UnicodeSegmentation;

use super::{Candidate, Group};

/// A text with none of the question's words is returned only if it is this similar.
pub const MIN_SIMILARITY: f32 = 0.25;

/// The words' share of a score, for a question asked as a sentence.
const SENTENCE_WEIGHT: f32 = 0.2;
/// Whoever types one word wants that word. This share is divided by the number of words.
const KEYWORD_WEIGHT: f32 = 0.8;
/// To a model, `INV-204` and `INV-205` mean nearly the same.
const IDENTIFIER_WEIGHT: f32 = 0.5;

/// A group that the words found.
pub struct WordMatch {
    pub candidate: Candidate,
    /// That of the candidate's text, or `None` if it is not embedded yet.
    pub similarity: Option<f32>,
}

/// Best first. The scores of `by_meaning` are similarities, and each list has a group at most once.
pub fn mix(question: &str, by_words: &[WordMatch], by_meaning: &[Candidate]) -> Vec<Candidate> {
    let weight = weight_of_words(question);
    let best_words = by_words.iter().map(|it| it.candidate.score).fold(f32::MIN_POSITIVE, f32::max);
    let best_similarity = (by_words.iter().filter_map(|it| it.similarity))
        .chain(by_meaning.iter().map(|it| it.score))
        .fold(MIN_SIMILARITY, f32::max);
    let mut nearest: HashMap<Group, Candidate> =
        by_meaning.iter().map(|it| (it.group, *it)).collect();

    let mut mixed = Vec::new();
    for &WordMatch { candidate, similarity } in by_words {
        let words = candidate.score / best_words;
        // A new text must not sink while it waits to be embedded, so its words speak for its meaning.
        let own = similarity.unwrap_or(words * best_similarity);
        let other = nearest.remove(&candidate.group).filter(|other| other.score > own);
        let similarity = other.map_or(own, |other| other.score);
        // The hit shows whichever text would score more alone.
        let shown = other.filter(|_| (1.0 - weight) * (similarity - own) > weight * words);
        let score = weight * words + (1.0 - weight) * similarity;
        mixed.push(Candidate { score, ..shown.unwrap_or(candidate) });
    }
    let rest = nearest.into_values();
    mixed.extend(rest.map(|it| Candidate { score: (1.0 - weight) * it.score, ..it }));
    mixed.sort_by(|a, b| b.score.total_cmp(&a.score).then(b.key.cmp(&a.key)));
    mixed
}

fn weight_of_words(question: &str) -> f32 {
    let has_identifier = question.split_whitespace().any(is_identifier);
    let least = if has_identifier { IDENTIFIER_WEIGHT } else { SENTENCE_WEIGHT };
    least.max(KEYWORD_WEIGHT / question.unicode_words().count().max(1) as f32)
}

/// Such as `parse_v2`, `INV-204`, `std::mem` and `src/main.rs`, but not `and/or`.
fn is_identifier(word: &str) -> bool {
    let word = word.trim_matches(|c: char| !c.is_alphanumeric());
    let is_path = word.split_once('/').is_some_and(|(_, rest)| rest.contains(['/', '.']));
    word.contains(|c: char| c.is_ascii_alphabetic())
        && (word.contains(|c: char| c.is_ascii_digit() || c == '_')
            || word.contains("::")
            || is_path)
}

#[cfg(test)]
mod tests {
    use super::{super::Key, *};

    const SENTENCE: &str = "why was this invoice paid twice";

    fn text(key: u64, score: f32) -> Candidate {
        Candidate { key: Key(key), group: Group(key / 10), score }
    }

    fn found(key: u64, score: f32, similarity: Option<f32>) -> WordMatch {
        WordMatch { candidate: text(key, score), similarity }
    }

    fn order(question: &str, by_words: &[WordMatch], by_meaning: &[Candidate]) -> Vec<u64> {
        mix(question, by_words, by_meaning).iter().map(|it| it.key.0).collect()
    }

    #[test]
    fn meaning_leads_for_a_sentence_and_words_for_a_keyword_or_an_identifier() {
        let order = |question| order(question, &[found(10, 9.0, Some(0.2))], &[text(20, 0.8)]);

        assert_eq!(order(SENTENCE), [20, 10]);
        assert_eq!(order("is it late and/or lost?"), [20, 10]);
        assert_eq!(order("为什么付了两次"), [20, 10]);
        for question in ["invoice", "why was INV-204 paid twice?", "what does (src/main.rs) do"] {
            assert_eq!(order(question), [10, 20], "{question}");
        }
    }

    #[test]
    fn a_text_that_is_not_embedded_yet_keeps_the_place_that_its_words_earn() {
        let by_words = [found(10, 9.0, None), found(20, 6.0, Some(0.9)), found(30, 1.0, None)];

        assert_eq!(order(SENTENCE, &by_words, &[text(20, 0.9), text(40, 0.6)]), [10, 20, 40, 30]);
    }

    #[test]
    fn a_group_appears_once_as_its_best_text() {
        assert_eq!(order(SENTENCE, &[found(10, 9.0, Some(0.1))], &[text(11, 0.9)]), [11]);
        assert_eq!(order(SENTENCE, &[found(10, 9.0, Some(0.8))], &[text(11, 0.9)]), [10]);
    }
}
