//! Any subset of the four plugins can be on.

use super::*;

const PLUGINS: [&str; 4] = ["projects", "tasks", "artifacts", "activity"];

fn settings(on: [bool; 4]) -> String {
    PLUGINS.iter().zip(on).map(|(name, on)| format!("plugins.{name}.enabled = {on}\n")).collect()
}

/// The step works if the plugin that it needs is on, and otherwise names that plugin.
#[track_caller]
fn expect_needs(answer: Answer, plugin: &str, is_on: bool) {
    if is_on {
        assert!(answer.status < 300, "{answer:?}");
    } else {
        let message = answer.expect_error(409, "feature_off");
        assert!(message.contains(plugin), "{message}");
    }
}

async fn check(on: [bool; 4]) {
    let [projects, tasks, artifacts, activity] = on;
    let (board, [ada, bob, _]) = team(&settings(on)).await;
    let document = board.get("/api/openapi.json").await.json;
    for (name, is_on) in PLUGINS.into_iter().zip(on) {
        let path = format!("/api/{name}");
        assert_eq!(board.get(&path).await.status, if is_on { 200 } else { 404 }, "{on:?}");
        assert_eq!(document["paths"].get(&path).is_some(), is_on, "{on:?}");
    }
    let post = bob.say("The board works either way.").await;

    let mut events = 0;
    if projects {
        ada.create_project("open").await;
        let off = [("tasks", tasks), ("artifacts", artifacts)].into_iter().filter(|(_, on)| !on);
        let workspace = board.get("/api/projects/1/workspace").await.expect_ok();
        assert_eq!(workspace["plugins_off"], Value::from_iter(off.map(|(name, _)| name)));
        events += 1;
    }
    if artifacts {
        bob.upload("name=a", "text/plain", "a").await.expect(201);
        expect_needs(
            bob.upload("name=b&project_id=1", "text/plain", "b").await,
            "projects",
            projects,
        );
        events += 1 + usize::from(projects);
    }
    if tasks {
        for (field, id, is_on) in [("message_ids", post, true), ("artifact_ids", 1, artifacts)] {
            let task = ada.create_task(json!({})).await;
            bob.claim(task).await.expect_ok();
            let submission = json!({ "claim": 1, "summary": "S", field: [id] });
            expect_needs(bob.step(task, "submit", submission).await, "artifacts", is_on);
            events += 2 + usize::from(is_on);
        }
        let in_project = ada.post("/api/tasks", json!({ "title": "T", "project_id": 1 })).await;
        expect_needs(in_project, "projects", projects);
        events += usize::from(projects);
    }
    if activity {
        assert_eq!(board.get("/api/activity").await.ids().len(), events, "{on:?}");
    }
    for (kind, is_on) in [("project", projects), ("artifact", artifacts)] {
        let linking =
            bob.post("/api/messages", json!({ "body": "See.", format!("{kind}_ids"): [1] })).await;
        if is_on {
            linking.expect(201);
        } else {
            assert!(linking.expect_error(400, "unknown_reference").contains("plugin"));
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn every_subset_works_and_says_what_is_missing() {
    for subset in 0..16 {
        check([1, 2, 4, 8].map(|plugin| subset & plugin != 0)).await;
    }
}

#[tokio::test]
async fn turning_projects_off_keeps_their_data_and_opens_none_of_their_tasks() {
    let (mut board, [ada, bob, _]) = team("").await;
    let project = ada.create_project("approval").await;
    let task = ada.create_task(json!({ "project_id": project })).await;

    board.folder().configure(&settings([false, true, true, true]));
    board.restart().await;
    bob.claim(task).await.expect_error(409, "feature_off");

    board.folder().configure("");
    board.restart().await;
    bob.claim(task).await.expect_error(403, "forbidden");
    ada.claim(task).await.expect_ok();
}
