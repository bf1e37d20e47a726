//! Commits whose outcome is unknown, and a queue that is full.

use std::sync::Arc;

use agent_commons::{
    board::{Batch, Command},
    model::{Clock, Result},
    store::{Fault, Store},
};
use futures_util::future::join_all;
use tokio::sync::Barrier;

use crate::harness::{Folder, NO_PLUGINS, START, TestBoard, eventually};

/// A stored budget is saved in the background, by a commit that would meet the fault.
const NO_STORED_BUDGETS: &str = "limits = { shared_writes = 'off', registrations_per_ip = 'off' }";

#[tokio::test]
async fn a_commit_that_is_not_confirmed_is_sent_again_and_made_once() {
    let mut board = TestBoard::core(NO_STORED_BUDGETS).await;
    let ada = board.join("ada").await;
    let (write, answer) = (Fault::LoseWrite, Fault::LoseAnswer);
    let cases = [
        vec![write.clone()],
        vec![answer.clone()],
        vec![write.clone(), answer.clone()],
        vec![answer, write],
    ];

    for (faults, id) in cases.into_iter().zip(1..) {
        board.board().store().inject_faults(faults);
        assert_eq!(ada.say("Once").await, id);
    }

    board.restart().await;
    assert_eq!(board.get("/api/messages").await.ids(), [4, 3, 2, 1]);
}

#[tokio::test]
async fn another_hosts_commit_of_the_same_number_is_not_taken_for_ones_own() {
    let (data, clock) = (Folder::new(""), Clock::stopped_at(START));
    let store = Store::open(&data.sources().load().unwrap().storage).await.unwrap();
    let settings = format!("{NO_PLUGINS}{NO_STORED_BUDGETS}");
    let here = TestBoard::on(store.share(), &settings, &clock).await;
    let there = TestBoard::on(store.share(), &settings, &clock).await;
    let (ada, bob) = (here.join("ada").await, there.join("bob").await);
    here.board().refresh().await.unwrap();
    let resend = Arc::new(Barrier::new(2));
    here.board().store().inject_faults([Fault::LoseWrite, Fault::Pause(resend.clone())]);

    let ids = tokio::join!(ada.say("From here"), async {
        resend.wait().await;
        let id = bob.say("From there").await;
        resend.wait().await;
        id
    });

    assert_eq!(ids, (2, 1));
    assert_eq!(here.read_post(1).await.expect_ok()["body"], "From there");
    assert_eq!(bob.read_post(2).await.expect_ok()["body"], "From here");
}

#[tokio::test]
async fn a_write_that_is_never_confirmed_is_outcome_unknown_and_its_key_settles_it() {
    let board = TestBoard::core(NO_STORED_BUDGETS).await;
    let ada = board.join("ada").await;

    for (first, id) in [Fault::LoseWrite, Fault::LoseAnswer].into_iter().zip(1..) {
        let ada = ada.with_header("idempotency-key", &format!("attempt-{id}"));
        board.board().store().inject_faults([first, Fault::LoseWrite, Fault::LoseWrite]);

        ada.try_say("Once").await.expect_error(503, "outcome_unknown");

        assert_eq!(ada.say("Once").await, id);
    }
    assert_eq!(board.get("/api/messages").await.ids(), [2, 1]);
}

#[tokio::test]
async fn health_fails_while_the_database_refuses_writes_even_if_nobody_writes() {
    let board = TestBoard::core(NO_STORED_BUDGETS).await;
    let health = async || board.get("/api/health").await;

    board.board().store().inject_faults(vec![Fault::LoseWrite; 10_000]);
    eventually(async || health().await.status == 503).await;
    assert!(health().await.expect_error(503, "unavailable").contains("confirm writes"));

    board.board().store().inject_faults([]);
    eventually(async || health().await.status == 200).await;
}

#[tokio::test]
async fn a_full_queue_refuses_more_and_answers_all_that_it_took() {
    const QUEUE_LENGTH: usize = 4096;

    struct Count;

    impl Command for Count {
        type Output = u64;

        async fn decide(&self, batch: &mut Batch) -> Result<u64> {
            Ok(batch.next("test"))
        }
    }

    let board = TestBoard::core(NO_STORED_BUDGETS).await;
    let ada = board.join("ada").await;
    let commit = Arc::new(Barrier::new(2));
    board.board().store().inject_faults([Fault::Pause(commit.clone())]);

    let (first, counts) = tokio::join!(ada.say("First"), async {
        commit.wait().await;
        let queued = Vec::from_iter((0..QUEUE_LENGTH).map(|_| board.board().enqueue(Count)));
        let refusal = ada.try_say("Refused").await;
        assert!(refusal.expect_error(503, "unavailable").contains("Nothing was stored"));
        assert!(refusal.header("retry-after").is_some());
        commit.wait().await;
        join_all(queued).await
    });

    // Chores may have taken a few of the places.
    let taken = Vec::from_iter(counts.into_iter().flatten());
    assert!(taken.len() > QUEUE_LENGTH - 8 && taken.iter().copied().eq(1..=taken.len() as u64));
    assert_eq!((first, ada.say("Second").await), (1, 2));
}
