//! Opening the embedded database, or signing in to a server.

pub(super) mod reconnect;

use std::{path::Path, time::Duration};

use anyhow::{Context, Result, anyhow, bail, ensure};
use rustls::{
    ClientConfig, RootCertStore,
    crypto::aws_lc_rs,
    pki_types::{CertificateDer, pem::PemObject},
};
use surrealdb::{
    Surreal,
    engine::any::{self, Any},
    opt::{Config, WebsocketConfig, auth},
};
use tokio::time::error::Elapsed;

use super::embedded::{folder, rewrite::Rewrite};
use crate::settings::{ServerUrl, StorageSettings, UserLevel};

/// For the connection, the handshake and the server's check of the password together.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

pub(super) async fn connect(settings: &StorageSettings) -> Result<Surreal<Any>> {
    let Some(url) = &settings.url else { return embedded(settings).await };
    let connected = tokio::time::timeout(CONNECT_TIMEOUT, server(settings, url)).await;
    let connected = connected.context("it did not answer in time").flatten();
    connected.with_context(|| format!("cannot connect to the database at {url}"))
}

/// Whether a database server was out of reach or too slow, so that trying again may help.
pub fn is_unreachable(error: &anyhow::Error) -> bool {
    error.downcast_ref::<Elapsed>().is_some()
        || error.downcast_ref().is_some_and(surrealdb::Error::is_connection)
}

async fn embedded(settings: &StorageSettings) -> Result<Surreal<Any>> {
    /// For the engine's heartbeats, which a sole node does not need. A shutdown that meets one in
    /// mid-commit conflicts with it, and SurrealKV can then wait forever for that commit's permit.
    const NEVER: Duration = Duration::from_hours(10 * 365 * 24);

    let dir = std::path::absolute(settings.dir())?;
    folder::create_private_dir(&dir).with_context(|| format!("cannot create {}", dir.display()))?;
    let files = std::path::absolute(settings.database_dir())?;
    folder::require_own(&files)?;
    ensure!(
        !Rewrite::of(settings)?.is_half_swapped(),
        "a migration of {} was interrupted; run `commons serve`, which finishes it",
        dir.display()
    );
    let path = files.to_string_lossy().into_owned();
    // The engine would read the rest as options, and store the data somewhere else.
    ensure!(!path.contains('?'), "storage.dir must not contain `?`: {}", dir.display());
    // The engine's own defaults take half of the machine's memory.
    let config = Config::new()
        .node_membership_refresh_interval(NEVER)
        .node_membership_check_interval(NEVER)
        .node_membership_cleanup_interval(NEVER)
        // A value log is never checked or reclaimed. A folder that has one keeps it all the same.
        .datastore_option("surrealkv_enable_vlog", false)
        .datastore_option("surrealkv_block_cache_capacity", settings.cache_size.as_u64())
        .datastore_option("surrealkv_max_memtable_size", settings.memtable_size.as_u64());
    let opened = async {
        let database = any::connect((format!("surrealkv://{path}"), config)).await?;
        if let Err(error) = database.use_ns("commons").use_db("commons").await {
            database.shutdown().await.ok();
            return Err(error);
        }
        Ok(database)
    };
    let opened = tokio::select! {
        opened = opened => opened,
        damage = damage_behind_slow_open(&files) => {
            return Err(damage.context(format!("cannot open the store in {}", dir.display())));
        }
    };
    let error = match opened {
        Ok(database) => return Ok(database),
        Err(error) if error.message().contains("already locked") => return Err(in_use(settings)),
        Err(error) if error.message().contains("Permission denied") => error.into(),
        Err(error) => folder::explain(&files, error.into()).await,
    };
    Err(error.context(format!("cannot open the store in {}", dir.display())))
}

/// SurrealDB tries to read a damaged catalog for two minutes, in silence. This never returns if
/// the tables are sound.
async fn damage_behind_slow_open(files: &Path) -> anyhow::Error {
    const SLOW_OPEN: Duration = Duration::from_secs(5);

    tokio::time::sleep(SLOW_OPEN).await;
    let error = folder::explain(files, anyhow!("it is slow to open")).await;
    if error.to_string().contains(folder::REMEDY) { error } else { std::future::pending().await }
}

pub(super) fn in_use(settings: &StorageSettings) -> anyhow::Error {
    anyhow!(
        "another process is using {}; stop it, or set storage.dir to another folder",
        settings.place()
    )
}

async fn server(settings: &StorageSettings, url: &ServerUrl) -> Result<Surreal<Any>> {
    // Reads are bounded by their count of rows, and a page of large documents passes the default.
    let mut config = Config::new().websocket(WebsocketConfig::new().max_message_size(None))?;
    if let Some(file) = settings.ca_file() {
        let tls = trusting(&file);
        config = config.rustls(tls.with_context(|| format!("storage.ca_file {}", file.display()))?);
    }
    let database = match any::connect((url.to_string(), config)).await {
        Err(error) if error.message().contains("certificate") => {
            bail!("{error}; if its authority is a private one, check storage.ca_file")
        }
        Err(error) if error.message().contains("InvalidContentType") => {
            bail!("it does not speak TLS on that port; check storage.url")
        }
        other => other?,
    };
    let signed_in = match sign_in(&database, settings).await {
        Err(error) if is_unreachable(&error) => return Err(error),
        other => other,
    };
    signed_in.context(
        "check storage.username and storage.password, and that storage.user_level, namespace and \
         database say where that user is defined",
    )?;

    let select = || database.use_ns(&settings.namespace).use_db(&settings.database);
    // The first use creates them, which hosts that start together race to do.
    let selected = match select().await {
        Err(error) if super::is_conflict(&error) => select().await,
        other => other,
    };
    selected.context("check storage.namespace and storage.database")?;
    Ok(database)
}

async fn sign_in(server: &Surreal<Any>, settings: &StorageSettings) -> Result<()> {
    let (Some(username), Some(password)) = (settings.username.clone(), &settings.password) else {
        // A server that was started without authentication allows this, and no other does.
        return Ok(server.query("RETURN true").await?.check().map(drop)?);
    };
    let password = password.reveal().to_owned();
    let (namespace, database) = (settings.namespace.clone(), settings.database.clone());
    match settings.user_level {
        UserLevel::Root => server.signin(auth::Root { username, password }),
        UserLevel::Namespace => server.signin(auth::Namespace { namespace, username, password }),
        UserLevel::Database => {
            server.signin(auth::Database { namespace, database, username, password })
        }
    }
    .await?;
    Ok(())
}

/// Trusts the certificates in a PEM file, and no others.
fn trusting(file: &Path) -> Result<ClientConfig> {
    let mut roots = RootCertStore::empty();
    for certificate in CertificateDer::pem_file_iter(file)? {
        roots.add(certificate?)?;
    }
    ensure!(!roots.is_empty(), "it holds no certificate in PEM form");
    let builder = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into());
    Ok(builder
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth())
}
