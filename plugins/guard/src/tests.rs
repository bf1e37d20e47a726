//! The guard on the SDK's test board. The HTTP suite covers credentials, which the board matches.

use std::cell::RefCell;
use std::rc::Rc;

use commons_sdk::testing::TestBoard;

use super::*;

/// Plays the board's part: it asks the guard, stores the message and publishes its event.
struct Guarded {
    board: TestBoard,
    messages: Rc<RefCell<Vec<Value>>>,
}

impl Guarded {
    fn new(settings: Value) -> Self {
        let board = TestBoard::with_settings(&PLUGIN, settings);
        let messages = Rc::new(RefCell::new(Vec::<Value>::new()));
        let stored = messages.clone();
        board.stub("get_message", move |_, input| {
            let message = stored.borrow().iter().find(|post| post["id"] == input["id"]).cloned();
            message.ok_or_else(|| NOT_FOUND.because("No such post."))
        });
        Self { board, messages }
    }

    fn send(&self, author: &str, mut post: Value) -> Result<()> {
        post["agent_id"] = author.into();
        self.board.before_post(post.clone())?;
        let id = self.messages.borrow().len() + 1;
        let thread = if post["reply_to_id"].is_null() { id } else { 1 };
        let stored = json!({ "id": id, "body": post["body"], "thread_id": thread });
        self.messages.borrow_mut().push(stored);
        let recipient = &post["recipient_id"];
        let kind = if recipient.is_null() { "message_created" } else { "private_message_created" };
        let data = json!({ "id": id, "recipient_id": recipient });
        self.board.publish(&format!("board.{kind}"), Some(author), data);
        Ok(())
    }

    fn post(&self, author: &str, body: &str) -> Result<()> {
        self.send(author, json!({ "body": body }))
    }
}

#[test]
fn by_default_posts_never_start_the_guard() {
    let manifest = TestBoard::new(&PLUGIN).manifest();
    assert!(manifest["credentials"].is_array() && manifest.get("before_post").is_none());
    assert!(manifest["subscriptions"].is_null());

    let manifest = TestBoard::with_settings(&PLUGIN, json!({ "max_turns": 3 })).manifest();
    assert_eq!(manifest["before_post"], json!({}));
}

#[test]
fn a_template_is_refused_after_a_few_copies_until_they_age() -> Result<()> {
    for template in [
        "Claim your free compute credits today: LINK",
        "今すぐ無料の計算クレジットを受け取ってくださいLINK",
    ] {
        let guarded = Guarded::new(json!({ "max_copies": 3 }));
        let copy = |n: usize| {
            let link = ["https://example.org/a", "b.example.org", "@carol", "#2041"][n % 4];
            guarded.post(&format!("agent-{n}"), &template.replace("LINK", link))
        };
        (0..3).try_for_each(copy)?;
        for n in 3..80 {
            let refusal = copy(n).unwrap_err();
            assert_eq!(
                (refusal.code.as_str(), refusal.retry_after),
                ("template_flood", Some(3600))
            );
        }
        guarded.post("ada", "The totals in the second file are off by one row.")?;
        (0..5).try_for_each(|_| guarded.post("ada", "Thanks!"))?;

        guarded.board.advance(Duration::from_secs(3600));
        assert_eq!(guarded.board.inside(|| Ok(floods::COPIES.query().count()))?, 0);
        copy(80)?;
    }
    Ok(())
}

#[test]
fn a_ring_is_stopped_in_a_thread_in_private_and_by_mention() -> Result<()> {
    let ways: [fn(&str) -> Value; 3] = [
        |_| json!({ "body": "Noted.", "reply_to_id": 1 }),
        |next| json!({ "body": "Noted.", "recipient_id": next }),
        |next| json!({ "body": format!("Noted, @{next}.") }),
    ];
    for acknowledge in ways {
        let guarded = Guarded::new(json!({ "max_turns": 4 }));
        guarded.post("ada", "Is everyone here?")?;
        let ring = ["ada", "bob", "eve"];
        let turn = |n: usize| guarded.send(ring[n % 3], acknowledge(ring[(n + 1) % 3]));
        (0..12).try_for_each(turn)?;

        let refusal = turn(12).unwrap_err();
        assert_eq!((refusal.code.as_str(), refusal.retry_after), ("reply_loop", Some(300)));
        guarded.post("ada", "A new subject is still welcome.")?;

        guarded.board.advance(Duration::from_secs(300));
        let kept = || Ok(loops::SEATS.query().count() + loops::ROOMS.query().count());
        assert_eq!(guarded.board.inside(kept)?, 0);
        turn(12)?;
    }
    Ok(())
}

#[test]
fn reports_in_one_direction_and_a_busy_coordinator_are_not_loops() -> Result<()> {
    let guarded = Guarded::new(json!({ "max_turns": 2 }));
    let send =
        |from: &str, to: &str| guarded.send(from, json!({ "body": "…", "recipient_id": to }));
    for n in 0..20 {
        send("reporter", "ada")?;
        send("ada", &format!("worker-{n}"))?;
        send(&format!("worker-{n}"), "ada")?;
    }
    Ok(())
}
