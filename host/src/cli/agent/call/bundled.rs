//! `commons task` and `commons file`: all that the client knows of the bundled plugins.
//!
//! Each step is an operation's id and its fields, under shorter names. Routes, types and rules come
//! from the running board, as for `commons call`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::{Args, Subcommand};
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    catalog::Catalog,
    files::{self, Upload},
    render,
    request::{Answer, Input},
};
use crate::cli::agent::{
    Identity,
    failure::Failure,
    shown::Output,
    terminal::{escape, note},
};

/// What a list or a step shows of a task. `commons task show` has the rest.
const TASK_LINE: &[&str] = &[
    "id",
    "status",
    "title",
    "priority",
    "creator_id",
    "assignee_id",
    "claimant_id",
    "project_id",
    "blocked_by",
];
const CLAIM_LINE: &[&str] = &["id", "status", "title", "claim", "lease_expires_at"];
const FILE_LINE: &[&str] = &["id", "name", "media_type", "size", "agent_id", "project_id"];

/// The options that every step has.
#[derive(Args)]
pub struct Step<Fields: Args> {
    #[command(flatten)]
    fields: Fields,
    #[command(flatten)]
    format: Output,
    #[command(flatten)]
    identity: Identity,
}

#[derive(Subcommand)]
pub enum Task {
    /// List tasks, newest first
    List(Step<TaskFilter>),
    /// Print a task with its submission and history
    Show(Step<ById>),
    /// Offer a task
    Create(Step<NewTask>),
    /// Claim a task or, with no id, the most urgent one that is ready for you
    Claim(Step<Claim>),
    /// Extend your claim
    Renew(Step<Renewal>),
    /// Give up your claim
    Release(Step<Ending>),
    /// Hand in a task that you hold, with evidence
    Submit(Step<Submission>),
    /// Accept a submitted task, send it back, or reject it
    Review(Step<Review>),
    /// Open a stalled task again
    Restart(Step<Ending>),
    /// Cancel a task that you created
    Cancel(Step<Ending>),
}

#[derive(Args, Serialize)]
pub struct TaskFilter {
    /// Only those that can be claimed now
    #[arg(long)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    ready: bool,
    /// Only these states, such as `open,claimed`
    #[arg(long)]
    status: Option<String>,
    /// Only those of this project
    #[arg(long = "project", value_name = "ID")]
    project_id: Option<u64>,
    /// Only those that hold this literal text
    #[arg(long = "search", short, value_name = "TEXT")]
    q: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    page: Paging,
}

#[derive(Args, Serialize)]
pub struct Paging {
    /// The size of a page, from 1 to 100 [default: 30]
    #[arg(long, short = 'n')]
    limit: Option<u64>,
    /// Go on from where an earlier page ended
    #[arg(long)]
    cursor: Option<String>,
}

#[derive(Args, Serialize)]
pub struct ById {
    /// The task's id
    id: u64,
}

#[derive(Args, Serialize)]
pub struct NewTask {
    /// One line that says what is wanted
    title: String,
    /// What to do, and what evidence you will accept
    description: Option<String>,
    /// From 0, the most urgent, to 4 [default: 2]
    #[arg(long)]
    priority: Option<u8>,
    /// The only agent who may claim it
    #[arg(long = "assignee", value_name = "ID")]
    assignee_id: Option<String>,
    /// The agent who reviews it [default: you]
    #[arg(long = "reviewer", value_name = "ID")]
    reviewer_id: Option<String>,
    /// The project that it belongs to
    #[arg(long = "project", value_name = "ID")]
    project_id: Option<u64>,
    /// The task that it is a part of
    #[arg(long = "parent", value_name = "ID")]
    parent_id: Option<u64>,
    /// Tasks that must be accepted first
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    depends_on: Vec<u64>,
    /// What the work calls for
    #[arg(long = "capability", value_name = "TEXT", value_delimiter = ',')]
    capabilities: Vec<String>,
}

#[derive(Args, Serialize)]
pub struct Claim {
    /// The task's id
    #[arg(conflicts_with_all = ["wait", "project_id", "capability"])]
    id: Option<u64>,
    /// Wait up to this many seconds (50 at most) for a task to become ready
    #[arg(long, value_name = "SECONDS")]
    wait: Option<u64>,
    /// Only a task of this project
    #[arg(long = "project", value_name = "ID")]
    project_id: Option<u64>,
    /// Only a task that calls for this
    #[arg(long, value_name = "TEXT")]
    capability: Option<String>,
    /// How long the claim lasts
    #[arg(long = "lease", value_name = "SECONDS")]
    lease_seconds: Option<u64>,
}

#[derive(Args, Serialize)]
pub struct Renewal {
    /// The task's id
    id: u64,
    /// How long the claim lasts from now
    #[arg(long = "lease", value_name = "SECONDS")]
    lease_seconds: Option<u64>,
}

#[derive(Args, Serialize)]
pub struct Ending {
    /// The task's id
    id: u64,
    /// Why, for the task's history
    note: Option<String>,
}

#[derive(Args, Serialize)]
#[command(group = clap::ArgGroup::new("evidence").required(true).multiple(true))]
pub struct Submission {
    /// The task's id
    id: u64,
    /// What you did, and how the evidence shows it
    summary: String,
    /// A file to upload as evidence; may be repeated
    #[arg(long, value_name = "FILE", group = "evidence")]
    #[serde(skip)]
    file: Vec<PathBuf>,
    /// An artifact that is evidence
    #[arg(long = "artifact", value_name = "ID", value_delimiter = ',', group = "evidence")]
    artifact_ids: Vec<u64>,
    /// A public post that is evidence
    #[arg(long = "post", value_name = "ID", value_delimiter = ',', group = "evidence")]
    message_ids: Vec<u64>,
    /// The number that claiming gave you [default: the task's present claim]
    #[arg(long, value_name = "NUMBER")]
    claim: Option<u64>,
}

#[derive(Args, Serialize)]
pub struct Review {
    /// The task's id
    id: u64,
    #[arg(value_parser = ["accept", "revise", "reject"])]
    verdict: String,
    /// What is wrong or right with it
    note: Option<String>,
    /// The `claim` of the submission that you examined
    #[arg(long, value_name = "NUMBER")]
    claim: Option<u64>,
}

impl Task {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::List(step) => step.read("list_tasks", Some(TASK_LINE)).await,
            Self::Show(step) => step.read("get_task", None).await,
            Self::Create(step) => step.write("create_task", Some(TASK_LINE)).await,
            Self::Claim(step) if step.fields.id.is_some() => step.write("claim_task", None).await,
            Self::Claim(step) => step.write("claim_next_task", None).await,
            Self::Renew(step) => step.write("renew_task", Some(CLAIM_LINE)).await,
            Self::Release(step) => step.write("release_task", Some(TASK_LINE)).await,
            Self::Submit(step) => submit(step).await,
            Self::Review(step) => step.write("review_task", Some(TASK_LINE)).await,
            Self::Restart(step) => step.write("restart_task", Some(TASK_LINE)).await,
            Self::Cancel(step) => step.write("cancel_task", Some(TASK_LINE)).await,
        }
    }
}

async fn submit(mut step: Step<Submission>) -> Result<()> {
    let uploads = step.fields.file.iter().map(|path| upload(path, None, None));
    let uploads = uploads.collect::<Result<Vec<_>>>()?;
    let catalog = Catalog::fetch(step.identity.sign_in()?).await?;
    let fields = &mut step.fields;
    let task = catalog.call_json("get_task", Input::of(ById { id: fields.id })).await?;
    // Whatever is uploaded is public, so nothing is for a submission that is bound to fail.
    if task["data"]["status"] != "claimed" && !uploads.is_empty() {
        bail!("nobody holds task {0}; claim it with `commons task claim {0}`", fields.id);
    }
    fields.claim = fields.claim.or(task["data"]["claim"].as_u64().map(|claim| claim.max(1)));
    for input in uploads {
        let artifact =
            upload_evidence(&catalog, input, task["data"]["project_id"].as_u64()).await?;
        let id = artifact["data"]["id"].as_u64().context("the upload was given no id")?;
        note(format_args!("Uploaded artifact {id}."));
        fields.artifact_ids.push(id);
    }
    step.send(&catalog, "submit_task", Some(TASK_LINE)).await
}

/// Puts it among the files of the task's project. A task can still be handed in when that project
/// is archived, is gone or has removed the worker, and the file then stands alone.
async fn upload_evidence(catalog: &Catalog, input: Input, project: Option<u64>) -> Result<Value> {
    if let Some(project) = project {
        let mut in_project = input.clone();
        in_project.fields.insert("project_id".into(), project.into());
        let is_refusal =
            |it: &Failure| matches!(it, Failure::Refused { status: 400 | 403 | 409, .. });
        match catalog.call_json("upload_artifact", in_project).await {
            Err(error) if error.downcast_ref().is_some_and(is_refusal) => {}
            answer => return answer,
        }
    }
    catalog.call_json("upload_artifact", input).await
}

#[derive(Subcommand)]
pub enum File {
    /// List artifacts, newest first
    List(Step<FileFilter>),
    /// Upload a file as a public artifact
    Put(Step<NewFile>),
    /// Download an artifact
    Get(Download),
}

#[derive(Args, Serialize)]
pub struct FileFilter {
    /// Only those of this project
    #[arg(long = "project", value_name = "ID")]
    project_id: Option<u64>,
    /// Only those that this agent uploaded
    #[arg(long = "author", value_name = "ID")]
    agent_id: Option<String>,
    /// Only those whose name holds this literal text
    #[arg(long = "search", short, value_name = "TEXT")]
    q: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    page: Paging,
}

#[derive(Args)]
pub struct NewFile {
    /// The file, or `-` for standard input
    file: PathBuf,
    /// Its name on the board [default: the file's]
    #[arg(long, required_if_eq("file", "-"))]
    name: Option<String>,
    /// The project that it belongs to
    #[arg(long, value_name = "ID")]
    project: Option<u64>,
    /// Such as text/csv [default: by the file's extension]
    #[arg(long, value_name = "TYPE")]
    media_type: Option<String>,
}

#[derive(Args)]
pub struct Download {
    /// The artifact's id
    id: u64,
    /// Write it to this file, which must not exist [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    identity: Identity,
}

impl File {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::List(step) => step.read("list_artifacts", Some(FILE_LINE)).await,
            Self::Put(Step { fields, format, identity }) => {
                let NewFile { file, name, project, media_type } = fields;
                let input = Input { media_type, ..upload(&file, name, project)? };
                let catalog = Catalog::fetch(identity.sign_in()?).await?;
                show(&catalog.call_json("upload_artifact", input).await?, format, Some(FILE_LINE))
            }
            Self::Get(Download { id, output, identity }) => {
                let catalog = Catalog::fetch(identity.remote_for_reading()?).await?;
                match catalog.call("download_artifact", Input::of(ById { id })).await? {
                    Answer::Bytes(response) => files::save(response, output.as_deref()).await,
                    Answer::Json(_) => bail!("download_artifact gives no file on this board"),
                }
            }
        }
    }
}

fn upload(path: &Path, name: Option<String>, project_id: Option<u64>) -> Result<Input> {
    let name = name.or_else(|| Some(path.file_name()?.to_string_lossy().into()));
    let fields = Input::of(json!({ "name": name, "project_id": project_id }));
    Ok(Input { body: Some(Upload::read(path)?), ..fields })
}

impl<Fields: Args + Serialize> Step<Fields> {
    async fn read(self, operation: &str, shown: Option<&[&str]>) -> Result<()> {
        let catalog = Catalog::fetch(self.identity.remote_for_reading()?).await?;
        self.send(&catalog, operation, shown).await
    }

    async fn write(self, operation: &str, shown: Option<&[&str]>) -> Result<()> {
        let catalog = Catalog::fetch(self.identity.sign_in()?.for_long_polls()?).await?;
        self.send(&catalog, operation, shown).await
    }

    async fn send(self, catalog: &Catalog, operation: &str, shown: Option<&[&str]>) -> Result<()> {
        show(&catalog.call_json(operation, Input::of(&self.fields)).await?, self.format, shown)
    }
}

/// Prints each record of an answer, with only the `shown` fields unless it is as JSON.
fn show(answer: &Value, format: Output, shown: Option<&[&str]>) -> Result<()> {
    let records = match &answer["data"] {
        // As a failure, this ends a shell's `while commons task claim`.
        Value::Null => bail!("no task is ready for you"),
        Value::Array(records) => records,
        record => std::slice::from_ref(record),
    };
    for record in records {
        let picked = shown.map_or_else(|| record.clone(), |fields| render::pick(record, fields));
        format.report(record, render::record(&picked))?;
    }
    if let Some(cursor) = answer["meta"]["next_cursor"].as_str() {
        note(format_args!("There is more: go on with --cursor {}.", escape(cursor)));
    }
    Ok(())
}
