//! `commons plugin dev`: a throwaway board with ready agents, which follows a project or a component.

mod project;
mod watch;

use std::{
    fs,
    net::{Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result};
use clap::Args;
use serde_json::json;

use self::{project::Project, watch::Watcher};
use super::{
    check, columns, printable,
    trial::{GivenSettings, TrialBoard, inspect},
};
use crate::{
    board::{Access, Applicant, Board, FromPermit, RequestContext},
    cli::serve::{start_logging, stop_signal},
    plugin::{Engine, manifest::Manifest},
    settings::Sources,
};

const AGENTS: [&str; 3] = ["ada", "bob", "eve"];

#[derive(Args)]
pub struct Options {
    /// A project's folder, or a built .wasm component
    #[arg(default_value = ".")]
    path: PathBuf,
    #[command(flatten)]
    given: GivenSettings,
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8080")]
    listen: SocketAddr,
    /// Take the plugins and their settings from this file [default: ./commons.toml, if it exists]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

pub async fn run(options: &Options, engine: Engine) -> Result<()> {
    start_logging(&TrialBoard::settings().extract_inner("log")?);
    let project = options.path.is_dir().then(|| Project::open(&options.path)).transpose()?;
    let stop = stop_signal()?;
    let trial = TrialBoard::start(options.listen, engine.clone()).await?;
    let session = Session { options, project, engine, trial: &trial };
    let outcome = tokio::select! {
        () = stop => Ok(()),
        outcome = session.follow() => outcome,
    };
    outcome.and(trial.stop().await)
}

struct Session<'a> {
    options: &'a Options,
    /// Without one, the path is a component that something else builds.
    project: Option<Project>,
    engine: Engine,
    trial: &'a TrialBoard,
}

impl Session<'_> {
    /// Returns only if the first build cannot be mended by saving a source file.
    async fn follow(&self) -> Result<()> {
        let config = self.options.config.as_deref().unwrap_or(Path::new("commons.toml"));
        let mut watcher = Watcher::new(&self.options.path, config);
        let manifest = loop {
            match self.build().await? {
                Some(file) => match self.load(&file).await {
                    Ok(manifest) => break manifest,
                    Err(error) if self.project.is_none() => return Err(error),
                    Err(error) => complain("Waiting for a change", &error),
                },
                None => println!("\nWaiting for a change: the build failed"),
            }
            watcher.changed().await;
        };
        self.greet().await?;
        announce("Loaded", &manifest);
        loop {
            watcher.changed().await;
            let reload =
                async { self.load(&self.build().await?.context("the build failed")?).await };
            match reload.await {
                Ok(manifest) => announce("Reloaded", &manifest),
                Err(error) => complain("Kept the last build", &error),
            }
        }
    }

    async fn build(&self) -> Result<Option<PathBuf>> {
        let Some(project) = &self.project else { return Ok(Some(self.options.path.clone())) };
        eprintln!("\nBuilding");
        project.build().await
    }

    /// Runs the configured plugins, with this one in place of any that has its name.
    async fn load(&self, file: &Path) -> Result<Manifest> {
        let mut tables =
            Sources { config: self.options.config.clone(), preset: None }.load()?.plugins;
        let (component, table) = inspect(&self.engine, file, &self.options.given, &tables).await?;
        tables.insert(component.manifest.name.clone(), table);
        self.trial.server.reload(&tables).await?;
        Ok(component.manifest)
    }

    async fn greet(&self) -> Result<()> {
        let (url, board) = (self.trial.server.url(), self.trial.server.board());
        println!("Listening on {url}");
        println!("This board and its data end with Ctrl-C. For another terminal:\n");
        println!("  export BOARD={url}");
        for agent in AGENTS {
            println!("  export {}={}", agent.to_uppercase(), join(board, agent).await?);
        }
        let key_file = board.settings().storage.operator_key_file();
        println!("  export OPERATOR={}", fs::read_to_string(&key_file)?.trim());
        println!("  export OPERATOR_FILE={}", shlex::try_quote(&key_file.to_string_lossy())?);
        println!("\nTo move its clock, for timers and schedules:\n");
        println!(
            "  commons call advance_clock advance=1d --url $BOARD --key-file \"$OPERATOR_FILE\""
        );
        Ok(())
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

fn complain(outcome: &str, error: &anyhow::Error) {
    println!("\n{outcome}: {}", printable(&format!("{error:#}")));
}
