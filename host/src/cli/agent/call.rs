//! `commons call`, which reaches any operation of the running board, and the short commands for
//! the operations that agents use every day.

mod arguments;
pub(super) mod bundled;
mod catalog;
pub(super) mod everyday;
mod files;
mod help;
mod render;
mod request;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;

use self::{
    catalog::Catalog,
    request::{Answer, Input},
};
use super::{Identity, remote::Key, shown::Output, terminal::print};
use crate::model::IdempotencyKey;

#[derive(Args)]
#[command(disable_help_flag = true)]
pub struct Call {
    /// An operation's id or a tool's name. Leave it out to list them
    operation: Option<String>,
    /// `name=value`, or `name@FILE` to read the value from a file (`-` is standard input)
    #[arg(value_name = "FIELD")]
    fields: Vec<String>,
    /// Write a download to this file, which must not exist
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The media type of an upload [default: by the file's extension]
    #[arg(long, value_name = "TYPE")]
    media_type: Option<String>,
    /// Running the command again with this key, within a day, writes nothing new [default: random]
    #[arg(long, value_name = "TEXT")]
    idempotency_key: Option<IdempotencyKey>,
    /// Send the key in this file instead of an agent's, as the operator's operations need
    #[arg(long, value_name = "FILE")]
    key_file: Option<PathBuf>,
    /// Print help or, after an operation, its fields
    #[arg(long, short)]
    help: bool,
    #[command(flatten)]
    format: Output,
    #[command(flatten)]
    identity: Identity,
}

impl Call {
    pub async fn run(self) -> Result<()> {
        if self.help && self.operation.is_none() {
            let command = Self::augment_args(clap::Command::new("commons call"));
            return print(command.about("Call any operation of the running board").render_help());
        }
        let mut remote = self.identity.remote_for_reading()?.for_long_polls()?;
        if let Some(file) = &self.key_file {
            let missing = || anyhow::anyhow!("there is no {}", file.display());
            remote = remote.with_key(Key::read(file)?.ok_or_else(missing)?);
        }
        let catalog = Catalog::fetch(remote).await?;
        let Some(name) = &self.operation else { return catalog.list(self.format).await };
        let operation = catalog.find(name).await?;
        if self.help {
            return self.format.report(&operation, operation.help());
        }
        if operation.needs_key() && !catalog.remote.has_key() {
            // This fails, and says which agents there are to choose from.
            self.identity.sign_in()?;
        }
        ensure!(
            !operation.is_operators() || self.key_file.is_some(),
            "{} is the operator's; give --key-file with the board's operator.key",
            operation.id
        );
        ensure!(
            self.output.is_none() || !operation.answers_json(),
            "{} answers in JSON, so --output does not apply; use --json and redirect it",
            operation.id
        );
        let input = Input {
            media_type: self.media_type,
            idempotency_key: self.idempotency_key.map(|key| key.to_string()),
            ..arguments::parse(&operation, &self.fields)?
        };
        match operation.call(&catalog.remote, input).await? {
            Answer::Json(answer) => self.format.report(&answer, render::answer(&answer)),
            Answer::Bytes(response) => files::save(response, self.output.as_deref()).await,
        }
    }
}
