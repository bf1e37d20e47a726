//! A sentence-embedding model, run in this process. It turns a text into a vector of length one, so
//! that texts with similar meanings have a large dot product.
//!
//! A model is a folder in the layout of the sentence-transformers library, with a BERT encoder.

mod bert;
mod config;
mod download;
mod weights;

use std::{fs, path::Path};

use anyhow::{Context, Result, anyhow, ensure};
pub use download::{download, is_model_name};
use sha2::{Digest, Sha256};
use tokenizers::{EncodeOptions, Tokenizer, TruncationParams};

use self::{
    bert::Bert,
    config::{Config, Pooling},
    weights::Weights,
};

const TOKENIZER_FILE: &str = "tokenizer.json";
const WEIGHTS_FILE: &str = "model.safetensors";

/// A caller waits while its query is embedded, and the time grows with the length.
const MAX_QUERY_TOKENS: usize = 128;
/// More text than this for each token would be cut off anyway, so it is not tokenized.
const MAX_BYTES_PER_TOKEN: usize = 32;

/// Texts with nothing in common, which show what this model scores for no relation at all.
const UNRELATED: [&str; 6] = [
    "How long should bread dough rise?",
    "The compiler rejects a borrowed value in this loop.",
    "Which planet has the most moons?",
    "Our invoice for March is still unpaid.",
    "The goalkeeper was injured in the second half.",
    "Where can I renew a passport?",
];

/// Some models are trained to embed a query differently from the text that answers it.
#[derive(Clone, Copy)]
pub enum Role {
    Query,
    Document,
}

pub struct Model {
    config: Config,
    tokenizer: Tokenizer,
    encoder: Bert,
    fingerprint: [u8; 32],
    unrelated_cosine: f32,
}

impl Model {
    pub fn load(folder: &Path) -> Result<Self> {
        let config = Config::read(folder)?;
        let read =
            |name| fs::read(folder.join(name)).with_context(|| format!("cannot read {name}"));
        let (vocabulary, weights) = (read(TOKENIZER_FILE)?, read(WEIGHTS_FILE)?);
        let tokenizer = tokenizers::from_bytes(config::without_bom(&vocabulary))
            .map_err(|error| anyhow!("cannot use {TOKENIZER_FILE}: {error}"))?;
        ensure!(
            tokenizer.get_vocab_size(true) <= config.encoder.vocab_size,
            "{TOKENIZER_FILE} has more tokens than the model, so it belongs to another one"
        );
        let encoder = Weights::parse(&weights)
            .and_then(|weights| Bert::new(&config.encoder, &weights))
            .with_context(|| format!("cannot use {WEIGHTS_FILE}"))?;
        let digest = Sha256::new().chain_update(serde_json::to_vec(&config)?);
        let fingerprint = digest.chain_update(vocabulary).chain_update(weights).finalize().into();
        let mut model = Self { config, tokenizer, encoder, fingerprint, unrelated_cosine: 0.0 };
        model.unrelated_cosine = model.measure_unrelated_cosine()?;
        Ok(model)
    }

    pub fn dimensions(&self) -> usize {
        self.config.encoder.hidden_size
    }

    /// Differs between any two models whose vectors differ.
    pub fn fingerprint(&self) -> [u8; 32] {
        self.fingerprint
    }

    /// Puts a cosine on a scale that is the same for all models: 0 for unrelated texts, and 1 for
    /// equal ones. Unrelated texts have a cosine near 0 in some models, and over 0.7 in others.
    pub fn similarity(&self, cosine: f32) -> f32 {
        (cosine - self.unrelated_cosine) / (1.0 - self.unrelated_cosine)
    }

    /// As much of the text's start as the model reads.
    pub fn tokenize(&self, text: &str, role: Role) -> Result<Vec<u32>> {
        let Config { max_tokens, query_prompt, document_prompt, .. } = &self.config;
        let (prompt, max_tokens) = match role {
            Role::Query => (query_prompt, MAX_QUERY_TOKENS.min(*max_tokens)),
            Role::Document => (document_prompt, *max_tokens),
        };
        let text = text.trim();
        let text = &text[..text.floor_char_boundary(max_tokens * MAX_BYTES_PER_TOKEN)];
        let mut input = format!("{prompt}{text}");
        if self.config.lowercase {
            input = input.to_lowercase();
        }
        let options = EncodeOptions::default()
            // A `[SEP]` that someone types is text, and not the end of it.
            .with_encode_special_tokens(true)
            .without_padding()
            .with_truncation(TruncationParams::new(max_tokens));
        let encodings = self.tokenizer.encode(input, &options).wait();
        let encodings = encodings.map_err(|error| anyhow!("cannot tokenize: {error}"))?;
        Ok(encodings.first().map(|encoding| encoding.ids().to_vec()).unwrap_or_default())
    }

    /// It takes no lock, and shares its work among the threads of the caller's rayon pool.
    pub fn embed(&self, tokens: &[u32]) -> Vec<f32> {
        let states = self.encoder.forward(tokens);
        let pooled_tokens = match self.config.pooling {
            Pooling::FirstToken => 1,
            Pooling::Mean => tokens.len(),
        };
        let mut vector = vec![0.0; self.dimensions()];
        for state in states.chunks_exact(vector.len()).take(pooled_tokens) {
            vector.iter_mut().zip(state).for_each(|(sum, value)| *sum += value);
        }
        let length = dot(&vector, &vector).sqrt().max(f32::MIN_POSITIVE);
        vector.iter_mut().for_each(|value| *value /= length);
        vector
    }

    fn measure_unrelated_cosine(&self) -> Result<f32> {
        let embed_all = |role| -> Result<Vec<_>> {
            UNRELATED.iter().map(|text| Ok(self.embed(&self.tokenize(text, role)?))).collect()
        };
        let (queries, documents) = (embed_all(Role::Query)?, embed_all(Role::Document)?);
        let mut cosines = Vec::new();
        for (index, query) in queries.iter().enumerate() {
            cosines.extend(documents[..index].iter().map(|document| dot(query, document)));
        }
        let mean = cosines.iter().sum::<f32>() / cosines.len() as f32;
        // This also fails for a mean that is not a number.
        ensure!(mean < 0.999, "the model cannot tell texts apart, so {WEIGHTS_FILE} is damaged");
        Ok(mean)
    }
}

fn dot(left: &[f32], right: &[f32]) -> f32 {
    left.iter().zip(right).map(|(left, right)| left * right).sum()
}
