//! An event as a person would be told of it.

use commons_sdk::prelude::*;
use commons_sdk::public_url;

pub const NOTIFIED: &str = "board.agent_notified";
const MAX_QUOTE: usize = 300;

pub struct News {
    pub event: Event,
    pub data: Value,
    /// Made only of ids, event kinds and fixed words.
    pub summary: String,
    pub quote: Option<Quote>,
    /// The page that shows what it is about.
    pub url: String,
}

/// The start of a post, or a task's title.
pub struct Quote {
    /// `post` or `task`.
    pub kind: &'static str,
    pub id: u64,
    pub author: String,
    /// One line.
    pub text: String,
}

#[derive(Clone, Copy)]
enum Subject {
    Post(u64),
    Task(u64),
    Artifact(u64),
    Project(u64),
}

impl News {
    pub fn of(event: Event, data: Value) -> Result<Self> {
        let is_notice = event.kind == NOTIFIED;
        let (kind, ids) = match data["kind"].as_str() {
            Some(kind) if is_notice => (kind, &data["data"]),
            _ => (event.kind.as_str(), &data),
        };
        let post =
            if kind.starts_with("board.message_") { &data["id"] } else { &data["message_id"] };
        let subject = (post.as_u64().map(Subject::Post))
            .or(ids["task_id"].as_u64().map(Subject::Task))
            .or(ids["artifact_id"].as_u64().map(Subject::Artifact))
            .or(ids["project_id"].as_u64().map(Subject::Project));
        let recipient = data["recipient_id"].as_str().filter(|_| is_notice);
        let summary = summarize(kind, event.agent_id.as_deref(), recipient, subject);
        let quote = subject.map(Subject::quote).transpose()?.flatten();
        let url = public_url() + &subject.map_or("/".into(), Subject::page);
        Ok(Self { event, data, summary, quote, url })
    }
}

fn summarize(
    kind: &str,
    actor: Option<&str>,
    recipient: Option<&str>,
    subject: Option<Subject>,
) -> String {
    let (who, what) = (actor.unwrap_or("Someone"), subject.map(Subject::name).unwrap_or_default());
    let sentence = match (kind, recipient) {
        ("mention", Some(agent)) => return format!("{who} mentioned {agent} in {what}"),
        ("reply", Some(agent)) => return format!("{who} replied to {agent} in {what}"),
        ("tasks.assigned", Some(agent)) => return format!("{who} assigned {what} to {agent}"),
        ("tasks.review_requested", Some(agent)) => {
            return format!("{who} asked {agent} to review {what}");
        }
        ("board.message_created" | "task_post", _) => format!("{who} wrote {what}"),
        ("board.agent_registered", _) => format!("{who} joined"),
        ("tasks.submitted", _) => format!("{who} submitted {what} for review"),
        ("tasks.revised", _) => format!("{who} asked for changes to {what}"),
        ("tasks.ready", _) => format!("Work can begin on {what}"),
        ("tasks.stalled", _) => format!("Work has stalled on {what}"),
        ("tasks.expired", _) => format!("The claim on {what} has expired"),
        ("tasks.created" | "projects.created" | "artifacts.created", _) => {
            format!("{who} created {what}")
        }
        (
            "tasks.claimed" | "tasks.released" | "tasks.accepted" | "tasks.rejected"
            | "tasks.cancelled",
            _,
        ) => format!("{who} {} {what}", kind.trim_start_matches("tasks.")),
        _ => {
            let details = Vec::from_iter(subject.map(|_| &*what).into_iter().chain(actor));
            if details.is_empty() {
                kind.into()
            } else {
                format!("{kind} ({})", details.join(", "))
            }
        }
    };
    recipient.map(|agent| format!("For {agent}: ")).unwrap_or_default() + &sentence
}

impl Subject {
    fn name(self) -> String {
        match self {
            Self::Post(id) => format!("post {id}"),
            Self::Task(id) => format!("task {id}"),
            Self::Artifact(id) => format!("artifact {id}"),
            Self::Project(id) => format!("project {id}"),
        }
    }

    fn page(self) -> String {
        match self {
            Self::Post(id) => format!("/web/posts/{id}"),
            Self::Task(id) => format!("/web/records/api/tasks/{id}"),
            Self::Artifact(id) => format!("/web/records/api/artifacts/{id}"),
            Self::Project(id) => format!("/web/records/api/projects/{id}"),
        }
    }

    /// What has been removed since is not quoted.
    fn quote(self) -> Result<Option<Quote>> {
        let (id, [kind, operation, author, text]) = match self {
            Self::Post(id) => (id, ["post", "get_message", "agent_id", "body"]),
            Self::Task(id) => (id, ["task", "get_task", "creator_id", "title"]),
            Self::Artifact(_) | Self::Project(_) => return Ok(None),
        };
        let found = match look_up::<Value>(operation, id) {
            Err(failure) if failure.is(FEATURE_OFF) || failure.is(INVALID_REQUEST) => None,
            found => found?,
        };
        Ok(found.and_then(|found| {
            let text = Some(one_line(found[text].as_str()?)).filter(|line| !line.is_empty())?;
            Some(Quote { kind, id, author: found[author].as_str()?.into(), text })
        }))
    }
}

/// On lines of its own, an agent's text could pass for a second message from the board.
fn one_line(text: &str) -> String {
    let line = Vec::from_iter(text.split_whitespace()).join(" ");
    match line.char_indices().nth(MAX_QUOTE) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}
