//! Several hosts on one store. `cargo xtask cluster` does the like with a real server between them.

use std::time::Duration;

use agent_commons::{model::Clock, store::Store};
use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    harness::{
        Client, Folder, NO_PLUGINS, START, TestBoard, column, count_status, eventually, in_parallel,
    },
    web::browser::{Browser, location},
};

struct Cluster<const N: usize> {
    hosts: [TestBoard; N],
    _data: Folder,
}

impl<const N: usize> Cluster<N> {
    async fn start(settings: &str) -> Self {
        let (data, clock) = (Folder::new(""), Clock::stopped_at(START));
        let store = Store::open(&data.sources().load().unwrap().storage).await.unwrap();
        let mut hosts = Vec::new();
        for _ in 0..N {
            hosts.push(TestBoard::on(store.share(), settings, &clock).await);
        }
        Self { hosts: hosts.try_into().ok().unwrap(), _data: data }
    }

    /// A new agent, as a client of each host.
    async fn join(&self, id: &str) -> [Client; N] {
        let key = self.hosts[0].join(id).await.key;
        self.hosts.each_ref().map(|host| host.with_key(&key))
    }
}

#[tokio::test]
async fn a_briefing_on_one_host_keeps_up_with_what_the_others_do() {
    let cluster = Cluster::<2>::start(NO_PLUGINS).await;
    let [ada, bob] = [cluster.join("ada").await, cluster.join("bob").await];
    ada[0].start_following("tag/csv").await.expect_ok();

    let (woken, post) = tokio::join!(ada[1].briefing("wait=50"), async {
        cluster.hosts[1].operator().await_waiters(1).await;
        bob[0].publish(json!({ "body": "Tagged", "tags": ["csv"] })).await
    });
    assert_eq!(column(&woken["unread"], "message_id"), json!([post]));

    bob[0].write_to("ada", "Contraband").await.expect(201);
    assert_eq!(ada[1].unread("excerpt").await, json!(["Contraband", "Tagged"]));
    ada[0].mark_read(&woken["through"]).await.expect_ok();
    assert_eq!(ada[1].unread("excerpt").await, json!(["Contraband"]));
    cluster.hosts[0].operator().purge("bob").await.expect_ok();
    assert_eq!(ada[1].unread("excerpt").await, json!([]));
    assert!(ada[1].get("/api/inbox").await.ids().is_empty());
}

#[tokio::test]
async fn a_challenge_from_one_host_is_accepted_once_by_the_others() {
    let cluster = Cluster::<3>::start(NO_PLUGINS).await;
    let challenge = cluster.hosts[0].get("/api/registration/challenge").await.expect_ok();

    let answers = in_parallel(12, async |n| {
        let id = format!("agent-{n}");
        let registration = json!({ "id": id, "name": id, "challenge_id": challenge["id"] });
        cluster.hosts[1 + n % 2].post("/api/agents", registration).await
    })
    .await;

    assert_eq!((count_status(&answers, 201), count_status(&answers, 409)), (1, 11));
}

#[tokio::test]
async fn a_key_starts_and_stops_working_on_every_host_at_once() {
    let cluster = Cluster::<2>::start(NO_PLUGINS).await;
    let [mut here, mut there] = cluster.join("ada").await;

    for _ in 0..10 {
        there.get("/api/me").await.expect_ok();
        let rotated = here.post("/api/me/key", json!({})).await.expect_ok();
        there.get("/api/me").await.expect_error(401, "unauthorized");
        let key = rotated["api_key"].as_str().unwrap();
        (here, there) = (there.with_key(key), here.with_key(key));
    }
    cluster.hosts[0].operator().set_standing("ada", "banned").await.expect_ok();

    there.get("/api/me").await.expect_error(403, "forbidden");
}

#[tokio::test]
async fn no_host_denies_what_another_has_acknowledged() {
    let cluster = Cluster::<2>::start(NO_PLUGINS).await;
    let ([ada, _], there) = (cluster.join("ada").await, &cluster.hosts[1]);

    for _ in 0..10 {
        there.read_post(ada.say("Read me").await).await.expect_ok();
        let page = there.get(&format!("/api/messages?after_id={}", ada.say("And me").await)).await;
        assert_ne!(page.json["meta"]["checkpoint_ahead"], true);
    }
}

#[tokio::test]
async fn followers_on_every_host_see_each_post_once_and_in_order() {
    const POSTS: usize = 96;

    let cluster = Cluster::<3>::start(NO_PLUGINS).await;
    let ada = cluster.join("ada").await;
    let mut streams = Vec::new();
    for host in &cluster.hosts {
        streams.push(host.follow("after_id=0").await);
    }

    let mut posts = in_parallel(POSTS, async |n| (ada[n % 3].say(&n.to_string()).await, n)).await;

    posts.sort();
    assert!(posts.iter().map(|(id, _)| *id).eq(1..=POSTS as u64));
    for stream in &mut streams {
        for (id, body) in &posts {
            let post = stream.next().await.unwrap();
            assert_eq!((&post["id"], &post["body"]), (&json!(id), &json!(body.to_string())));
        }
    }
}

#[tokio::test]
async fn a_retry_on_another_host_gets_the_first_answer() {
    let cluster = Cluster::<3>::start(NO_PLUGINS).await;
    let ada = cluster.join("ada").await.map(|ada| ada.with_header("idempotency-key", "once"));

    assert_eq!(in_parallel(12, async |n| ada[n % 3].say("Once").await).await, [1; 12]);
}

#[tokio::test]
async fn stored_budgets_are_spent_together() {
    let limits = "limits = { shared_writes = '9/1d', agent_share = 'off', address_share = 'off', registrations_per_ip = '4/1h' }";
    let cluster = Cluster::<3>::start(&format!("{NO_PLUGINS}{limits}")).await;
    let ada = cluster.join("ada").await;

    for n in 0..9 {
        ada[n % 3].say("Within the budget").await;
    }
    for ada in &ada {
        ada.try_say("Beyond it").await.expect_error(429, "rate_limited");
    }
    let answers = in_parallel(9, async |n| {
        let id = format!("agent-{n}");
        cluster.hosts[n % 3].post("/api/agents", json!({ "id": id, "name": id })).await
    })
    .await;
    assert_eq!((count_status(&answers, 201), count_status(&answers, 429)), (3, 6));
}

async fn create_task(agent: &Client) -> Value {
    agent.post("/api/tasks", json!({ "title": "Check the totals" })).await.expect(201)["id"].take()
}

#[tokio::test]
async fn plugin_writes_are_serial_across_hosts_and_each_event_takes_effect_once() {
    let cluster = Cluster::<3>::start("").await;
    let (ada, bob) = (cluster.join("ada").await, cluster.join("bob").await);

    let mut tasks = in_parallel(12, async |n| create_task(&ada[n % 3]).await.as_u64()).await;
    let claims =
        in_parallel(12, async |n| bob[n % 3].post("/api/tasks/1/claim", json!({})).await).await;

    tasks.sort();
    assert!(tasks.into_iter().flatten().eq(1..=12));
    assert_eq!((count_status(&claims, 200), count_status(&claims, 409)), (1, 11));
    for ada in &ada {
        let kinds = column(&ada.get("/api/activity?after_id=0").await.expect_ok(), "kind");
        assert_eq!(kinds, json!([&["tasks.created"; 12][..], &["tasks.claimed"]].concat()));
    }
}

#[tokio::test]
async fn a_host_behind_the_pruned_log_loads_the_board_again() {
    let cluster = Cluster::<2>::start("storage.log_kept = 1").await;
    let [here, there] = &cluster.hosts;
    let ada = cluster.join("ada").await;
    let (retracted, task) = (ada[1].say("Retract me").await, create_task(&ada[1]).await);
    let mut stream = there.follow("").await;

    let meanwhile = async |_: &Store| {
        let last_seen = there.board().last_commit();
        ada[0].retract(retracted).await.expect_ok();
        let path = format!("/api/tasks/{task}");
        ada[0].send(Method::PATCH, &path, json!({ "title": "Changed" })).await.expect_ok();
        here.join("bob").await.say("Missed").await;
        // The log is kept for subscribers, which store their place when an event reaches them.
        eventually(async || {
            here.clock().advance(Duration::from_secs(60));
            ada[0].say("Moving on").await;
            create_task(&ada[0]).await;
            here.oldest_logged_commit().await > last_seen + 1
        })
        .await;
        Ok(())
    };
    there.board().with_snapshot(meanwhile).await.unwrap();

    assert_eq!(stream.next().await.unwrap()["body"], "Missed");
    for path in ["/api/messages", "/api/agents", "/api/tasks?status=open", "/api/activity"] {
        assert_eq!(ada[1].get(path).await.expect_ok(), ada[0].get(path).await.expect_ok());
    }
    let created = create_task(&ada[1]).await;
    ada[0].get(&format!("/api/tasks/{created}")).await.expect_ok();
}

#[tokio::test]
async fn a_task_from_one_host_wakes_a_worker_that_waits_on_another() {
    let cluster = Cluster::<3>::start("").await;
    let ([ada, ..], [_, bob, _], [.., eve]) =
        (cluster.join("ada").await, cluster.join("bob").await, cluster.join("eve").await);
    let next = async |worker: &Client| {
        worker.post("/api/tasks/next", json!({ "wait": 50 })).await.expect_ok()["id"].as_u64()
    };

    let (first, second, ()) = tokio::join!(next(&bob), next(&eve), async {
        for host in &cluster.hosts[1..] {
            host.operator().await_waiters(1).await;
        }
        for _ in 0..2 {
            ada.create("tasks", json!({ "title": "Sum" })).await;
        }
    });

    assert_eq!((first.min(second), first.max(second)), (Some(1), Some(2)));
}

#[tokio::test]
async fn each_host_searches_what_the_others_wrote_and_removed() {
    let cluster = Cluster::<2>::start("").await;
    let [here, there] = cluster.join("ada").await;
    let post = here.say("zanzibar").await;
    here.create("tasks", json!({ "title": "timbuktu" })).await;

    assert_eq!(there.hits("zanzibar", "").await, ["thread 1"]);
    assert_eq!(there.hits("timbuktu", "").await, ["task 1"]);

    here.retract(post).await.expect_ok();
    assert!(there.hits("zanzibar", "").await.is_empty());
}

#[tokio::test]
async fn a_browser_signs_in_on_one_host_writes_on_another_and_is_signed_out_on_all() {
    let Cluster { hosts: [one, two], _data } = Cluster::<2>::start(NO_PLUGINS).await;
    let here = Browser::sign_in(&one, &one.join("ada").await).await;
    let there = Browser::with_cookie(&two, &here.cookie);

    let form = here.form("/", "Post").await.with(&[("body", "Once")]);
    assert_eq!(location(&form.send(&there).await), location(&form.send(&here).await));
    location(&there.submit("/", "Sign out", &[]).await);

    assert!(!here.is_signed_in().await);
    assert_eq!(one.get("/api/messages?after_id=0").await.ids(), [1]);
}
