//! What a model's small JSON files say about its shape and its use.

use std::{collections::BTreeMap, fs, io::ErrorKind, path::Path};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

pub const ENCODER_FILE: &str = "config.json";
const MODULES_FILE: &str = "modules.json";
const POOLING_FILE: &str = "1_Pooling/config.json";
const INPUT_FILE: &str = "sentence_bert_config.json";
const PROMPTS_FILE: &str = "config_sentence_transformers.json";
/// A model may lack any of these, and then gets the defaults of sentence-transformers.
pub const OPTIONAL_FILES: [&str; 4] = [MODULES_FILE, POOLING_FILE, INPUT_FILE, PROMPTS_FILE];

/// Attention's time and memory grow with the square of the length.
const MAX_TOKENS: usize = 512;

#[derive(Serialize)]
pub struct Config {
    pub encoder: Encoder,
    pub pooling: Pooling,
    pub max_tokens: usize,
    pub lowercase: bool,
    pub query_prompt: String,
    pub document_prompt: String,
}

/// The fields have the names that they have in `config.json`.
#[derive(Deserialize, Serialize)]
pub struct Encoder {
    pub vocab_size: usize,
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    pub max_position_embeddings: usize,
    pub type_vocab_size: usize,
    pub layer_norm_eps: f32,
}

/// How the tokens' vectors become the text's.
#[derive(Clone, Copy, Serialize)]
pub enum Pooling {
    Mean,
    FirstToken,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Input {
    max_seq_length: Option<usize>,
    do_lower_case: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Prompts {
    prompts: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct Module {
    r#type: String,
}

impl Config {
    /// Refuses whatever this implementation would compute differently from the model's authors.
    pub fn read(folder: &Path) -> Result<Self> {
        let described: Value = read_json(folder, ENCODER_FILE)?
            .with_context(|| format!("there is no {ENCODER_FILE}"))?;
        let encoder = Encoder::checked(&described)?;
        for module in read_json::<Vec<Module>>(folder, MODULES_FILE)?.unwrap_or_default() {
            let name = module.r#type.rsplit('.').next().unwrap_or_default();
            let is_supported = matches!(name, "Transformer" | "Pooling" | "Normalize");
            ensure!(is_supported, "{MODULES_FILE} has a {name:?} step, which is not supported");
        }
        let pooling = match read_json(folder, POOLING_FILE)? {
            Some(pooling) => Pooling::chosen(&pooling)?,
            None => match described["architectures"][0].as_str() {
                None | Some("BertModel") => Pooling::Mean,
                Some(other) => bail!("it is a {other:?}, which is not trained to embed sentences"),
            },
        };
        let input: Input = read_json(folder, INPUT_FILE)?.unwrap_or_default();
        let longest = encoder.max_position_embeddings.min(MAX_TOKENS);
        let max_tokens = input.max_seq_length.unwrap_or(longest).min(longest);
        ensure!(max_tokens >= 8, "it reads only {max_tokens} tokens of a text");
        let Prompts { prompts } = read_json(folder, PROMPTS_FILE)?.unwrap_or_default();
        let prompt = |names: &[&str]| {
            let mut given = names.iter().filter_map(|name| prompts.get(*name));
            given.find(|prompt| !prompt.is_empty()).cloned().unwrap_or_default()
        };
        Ok(Self {
            encoder,
            pooling,
            max_tokens,
            lowercase: input.do_lower_case,
            query_prompt: prompt(&["query"]),
            document_prompt: prompt(&["document", "passage", "corpus"]),
        })
    }
}

impl Encoder {
    fn checked(described: &Value) -> Result<Self> {
        let supported = [
            ("model_type", "bert"),
            ("hidden_act", "gelu"),
            ("position_embedding_type", "absolute"),
        ];
        for (field, supported) in supported {
            if let Some(found) = described.get(field).filter(|found| *found != supported) {
                bail!(
                    "{ENCODER_FILE} has the {field} {found}, and only \"{supported}\" is supported"
                );
            }
        }
        let encoder =
            Self::deserialize(described).with_context(|| format!("cannot use {ENCODER_FILE}"))?;
        let Self { hidden_size, num_attention_heads, .. } = encoder;
        let sizes = [hidden_size, encoder.intermediate_size, encoder.type_vocab_size];
        ensure!(
            !sizes.contains(&0) && hidden_size.is_multiple_of(num_attention_heads),
            "the sizes in {ENCODER_FILE} do not fit together"
        );
        Ok(encoder)
    }
}

impl Pooling {
    /// A file has either a flag for each mode, or the name of one.
    fn chosen(described: &BTreeMap<String, Value>) -> Result<Self> {
        let flagged = described.iter().filter(|(_, value)| **value == true);
        let flagged = flagged.filter_map(|(field, _)| field.strip_prefix("pooling_mode_"));
        let named = described.get("pooling_mode").and_then(Value::as_str);
        ensure!(
            described.get("include_prompt") != Some(&Value::Bool(false)),
            "{POOLING_FILE} leaves out the prompt, which is not supported"
        );
        match flagged.chain(named).collect::<Vec<_>>()[..] {
            ["mean_tokens" | "mean"] => Ok(Self::Mean),
            ["cls_token" | "cls"] => Ok(Self::FirstToken),
            ref modes => bail!("{POOLING_FILE} asks for {modes:?}; only mean or cls is supported"),
        }
    }
}

pub fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

fn read_json<T: DeserializeOwned>(folder: &Path, name: &str) -> Result<Option<T>> {
    let bytes = match fs::read(folder.join(name)) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        read => read.with_context(|| format!("cannot read {name}"))?,
    };
    serde_json::from_slice(without_bom(&bytes)).with_context(|| format!("cannot use {name}"))
}
