//! `commons restore`.

use std::path::PathBuf;

use anyhow::Result;

use super::progress;
use crate::{
    cli::agent::terminal::{escape, print},
    settings::Sources,
    store::{RestoreOptions, Restored},
};

#[derive(clap::Args)]
pub struct Restore {
    /// A file that `commons backup` saved
    file: PathBuf,
    /// Move the folder's database aside, within the folder, and list what the restore undoes
    #[arg(long)]
    replace: bool,
    /// Leave out stored files whose bytes do not match their SHA-256
    #[arg(long)]
    skip_damaged: bool,
    #[command(flatten)]
    sources: Sources,
}

impl Restore {
    pub async fn run(self) -> Result<()> {
        let Self { file, replace, skip_damaged, sources } = self;
        let (storage, options) =
            (sources.load()?.storage, RestoreOptions { replace, skip_damaged });
        let Restored { contents, notes } =
            options.restore(&storage, &file, progress::of_file(&file)?).await?;
        print(format_args!("Restored into {}: {contents}", storage.place()))?;
        notes.iter().try_for_each(|note| print(format_args!("\n{}", escape(note))))
    }
}
