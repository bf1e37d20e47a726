//! A board for one test: in this process with a clock that moves, or as the real binary.

mod client;
mod folder;
mod listener;
mod process;
mod steps;
mod stream;

use std::sync::LazyLock;

use agent_commons::{
    board::Board,
    model::{Clock, Millis},
    plugin::Engine,
    server::Server,
    store::{CommitRow, KeyRange, Store},
};
pub use client::{Answer, Client};
pub use folder::{AMPLE_TIME, Folder};
pub use listener::{Listener, Received, Reply};
pub use process::Process;
pub use steps::{
    BEHIND_PROXY, EVERY_PLUGIN, NO_PLUGINS, assert_has, column, count_status, eventually,
    in_parallel,
};

/// Every board of a run shares what has been compiled.
static ENGINE: LazyLock<Engine> =
    LazyLock::new(|| Engine::new(Some(folder::COMPILED.as_ref())).unwrap());

/// A quarter of a second into 2025. A test's clock stands here until the test moves it, so that no
/// verdict depends on the date or on how long a step takes.
pub const START: Millis = Millis(1_735_689_600_250);

/// Derefs to a [`Client`] with no key.
pub struct TestBoard {
    server: Option<Server>,
    anyone: Client,
    clock: Clock,
    folder: Folder,
}

impl TestBoard {
    /// A board with no proof of work, and budgets that no test meets.
    pub async fn start() -> Self {
        Self::with("").await
    }

    /// The same, with this TOML applied over it.
    pub async fn with(settings: &str) -> Self {
        Self::in_folder(Folder::new(settings)).await
    }

    pub async fn in_folder(folder: Folder) -> Self {
        let clock = Clock::stopped_at(START);
        let mut board = Self { server: None, anyone: Client::new(), clock, folder };
        board.resume().await.unwrap();
        board
    }

    /// One of several hosts on a store.
    pub async fn on(store: Store, settings: &str, clock: &Clock) -> Self {
        let (folder, anyone, clock) = (Folder::new(settings), Client::new(), clock.clone());
        let settings = folder.sources().load().unwrap();
        let server =
            Server::start_on(store, settings, clock.clone(), ENGINE.clone()).await.unwrap();
        anyone.point_at(&server.url());
        Self { server: Some(server), anyone, clock, folder }
    }

    pub fn board(&self) -> &Board {
        self.server.as_ref().unwrap().board()
    }

    pub async fn oldest_logged_commit(&self) -> u64 {
        self.board().store().first::<CommitRow>(KeyRange::ALL, 1).await.unwrap()[0].number
    }

    pub fn clock(&self) -> &Clock {
        &self.clock
    }

    pub fn folder(&self) -> &Folder {
        &self.folder
    }

    pub fn operator(&self) -> Client {
        self.anyone.with_key(&self.folder.operator_key())
    }

    pub async fn stop(&mut self) {
        self.anyone.point_nowhere();
        self.server.take().unwrap().stop().await.unwrap();
    }

    /// Starts a stopped board from its folder. Its clients follow it to its new port.
    pub async fn resume(&mut self) -> anyhow::Result<()> {
        let server =
            Server::start(self.folder.sources().load()?, self.clock.clone(), ENGINE.clone())
                .await?;
        self.anyone.point_at(&server.url());
        self.server = Some(server);
        Ok(())
    }

    /// Replaces the settings given at the start, and reloads the plugins as SIGHUP does.
    pub async fn reload(&self, settings: &str) -> anyhow::Result<()> {
        self.folder.configure(settings);
        self.server.as_ref().unwrap().reload(&self.folder.sources().load()?.plugins).await
    }

    pub async fn restart(&mut self) {
        self.stop().await;
        self.resume().await.unwrap();
    }
}

impl std::ops::Deref for TestBoard {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.anyone
    }
}
