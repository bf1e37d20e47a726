//! Matching the credential shapes that a plugin declares. No plugin runs for this.

use anyhow::Context;
use regex::bytes::Regex;

use super::manifest::CredentialSpec;
use crate::model::{Code, Result};

/// What may come before a credential: anything but a letter or digit, unless that ends an escape
/// such as `\n`, `\u003d`, `%3D` or a terminal's colour code.
const BOUNDARY: &str =
    r"(?-u:^|[^A-Za-z0-9]|\\[a-z]|\\u[[:xdigit:]]{4}|(?:%|\\x)[[:xdigit:]]{2}|\[[0-9;]{0,12}m)";

pub struct CredentialMatcher {
    /// All the shapes at once, which clears nearly every text in one pass.
    any: Regex,
    /// Each name, and its shape as the first group.
    shapes: Vec<(String, Regex)>,
}

impl CredentialMatcher {
    pub fn new(specs: &[CredentialSpec]) -> anyhow::Result<Option<Self>> {
        if specs.is_empty() {
            return Ok(None);
        }
        let compile = |pattern: &str| Regex::new(&format!("{BOUNDARY}({pattern})"));
        let shapes = specs.iter().map(|CredentialSpec { name, pattern }| {
            // Alone first, so that an unbalanced pattern cannot reach outside its group.
            let shape = Regex::new(pattern).and_then(|_| compile(pattern));
            Ok((name.clone(), shape.with_context(|| format!("the pattern of {name}"))?))
        });
        let shapes = shapes.collect::<anyhow::Result<_>>()?;
        let patterns: Vec<_> = specs.iter().map(|spec| format!("(?:{})", spec.pattern)).collect();
        Ok(Some(Self { any: compile(&patterns.join("|"))?, shapes }))
    }

    pub fn check(&self, field: &str, text: &str) -> Result<()> {
        if !self.any.is_match(text.as_bytes()) {
            return Ok(());
        }
        for (name, shape) in &self.shapes {
            if let Some(found) = shape.captures(text.as_bytes()).and_then(|groups| groups.get(1)) {
                let position =
                    text.char_indices().take_while(|(at, _)| *at < found.start()).count();
                return Err(Code::SecretDetected.because(format!(
                    "`{field}` seems to hold {name}, from character {}. Nothing was stored. Remove \
                     it and send the rest again, and revoke it if it went anywhere else.",
                    position + 1
                )));
            }
        }
        Ok(())
    }
}
