//! Texts that are compressed together, and can each be read alone.
//!
//! The method is OnPair: a batch of texts shares a dictionary of short strings, and a text is a list
//! of 16-bit codes for them. Reading one copies those strings, at several GB a second.

use std::sync::{Arc, Weak};

use onpair::{Config, MAX_TOKEN_SIZE, MaxDictBits, Threshold, Token};

/// A larger dictionary takes as much memory as it saves, and fits the processor's cache less well.
const DICTIONARY_BITS: u8 = 15;
/// The share of a batch from which its dictionary is made.
const SAMPLE: f64 = 0.25;

/// One text. Its batch is freed with the last of them.
pub struct Compressed {
    batch: Arc<Batch>,
    row: u32,
    length: u32,
}

struct Batch {
    /// The dictionary. Each string is padded, so that reading it needs no offset to be read first.
    strings: Box<[[u8; MAX_TOKEN_SIZE]]>,
    lengths: Box<[u8]>,
    codes: Box<[Token]>,
    /// Where each text's codes start, and then where the last end.
    starts: Box<[u32]>,
    ids: Box<[u32]>,
}

/// Tells how much memory a batch takes, and does not keep it.
pub struct BatchSize {
    batch: Weak<Batch>,
    bytes: usize,
}

impl BatchSize {
    /// `None` once it is freed.
    pub fn bytes(&self) -> Option<usize> {
        (self.batch.strong_count() > 0).then_some(self.bytes)
    }
}

impl Compressed {
    /// Compresses texts of under 4 GiB in all, at about 100 MB a second. Each keeps its id.
    pub fn batch(texts: &[(u32, Vec<u8>)]) -> Vec<(u32, Self)> {
        let config = Config {
            max_dict_bits: MaxDictBits::new(DICTIONARY_BITS).expect("it is from 9 to 16"),
            threshold: Threshold::new(SAMPLE).expect("it is a share"),
            ..Config::default()
        };
        let rows = Vec::from_iter(texts.iter().map(|(_, text)| text.as_slice()));
        let (dictionary, codes, starts) = onpair::compress_rows(&rows[..], config).into_raw();
        let ids = texts.iter().map(|(id, _)| *id).collect();
        let (bytes, offsets) = (dictionary.bytes(), dictionary.offsets().windows(2));
        let padded = |bounds: &[u32]| {
            *bytes[bounds[0] as usize..].first_chunk().expect("the crate pads its dictionary")
        };
        let batch = Arc::new(Batch {
            strings: offsets.clone().map(padded).collect(),
            lengths: offsets.map(|bounds| (bounds[1] - bounds[0]) as u8).collect(),
            // A copy, since the allocator would shrink the buffer in place and keep the rest.
            codes: codes[..].into(),
            starts: starts.into(),
            ids,
        });
        let text = |(row, (id, text)): (u32, &(u32, Vec<u8>))| {
            (*id, Self { batch: batch.clone(), row, length: text.len() as u32 })
        };
        (0..).zip(texts).map(text).collect()
    }

    /// In bytes, before compression.
    pub fn length(&self) -> usize {
        self.length as usize
    }

    /// The crate's own decoder writes to uninitialised memory, which only `unsafe` could then read.
    pub fn append_to(&self, output: &mut Vec<u8>) {
        let Batch { strings, lengths, codes, starts, .. } = &*self.batch;
        let (strings, lengths, row) = (&strings[..], &lengths[..strings.len()], self.row as usize);
        let mut end = output.len();
        // Copying a fixed size and overwriting the excess is the fastest.
        output.resize(end + self.length() + MAX_TOKEN_SIZE, 0);
        let buffer = output.as_mut_slice();
        for &code in &codes[starts[row] as usize..starts[row + 1] as usize] {
            buffer[end..end + MAX_TOKEN_SIZE].copy_from_slice(&strings[usize::from(code)]);
            end += usize::from(lengths[usize::from(code)]);
        }
        output.truncate(end);
    }

    pub fn batch_size(&self) -> BatchSize {
        let Batch { strings, lengths, codes, starts, ids } = &*self.batch;
        let dictionary = size_of_val(&**strings) + lengths.len();
        let bytes =
            dictionary + size_of_val(&**codes) + size_of_val(&**starts) + size_of_val(&**ids);
        BatchSize { batch: Arc::downgrade(&self.batch), bytes }
    }

    /// The ids that its batch was made with.
    pub fn batch_ids(&self) -> &[u32] {
        &self.batch.ids
    }

    /// How many texts of its batch have not been dropped, this one included.
    pub fn left_in_batch(&self) -> usize {
        Arc::strong_count(&self.batch)
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};

    use super::*;

    #[test]
    fn any_bytes_come_back_whole_after_what_the_buffer_held() {
        let mut random = StdRng::seed_from_u64(1);
        let pieces: [&[u8]; 5] = [b"the totals agree ", "合計".as_bytes(), &[0; 40], b"\xFF", b"a"];
        for count in [0, 1, 2, 50] {
            let text = |id| {
                let mut text = Vec::new();
                for _ in 0..random.random_range(0..30) {
                    text.extend(*pieces.choose(&mut random).unwrap());
                    text.extend(random.random::<bool>().then(|| random.random::<u8>()));
                }
                (id, text)
            };
            let texts = Vec::from_iter((7..7 + count).map(text));

            let read = Compressed::batch(&texts).into_iter().map(|(id, text)| {
                let mut output = b"before".to_vec();
                text.append_to(&mut output);
                (id, output.strip_prefix(b"before").unwrap().to_vec())
            });

            assert_eq!(Vec::from_iter(read), texts);
        }
    }
}
