//! A BERT model small enough to make in a test. The words of a topic share one vector, so it knows
//! that they are synonyms, and it knows no other word.

use std::{collections::BTreeMap, fs, path::Path};

use rand::{Rng, SeedableRng, rngs::StdRng};
use safetensors::{Dtype, tensor::TensorView};
use serde_json::{Value, json};

pub const WIDTH: usize = 32;
const POSITIONS: usize = 32;
const SPECIAL_TOKENS: [&str; 3] = ["[UNK]", "[CLS]", "[SEP]"];
const TOPICS: [[&str; 2]; 4] =
    [["car", "automobile"], ["doctor", "physician"], ["bread", "loaf"], ["ship", "vessel"]];

/// The model's files by name. Each seed gives other vectors.
pub fn files(seed: u64) -> BTreeMap<&'static str, Vec<u8>> {
    let tokens: Vec<&str> =
        SPECIAL_TOKENS.into_iter().chain(TOPICS.into_iter().flatten()).collect();
    let config = json!({
        "model_type": "bert",
        "architectures": ["BertModel"],
        "vocab_size": tokens.len(),
        "hidden_size": WIDTH,
        "intermediate_size": WIDTH,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "max_position_embeddings": POSITIONS,
        "type_vocab_size": 1,
        // Large, so that the vector of an unknown word stays near zero.
        "layer_norm_eps": 0.01,
    });
    let pooling = json!({ "pooling_mode_mean_tokens": true, "pooling_mode_cls_token": false });
    BTreeMap::from([
        ("config.json", config.to_string().into()),
        ("1_Pooling/config.json", pooling.to_string().into()),
        ("tokenizer.json", tokenizer(&tokens).to_string().into()),
        ("model.safetensors", weights(seed, tokens.len())),
    ])
}

pub fn write(folder: &Path, seed: u64) {
    fs::create_dir_all(folder.join("1_Pooling")).unwrap();
    for (name, bytes) in files(seed) {
        fs::write(folder.join(name), bytes).unwrap();
    }
}

fn tokenizer(tokens: &[&str]) -> Value {
    let vocabulary: BTreeMap<&str, usize> = tokens.iter().copied().zip(0..).collect();
    json!({
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {
            "type": "BertNormalizer",
            "clean_text": true,
            "handle_chinese_chars": true,
            "strip_accents": null,
            "lowercase": true,
        },
        "pre_tokenizer": { "type": "BertPreTokenizer" },
        "post_processor": { "type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2] },
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": vocabulary,
        },
    })
}

fn weights(seed: u64, token_count: usize) -> Vec<u8> {
    let mut rng = StdRng::seed_from_u64(seed);
    let mut tensors = Vec::new();
    let mut add = |name: &str, shape: &[usize], value: &mut dyn FnMut(usize) -> f32| {
        let values = (0..shape.iter().product()).map(value);
        let bytes: Vec<u8> = values.flat_map(f32::to_le_bytes).collect();
        tensors.push((name.to_owned(), shape.to_vec(), bytes));
    };
    // Each topic has eight dimensions of its own, so that different topics are unrelated.
    add("embeddings.word_embeddings.weight", &[token_count, WIDTH], &mut |index| {
        let topic = (index / WIDTH).checked_sub(SPECIAL_TOKENS.len()).map(|word| word / 2);
        let is_own = topic.is_some_and(|it| (it + seed as usize) % 4 == index % WIDTH / 8);
        if is_own { [1.0, -1.0][index % 2] } else { 0.0 }
    });
    add("embeddings.position_embeddings.weight", &[POSITIONS, WIDTH], &mut |_| 0.0);
    add("embeddings.token_type_embeddings.weight", &[1, WIDTH], &mut |_| 0.0);
    for norm in ["embeddings", "encoder.layer.0.attention.output", "encoder.layer.0.output"] {
        add(&format!("{norm}.LayerNorm.weight"), &[WIDTH], &mut |_| 1.0);
        add(&format!("{norm}.LayerNorm.bias"), &[WIDTH], &mut |_| 0.0);
    }
    let attention = ["self.query", "self.key", "self.value", "output.dense"];
    let attention = attention.map(|name| format!("attention.{name}"));
    for linear in
        attention.into_iter().chain(["intermediate.dense", "output.dense"].map(String::from))
    {
        let name = format!("encoder.layer.0.{linear}");
        add(&format!("{name}.weight"), &[WIDTH, WIDTH], &mut |_| rng.random_range(-0.005..0.005));
        add(&format!("{name}.bias"), &[WIDTH], &mut |_| 0.0);
    }
    let views = tensors.iter().map(|(name, shape, bytes)| {
        (name, TensorView::new(Dtype::F32, shape.clone(), bytes).unwrap())
    });
    safetensors::serialize(views, None).unwrap()
}
