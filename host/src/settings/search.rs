//! The `[search]` table.

use std::path::PathBuf;

use figment::value::magic::RelativePathBuf;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SearchSettings {
    #[schemars(with = "Option<String>")]
    model: Option<RelativePathBuf>,
}

/// `search.model`, which is a folder if there is one, and else a name on Hugging Face.
pub struct ModelSetting {
    pub written: String,
    pub folder: PathBuf,
}

impl SearchSettings {
    /// An empty setting is none, so that a variable can turn off what a file turns on.
    pub fn model(&self) -> Option<ModelSetting> {
        let model = self.model.as_ref()?;
        let written = model.original().to_string_lossy().trim().to_owned();
        (!written.is_empty()).then(|| ModelSetting { written, folder: model.relative() })
    }
}
