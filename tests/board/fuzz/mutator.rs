//! Small random changes to good samples: of bytes, text, header values and JSON.

use std::env;

use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use reqwest::header::HeaderValue;
use serde_json::{Value, json};

/// What tends to break any parser.
const AWKWARD: &[&str] = &[
    "0",
    "-1",
    "1e9",
    ".",
    "4294967296",
    "9223372036854775807",
    "18446744073709551616",
    " ",
    "\t",
    "\n",
    "\r\n",
    "\0",
    "\"",
    "\\",
    "%",
    "=",
    "é",
    "😀",
    "\u{FEFF}",
];

/// `usual` cases, times `FUZZ`.
fn cases<T>(usual: u64, mut make: impl FnMut(&mut StdRng) -> T) -> impl Iterator<Item = T> {
    let scale = env::var("FUZZ").map_or(1, |scale| scale.parse().expect("FUZZ is a whole number"));
    let mut random = StdRng::seed_from_u64(scale);
    (0..usual * scale).map(move |_| make(&mut random))
}

/// Samples with one to three changes each. `words` are pieces of the parser's own grammar.
pub fn bytes(
    usual: u64,
    samples: &[impl AsRef<[u8]>],
    words: &[&str],
) -> impl Iterator<Item = Vec<u8>> {
    cases(usual, move |random| {
        let mut bytes = samples.choose(random).unwrap().as_ref().to_vec();
        for _ in 0..random.random_range(1..=3) {
            change_bytes(&mut bytes, words, random);
        }
        bytes
    })
}

pub fn texts(
    usual: u64,
    samples: &[impl AsRef<[u8]>],
    words: &[&str],
) -> impl Iterator<Item = String> {
    bytes(usual, samples, words).map(|bytes| String::from_utf8_lossy(&bytes).into())
}

/// Without the bytes that HTTP itself forbids.
pub fn headers(usual: u64, samples: &[&str], words: &[&str]) -> impl Iterator<Item = HeaderValue> {
    bytes(usual, samples, words).map(|mut bytes| {
        bytes.retain(|byte| *byte == b'\t' || !byte.is_ascii_control());
        HeaderValue::from_bytes(bytes.trim_ascii()).unwrap()
    })
}

fn change_bytes(bytes: &mut Vec<u8>, words: &[&str], random: &mut StdRng) {
    // The ends are where most checks are.
    let anywhere = random.random_range(0..=bytes.len());
    let start = *[0, bytes.len(), anywhere, anywhere, anywhere, anywhere].choose(random).unwrap();
    let length = *[0, 0, 1, 1, 2, 4, 16, 300].choose(random).unwrap();
    let part = start..bytes.len().min(start + length);
    let new: Vec<u8> = match random.random_range(0..8) {
        0 => Vec::new(),
        1 => bytes[part.clone()].repeat(2),
        2 => bytes[part.clone()].iter().map(|byte| byte ^ 1 << random.random_range(0..8)).collect(),
        3 => bytes[part.clone()].iter().filter_map(|_| bytes.choose(random)).copied().collect(),
        4 => AWKWARD.choose(random).unwrap().as_bytes().into(),
        _ => words.choose(random).unwrap().as_bytes().into(),
    };
    bytes.splice(part, new);
}

/// The sample with one or two of its members changed, removed or repeated. None becomes null.
pub fn documents(usual: u64, sample: &Value, words: &[&str]) -> impl Iterator<Item = Value> {
    cases(usual, move |random| {
        let mut document = sample.clone();
        for _ in 0..random.random_range(1..=2) {
            let mut places = Vec::new();
            list_places(&document, "", &mut places);
            let donor = document.pointer(places.choose(random).unwrap()).unwrap().clone();
            let member = document.pointer_mut(places.choose(random).unwrap()).unwrap();
            change_value(member, donor, words, random);
        }
        document
    })
}

/// The JSON pointer of everything inside the value.
fn list_places(value: &Value, pointer: &str, places: &mut Vec<String>) {
    let fields = value.as_object().into_iter().flatten();
    let fields = fields.map(|(name, field)| (name.replace('~', "~0").replace('/', "~1"), field));
    let items = value.as_array().into_iter().flatten().enumerate();
    for (step, member) in fields.chain(items.map(|(index, item)| (index.to_string(), item))) {
        let pointer = format!("{pointer}/{step}");
        list_places(member, &pointer, places);
        places.push(pointer);
    }
}

fn change_value(value: &mut Value, donor: Value, words: &[&str], random: &mut StdRng) {
    let word = *words.choose(random).unwrap();
    match (&mut *value, random.random_range(0..6)) {
        (Value::String(text), 0..=2) => {
            let mut bytes = text.clone().into_bytes();
            change_bytes(&mut bytes, words, random);
            *text = String::from_utf8_lossy(&bytes).into();
        }
        (Value::Array(items), 0 | 1) => items.extend(items.choose(random).cloned()),
        (Value::Array(items), 2) => drop(items.pop()),
        (Value::Object(fields), 0 | 1) => drop(fields.insert(word.into(), donor)),
        (Value::Object(fields), 2 | 3) => fields.retain(|_, _| random.random_bool(0.7)),
        (_, 5) => *value = donor,
        _ => {
            let others = json!([word, word, true, false, 0, -1, 0.5, 201, i64::MAX, "", [], {}]);
            *value = others.as_array().unwrap().choose(random).unwrap().clone();
        }
    }
}
