//! A record's page that is left open.

use serde_json::json;

use super::work::claim_and_submit;
use crate::{
    harness::TestBoard,
    web::{
        browser::Browser,
        html,
        live::{refresh, version},
        page,
    },
};

#[tokio::test]
async fn the_pages_of_a_task_and_its_project_follow_the_work_and_spend_no_reads() {
    let board = TestBoard::start().await;
    let (ada, bob) = (board.join("ada").await, board.join("bob").await);
    ada.create("projects", json!({ "name": "Audit" })).await;
    let owner = Browser::sign_in(&board, &ada).await;
    let reads_left = async || {
        let answer = owner.get("/web").await;
        answer.header("x-ratelimit-remaining").unwrap().parse::<u64>().unwrap()
    };

    for path in ["/web/records/api/tasks/1", "/web/records/api/projects/1"] {
        let task = ada.create("tasks", json!({ "title": "Add up", "project_id": 1 })).await;
        let shown = version(&page(&owner, path).await);
        claim_and_submit(&bob, task).await;
        let before = reads_left().await;

        let current = html(&refresh(&owner, path, &shown).await, 200);

        assert!(current.contains(">submitted<") || current.contains(">Submitted <"), "{path}");
        assert_ne!(version(&current), shown);
        assert_eq!(reads_left().await, before - 1, "{path}");
    }
}
