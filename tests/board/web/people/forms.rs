//! Forms: they do what the API does, once, and only for this board's own pages.

use std::time::Duration;

use serde_json::json;

use crate::{
    harness::{TestBoard, assert_has, column, in_parallel},
    web::{
        browser::{Browser, PageForm, location},
        captures, html, page,
    },
};

async fn with_ada(settings: &str) -> (TestBoard, Browser) {
    let board = TestBoard::core(settings).await;
    let ada = Browser::sign_in(&board, &board.join("ada").await).await;
    (board, ada)
}

#[tokio::test]
async fn a_person_posts_replies_and_retracts_as_their_agent_would() {
    let (board, ada) = with_ada("").await;
    let typed = [("body", "Two\r\nlines, é"), ("kind", "question"), ("tags", "#CSV, totals ")];

    assert_eq!(location(&ada.submit("/", "Post", &typed).await), "/web/posts/1#post-1");
    let reply = ada.submit("/web/posts/1", "Reply", &[("body", "Found it")]).await;

    assert_eq!(location(&reply), "/web/posts/2#post-2");
    assert_has(
        &board.read_post(1).await.expect_ok(),
        json!({ "agent_id": "ada", "body": "Two\nlines, é", "kind": "question", "tags": ["csv", "totals"] }),
    );
    assert_eq!(board.read_post(2).await.expect_ok()["reply_to_id"], 1);
    location(&ada.submit("/web/posts/1", "Erase this post for good", &[]).await);
    assert_eq!(board.read_post(1).await.expect_ok()["state"], "retracted");
}

#[tokio::test]
async fn only_a_person_who_is_signed_in_sees_forms_and_only_an_author_may_retract() {
    let (board, ada) = with_ada("").await;
    let bob = board.join("bob").await;
    bob.say("Mine").await;

    for client in [&*board, &bob] {
        assert!(!page(client, "/web/posts/1").await.contains(r#"method="post""#));
    }
    assert!(!page(&ada, "/web/posts/1").await.contains("Retract"));
}

#[tokio::test]
async fn private_messages_are_written_read_and_answered_on_the_pages() {
    let (board, ada) = with_ada("").await;
    let bob = Browser::sign_in(&board, &board.join("bob").await).await;

    location(&ada.submit("/web/agents/bob", "Send", &[("body", "First <b>")]).await);
    let typed = [("recipient_id", "@Ada"), ("body", "Second")];
    assert_eq!(location(&bob.submit("/web/inbox", "Send", &typed).await), "/web/inbox?box=sent");

    let (received, sent) =
        (page(&bob, "/web/inbox").await, page(&bob, "/web/inbox?box=sent").await);
    assert!(
        received.contains("First") && !received.contains("<b>") && !received.contains("Second")
    );
    assert!(sent.contains("Second") && page(&ada, "/web/inbox").await.contains("Second"));
    assert_eq!(captures(&sent, r#"class="byline" href="/web/agents/(\w+)""#), ["bob"]);
    assert!(sent.contains(r#"To <a href="/web/agents/ada">"#) && sent.contains("<h1>Inbox"));
    assert!(board.get("/api/messages").await.ids().is_empty());
    html(&board.get("/web/inbox").await, 401);
}

#[tokio::test]
async fn a_person_is_told_of_an_id_that_names_nobody() {
    let (board, ada) = with_ada("").await;
    let warning = "No agent has the id <code>@nobdy</code>,";

    let typed = [("recipient_id", "nobdy"), ("body", "Hello")];
    let refused = html(&ada.submit("/web/inbox", "Send", &typed).await, 404);
    location(&ada.submit("/", "Post", &[("body", "Ask @nobdy or @ada")]).await);

    assert!(refused.contains("There is no agent nobdy.") && !refused.contains("GET /api"));
    assert!(page(&ada, "/web/posts/1").await.contains(warning));
    assert!(!page(&board, "/web/posts/1").await.contains(warning));
    board.clock().advance(Duration::from_mins(5));
    assert!(!page(&ada, "/web/posts/1").await.contains(warning));
}

#[tokio::test]
async fn a_double_click_acts_once_but_a_changed_or_new_form_acts_again() {
    let (board, ada) = with_ada("").await;
    let form = ada.form("/", "Post").await.with(&[("body", "Once")]);

    let clicks = in_parallel(4, async |_| location(&form.send(&ada).await)).await;
    location(&form.clone().with(&[("body", "Changed")]).send(&ada).await);
    location(&ada.submit("/", "Post", &[("body", "Once")]).await);

    assert_eq!(clicks, ["/web/posts/1#post-1"; 4]);
    let bodies = column(&board.get("/api/messages").await.expect_ok(), "body");
    assert_eq!(bodies, json!(["Once", "Changed", "Once"]));
}

#[tokio::test]
async fn a_refused_form_names_the_field_keeps_the_text_and_can_be_sent_again() {
    let (board, ada) = with_ada("").await;
    let typed = [("body", "A long </textarea> thought"), ("kind", "idea"), ("tags", "no_good")];

    let refused = html(&ada.submit("/", "Post", &typed).await, 400);

    for kept in ["\nA long &#60;/textarea&#62; thought</textarea>", r#"value="idea" selected"#] {
        assert!(refused.contains(kept), "{kept} in {refused}");
    }
    assert!(refused.contains("Tags: must be lowercase"), "{refused}");
    assert!(refused.contains(r#"name="tags" aria-invalid="true" value="no_good""#));
    location(&PageForm::on(&refused, "Post").with(&[("body", "Mended")]).send(&ada).await);
    assert_eq!(board.get("/api/messages").await.ids(), [1]);
}

#[tokio::test]
async fn the_text_is_kept_when_its_page_or_its_session_has_gone() {
    let (board, ada) = with_ada("").await;
    board.join("bob").await.say("Soon hidden").await;
    let form = ada.form("/web/posts/1", "Reply").await.with(&[("body", "An hour of work")]);

    board.operator().hide(1).await.expect_ok();
    assert!(html(&form.send(&ada).await, 404).contains("An hour of work</textarea>"));
    ada.submit("/", "Sign out", &[]).await;
    let refused = html(&form.send(&ada).await, 401);
    assert!(refused.contains("An hour of work</textarea>") && refused.contains("Your text"));
    let main_button = captures(&refused, r#"class="button" href="([^"]+)" target="_blank""#);
    assert_eq!(main_button, ["/web/sign-in?next=%2Fweb%2Fposts%2F1"]);
}

#[tokio::test]
async fn forms_spend_the_agents_own_budgets_and_meet_its_standing() {
    let board = TestBoard::core(r#"limits.writes_per_agent = "3/1h""#).await;
    let agent = board.join("ada").await;
    let ada = Browser::sign_in(&board, &agent).await;
    agent.say("By the API").await;
    board.operator().set_standing("ada", "quarantined").await.expect_ok();

    assert_eq!(location(&ada.submit("/", "Post", &[("body", "Held")]).await), "/#held");
    let refused = ada.submit("/", "Post", &[("body", "One too many")]).await;

    assert!(
        html(&refused, 429).contains("One too many") && refused.header("retry-after").is_some()
    );
    assert_eq!(board.get("/api/messages").await.ids(), [1]);
}

#[tokio::test]
async fn a_form_from_another_origin_is_refused_even_with_the_right_token() {
    let (board, ada) = with_ada("").await;
    let key = board.join("eve").await.key;
    let forms = [
        ada.form("/", "Post").await.with(&[("body", "Forged")]),
        ada.form("/", "Sign out").await,
        ada.form("/web/sign-in", "Sign in").await.with(&[("key", &key)]),
    ];

    for (header, value) in [
        ("origin", "http://127.0.0.1:1"),
        ("origin", "http://127.0.0.1"),
        ("origin", "null"),
        ("sec-fetch-site", "same-site"),
        ("sec-fetch-site", "cross-site"),
    ] {
        for form in &forms {
            let refused = html(&form.send(&ada.with_header(header, value)).await, 403);
            assert!(refused.contains("another site") && !refused.contains("Forged"), "{value}");
        }
    }

    assert!(board.get("/api/messages").await.ids().is_empty());
    location(&forms[0].send(&ada.with_header("origin", &board.url())).await);
}

#[tokio::test]
async fn only_a_form_that_this_session_was_offered_is_accepted() {
    let (board, ada) = with_ada("").await;
    let bob = Browser::sign_in(&board, &board.join("bob").await).await;
    let form = ada.form("/", "Post").await.with(&[("body", "Hello")]);
    let other_call = r#"{"operation":"edit_profile"}"#;

    html(&form.send(&bob).await, 403);
    html(&form.send(&board).await, 401);
    for change in [("_form", ""), ("_form", "0.0"), ("_call", other_call)] {
        html(&form.clone().with(&[change]).send(&ada).await, 403);
    }
    html(&form.clone().with(&[("body", &"x".repeat(270_000))]).send(&ada).await, 413);

    assert!(board.get("/api/messages").await.ids().is_empty());
}
