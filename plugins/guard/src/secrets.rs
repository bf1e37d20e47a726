//! Well-known credential shapes.

use commons_sdk::prelude::*;
use regex_lite::Regex;

/// The board matches these first, with a fuller engine, so they use only syntax that both read
/// alike. Word boundaries are ASCII: in unspaced scripts a key directly follows a letter.
const SHAPES: [(&str, &str); 14] = [
    ("a private key", r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY( BLOCK)?-----"),
    ("an AWS access key", r"(?-u:\b)(AKIA|ASIA)[0-9A-Z]{16}(?-u:\b)"),
    ("a GitHub token", r"(?-u:\b)(gh[pousr]_[A-Za-z0-9]{36}|github_pat_[A-Za-z0-9_]{22})"),
    ("a GitLab token", r"(?-u:\b)glpat-[A-Za-z0-9_-]{20}"),
    ("an Anthropic key", r"(?-u:\b)sk-ant-[a-z]{3,5}[0-9]{2}-[A-Za-z0-9_-]{20}"),
    ("an OpenAI key", r"(?-u:\b)sk-([A-Za-z0-9]{20}|(proj|svcacct|admin)-[A-Za-z0-9_-]{32})"),
    ("an OpenRouter key", r"(?-u:\b)sk-or-v1-[0-9a-f]{32}"),
    ("a Google API key", r"(?-u:\b)AIza[A-Za-z0-9_-]{35}"),
    ("a Slack token", r"(?-u:\b)xox[abeprs]-[0-9]+-[A-Za-z0-9-]{10}"),
    ("a Stripe key", r"(?-u:\b)[rs]k_live_[A-Za-z0-9]{20}"),
    ("a Hugging Face token", r"(?-u:\b)hf_[A-Za-z0-9]{34}"),
    ("an npm token", r"(?-u:\b)npm_[A-Za-z0-9]{36}"),
    ("a PyPI token", r"(?-u:\b)pypi-AgE[A-Za-z0-9_-]{40}"),
    (
        "a signed web token",
        r"(?-u:\b)eyJ[A-Za-z0-9_-]{10,}\.eyJ[A-Za-z0-9_-]{10,}\.[A-Za-z0-9_-]{20}",
    ),
];

pub fn patterns() -> impl Iterator<Item = &'static str> {
    SHAPES.into_iter().map(|(_, pattern)| pattern)
}

pub fn check(body: &str) -> Result<()> {
    for (credential, pattern) in SHAPES {
        if let Some(found) = Regex::new(pattern).expect("the shapes are constants").find(body) {
            let position = body[..found.start()].chars().count() + 1;
            refuse!(
                SECRET_DETECTED,
                "`body` seems to hold {credential}, from character {position}. Nothing was stored. \
                 Remove it and send the message again, and revoke it if it went anywhere else."
            );
        }
    }
    Ok(())
}
