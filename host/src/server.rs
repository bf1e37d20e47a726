//! A running board: the store, the rules and the listener, started and stopped together.

mod app;

use std::{
    fs,
    io::{self, Write},
    net::{Ipv4Addr, SocketAddr},
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use humantime::format_duration;
use tokio::task::JoinHandle;

use self::app::App;
use crate::{
    board::Board,
    http::{self, Workers},
    model::{Clock, EventKind, KeyHash, generate_key},
    plugin::Engine,
    settings::{PluginTables, Settings},
    store::{Store, create_private_dir, is_unreachable},
};

pub struct Server {
    app: Arc<App>,
    address: SocketAddr,
    listener: JoinHandle<()>,
    /// Kept until the store is closed, since a request may leave a task that ends its snapshot.
    _workers: Arc<Workers>,
}

impl Server {
    /// A database server may be starting too, so one that does not answer is tried again for a time.
    pub async fn start(settings: Settings, clock: Clock, engine: Engine) -> Result<Self> {
        const FIRST_PAUSE: Duration = Duration::from_millis(250);
        const MAX_PAUSE: Duration = Duration::from_secs(5);

        let wait = settings.storage.start_wait().unwrap_or_default();
        let (began, mut pause) = (Instant::now(), FIRST_PAUSE);
        loop {
            let error = match Self::try_start(settings.clone(), clock.clone(), engine.clone()).await
            {
                Err(error) if !wait.is_zero() && is_unreachable(&error) => error,
                outcome => return outcome,
            };
            let (left, wait) = (wait.saturating_sub(began.elapsed()), format_duration(wait));
            if left.is_zero() {
                return Err(
                    error.context(format!("gave up after storage.start_wait, which is {wait}"))
                );
            }
            let seconds = left.as_millis().div_ceil(1000);
            tracing::warn!("{error:#}; trying again for up to {seconds} s");
            tokio::time::sleep(pause.min(left)).await;
            pause = MAX_PAUSE.min(pause * 2);
        }
    }

    async fn try_start(settings: Settings, clock: Clock, engine: Engine) -> Result<Self> {
        let store = Store::open(&settings.storage).await?;
        let started = Self::start_on(store.clone(), settings, clock, engine).await;
        let Err(error) = started else { return started };
        // A board that was opened has closed it already.
        store.close().await.ok();
        Err(store.explain(error).await)
    }

    /// Starts on a store that is open already, such as one from [`Store::share`].
    pub async fn start_on(
        store: Store,
        settings: Settings,
        clock: Clock,
        engine: Engine,
    ) -> Result<Self> {
        let listen = settings.server.listen;
        let socket = http::bind(listen).with_context(|| {
            format!("cannot listen on {listen}; free it, or change server.listen")
        })?;
        let key_file = settings.storage.operator_key_file();
        let operator_key = operator_key(&key_file)
            .with_context(|| format!("cannot use {}", key_file.display()))?;
        let address = socket.local_addr()?;
        let public_url = settings.server.public_url.as_ref();
        let url = public_url.map_or_else(|| local_url(address), |url| url.origin.clone());
        let workers = Arc::new(Workers::start().context("cannot start the server's threads")?);
        let board = Board::open(settings, store, KeyHash::of(operator_key), clock).await?;
        match App::start(board.clone(), engine, &url).await {
            Ok(app) => {
                let listener = tokio::spawn(http::serve(socket, workers.clone(), app.pipeline()));
                Ok(Self { app, address, listener, _workers: workers })
            }
            Err(error) => {
                board.stop().await.ok();
                Err(error)
            }
        }
    }

    /// Replaces the running plugins without dropping a request. On an error they stay as they are.
    pub async fn reload(&self, plugins: &PluginTables) -> Result<()> {
        self.app.reload(plugins).await
    }

    /// Fails unless these plugins would load, and gives their subscriptions that cannot be met. It
    /// asks each for its manifest and runs nothing else, so none can send a request.
    pub async fn check(&self, plugins: &PluginTables) -> Result<Vec<EventKind>> {
        self.app.plugins.check(plugins).await
    }

    pub fn board(&self) -> &Arc<Board> {
        &self.app.board
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Where a client on this machine reaches the board.
    pub fn url(&self) -> String {
        local_url(self.address)
    }

    /// Stops listening, lets requests finish, and closes the store.
    pub async fn stop(self) -> Result<()> {
        self.board().closing().cancel();
        self.listener.await?;
        self.app.board.stop().await
    }
}

fn local_url(mut address: SocketAddr) -> String {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    format!("http://{address}")
}

/// Reads the operator's key, which is made on first start.
fn operator_key(path: &Path) -> Result<String> {
    /// Anything shorter could be guessed.
    const SHORTEST: usize = 32;

    if !path.try_exists()? {
        let folder = path.parent().unwrap_or(path);
        create_private_dir(folder)?;
        // A temporary file is private to its owner, and a crash cannot leave half of it in place.
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        writeln!(file, "{}", generate_key())?;
        file.as_file().sync_all()?;
        file.persist_noclobber(path).map_err(io::Error::from)?;
    }
    let key = fs::read_to_string(path)?.trim_start_matches('\u{FEFF}').trim().to_owned();
    ensure!(
        key.len() >= SHORTEST,
        "the key is shorter than {SHORTEST} characters; delete the file to get a new one"
    );
    Ok(key)
}
