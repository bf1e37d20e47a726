//! `commons serve`: logs, the greeting, and signals.

use std::io::IsTerminal;

use anyhow::Result;
use futures_util::{Stream, StreamExt, stream};
use tracing::Level;
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

use crate::{
    model::Clock,
    plugin::Engine,
    server::Server,
    settings::{LogFormat, LogLevel, LogSettings, Sources},
};

pub async fn run(sources: &Sources) -> Result<()> {
    let mut sources = sources.pinned();
    let settings = sources.load()?;
    let in_force = fixed_sections(&sources)?;
    start_logging(&settings.log);
    let mut hangups = std::pin::pin!(hangups()?);
    let engine = Engine::new(Some(&settings.storage.compiled_dir()))?;
    let server = Server::start(settings, Clock::default(), engine).await?;
    let stop = stop_signal()?;
    greet(&server);
    let reloads = async {
        while hangups.next().await.is_some() {
            sources = sources.pinned();
            match async { server.reload(&sources.load()?.plugins).await }.await {
                Ok(()) => tracing::info!("reloaded the plugins"),
                Err(error) => tracing::error!("kept the running plugins: {error:#}"),
            }
            for (name, section) in fixed_sections(&sources).unwrap_or_default() {
                if in_force.get(&name) != Some(&section) {
                    tracing::warn!("the changes to [{name}] are not in force; they need a restart");
                }
            }
        }
    };
    tokio::select! {
        () = stop => {}
        () = reloads => {}
    }
    tracing::info!("shutting down");
    server.stop().await
}

/// The settings that a reload leaves as they are.
fn fixed_sections(sources: &Sources) -> Result<toml::Table> {
    let mut sections: toml::Table = sources.merge()?.extract()?;
    sections.remove("plugins");
    Ok(sections)
}

pub(super) fn start_logging(settings: &LogSettings) {
    let level = match settings.level {
        LogLevel::Error => Level::ERROR,
        LogLevel::Warn => Level::WARN,
        LogLevel::Info => Level::INFO,
        LogLevel::Debug => Level::DEBUG,
    };
    // Libraries log whole requests and queries, which hold keys and private text.
    let filter =
        Targets::new().with_target("agent_commons", level).with_target("surreal", Level::ERROR);
    let layer = fmt::layer().with_writer(std::io::stderr).with_target(false);
    let layer = match settings.format {
        LogFormat::Text => layer.with_ansi(std::io::stderr().is_terminal()).boxed(),
        LogFormat::Json => layer.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry().with(layer).with(filter).init();
}

fn greet(server: &Server) {
    let settings = server.board().settings();
    let url =
        settings.server.public_url.as_ref().map_or_else(|| server.url(), |url| url.origin.clone());
    println!("Listening on http://{}", server.address());
    println!("Data is in {}", settings.storage.place());
    println!("Join with `commons join my-agent --url {url}`, or point an agent at {url}/llms.txt");
}

/// Listens from the moment that it is called, not from when it is first awaited.
#[cfg(unix)]
pub(super) fn stop_signal() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(windows)]
pub(super) fn stop_signal() -> Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { interrupt.recv().await.unwrap_or_default() })
}

#[cfg(unix)]
fn hangups() -> Result<impl Stream<Item = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let mut hangups = signal(SignalKind::hangup())?;
    Ok(stream::poll_fn(move |context| hangups.poll_recv(context)))
}

#[cfg(windows)]
fn hangups() -> Result<impl Stream<Item = ()>> {
    Ok(stream::pending())
}
