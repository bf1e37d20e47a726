//! SurrealDB, the only record: load, commit a change set, migrate, snapshot.

mod backup;
mod commit;
mod key;
mod read;
mod rows;
mod table;

use std::{path::Path, sync::Arc, time::Duration};

use anyhow::{Context, Result, bail, ensure};
pub use backup::{Contents, check_backup, is_backup, restore};
pub use commit::{Change, Commit, CommitError, Event};
pub use key::{Key, KeyRange, RowKey};
pub use read::Pages;
pub use rows::*;
use surrealdb::{Surreal, engine::any::Any, opt::Config};
pub use table::{Record, Row, Table};

use crate::settings::StorageSettings;

/// The statements that bring each stored format to the next. A store's format is how many have run.
const MIGRATIONS: &[&str] = &[include_str!("../../schemas/store/v1.surql")];
pub const FORMAT: u32 = MIGRATIONS.len() as u32;

/// Stands in the data folder while a restore is under way.
const RESTORE_MARKER: &str = "restore-unfinished";

#[derive(Clone)]
pub struct Store {
    /// Shared, because cloning a `Surreal` opens a session.
    database: Arc<Surreal<Any>>,
    /// A transaction takes a whole session, so one is kept between commits.
    idle_session: Arc<parking_lot::Mutex<Option<Surreal<Any>>>>,
}

impl Store {
    pub async fn open(settings: &StorageSettings) -> Result<Self> {
        let dir = settings.dir();
        ensure!(
            !dir.join(RESTORE_MARKER).exists(),
            "a restore into {} did not finish; run `commons restore` again",
            dir.display()
        );
        Self::connect(settings).await
    }

    async fn connect(settings: &StorageSettings) -> Result<Self> {
        let dir = std::path::absolute(settings.dir())?;
        create_private_dir(&dir).with_context(|| format!("cannot create {}", dir.display()))?;
        let path = dir.join("database").to_string_lossy().into_owned();
        // The engine would read the rest as options, and store the data somewhere else.
        ensure!(!path.contains('?'), "storage.dir must not contain `?`: {}", dir.display());
        // The engine's own defaults take half of the machine's memory.
        let config = Config::new()
            .datastore_option("surrealkv_block_cache_capacity", settings.cache_size.as_u64())
            .datastore_option("surrealkv_max_memtable_size", settings.memtable_size.as_u64());
        let database =
            match surrealdb::engine::any::connect((format!("surrealkv://{path}"), config)).await {
                Err(error) if error.message().contains("locked") => bail!(
                    "another process is using {}; stop it, or set storage.dir to another folder",
                    dir.display()
                ),
                other => {
                    other.with_context(|| format!("cannot open the store in {}", dir.display()))?
                }
            };
        database.use_ns("commons").use_db("commons").await?;
        let store = Self { database: Arc::new(database), idle_session: Arc::default() };
        if let Err(error) = store.migrate().await {
            store.close().await?;
            return Err(error.context(format!("cannot use the store in {}", dir.display())));
        }
        Ok(store)
    }

    async fn migrate(&self) -> Result<()> {
        let found = self.format().await?;
        ensure!(
            found <= FORMAT,
            "it has format {found}, and this version of commons reads up to {FORMAT}; upgrade commons"
        );
        if found == FORMAT {
            return Ok(());
        }
        let statements = MIGRATIONS[found as usize..].concat();
        let query = format!(
            "BEGIN; {statements}
             INSERT IGNORE INTO board $board; INSERT IGNORE INTO head $head;
             UPDATE board:this SET format = {FORMAT}; COMMIT;"
        );
        let query = self.database.query(query);
        let query = query.bind(("board", Row::from(BoardRow::generate()).into_value()));
        let query = query.bind(("head", Row::from(Head::default()).into_value()));
        commit::first_cause(query.await?).map_or(Ok(()), |error| Err(error.into()))
    }

    /// Reads the one field that every format has, so that a newer store is named as such.
    async fn format(&self) -> Result<u32> {
        match self.database.query("RETURN board:this.format").await?.take::<Option<u32>>(0) {
            Err(error) if error.is_not_found() => Ok(0),
            format => Ok(format?.unwrap_or(0)),
        }
    }

    /// Releases the folder's lock, which merely dropping the store does late.
    pub async fn close(&self) -> Result<()> {
        /// The engine's shutdown has been seen to hang. Every commit is already synced, so giving
        /// up costs only a replay of its log at the next start.
        const PATIENCE: Duration = Duration::from_secs(30);

        let closed = tokio::time::timeout(PATIENCE, self.database.shutdown()).await;
        Ok(closed.context("the database did not close in time; nothing acknowledged is lost")??)
    }
}

/// The folder holds private messages and the challenge secret.
pub fn create_private_dir(dir: &Path) -> std::io::Result<()> {
    let mut builder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(dir)
}
