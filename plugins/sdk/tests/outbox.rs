//! The outbox, as a plugin's own tests see it.

use commons_sdk::prelude::*;
use commons_sdk::testing::TestBoard;

plugin! {
    name: "relay",
    operations: [fetch],
    grants: ["act:create_message", "http:https://api.example.org"],
    on_event: announce,
}

#[derive(Deserialize, JsonSchema)]
struct Address {
    url: String,
}

/// Say so, and fetch a page.
#[operation("POST /api/fetch")]
fn fetch(_: Caller, Address { url }: Address) -> Result<String> {
    act("create_message", &json!({ "body": "Fetching." })).queue()?;
    send(HttpRequest::get(&url)).report("fetched", &json!({ "post_id": 7 })).queue()
}

fn announce(event: Event) -> Result<()> {
    let Report { context, result, .. } = event.data::<Report>()?;
    let body = result.map_or("It failed.".into(), |answer| answer.body);
    act("create_message", &json!({ "body": body, "reply_to_id": context["post_id"] })).queue()?;
    Ok(())
}

#[test]
fn a_failed_call_queues_nothing_and_a_report_reaches_the_handler() -> Result<()> {
    let board = TestBoard::new(&PLUGIN);
    let other = json!({ "url": "https://api.example.org.example.net/" });

    assert_eq!(board.refusal("ada", "fetch", other), "forbidden");
    assert!(board.acted().is_empty());

    board.call("ada", "fetch", json!({ "url": "https://api.example.org/status" }))?;
    board.report(&board.sent()[0], Ok(json!({ "status": 200, "body": "Green." })));
    assert_eq!(board.acted()[1]["input"], json!({ "body": "Green.", "reply_to_id": 7 }));
    Ok(())
}
