//! Starting search by meaning: finding the model, and opening the vectors that it made earlier.

use std::{fs, path::PathBuf, sync::Arc};

use anyhow::{Context, Result, anyhow, ensure};
use arc_swap::ArcSwap;
use parking_lot::Mutex;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use sha2::{Digest, Sha256};
use tokio::task::spawn_blocking;

use super::{Backlog, Meaning, Queue, embedder::Embedder};
use crate::{
    board::Board,
    embedding::{self, Model},
    search::Vectors,
    settings::ModelSetting,
    store::create_private_dir,
};

const ADVICE: &str = "Set search.model to the name of a BERT sentence-embedding model on Hugging \
    Face, such as \"sentence-transformers/all-MiniLM-L6-v2\", or to a folder that holds its \
    config.json, tokenizer.json and model.safetensors. Remove the setting to search by words alone.";

impl Board {
    /// Does nothing but delete old vectors if the settings name no model.
    pub async fn start_meaning(self: &Arc<Self>) -> Result<()> {
        let Some(setting) = self.settings.search.model() else {
            // Nothing would erase the vectors of the texts that are removed from now on.
            let file = self.vectors_file();
            let deleted = if file.exists() { fs::remove_file(&file) } else { Ok(()) };
            return deleted.with_context(|| format!("cannot delete {}", file.display()));
        };
        let model = self.load_model(&setting).await.map_err(|error| {
            anyhow!("cannot use the search model {:?}: {error:#}\n{ADVICE}", setting.written)
        })?;
        let (board, model, history) = (self.clone(), Arc::new(model), self.search_history());
        let embedder = spawn_blocking(move || {
            let (vectors, backlog) = board.open_vectors(&model, &history)?;
            let meaning = Arc::new(Meaning {
                model,
                vectors: ArcSwap::from_pointee(vectors),
                history: Mutex::new(Some(history)),
                queue: Mutex::new(Queue { backlog, taken: 0 }),
                query_seconds: board.metrics.add(
                    "search_query_embedding_seconds",
                    "Time to embed the question of a search",
                    Histogram::new(exponential_buckets(0.001, 2.0, 10)),
                ),
            });
            board.search.meaning.get_or_init(|| meaning.clone());
            Embedder::new(board, meaning)
        });
        self.tasks.spawn(embedder.await??.run());
        Ok(())
    }

    /// The vectors that this model made for this history of the board, and what they lack.
    pub(super) fn open_vectors(&self, model: &Model, history: &str) -> Result<(Vectors, Backlog)> {
        let identity = Sha256::new().chain_update(model.fingerprint()).chain_update(history);
        let file = self.vectors_file();
        let vectors = create_private_dir(&self.settings.storage.search_dir())
            .and_then(|()| Vectors::open(&file, &identity.finalize().into(), model.dimensions()))
            .with_context(|| format!("cannot use {}, which is safe to delete", file.display()))?;
        let backlog = Backlog::resume(self, vectors.keys());
        Ok((vectors, backlog))
    }

    async fn load_model(&self, ModelSetting { written, folder }: &ModelSetting) -> Result<Model> {
        if folder.is_dir() {
            let folder = folder.clone();
            return spawn_blocking(move || Model::load(&folder)).await?;
        }
        let no_folder = format!("there is no folder {}", folder.display());
        ensure!(
            embedding::is_model_name(written),
            "{no_folder}, and a name has the form OWNER/NAME"
        );
        let saved = embedding::download(written, &self.settings.storage.models_dir()).await;
        let saved = saved.with_context(|| format!("{no_folder}, and the download failed"))?;
        let context = format!("delete {} to download it again", saved.display());
        spawn_blocking(move || Model::load(&saved)).await?.context(context)
    }

    fn vectors_file(&self) -> PathBuf {
        self.settings.storage.search_dir().join("vectors")
    }
}
