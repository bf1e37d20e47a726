//! `commons backup` and `commons restore`.

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use bytesize::ByteSize;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tempfile::NamedTempFile;

use super::target::Target;
use crate::{
    cli::{
        agent::{failure::Failure, remote::Remote, sync_folder, terminal::print},
        serve::stop_signal,
    },
    settings::Sources,
    store::{self, Contents},
};

#[derive(clap::Args)]
pub struct Backup {
    /// Where to save it. An earlier backup there is replaced once the new one is checked
    file: PathBuf,
    #[command(flatten)]
    target: Target,
}

impl Backup {
    pub async fn run(self) -> Result<()> {
        let (remote, name) = (self.target.connect()?, self.file.display());
        let stop = stop_signal()?;
        // Returning, rather than dying of the signal, removes the unfinished file.
        let contents = tokio::select! {
            saved = save(&remote, &self.file) => saved,
            () = stop => bail!("stopped; nothing was saved to {name}"),
        };
        let contents = contents.with_context(|| format!("nothing was saved to {name}"))?;
        let size = ByteSize(fs::metadata(&self.file)?.len());
        print(format_args!("Saved and checked {name}, {size}: {contents}"))
    }
}

async fn save(remote: &Remote, file: &Path) -> Result<Contents> {
    let file = std::path::absolute(file)?;
    if let Ok(existing) = fs::metadata(&file) {
        ensure!(
            existing.is_file() && (existing.len() == 0 || store::is_backup(&file)),
            "something other than a backup is there; choose another name"
        );
    }
    let folder = file.parent().unwrap_or(&file);
    // A temporary file is private to its owner, as a file of private messages must be.
    let mut partial = NamedTempFile::with_prefix_in(".commons-backup-", folder)
        .with_context(|| format!("cannot write in {}", folder.display()))?;

    let mut answer = remote.open("/api/admin/export", "application/jsonl").await?;
    let received = progress("{msg} {bytes} ({bytes_per_sec})", 0)?.with_message("saving");
    while let Some(chunk) = answer.chunk().await.map_err(Failure::of_transport)? {
        partial.write_all(&chunk)?;
        received.inc(chunk.len() as u64);
    }
    partial.as_file().sync_all()?;
    drop(received);

    let (path, bar) = (partial.path().to_owned(), file_progress(partial.path())?);
    let check = move || store::check_backup(&path, |pass, position| advance(&bar, pass, position));
    let contents = tokio::task::spawn_blocking(check).await?.context("the download is unsound")?;
    partial.persist(&file)?;
    sync_folder(folder)?;
    Ok(contents)
}

#[derive(clap::Args)]
pub struct Restore {
    /// A file that `commons backup` saved
    file: PathBuf,
    #[command(flatten)]
    sources: Sources,
}

impl Restore {
    pub async fn run(self) -> Result<()> {
        let storage = self.sources.load()?.storage;
        let bar = file_progress(&self.file)?;
        let report = move |pass, position| advance(&bar, pass, position);
        let contents = store::restore(&storage, &self.file, report).await?;
        print(format_args!("Restored into {}: {contents}", storage.place()))
    }
}

/// Drawn on standard error, and only if that is a terminal.
fn progress(template: &str, length: u64) -> Result<ProgressBar> {
    let bar = ProgressBar::new(length).with_style(ProgressStyle::with_template(template)?);
    bar.enable_steady_tick(Duration::from_millis(200));
    Ok(bar.with_finish(ProgressFinish::AndClear))
}

fn file_progress(file: &Path) -> Result<ProgressBar> {
    let metadata = fs::metadata(file).with_context(|| format!("cannot read {}", file.display()))?;
    progress("{msg:8} {wide_bar} {bytes}/{total_bytes}", metadata.len())
}

fn advance(bar: &ProgressBar, pass: &'static str, position: u64) {
    bar.set_message(pass);
    bar.set_position(position);
}
