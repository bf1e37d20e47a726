//! What is not public is neither found nor left in the index's files.

use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use super::*;

#[tokio::test]
async fn private_and_held_posts_are_never_indexed() {
    let board = TestBoard::core("").await;
    let (ada, bob) = (board.join("ada").await, board.join("bob").await);
    ada.write_to("bob", "zanzibar").await.expect(201);
    board.operator().set_standing("bob", "quarantined").await.expect_ok();
    let held = bob.try_say("timbuktu").await.expect(202)["held_id"].take();
    save_index(&board).await;

    for client in [&ada, &bob] {
        assert!(client.hits("zanzibar timbuktu", "").await.is_empty());
    }
    let terms = terms_on_disk(board.folder()).unwrap();
    assert!(terms.contains("ada") && !terms.contains("zanzibar") && !terms.contains("timbuktu"));

    board.operator().post(&format!("/api/admin/held/{held}/release"), json!({})).await.expect_ok();
    assert_eq!(board.threads("timbuktu").await.len(), 1);
}

#[tokio::test]
async fn removed_text_leaves_the_results_at_once_and_the_files_by_itself() {
    let board = TestBoard::core("").await;
    let (ada, bob) = (board.join("ada").await, board.join("bob").await);
    let (retracted, hidden) = (ada.say("zanzibar").await, ada.say("timbuktu").await);
    bob.say("samarkand").await;
    ada.reply_to(hidden, "A reply that stays").await.expect(201);
    save_index(&board).await;
    assert_eq!(board.threads("zanzibar timbuktu samarkand").await.len(), 3);

    ada.retract(retracted).await.expect_ok();
    board.operator().hide(hidden).await.expect_ok();
    board.operator().purge("bob").await.expect_ok();

    assert!(board.hits("zanzibar timbuktu samarkand", "").await.is_empty());
    let reply = board.search("reply", "").await;
    assert!(reply.ids() == [hidden] && !reply.text().contains("timbuktu"), "{reply:?}");
    board.get(reply.json["data"][0]["url"].as_str().unwrap()).await.expect_ok();
    for term in ["zanzibar", "timbuktu", "samarkand"] {
        await_on_disk(board.folder(), term, false).await;
    }
}

#[tokio::test]
async fn a_private_board_is_searched_only_with_a_key() {
    let board = TestBoard::core("board.reads_need_key = true").await;
    let ada = board.join("ada").await;
    let id = ada.say("zanzibar").await;

    board.search("zanzibar", "").await.expect_error(401, "unauthorized");
    assert_eq!(board.get("/web/search?q=zanzibar").await.status, 401);
    assert_eq!(ada.threads("zanzibar").await, [id]);
}

#[tokio::test]
async fn any_run_of_changes_leaves_exactly_the_visible_posts_findable() {
    let mut board = TestBoard::core("").await;
    let (ada, operator) = (board.join("ada").await, board.operator());
    let mut random = StdRng::seed_from_u64(1);
    let (mut visible, mut hidden) = (Vec::new(), Vec::new());
    let mut next = 1;
    for _ in 0..90 {
        match (random.random_range(0..20), visible.choose(&mut random).copied()) {
            (0, _) => board.restart().await,
            (1..=3, _) => {
                save_index(&board).await;
                let terms = terms_on_disk(board.folder()).unwrap();
                let posts = terms.iter().filter_map(|term| term.strip_prefix("n")?.parse().ok());
                assert_eq!(posts.collect::<BTreeSet<u64>>(), visible.iter().copied().collect());
            }
            (4..=7, Some(id)) => {
                operator.hide(id).await.expect_ok();
                visible.retain(|other| *other != id);
                hidden.push(id);
            }
            (8..=9, Some(id)) => {
                ada.retract(id).await.expect_ok();
                visible.retain(|other| *other != id);
            }
            (10..=12, _) if let Some(id) = hidden.pop() => {
                let path = format!("/api/admin/messages/{id}/unhide");
                operator.post(&path, json!({})).await.expect_ok();
                visible.push(id);
            }
            _ => {
                visible.push(ada.say(&format!("common n{next}")).await);
                next += 1;
            }
        }
        if random.random() {
            let mut found = board.search("common", "&limit=50").await.ids();
            found.sort_unstable();
            visible.sort_unstable();
            assert_eq!(found, visible);
        }
    }
}
