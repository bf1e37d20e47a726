//! Keeps the secrets and addresses of a plugin's settings out of the store, and so out of backups.
//! A queued request holds a reference in place of each, which is filled in when it is sent.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

/// Shorter text would be found by chance, and its fingerprint would give it away.
const MIN_HIDDEN: usize = 6;

pub fn fingerprint(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..8])
}

/// Every string in the settings, the longest first.
pub struct SettingTexts(Vec<SettingText>);

struct SettingText {
    reference: Reference,
    text: String,
    is_hidden: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Reference {
    /// Such as `.hooks.0.url`.
    setting: String,
    fingerprint: String,
}

/// Text with references in it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Template(Vec<Part>);

#[derive(Clone, Serialize, Deserialize)]
#[serde(untagged)]
enum Part {
    Text(String),
    Setting(Reference),
}

/// What a reference stands for once no setting has its text.
#[derive(Clone, Copy, PartialEq)]
pub enum IfChanged {
    Nothing,
    /// The new text of the same setting, as after a secret was rotated.
    NewText,
}

impl SettingTexts {
    pub fn new(settings: &Value, is_hidden: impl Fn(&str) -> bool) -> Self {
        let (mut texts, mut unread) = (Vec::new(), vec![(String::new(), settings)]);
        while let Some((setting, value)) = unread.pop() {
            match value {
                Value::String(text) => texts.push(SettingText {
                    reference: Reference { setting, fingerprint: fingerprint(text) },
                    is_hidden: text.len() >= MIN_HIDDEN && is_hidden(text),
                    text: text.clone(),
                }),
                Value::Array(items) => unread.extend(
                    items
                        .iter()
                        .enumerate()
                        .map(|(index, item)| (format!("{setting}.{index}"), item)),
                ),
                Value::Object(fields) => unread.extend(
                    fields.iter().map(|(name, field)| (format!("{setting}.{name}"), field)),
                ),
                _ => {}
            }
        }
        texts.sort_by_key(|known| std::cmp::Reverse(known.text.len()));
        Self(texts)
    }

    pub fn hide(&self, text: &str) -> Template {
        let mut parts = vec![Part::Text(text.into())];
        for known in self.0.iter().filter(|known| known.is_hidden && text.contains(&known.text)) {
            let split = |part| match part {
                Part::Text(text) => (text.split(&known.text))
                    .flat_map(|piece| {
                        [Part::Setting(known.reference.clone()), Part::Text(piece.into())]
                    })
                    .skip(1)
                    .collect(),
                reference => vec![reference],
            };
            parts = parts.into_iter().flat_map(split).collect();
        }
        Template(parts)
    }

    /// For text that is a secret even if its setting is not declared as one.
    pub fn hide_whole(&self, text: &str) -> Template {
        match self.0.iter().find(|known| known.text == text) {
            Some(known) => Template(vec![Part::Setting(known.reference.clone())]),
            None => self.hide(text),
        }
    }

    /// Whether each setting that it refers to is still the same, and in the same place.
    pub fn is_unmoved(&self, Template(parts): &Template) -> bool {
        parts.iter().all(|part| match part {
            Part::Text(_) => true,
            Part::Setting(reference) => self.0.iter().any(|known| known.reference == *reference),
        })
    }

    /// `None` if a setting that it refers to has gone.
    pub fn fill(&self, Template(parts): &Template, if_changed: IfChanged) -> Option<String> {
        let text_of = |wanted: &Reference| {
            let same =
                self.0.iter().find(|known| known.reference.fingerprint == wanted.fingerprint);
            let successor = self.0.iter().find(|known| known.reference.setting == wanted.setting);
            let known = same.or(successor.filter(|_| if_changed == IfChanged::NewText))?;
            Some(known.text.as_str())
        };
        let texts = parts.iter().map(|part| match part {
            Part::Text(text) => Some(text.as_str()),
            Part::Setting(reference) => text_of(reference),
        });
        texts.collect()
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};
    use serde_json::json;

    use super::*;

    #[test]
    fn any_text_is_stored_without_its_secrets_and_comes_back_whole() {
        let settings =
            json!({"token": "secret", "hooks": [{"url": "a/secret/b"}], "name": "public"});
        let texts = SettingTexts::new(&settings, |text| text.contains("secret"));
        let (pieces, mut random) =
            (["secret", "a/", "/b", "sec", "ret", "public", "é"], StdRng::seed_from_u64(1));
        for _ in 0..2_000 {
            let count = random.random_range(0..8);
            let text: String =
                (0..count).filter_map(|_| pieces.choose(&mut random).copied()).collect();
            let stored = serde_json::to_string(&texts.hide(&text)).unwrap();

            assert!(!stored.contains("secret"), "{stored}");
            let template = serde_json::from_str(&stored).unwrap();
            assert_eq!(texts.fill(&template, IfChanged::Nothing), Some(text));
        }
    }
}
