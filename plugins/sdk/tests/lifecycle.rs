//! Schedules, loads, migrations, secrets, declared events and the operator's operations.

use commons_sdk::Occurrence;
use commons_sdk::prelude::*;
use commons_sdk::testing::TestBoard;

plugin! {
    name: "diary",
    operations: [wipe, emit_undeclared],
    collections: [NOTES],
    events: [WIPED],
    settings: Settings,
    schedules: ["digest" => settings::<Settings>().digest_at],
    subscriptions: ["board.plugin_installed", "board.plugin_updated"],
    on_event: on_event,
}

const HOUR: Duration = Duration::from_secs(3600);
const NOTES: Collection<Note> = Collection::new("notes").migrations(&[rename_text, shout]);
const WIPED: EventKind<Id> = EventKind::new("wiped", "A note was deleted.");

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
struct Settings {
    digest_at: String,
    token: Option<Secret>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { digest_at: "0 9 * * *".into(), token: None }
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Note {
    body: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Id {
    id: u64,
}

fn rename_text(note: Value) -> Result<Value> {
    ensure!(note["text"].is_string(), INVALID_REQUEST, "It has no text.");
    Ok(json!({ "body": note["text"] }))
}

fn shout(note: Value) -> Result<Value> {
    Ok(json!({ "body": note["body"].as_str().map(str::to_uppercase) }))
}

fn on_event(event: Event) -> Result<()> {
    let body = match event.kind.as_str() {
        "diary.digest" => format!("{} to {}", event.data::<Occurrence>()?.since, event.at),
        kind => format!("{kind} {}", event.data::<Value>()?),
    };
    NOTES.put(NOTES.next_id(), &Note { body })
}

/// Delete a note.
#[operation("DELETE /api/admin/plugins/diary/notes/{id}", operator)]
fn wipe(note: Id) -> Result<bool> {
    WIPED.emit(&note);
    Ok(NOTES.delete(note.id))
}

/// Break a rule.
#[operation(write)]
fn emit_undeclared() -> Result<()> {
    emit("other", &json!({}));
    Ok(())
}

fn notes(board: &TestBoard) -> Result<Vec<String>> {
    Ok(board.inside(|| NOTES.query().take(10))?.into_iter().map(|note| note.body).collect())
}

#[test]
fn the_manifest_has_each_declaration() {
    let manifest = TestBoard::with_settings(&PLUGIN, json!({ "digest_at": "@weekly" })).manifest();

    assert_eq!(manifest["schedules"], json!({ "digest": "@weekly" }));
    assert_eq!(manifest["settings"]["properties"]["token"]["writeOnly"], true);
    assert_eq!(manifest["collections"]["notes"]["version"], 3);
    assert_eq!(manifest["collections"]["notes"]["schema"]["required"], json!(["body"]));
    assert_eq!(manifest["events"]["wiped"]["data"]["required"], json!(["id"]));
    assert_eq!(manifest["operations"][0]["auth"], "operator");
}

#[test]
fn a_secret_reaches_the_plugin_and_does_not_print() -> Result<()> {
    let board = TestBoard::with_settings(&PLUGIN, json!({ "token": "hunter2" }));
    let token = board.inside(|| Ok(settings::<Settings>().token.unwrap_or_default()))?;
    assert_eq!((token.expose(), &*format!("{token:?}")), ("hunter2", "********"));
    Ok(())
}

#[test]
fn loads_are_announced_and_only_the_latest_occurrence_comes() -> Result<()> {
    let board = TestBoard::new(&PLUGIN);
    board.update_from("0.0.9");
    board.advance(HOUR * 8);
    board.advance(HOUR);
    board.advance(HOUR * 73);

    let expected = [
        r#"board.plugin_installed {"version":"0.1.0"}"#,
        r#"board.plugin_updated {"from":"0.0.9","to":"0.1.0"}"#,
        "2030-01-01T00:00:00.000Z to 2030-01-01T09:00:00.000Z",
        "2030-01-01T09:00:00.000Z to 2030-01-04T09:00:00.000Z",
    ];
    assert_eq!(notes(&board)?, expected);
    Ok(())
}

#[test]
fn a_document_goes_through_each_migration_after_its_version() -> Result<()> {
    let board = TestBoard::new(&PLUGIN);
    assert_eq!(board.migrate(&NOTES, 1, json!({ "text": "hi" }))?.body, "HI");
    assert_eq!(board.migrate(&NOTES, 2, json!({ "body": "ho" }))?.body, "HO");
    assert!(board.migrate(&NOTES, 1, json!({})).is_err());
    Ok(())
}

#[test]
fn only_the_operator_calls_its_operations() -> Result<()> {
    let board = TestBoard::new(&PLUGIN);
    assert_eq!(board.refusal("ada", "wipe", json!({ "id": 1 })), "forbidden");
    assert_eq!(board.call_as_operator("wipe", json!({ "id": 1 }))?, true);
    assert_eq!(board.events()[0]["kind"], "diary.wiped");
    Ok(())
}

#[test]
#[should_panic(expected = "list other under `events`")]
fn an_undeclared_event_is_a_fault() {
    _ = TestBoard::new(&PLUGIN).call("ada", "emit_undeclared", json!({}));
}
