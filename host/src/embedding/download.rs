//! Fetches a model from Hugging Face, or from the mirror in `HF_ENDPOINT`.

use std::{
    env,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use bytesize::ByteSize;
use reqwest::{Client, Response, StatusCode};
use tokio::{fs, io::AsyncWriteExt};
use url::Url;

use super::{
    TOKENIZER_FILE, WEIGHTS_FILE,
    config::{Config, ENCODER_FILE, OPTIONAL_FILES},
};

const DEFAULT_ENDPOINT: &str = "https://huggingface.co";
/// The largest BERT encoders are about half of this.
const MAX_FILE_SIZE: ByteSize = ByteSize::gib(4);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const READ_TIMEOUT: Duration = Duration::from_secs(60);
const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

/// Whether the text has the form `OWNER/NAME`.
pub fn is_model_name(text: &str) -> bool {
    let is_part = |part: &str| {
        part.starts_with(|first: char| first.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.'))
    };
    text.split_once('/').is_some_and(|(owner, name)| is_part(owner) && is_part(name))
}

/// The named model's folder under `models`. The network is used only if it is not there yet.
pub async fn download(name: &str, models: &Path) -> Result<PathBuf> {
    let folder = models.join(name);
    if fs::try_exists(&folder).await? {
        return Ok(folder);
    }
    // The folder gets its name only once it is whole. What a killed start left is removed here.
    let partial = models.join(".partial");
    fs::remove_dir_all(&partial).await.ok();
    let hub = Hub::new(name)?;
    tracing::info!("downloading the model {name} from {}", hub.origin());
    if let Err(error) = hub.fetch_all(&partial).await {
        fs::remove_dir_all(&partial).await.ok();
        return Err(error);
    }
    fs::create_dir_all(folder.parent().unwrap_or(models)).await?;
    fs::rename(&partial, &folder).await?;
    tracing::info!("saved the model in {}", folder.display());
    Ok(folder)
}

struct Hub {
    client: Client,
    /// The address to which a file's name is joined.
    files: Url,
}

impl Hub {
    fn new(model: &str) -> Result<Self> {
        let chosen = env::var("HF_ENDPOINT").ok().filter(|endpoint| !endpoint.trim().is_empty());
        let endpoint = chosen.as_deref().unwrap_or(DEFAULT_ENDPOINT).trim().trim_end_matches('/');
        let files = Url::parse(&format!("{endpoint}/{model}/resolve/main/")).ok();
        let files = files.filter(|url| matches!(url.scheme(), "http" | "https"));
        let files = files.context("HF_ENDPOINT must be an http or https address")?;
        let client = Client::builder()
            .user_agent(concat!("commons/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(READ_TIMEOUT)
            .build()?;
        Ok(Self { client, files })
    }

    /// For messages: it has no user name or password.
    fn origin(&self) -> String {
        self.files.origin().ascii_serialization()
    }

    async fn fetch_all(&self, folder: &Path) -> Result<()> {
        self.fetch_required(ENCODER_FILE, folder).await?;
        for file in OPTIONAL_FILES {
            self.fetch(file, folder).await?;
        }
        // A model of the wrong kind is refused before its large files are fetched.
        Config::read(folder)?;
        self.fetch_required(TOKENIZER_FILE, folder).await?;
        self.fetch_required(WEIGHTS_FILE, folder).await
    }

    async fn fetch_required(&self, file: &str, folder: &Path) -> Result<()> {
        let exists = self.fetch(file, folder).await?;
        ensure!(exists, "{} has no {file} for a model of this name", self.origin());
        Ok(())
    }

    /// Returns whether the model has such a file.
    async fn fetch(&self, file: &str, folder: &Path) -> Result<bool> {
        let fetched = async {
            let response = self.client.get(self.files.join(file)?).send().await;
            let response = response.map_err(reqwest::Error::without_url)?;
            match response.status() {
                StatusCode::OK => save(response, &folder.join(file)).await.map(|()| true),
                StatusCode::NOT_FOUND => Ok(false),
                status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => {
                    bail!(
                        "it answered {status}, so the name is misspelt or the model is not public"
                    )
                }
                status => bail!("it answered {status}"),
            }
        };
        fetched.await.with_context(|| format!("cannot download {file} from {}", self.origin()))
    }
}

async fn save(mut response: Response, path: &Path) -> Result<()> {
    let total = response.content_length().map(ByteSize);
    let of_total = total.map(|total| format!(" of {total}")).unwrap_or_default();
    fs::create_dir_all(path.parent().unwrap_or(path)).await?;
    let mut file = fs::File::create(path).await?;
    let (mut saved, mut reported) = (ByteSize(0), Instant::now());
    while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
        saved += ByteSize(chunk.len() as u64);
        ensure!(total.unwrap_or(saved) <= MAX_FILE_SIZE, "it is larger than {MAX_FILE_SIZE}");
        file.write_all(&chunk).await?;
        if reported.elapsed() >= PROGRESS_INTERVAL {
            tracing::info!("downloaded {saved}{of_total}");
            reported = Instant::now();
        }
    }
    // A failed write shows only at the flush.
    file.flush().await?;
    Ok(file.sync_all().await?)
}
