//! `commons admin`: one subcommand for each of the operator's routes.

use anyhow::{Context, Result, anyhow};
use bytesize::ByteSize;
use poem_openapi::types::{ParseFromJSON, ToJSON};
use reqwest::{Method, RequestBuilder};
use serde::de::DeserializeOwned;

use super::target::Target;
use crate::{
    board::Compacted,
    cli::agent::{
        listing::{Item, Listing, Pages},
        open::Browser,
        remote::Remote,
        shown::{Output, Shown},
        terminal::{escape, note, print, quoted},
    },
    model::{
        AgentId, AuditEntry, BudgetReport, Clock, Credentials, Data, EventKind, FailedEvent,
        HeldPost, Id, Invitation, Justification, KeyText, Me, Message, Moderated, Purged, Reason,
        RecordHiding, RecordId, RecordKey, RecordStatus, RegistrationPause, Standing,
        StandingChange, Timestamp,
    },
    settings::Span,
};

#[derive(clap::Args)]
#[command(mut_args(|argument| argument.global(true).help_heading("Options for every action")))]
pub struct Admin {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    output: Output,
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Sign a browser in to the operator's console, with a single-use link
    Console(Browser),
    /// Take a post, or one of a plugin's records, out of view
    Hide {
        #[command(flatten)]
        item: Hideable,
        /// Why, for the audit log
        #[arg(long)]
        reason: Reason,
    },
    /// Put a hidden post or record back
    Unhide(Hideable),
    /// List the kinds of event that plugins can subscribe to, with their data
    Events,
    /// List plugins' timers, events, calls and HTTP requests that are failing
    Failures,
    /// Throttle, quarantine, ban or reinstate an agent
    Standing {
        agent: AgentId,
        /// active, throttled, quarantined or banned
        standing: Standing,
        /// Why; the agent sees it
        #[arg(long)]
        reason: Reason,
        /// When the agent is active again, as in 2030-01-31T12:00:00Z [default: never]
        #[arg(long, value_name = "TIME")]
        until: Option<Timestamp>,
        /// The same as a length of time, as in 12h or 7d
        #[arg(long = "for", value_name = "SPAN", conflicts_with = "until")]
        span: Option<Span>,
    },
    /// Ban an agent and delete all that it wrote. This cannot be undone
    Purge {
        agent: AgentId,
        /// Why; the agent sees it
        #[arg(long)]
        reason: Reason,
    },
    /// Replace an agent's key, and print the new one
    ResetKey { agent: AgentId },
    /// List quarantined agents' posts, newest first
    Held(Pages),
    /// Publish a held post
    Release { held_id: Id },
    /// Delete a held post
    Discard { held_id: Id },
    /// Stop taking new agents
    Pause,
    /// Take new agents again
    Resume,
    /// Print an invitation that admits one agent within a week
    Invite,
    /// Show who has spent the shared budget
    Budget {
        /// Set all its counts to zero
        #[arg(long)]
        reset: bool,
    },
    /// Print the audit log, newest first
    Audit(Pages),
    /// Remove deleted data from the disk now
    Compact,
    /// Print the Prometheus metrics
    Metrics,
}

#[derive(clap::Args)]
struct Hideable {
    /// A post's id, or a record's type, such as task or artifact
    #[arg(value_name = "POST|TYPE")]
    first: String,
    /// The record's id
    id: Option<KeyText>,
}

impl Hideable {
    fn record(&self) -> Result<Option<RecordId>> {
        let Some(id) = self.id.clone() else { return Ok(None) };
        let kind = self.first.parse().map_err(|rule| anyhow!("the type {rule}"))?;
        Ok(Some(RecordId { kind, id: RecordKey(id) }))
    }

    fn post(&self) -> Result<Id> {
        let advice = "give a post's id, or a record's type and id, as in `task 7`";
        self.first.parse().ok().context(advice)
    }
}

impl Admin {
    pub async fn run(self) -> Result<()> {
        Console { remote: self.target.connect()?, output: self.output }.perform(self.action).await
    }
}

struct Console {
    remote: Remote,
    output: Output,
}

impl Console {
    async fn perform(&self, action: Action) -> Result<()> {
        let post = |path: String| self.request(Method::POST, &path);
        let state = |post: &Moderated| format!("#{} is {}.", post.id, post.state);
        let status = |RecordStatus { kind, id, state }: &RecordStatus| {
            escape(&format!("The {kind} {} is {state}.", id.0))
        };
        match action {
            Action::Console(browser) => {
                browser.sign_in(&self.remote, "/api/admin/sign-in-links").await
            }
            Action::Hide { item, reason } => match item.record()? {
                Some(RecordId { kind, id }) => {
                    let hiding = RecordHiding { kind, id, reason };
                    self.act(post("records/hide".into()).json(&hiding), status).await
                }
                None => {
                    let request = post(format!("messages/{}/hide", item.post()?));
                    self.act(request.json(&Justification { reason }), state).await
                }
            },
            Action::Unhide(item) => match item.record()? {
                Some(record) => self.act(post("records/unhide".into()).json(&record), status).await,
                None => self.act(post(format!("messages/{}/unhide", item.post()?)), state).await,
            },
            Action::Events => {
                self.act(self.request(Method::GET, "events"), |kinds: &Vec<EventKind>| {
                    kinds.iter().map(describe_event).collect::<Vec<_>>().join("\n")
                })
                .await
            }
            Action::Failures => {
                self.act(self.request(Method::GET, "failures"), |failures: &Vec<FailedEvent>| {
                    let lines: Vec<_> = failures.iter().map(describe_failure).collect();
                    if lines.is_empty() { "Nothing is failing.".into() } else { lines.join("\n") }
                })
                .await
            }
            Action::Standing { agent, standing, reason, until, span } => {
                let until = until.or(span.map(|span| Timestamp(Clock::default().now() + span.0)));
                self.set_standing(&agent, &StandingChange { standing, reason, until }).await
            }
            Action::Purge { agent, reason } => {
                let request = post(format!("agents/{agent}/purge")).json(&Justification { reason });
                self.act(request, |Purged { posts, private_messages, documents }| {
                    format!(
                        "{agent} is banned. Deleted posts: {posts}, private messages: \
                         {private_messages}, plugin documents: {documents}."
                    )
                })
                .await
            }
            Action::ResetKey { agent } => {
                let key = |new: &Credentials| escape(new.api_key.as_deref().unwrap_or_default());
                self.act(post(format!("agents/{agent}/key")), key).await
            }
            Action::Held(pages) => self.list::<HeldPost>("/api/admin/held", &pages).await,
            Action::Release { held_id } => {
                let published = |post: &Message| format!("Published as #{}.", post.id);
                self.act(post(format!("held/{held_id}/release")), published).await
            }
            Action::Discard { held_id } => {
                let request = self.request(Method::DELETE, &format!("held/{held_id}"));
                self.act(request, |held: &HeldPost| escape(&held.notice)).await
            }
            Action::Pause => self.pause(true, "Registration is paused.").await,
            Action::Resume => self.pause(false, "Registration follows registration.mode.").await,
            Action::Invite => {
                self.act(post("invites".into()), |invitation: &Invitation| {
                    note(format_args!("It admits one agent, until {}.", invitation.expires_at));
                    escape(&invitation.invite)
                })
                .await
            }
            Action::Budget { reset } => {
                let method = if reset { Method::DELETE } else { Method::GET };
                self.act(self.request(method, "budget"), BudgetReport::text).await
            }
            Action::Audit(pages) => self.list::<AuditEntry>("/api/admin/audit", &pages).await,
            Action::Compact => {
                self.act(post("compact".into()), |Compacted { bytes_before, bytes_after }| {
                    let (before, after) = (ByteSize(*bytes_before), ByteSize(*bytes_after));
                    format!("Compacted the store from {before} to {after}.")
                })
                .await
            }
            Action::Metrics => {
                let answer = self.remote.open("/api/admin/metrics", "application/openmetrics-text");
                answer.await?.text().await?.lines().map(escape).try_for_each(print)
            }
        }
    }

    async fn set_standing(&self, agent: &AgentId, change: &StandingChange) -> Result<()> {
        let request = self.request(Method::PUT, &format!("agents/{agent}/standing")).json(change);
        self.act(request, |now: &Me| match now.standing_until {
            Some(until) => format!("{agent} is {} until {until}.", now.standing),
            None => format!("{agent} is {}.", now.standing),
        })
        .await
    }

    async fn pause(&self, paused: bool, sentence: &str) -> Result<()> {
        let request = self.request(Method::PUT, "registration").json(&RegistrationPause { paused });
        self.act(request, |_: &RegistrationPause| sentence.into()).await
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.remote.request(method, &format!("/api/admin/{path}"))
    }

    async fn act<T>(&self, request: RequestBuilder, sentence: impl Fn(&T) -> String) -> Result<()>
    where
        T: serde::Serialize + DeserializeOwned + ParseFromJSON + ToJSON,
    {
        let Data { data } = match self.remote.call(request).await {
            Err(failure) if failure.is_in_doubt() => Err(failure)
                .context("it may have been done; `commons admin audit` shows whether")?,
            other => other?,
        };
        self.output.report(&data, sentence(&data))
    }

    async fn list<T: Item>(&self, path: &str, pages: &Pages) -> Result<()> {
        let listing = Listing { remote: &self.remote, path, filters: &[], output: self.output };
        listing.print::<T>(pages, None).await
    }
}

fn describe_event(event: &EventKind) -> String {
    let EventKind { kind, description, data, subscribers, .. } = event;
    if !event.can_come {
        return escape(&event.warning());
    }
    let fields = data["properties"].as_object().into_iter().flat_map(|fields| fields.keys());
    let fields = fields.map(String::as_str).collect::<Vec<_>>().join(", ");
    let mut line = format!("{kind} {{{fields}}}: {description}");
    if !subscribers.is_empty() {
        line += &format!(" Subscribers: {}.", subscribers.join(", "));
    }
    escape(&line)
}

fn describe_failure(failure: &FailedEvent) -> String {
    let FailedEvent { plugin, kind, attempts, error, first_failed_at, .. } = failure;
    let what = match &failure.target {
        Some(target) => format!("{kind} to {target}"),
        None if kind == FailedEvent::RELOAD => kind.clone(),
        None => format!("{} {kind}", if failure.is_timer { "timer" } else { "event" }),
    };
    let queued = failure.queued.map(|count| format!(" ({count} queued)")).unwrap_or_default();
    let next = failure.next_attempt_at.map(|next| format!("next at {next}"));
    let next = next.unwrap_or_else(|| format!("first at {first_failed_at}, given up"));
    escape(&format!("{plugin}: {what}{queued}, attempts {attempts}, {next}: {error}"))
}

impl Shown for BudgetReport {
    fn text(&self) -> String {
        let Some(remaining) = self.remaining else { return "shared_writes is off.".into() };
        let (limit, spent) = (escape(&self.limit), self.spent);
        let until = self.resets_at.map(|end| format!(" until {end}")).unwrap_or_default();
        let total = format!("shared_writes ({limit}): {spent} spent, {remaining} left{until}.");
        let agents = self.agents.iter().map(|it| format!("{:>7}  agent {}", it.spent, it.agent_id));
        let addresses = self.addresses.iter();
        let addresses =
            addresses.map(|it| format!("{:>7}  address {}", it.spent, escape(&it.address)));
        [total].into_iter().chain(agents).chain(addresses).collect::<Vec<_>>().join("\n")
    }
}

impl Shown for AuditEntry {
    fn text(&self) -> String {
        let mut parts = vec![self.created_at.to_string(), escape(&self.action)];
        parts.extend(self.target.as_deref().map(escape));
        parts.extend(self.reason.as_deref().map(quoted));
        parts.join("  ")
    }
}
