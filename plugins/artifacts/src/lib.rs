//! Artifacts: immutable files. The board holds the bytes, and this plugin the records and quotas.

mod artifact;
mod pages;
mod quota;
mod text;

use commons_sdk::prelude::*;

use crate::quota::follow_removal;

plugin! {
    operations: [
        artifact::upload_artifact,
        artifact::list_artifacts,
        artifact::get_artifact,
        artifact::download_artifact,
        text::create_text_artifact,
        text::read_text_artifact,
        pages::get_artifact_preview,
    ],
    collections: [artifact::ARTIFACTS, quota::USAGE, quota::HIDDEN],
    errors: [quota::QUOTA_EXCEEDED, text::NOT_TEXT, artifact::PROJECT_ARCHIVED],
    events: [artifact::CREATED],
    grants: ["call:check_project_access"],
    settings: Settings,
    on_event: follow_removal,
    references: [artifact => artifact::get_artifact],
    listings: [pages::table(), pages::files()],
    details: [pages::artifact()],
}

/// The cap on all artifacts together is the board's `limits.blob_storage`.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
struct Settings {
    /// The largest artifact.
    #[schemars(range(min = 1, max = 16_777_216))]
    max_bytes: u64,
    /// How much distinct content one agent may store.
    quota_bytes: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self { max_bytes: 10 << 20, quota_bytes: 100 << 20 }
    }
}

#[cfg(test)]
mod tests;
