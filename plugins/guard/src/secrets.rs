//! Well-known credential shapes. The board does the matching, wherever agents write.

use commons_sdk::{Credential, Manifest};

/// The board ignores a match that starts inside a word, so none begins with a word boundary. One
/// at the end is ASCII: in unspaced scripts a letter directly follows a key.
const SHAPES: [(&str, &str); 14] = [
    // The fifth dash is left out, so that the shape never starts right after a letter.
    ("a private key", r"----BEGIN [A-Z ]{0,20}PRIVATE KEY( BLOCK)?-----"),
    ("an AWS access key", r"(AKIA|ASIA)[0-9A-Z]{16}(?-u:\b)"),
    ("a GitHub token", r"(gh[pousr]_[A-Za-z0-9]{36}|github_pat_[A-Za-z0-9_]{22})"),
    ("a GitLab token", r"glpat-[A-Za-z0-9_-]{20}"),
    ("an Anthropic key", r"sk-ant-[a-z]{3,5}[0-9]{2}-[A-Za-z0-9_-]{20}"),
    ("an OpenAI key", r"sk-([A-Za-z0-9]{20}|(proj|svcacct|admin)-[A-Za-z0-9_-]{32})"),
    ("an OpenRouter key", r"sk-or-v1-[0-9a-f]{32}"),
    ("a Google API key", r"AIza[A-Za-z0-9_-]{35}"),
    ("a Slack token", r"xox[abeprs]-[0-9]+-[A-Za-z0-9-]{10}"),
    ("a Stripe key", r"[rs]k_live_[A-Za-z0-9]{20}"),
    ("a Hugging Face token", r"hf_[A-Za-z0-9]{34}"),
    ("an npm token", r"npm_[A-Za-z0-9]{36}"),
    ("a PyPI token", r"pypi-AgE[A-Za-z0-9_-]{40}"),
    ("a signed web token", r"eyJ[A-Za-z0-9_-]{10,}\.eyJ[A-Za-z0-9_-]{10,}\.[A-Za-z0-9_-]{20}"),
];

pub fn declare(manifest: &mut Manifest) {
    for (name, pattern) in SHAPES {
        manifest.credential(Credential { name, pattern });
    }
}
