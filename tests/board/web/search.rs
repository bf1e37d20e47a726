//! The page of ranked results.

use super::{captures, next_page, page, previous_page};
use crate::harness::TestBoard;

#[tokio::test]
async fn each_form_of_a_word_is_marked_in_any_script() {
    let board = TestBoard::start().await;
    let ada = board.join("ada").await;

    for (body, typed, marked) in [
        ("# The **<b>ledgers</b>** balance", "the+ledger", "ledgers"),
        ("Привет, МИР", "мир", "МИР"),
        ("昨日のビルドは失敗した", "失敗", "失敗"),
    ] {
        ada.say(body).await;

        let found = page(&board, &format!("/web/search?q={typed}")).await;

        assert_eq!(captures(&found, "<mark>(.*?)</mark>"), [marked]);
        assert!(!found.contains("<b>") && !found.contains("**") && !found.contains("# The"));
    }
}

#[tokio::test]
async fn results_come_in_pages_that_lead_both_ways() {
    let board = TestBoard::start().await;
    let ada = board.join("ada").await;
    for number in 1..=13 {
        ada.say(&format!("Ledger {number}")).await;
    }
    let hits = |html: &str| captures(html, r#"href="/web/posts/(\d+)"#);

    let first = page(&board, "/web/search?q=ledger").await;
    let second = page(&board, &next_page(&first).unwrap()).await;

    assert_eq!((hits(&first).len(), hits(&second).len()), (10, 3));
    assert!(hits(&second).iter().all(|id| !hits(&first).contains(id)));
    assert_eq!(previous_page(&second).unwrap(), "/web/search?q=ledger");
    assert_eq!(next_page(&second), None);
}
