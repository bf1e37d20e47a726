//! `commons verify`.

use anyhow::{Result, bail, ensure};

use super::progress;
use crate::{
    cli::agent::terminal::{escape, print},
    settings::{Sources, StorageSettings},
    store::damage::{self, Report},
};

#[derive(clap::Args)]
pub struct Verify {
    #[command(flatten)]
    sources: Sources,
}

impl Verify {
    pub async fn run(self) -> Result<()> {
        let storage = embedded_storage(&self.sources)?;
        let report = damage::verify(&storage, &mut progress::of_passes()?)?;
        if report.is_sound() {
            return print(format_args!("{} is sound: {} rows.", storage.place(), report.rows));
        }
        // A reader that has gone must not turn the failure into a success.
        print_report(&report).ok();
        bail!(
            "{} is damaged; restore a backup with `commons restore --replace FILE`, or first save \
             its {} readable rows as one with `commons backup --salvage FILE`",
            storage.place(),
            report.rows
        )
    }
}

pub fn embedded_storage(sources: &Sources) -> Result<StorageSettings> {
    let storage = sources.load()?.storage;
    ensure!(
        storage.url.is_none(),
        "this reads a data folder, and storage.url names a database server; `commons backup` \
         reads and checks every row of one"
    );
    Ok(storage)
}

pub fn print_report(report: &Report) -> Result<()> {
    for damage in &report.damage {
        print(format_args!("Damaged: {}", escape(&damage.to_string())))?;
    }
    let consequences = report.consequences();
    if !consequences.is_empty() {
        print("\nIn a salvaged backup:")?;
    }
    consequences.iter().try_for_each(|line| print(format_args!("- {}", escape(line))))
}
