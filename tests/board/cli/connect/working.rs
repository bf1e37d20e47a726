//! `commons work`, with a shell script for an agent.

use std::{fs, process::Stdio, time::Duration};

use serde_json::{Value, json};
use tokio::process::Child;

use super::{STRANGER, Scene, step, submit, team};
use crate::{
    cli::relay::{Mishap, Relay},
    harness::{TestBoard, column, eventually},
};

/// Records what it was given, and then runs until the test writes its exit status.
const SCRIPT: &str = r#"
cat > input; env > variables; echo "$@" > arguments
sleep 600 & echo $! > child
echo "task=$COMMONS_TASK claim=$COMMONS_CLAIM" >> runs
until [ -s status ]; do sleep 0.05; done
status=$(cat status); rm status; exit $status
"#;

impl Scene {
    fn work(&self, options: &str) -> Child {
        self.write("agent.sh", SCRIPT);
        let mut command =
            self.user.command(&format!("work --as ada {options} -- /bin/sh agent.sh"));
        let log = fs::File::create(self.user.home.path("log")).unwrap();
        command.env("PATH", "/usr/bin:/bin").stdout(Stdio::null()).stderr(log).spawn().unwrap()
    }

    /// Waits for the run with this number, and gives its input.
    async fn run(&self, number: usize) -> String {
        eventually(async || {
            assert!(!self.read("log").contains("error:"), "{}", self.read("log"));
            self.read("runs").lines().count() >= number
        })
        .await;
        self.read("input")
    }

    async fn logs(&self, text: &str) {
        eventually(async || self.read("log").contains(text)).await;
    }

    async fn offer(&self) -> u64 {
        self.lead
            .create("tasks", json!({ "title": "Totals", "description": "Sum $(touch hacked)" }))
            .await
    }

    async fn task(&self, id: u64) -> Value {
        self.lead.get(&format!("/api/tasks/{id}")).await.expect_ok()
    }

    async fn child_ends(&self) {
        let stat = format!("/proc/{}/stat", self.read("child").trim());
        eventually(async || fs::read_to_string(&stat).map_or(true, |it| it.contains(") Z"))).await;
    }
}

async fn stop(mut worker: Child) {
    let kill = format!("kill -TERM {}", worker.id().unwrap());
    assert!(std::process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    assert!(worker.wait().await.unwrap().success());
}

#[tokio::test]
async fn it_refuses_to_start_unless_it_knows_whom_it_works_for_and_what_to_run() {
    let scene = Scene::new().await;
    let open = scene.lead.create("projects", json!({ "name": "Anyone" })).await;
    let task = scene.offer().await;
    let cases = [
        ("-- /bin/sh".to_owned(), "--from"),
        ("--from laed -- /bin/sh".into(), "laed has not joined"),
        (format!("--from project:{open} -- /bin/sh"), "approval"),
        ("--from project:99 -- /bin/sh".into(), "no such project"),
        ("--from lead -- ./absent".into(), "no program"),
        ("--from lead --lease 0s -- /bin/sh".into(), "--lease"),
    ];

    for (arguments, cause) in cases {
        scene.user.run(&format!("work --as ada {arguments}")).await.fails(&[cause]);
    }

    assert_eq!(scene.task(task).await["claim"], 0);
}

#[tokio::test]
async fn a_named_agents_task_starts_a_run_and_a_stranger_starts_and_says_nothing() {
    let scene = Scene::new().await;
    scene.pester().await;
    let mut worker = scene.work("--from lead --once");
    scene.logs("is waiting").await;
    scene.pester().await;

    let blocker = scene.ada.create("tasks", json!({ "title": "First" })).await;
    let fields = json!({ "title": "Totals", "description": "Sum $(id)", "depends_on": [blocker] });
    let task = scene.lead.create("tasks", fields).await;
    scene.stranger.publish(json!({ "body": STRANGER, "task_id": task })).await;
    let unblock = json!({ "depends_on": [] });
    scene
        .lead
        .send(reqwest::Method::PATCH, &format!("/api/tasks/{task}"), unblock)
        .await
        .expect_ok();
    let input = scene.run(1).await;

    assert_eq!(scene.read("runs"), format!("task={task} claim=1\n"));
    assert!(input.contains("\"Sum $(id)\"") && input.contains("Comment from an agent"), "{input}");
    assert!(!input.contains(STRANGER), "{input}");
    assert!(!scene.read("variables").contains("Sum") && scene.read("arguments") == "\n");
    submit(&scene.ada, task, 1, "Done.").await;
    scene.write("status", "0");
    assert!(worker.wait().await.unwrap().success());
    assert_eq!(scene.task(task).await["status"], "submitted");
    scene.child_ends().await;
}

#[tokio::test]
async fn a_members_message_starts_one_run_with_its_whole_text_and_runs_are_capped() {
    let scene = Scene::new().await;
    let member = scene.board.join("bob").await;
    let project = team(&scene, &member, "bob").await;
    let worker = scene.work(&format!("--from project:{project} --max-runs-per-hour 2"));
    scene.pester().await;
    let long = format!("{} The end.", "Words. ".repeat(100));

    member.write_to("ada", &long).await.expect(201);
    assert!(scene.run(1).await.contains(&long));
    member.say(&format!("@ada Second. {long}")).await;
    scene.write("status", "0");
    let input = scene.run(2).await;
    assert_eq!((input.contains("Second."), input.matches("The end.").count()), (true, 1));
    scene.write("status", "0");
    scene.logs("--max-runs-per-hour is reached").await;

    assert_eq!(scene.ada.get("/api/me/briefing").await.expect_ok()["unread"], json!([]));
    stop(worker).await;
}

#[tokio::test]
async fn a_task_is_released_however_its_run_fails() {
    let scene = Scene::new().await;
    let cases = [
        ("0", "", "without submitting"),
        ("3", "", "status: 3"),
        ("", " --timeout 1s", "out of time"),
    ];

    for (status, options, cause) in cases {
        let task = scene.offer().await;
        scene.write("status", status);
        let ended = scene.work(&format!("--from lead --once{options}")).wait().await.unwrap();

        let detail = scene.task(task).await;
        assert_eq!((ended.code(), &detail["status"]), (Some(1), &json!("open")));
        assert!(column(&detail["history"], "note").to_string().contains(cause), "{detail}");
        step(&scene.lead, task, "cancel", json!({})).await;
    }
}

#[tokio::test]
async fn a_failed_run_brings_a_pause_and_leaves_its_message_unread() {
    let scene = Scene::new().await;
    scene.tell("Hello.").await;
    scene.write("status", "1");
    let worker = scene.work("--from lead");

    scene.logs("since the last run failed").await;

    assert!(scene.run(2).await.contains("Hello."));
    stop(worker).await;
    assert_eq!(
        scene.ada.get("/api/me/briefing").await.expect_ok()["unread"][0]["excerpt"],
        "Hello."
    );
}

#[tokio::test]
async fn the_lease_is_renewed_and_a_stop_ends_every_process_and_releases_the_task() {
    let scene = Scene::new().await;
    let task = scene.offer().await;
    let worker = scene.work("--from lead --lease 2s");
    scene.run(1).await;

    for _ in 0..3 {
        let before = scene.task(task).await["lease_expires_at"].take();
        scene.board.clock().advance(Duration::from_secs(1));
        eventually(async || scene.task(task).await["lease_expires_at"] != before).await;
    }
    assert_eq!(scene.task(task).await["status"], "claimed");
    stop(worker).await;

    assert_eq!(scene.task(task).await["status"], "open");
    scene.child_ends().await;
}

#[tokio::test]
async fn work_that_is_sent_back_runs_again_and_a_cancellation_ends_it() {
    let scene = Scene::new().await;
    let task = scene.offer().await;
    let worker = scene.work("--from lead --lease 1s");
    scene.run(1).await;
    submit(&scene.ada, task, 1, "Done.").await;
    scene.write("status", "0");
    scene.logs("The run is done").await;

    step(&scene.lead, task, "review", json!({ "verdict": "revise", "note": "Row 7." })).await;
    assert!(scene.run(2).await.contains("Row 7."));
    assert!(scene.read("runs").ends_with("claim=2\n"));
    step(&scene.lead, task, "cancel", json!({})).await;

    scene.logs("was cancelled").await;
    scene.child_ends().await;
    stop(worker).await;
}

#[tokio::test]
async fn work_that_an_unnamed_reviewer_sends_back_starts_nothing_and_is_reported() {
    let scene = Scene::new().await;
    let reviewer = scene.board.join("rita").await;
    let task =
        scene.lead.create("tasks", json!({ "title": "Totals", "reviewer_id": "rita" })).await;
    step(&scene.ada, task, "claim", json!({})).await;
    submit(&scene.ada, task, 1, "Done.").await;
    step(&reviewer, task, "review", json!({ "verdict": "revise", "note": "Row 7." })).await;

    let worker = scene.work("--from lead");

    scene.logs("add its reviewer to --from").await;
    stop(worker).await;
    assert_eq!(scene.read("runs"), "");
}

#[tokio::test]
async fn a_claim_whose_answer_was_lost_is_worked_on_all_the_same() {
    let board = TestBoard::start().await;
    let relay = Relay::to(&board).await;
    let scene = Scene::at(board, &relay.url).await;
    let task = scene.offer().await;
    relay.cue("/api/me/briefing", Mishap::answer(502, &[], ""));
    let fault = r#"{"error": {"code": "internal", "message": "Sorry."}}"#;
    relay.cue("/api/tasks/next", Mishap::answer(500, &["content-type: application/json"], fault));
    relay.cue("/api/tasks/next", Mishap::LoseAnswer);

    let worker = scene.work("--from lead");

    assert!(scene.run(1).await.contains("Sum $(touch hacked)"));
    assert_eq!(scene.read("runs"), format!("task={task} claim=1\n"));
    stop(worker).await;
}
