//! The `[storage]` table: the embedded database, or a server that hosts share.

use std::{
    fmt,
    num::NonZeroU64,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use figment::value::magic::RelativePathBuf;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};
use url::Url;

use super::{OrOff, Span};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StorageSettings {
    #[schemars(with = "String")]
    dir: RelativePathBuf,
    #[schemars(with = "Option<String>")]
    compiled_dir: Option<RelativePathBuf>,
    #[schemars(with = "String")]
    pub cache_size: ByteSize,
    #[schemars(with = "String")]
    pub memtable_size: ByteSize,
    #[schemars(with = "String")]
    pub max_size: OrOff<ByteSize>,
    #[schemars(with = "String")]
    pub min_free: OrOff<ByteSize>,
    #[schemars(with = "String")]
    pub retention: OrOff<Span>,
    pub log_kept: NonZeroU64,
    pub url: Option<ServerUrl>,
    #[schemars(with = "String")]
    start_wait: OrOff<Span>,
    pub username: Option<String>,
    #[schemars(with = "Option<String>")]
    pub password: Option<Password>,
    pub user_level: UserLevel,
    pub namespace: String,
    pub database: String,
    #[schemars(with = "Option<String>")]
    ca_file: Option<RelativePathBuf>,
}

impl StorageSettings {
    pub fn dir(&self) -> PathBuf {
        self.dir.relative()
    }

    /// The same settings for another data folder.
    pub fn with_dir(&self, dir: &Path) -> Self {
        Self { dir: dir.into(), ..self.clone() }
    }

    /// How long a start tries to reach the server. `None` for the embedded database.
    pub fn start_wait(&self) -> Option<Duration> {
        self.url.as_ref().and(self.start_wait.0).map(|span| span.0)
    }

    /// The embedded database's own folder.
    pub fn database_dir(&self) -> PathBuf {
        self.dir().join("database")
    }

    pub fn last_commit_file(&self) -> PathBuf {
        self.dir().join("last-commit")
    }

    pub fn compiled_dir(&self) -> PathBuf {
        self.compiled_dir
            .as_ref()
            .map_or_else(|| self.dir().join("compiled"), RelativePathBuf::relative)
    }

    /// This host's search indexes, which can be built again from the store.
    pub fn search_dir(&self) -> PathBuf {
        self.dir().join("search")
    }

    /// A downloaded model is in the folder of its name under this one.
    pub fn models_dir(&self) -> PathBuf {
        self.dir().join("models")
    }

    pub fn operator_key_file(&self) -> PathBuf {
        self.dir().join("operator.key")
    }

    pub fn ca_file(&self) -> Option<PathBuf> {
        self.ca_file.as_ref().map(RelativePathBuf::relative)
    }

    pub fn retention(&self) -> Option<Duration> {
        self.retention.0.map(|span| span.0)
    }

    /// Where the board's data is, for a message.
    pub fn place(&self) -> String {
        match &self.url {
            Some(url) => format!("{url} ({}/{})", self.namespace, self.database),
            None => std::path::absolute(self.dir()).unwrap_or(self.dir()).display().to_string(),
        }
    }

    /// Refuses a setting that would be ignored where the deployer relies on it.
    pub(super) fn check(&self) -> Result<()> {
        ensure!(
            self.username.is_some() == self.password.is_some(),
            "storage.username and storage.password go together; set both"
        );
        let Some(url) = &self.url else {
            ensure!(
                self.username.is_none(),
                "storage.username is for a database server; set storage.url too, or remove it"
            );
            return Ok(());
        };
        ensure!(
            !self.namespace.is_empty() && !self.database.is_empty(),
            "storage.namespace and storage.database must not be empty"
        );
        ensure!(
            self.ca_file.is_none() || url.0.starts_with("wss:"),
            "storage.ca_file is set, but storage.url is not encrypted; use wss://"
        );
        ensure!(
            self.max_size.0.is_none(),
            "storage.max_size cannot measure a database server; set it to \"off\""
        );
        Ok(())
    }
}

/// Where in SurrealDB the user is defined.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum UserLevel {
    Root,
    Namespace,
    Database,
}

/// A ws or wss address. It holds no credentials, so messages may show it.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct ServerUrl(String);

impl TryFrom<String> for ServerUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        const RULE: &str = "must be a ws or wss address with no path, such as ws://127.0.0.1:8000";

        if text.contains('@') {
            return Err("must hold no credentials; set storage.username and storage.password");
        }
        let url = Url::parse(&text).map_err(|_| RULE)?;
        let origin = url.origin().ascii_serialization();
        // SurrealDB's own tools show the address with its RPC path.
        let is_bare = matches!(url.as_str().strip_prefix(&origin), Some("/" | "/rpc"));
        (is_bare && matches!(url.scheme(), "ws" | "wss")).then_some(Self(origin)).ok_or(RULE)
    }
}

impl fmt::Display for ServerUrl {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// Text that no error or log shows.
#[derive(Clone)]
pub struct Password(String);

impl Password {
    pub fn reveal(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Password {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("Password")
    }
}

impl<'de> Deserialize<'de> for Password {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer);
        text.map(Self).map_err(|_| de::Error::custom("must be text in quotes"))
    }
}
