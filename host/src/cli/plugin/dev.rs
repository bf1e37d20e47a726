//! `commons plugin dev`: a throwaway board with ready agents, which follows a component's file.

use std::{
    net::{Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result};
use clap::Args;
use serde_json::json;

use super::{
    check, columns, printable,
    trial::{PluginFile, TrialBoard},
};
use crate::{
    board::{Access, Applicant, Board, FromPermit, RequestContext},
    cli::serve::{start_logging, stop_signal},
    plugin::{Engine, manifest::Manifest},
    settings::{PluginTables, Sources},
};

const AGENTS: [&str; 3] = ["ada", "bob", "eve"];

/// Polling sees a file that a build replaces, rewrites or links alike, on any file system.
const POLL: Duration = Duration::from_millis(200);

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    plugin_file: PluginFile,
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8080")]
    listen: SocketAddr,
    /// Take the other plugins from this file's [plugins] tables [default: ./commons.toml, if it exists]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

pub async fn run(options: &Options, engine: Engine) -> Result<()> {
    start_logging(&TrialBoard::settings().extract_inner("log")?);
    let loaded = FileVersion::of(&options.plugin_file.file);
    let (manifest, tables) = options.tables(&engine).await?;
    let stop = stop_signal()?;
    let trial = TrialBoard::start(options.listen, tables, engine.clone()).await?;

    println!("Listening on {}", trial.server.url());
    println!("This board and its data end with Ctrl-C. For another terminal:\n");
    println!("  export BOARD={}", trial.server.url());
    for agent in AGENTS {
        println!("  export {}={}", agent.to_uppercase(), join(trial.server.board(), agent).await?);
    }
    announce("Loaded", &manifest);

    tokio::select! {
        () = stop => {}
        () = follow(options, &engine, &trial, loaded) => {}
    }
    trial.stop().await
}

impl Options {
    /// The configured plugins, with this one in place of any that has its name.
    async fn tables(&self, engine: &Engine) -> Result<(Manifest, PluginTables)> {
        let mut tables = Sources { config: self.config.clone(), preset: None }.load()?.plugins;
        let (manifest, mut table) = self.plugin_file.inspect(engine).await?;
        if let Some(configured) = tables.remove(&manifest.name) {
            table.limits = configured.limits;
        }
        tables.insert(manifest.name.clone(), table);
        Ok((manifest, tables))
    }
}

/// Registers an agent and returns its key.
async fn join(board: &Arc<Board>, id: &str) -> Result<String> {
    let context = Arc::new(RequestContext::new(Ipv4Addr::LOCALHOST.into(), None));
    let applicant = Applicant::from_permit(board.admit(&context, Access::Registration)?)?;
    let registration = serde_json::from_value(json!({ "id": id, "name": id }))?;
    board.register(applicant, registration).await?.api_key.context("registration gave no key")
}

fn announce(verb: &str, Manifest { name, version, operations, .. }: &Manifest) {
    println!("\n{verb} {name} {}", printable(version));
    let rows: Vec<_> = operations.iter().map(check::operation).collect();
    columns(&rows).for_each(|line| println!("  {line}"));
}

/// Reloads for ever, each time that the file has changed and then stood still.
async fn follow(
    options: &Options,
    engine: &Engine,
    trial: &TrialBoard,
    mut loaded: Option<FileVersion>,
) {
    let mut previous = loaded;
    loop {
        tokio::time::sleep(POLL).await;
        let version = FileVersion::of(&options.plugin_file.file);
        if version.is_some() && version == previous && version != loaded {
            loaded = version;
            let reload = async {
                let (manifest, tables) = options.tables(engine).await?;
                trial.server.reload(&tables).await.map(|()| manifest)
            };
            match reload.await {
                Ok(manifest) => announce("Reloaded", &manifest),
                Err(error) => {
                    println!("\nKept the last build: {}", printable(&format!("{error:#}")))
                }
            }
        }
        previous = version;
    }
}

#[derive(Clone, Copy, PartialEq)]
struct FileVersion {
    modified: SystemTime,
    size: u64,
}

impl FileVersion {
    fn of(file: &Path) -> Option<Self> {
        let metadata = file.metadata().ok()?;
        Some(Self { modified: metadata.modified().ok()?, size: metadata.len() })
    }
}
