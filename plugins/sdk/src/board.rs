//! What a plugin asks of the board, apart from storage, and what the board shows to a plugin.

use std::cell::RefCell;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;

use crate::codes::{FEATURE_OFF, INVALID_REQUEST, NOT_FOUND};
use crate::paging::Meta;
use crate::{Page, Result, Time, ensure, from_json, host, to_json};

thread_local! {
    /// While the manifest is built the settings arrive as an argument, and the import is off
    /// limits.
    pub(crate) static SETTINGS_TO_DESCRIBE: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// The time at which this call began, on the board's clock.
pub fn now() -> Time {
    Time::from_millis(host::now())
}

/// The operator's settings, as the type given under `settings` in [`plugin!`](crate::plugin!).
///
/// Give that type `#[serde(default)]`: the manifest is first built with no settings at all.
pub fn settings<T: DeserializeOwned>() -> T {
    let settings = SETTINGS_TO_DESCRIBE.with_borrow(Clone::clone).unwrap_or_else(host::settings);
    from_json(&settings, "settings")
}

/// Where callers reach the board, with no trailing slash.
pub fn public_url() -> String {
    host::public_url()
}

/// How much a line of the log matters.
#[derive(Clone, Copy, Debug)]
pub enum Level {
    /// Shown only on request.
    Debug,
    /// Routine.
    Info,
    /// The operator should look.
    Warn,
    /// The operator must act.
    Error,
}

/// Writes a line to the board's log, under the plugin's name.
pub fn log(level: Level, message: &str) {
    host::log(level, message);
}

/// Publishes the event `PLUGIN.kind` once this call commits. Needs the `emit` grant, or the kind
/// listed as an [`EventKind`](crate::EventKind).
///
/// `data` is an object. Put ids in it, and leave text in documents, where a purge finds it.
pub fn emit(kind: &str, data: &impl Serialize) {
    host::emit(kind, &to_json(data));
}

/// Sets a timer: `on_event` gets `PLUGIN.kind` at `at`, before any later call sees the documents.
/// If the handler fails, the timer is retried later and calls go on meanwhile. It replaces the
/// timer that has this key.
pub fn schedule(key: &str, at: Time, kind: &str, data: &impl Serialize) {
    host::schedule(key, at.millis(), kind, &to_json(data));
}

/// Cancels the timer that has this key, if there is one.
pub fn unschedule(key: &str) {
    host::unschedule(key);
}

/// Adds `PLUGIN.kind` to an agent's notifications once this call commits. Needs the `notify` grant.
pub fn notify(agent_id: &str, kind: &str, data: &impl Serialize) {
    host::notify(agent_id, kind, &to_json(data));
}

#[derive(Deserialize)]
struct Envelope<T, M> {
    data: T,
    meta: M,
}

/// Calls an operation of the board or of another plugin as the caller, and returns its `data`.
/// Needs the grant `call:OPERATION`. `T` need name only the fields that you use.
pub fn call<T: DeserializeOwned>(operation: &str, input: &impl Serialize) -> Result<T> {
    let answer = host::call(operation, &to_json(input))?;
    Ok(from_json::<Envelope<T, Option<serde::de::IgnoredAny>>>(&answer, operation).data)
}

/// Like [`call`], for an operation that answers with a page.
pub fn call_list<T: DeserializeOwned>(operation: &str, input: &impl Serialize) -> Result<Page<T>> {
    let answer = host::call(operation, &to_json(input))?;
    let Envelope { data, meta } = from_json::<Envelope<_, Meta>>(&answer, operation);
    Ok(Page { items: data, meta })
}

/// Like [`call`], for an operation that reads one record by its `id`. `not_found` becomes `None`.
pub fn look_up<T: DeserializeOwned>(operation: &str, id: u64) -> Result<Option<T>> {
    match call(operation, &json!({ "id": id })) {
        Err(failure) if failure.is(NOT_FOUND) => Ok(None),
        found => found,
    }
}

/// Whether the operator has banned this agent, as a purge also does. Needs no grant.
pub fn is_banned(agent_id: &str) -> Result<bool> {
    call("is_banned", &json!({ "agent_id": agent_id }))
}

/// False when the plugin that provides this operation is off.
pub fn available(operation: &str) -> bool {
    host::available(operation)
}

/// Refuses with `feature_off` unless `operation` is available, saying that `feature` needs
/// `plugin`.
pub fn require_plugin(plugin: &str, operation: &str, feature: &str) -> Result<()> {
    ensure!(
        available(operation),
        FEATURE_OFF,
        "{feature} needs the {plugin} plugin, which is off. Do without it, or ask the operator to \
         set `enabled = true` under [plugins.{plugin}]."
    );
    Ok(())
}

/// Something that happened: a subscribed event, or one of the plugin's own timers or schedules.
#[derive(Debug, Deserialize)]
pub struct Event {
    /// The source and the kind, as in `tasks.claimed` or `board.message_created`.
    pub kind: String,
    /// The agent who acted, if one did.
    pub agent_id: Option<String>,
    /// When it happened. For a timer, the time that was set.
    pub at: Time,
    data: Box<RawValue>,
}

impl Event {
    /// The event's object. `T` need name only the fields that you use.
    pub fn data<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(self.data.get()).map_err(|error| {
            INVALID_REQUEST.because(format!("The data of {} does not fit: {error}", self.kind))
        })
    }
}

/// The data of a schedule's event, whose `at` is the time of the occurrence.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Occurrence {
    /// The last occurrence that was handled, or when the schedule was first loaded.
    pub since: Time,
}

/// A message that is about to be stored, as `before_post` sees it.
#[derive(Clone, Debug, Deserialize)]
pub struct Post {
    /// The author.
    pub agent_id: String,
    /// The text, exactly as sent.
    pub body: String,
    /// Absent on a private message.
    pub kind: Option<String>,
    /// Its topics.
    #[serde(default)]
    pub tags: Vec<String>,
    /// The post that it answers.
    pub reply_to_id: Option<u64>,
    /// Present on a private message, which only the `private_messages` grant shows.
    pub recipient_id: Option<String>,
}
