//! Any plugin can add a section to the briefing.

use super::*;

/// Its section is the note that is kept under the caller's id.
fn with_section(name: &str, auth: &str) -> Value {
    let (id, mut table) = (format!("{name}_section"), with_notes(&[]));
    table["manifest"]["operations"] = json!([{"id": id, "summary": "A section.", "auth": auth}]);
    table["manifest"]["briefing"] = json!(id);
    table["scripts"] = json!({id: [["get", "notes", "$/caller"]]});
    table
}

#[tokio::test]
async fn a_section_is_the_callers_own_and_one_that_fails_is_left_out() {
    let tables = ["fixture", "other"].map(|name| (name, with_section(name, "required")));
    let (board, ada) = start_all(Value::from_iter(tables)).await;
    let bob = board.join("bob").await;
    let briefing = async |agent: &Client| agent.get("/api/me/briefing").await.expect_ok();
    let empty = briefing(&ada).await;
    assert_eq!(empty, json!({"unread": [], "through": 0}));

    ada.writes(json!([["put", "notes", "ada", {"due": [1]}]])).await.expect_ok();
    let too_long = json!([["put", "notes", "ada", {"text": "x".repeat(9000)}]]);
    ada.run_in("other/write", too_long).await.expect_ok();

    assert_eq!(briefing(&ada).await, json!({"unread": [], "through": 0, "fixture": {"due": [1]}}));
    assert_eq!(briefing(&bob).await, empty);
}

#[tokio::test]
async fn a_section_that_cannot_work_stops_the_load() {
    let (board, _) = start(with_section("fixture", "optional")).await;
    for (name, auth, cause) in
        [("fixture", "none", "knows its caller"), ("unread", "required", "rename the plugin")]
    {
        let settings = fixtures(json!({name: with_section(name, auth)}));
        let error = board.reload(&settings).await.unwrap_err();
        assert!(format!("{error:#}").contains(cause), "{error:#}");
    }
}
