//! `commons backup`.

use std::{
    fs,
    io::{BufWriter, ErrorKind, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytesize::ByteSize;
use tempfile::NamedTempFile;

use super::{progress, target::Target, verify};
use crate::{
    cli::{
        agent::{failure::Failure, remote::Remote, sync_folder, terminal::print},
        serve::stop_signal,
    },
    settings::StorageSettings,
    store::{
        self, Abandoned, Contents,
        damage::{self, Report},
    },
};

const FORCE_ADVICE: &str = "choose another name, or add --force to replace it";

#[derive(clap::Args)]
pub struct Backup {
    /// Where to save it. An earlier backup of the same board is replaced once the new one is checked
    file: PathBuf,
    /// Read a stopped board's data folder, even a damaged one, and list what cannot be saved
    #[arg(long, conflicts_with_all = ["url", "key_file"])]
    salvage: bool,
    /// Replace the backup in FILE even if it is of another board, another epoch or a later commit
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    target: Target,
}

impl Backup {
    pub async fn run(self) -> Result<()> {
        let (file, stop) = (self.file.clone(), stop_signal()?);
        let name = file.display();
        // Returning, rather than dying of the signal, removes the unfinished file.
        let saved = tokio::select! {
            saved = self.save() => saved,
            () = stop => bail!("stopped; nothing was saved to {name}"),
        };
        let (contents, report) = saved.with_context(|| format!("nothing was saved to {name}"))?;
        let size = ByteSize(fs::metadata(&file)?.len());
        let Some(report) = report.filter(|report| !report.is_sound()) else {
            return print(format_args!("Saved and checked {name}, {size}: {contents}"));
        };
        verify::print_report(&report)?;
        print(format_args!(
            "\nSaved what is readable to {name}, {size}: {contents}\n\
             Load it with `commons restore --replace {name}`."
        ))
    }

    async fn save(self) -> Result<(Contents, Option<Report>)> {
        let file = std::path::absolute(&self.file)?;
        // A salvage may lack what an earlier backup holds, so being later does not make it better.
        ensure!(
            !holds_backup(&file)? || !self.salvage || self.force,
            "a backup is there, which may hold more than can be salvaged; {FORCE_ADVICE}"
        );
        let folder = file.parent().unwrap_or(&file);
        // A temporary file is private to its owner, as a file of private messages must be.
        let mut partial = NamedTempFile::with_prefix_in(".commons-backup-", folder)
            .with_context(|| format!("cannot write in {}", folder.display()))?;
        let report = if self.salvage {
            Some(salvage(verify::embedded_storage(&self.target.sources)?, &partial).await?)
        } else {
            download(&self.target.connect()?, &mut partial).await?;
            None
        };
        partial.as_file().sync_all()?;
        let contents = check(&partial).await.context("the new backup is unsound")?;
        if let Some(sha256) = contents.damaged_blobs.first() {
            bail!("the stored file {sha256} does not match its SHA-256. {}", damage::REMEDY);
        }

        // Asked again, since a large backup takes minutes.
        if holds_backup(&file)? && !self.force {
            store::check_replacement(&file, &contents)
                .map_err(|refusal| anyhow!("{refusal:#}; {FORCE_ADVICE}"))?;
        }
        partial.persist(&file)?;
        sync_folder(folder)?;
        Ok((contents, report))
    }
}

/// False if there is no file or an empty one. Anything else but a backup is an error.
fn holds_backup(file: &Path) -> Result<bool> {
    let existing = match fs::metadata(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
        existing => existing?,
    };
    ensure!(
        existing.is_file() && (existing.len() == 0 || store::is_backup(file)),
        "something other than a backup is there, or you cannot read it; choose another name"
    );
    Ok(existing.len() > 0)
}

async fn download(remote: &Remote, partial: &mut NamedTempFile) -> Result<()> {
    let mut answer = remote.open("/api/admin/export", "application/jsonl").await?;
    let received = progress::bar("{msg} {bytes} ({bytes_per_sec})")?.with_message("saving");
    let cut = loop {
        match answer.chunk().await {
            Ok(Some(chunk)) => {
                partial.write_all(&chunk)?;
                received.inc(chunk.len() as u64);
            }
            Ok(None) => return Ok(()),
            Err(cut) => break cut,
        }
    };
    drop(received);
    // A board that cannot go on says why before it breaks the connection.
    let cause = check(partial).await.err().filter(|error| error.is::<Abandoned>());
    Err(cause.unwrap_or_else(|| Failure::of_transport(cut).into()))
}

async fn salvage(storage: StorageSettings, partial: &NamedTempFile) -> Result<Report> {
    let (output, mut progress) = (BufWriter::new(partial.reopen()?), progress::of_passes()?);
    let (sender, salvaged) = tokio::sync::oneshot::channel();
    // The runtime would wait for a blocking task of its own before it let a signal end the process.
    std::thread::spawn(move || sender.send(damage::salvage(&storage, output, &mut progress)).ok());
    salvaged.await?
}

async fn check(partial: &NamedTempFile) -> Result<Contents> {
    let (path, progress) = (partial.path().to_owned(), progress::of_file(partial.path())?);
    tokio::task::spawn_blocking(move || store::check_backup(&path, progress)).await?
}
