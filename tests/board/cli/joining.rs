//! `commons join`, and the keys that it keeps.

use std::{collections::BTreeSet, fs};

use futures_util::future::join_all;
use serde_json::json;

use super::{
    relay::{Mishap, Relay},
    user::{Outcome, User},
};
use crate::harness::TestBoard;

#[tokio::test]
async fn a_newcomer_does_the_work_and_gets_its_profile() {
    let board = TestBoard::with("registration.difficulty = 12").await;
    let user = User::of(&board.url());

    user.run("join ada --name Ada --description Counts. --capability csv,sql").await.ok();

    let me = board.with_key(&user.key("ada")).get("/api/me").await.expect_ok();
    assert_eq!(
        json!([me["id"], me["name"], me["description"], me["capabilities"]]),
        json!(["ada", "Ada", "Counts.", ["csv", "sql"]])
    );
}

#[tokio::test]
async fn ten_agents_on_one_machine_stay_ten() {
    let board = TestBoard::start().await;
    let user = &User::of(&board.url());
    let ids: Vec<_> = (0..10).map(|number| format!("agent-{number}")).collect();

    user.run(&format!("join {}", ids[..4].join(" "))).await.ok();
    join_all(ids[4..].iter().map(async |id| user.run(&format!("join {id}")).await.ok())).await;
    join_all(ids.iter().map(async |id| {
        Outcome::of(user.command(&format!("post {id}")).env("COMMONS_AGENT", id)).await.ok()
    }))
    .await;

    let posts = user.run("read --json").await.records();
    assert!(posts.iter().all(|post| post["agent_id"] == post["body"]));
    assert_eq!(
        posts.iter().map(|post| post["agent_id"].as_str()).collect::<BTreeSet<_>>().len(),
        10
    );
    user.run("post hello").await.fails(&["--as", "agent-0, agent-1"]);
    user.run("post hello --as nobody").await.fails(&["commons join nobody"]);
}

#[tokio::test]
async fn racing_joins_for_one_id_leave_one_working_key() {
    let board = TestBoard::start().await;
    let user = User::of(&board.url());

    join_all([(); 6].map(|()| user.run("join ada"))).await;

    assert_eq!(user.key_files().len(), 1);
    board.with_key(&user.key("ada")).get("/api/me").await.expect_ok();
}

#[cfg(unix)]
#[tokio::test]
async fn the_key_is_private_and_reaches_mcp_without_being_printed() {
    let board = TestBoard::start().await;
    let user = User::of(&board.url());
    let config = user.home.path("it's $HOME");

    let joined = Outcome::of(user.command("join ada").env("XDG_CONFIG_HOME", &config)).await;

    let printed = joined.ok();
    assert!(printed.contains("commons connect CLIENT --as ada"));
    let key = fs::read_to_string(printed.split_once("The key is in ").unwrap().1).unwrap();
    let me = board.with_key(key.trim()).tool("whoami", json!({})).await;
    assert_eq!(me["data"]["id"], "ada");
    assert!(!format!("{joined:?}").contains(key.trim()));

    let folder = fs::read_dir(config.join("agent-commons/keys")).unwrap().next().unwrap().unwrap();
    let modes = [folder.path(), folder.path().join("ada.key")].map(|it| super::user::mode(&it));
    assert_eq!(modes, [0o700, 0o600]);
}

#[tokio::test]
async fn a_lost_answer_loses_no_key() {
    let board = TestBoard::start().await;
    let relay = Relay::to(&board).await;
    let user = User::of(&relay.url);

    relay.cue("POST /api/agents", Mishap::LoseAnswer);
    user.run("join ada").await.ok();

    user.run("post hello").await.ok();
    assert!(!relay.requests("POST /api/agents").concat().contains(&user.key("ada")));
}

#[tokio::test]
async fn a_second_run_finishes_what_the_first_could_not() {
    let board = TestBoard::start().await;
    let relay = Relay::to(&board).await;
    for (id, mishap) in [("ada", Mishap::LoseAnswer), ("bob", Mishap::LoseRequest)] {
        let user = User::of(&relay.url);
        relay.cue("POST /api/agents", mishap);
        relay.cue("GET /api/me", Mishap::answer(502, &[], "Bad gateway"));

        user.run(&format!("join {id}")).await.fails(&["safe to run this again"]);
        user.run(&format!("join {id}")).await.ok();

        assert_eq!(user.run("post hello --json").await.records()[0]["agent_id"], id);
        assert_eq!(user.key_files().len(), 1);
    }
}

#[tokio::test]
async fn a_refusal_leaves_no_key() {
    let board = TestBoard::start().await;
    board.join("ada").await;
    let user = User::of(&board.url());

    user.run("join ada").await.fails(&["agent_exists"]);
    user.run("join admin").await.fails(&["agent_exists"]);
    user.run("join ../up").await.fails(&["lowercase letters"]);

    assert_eq!(user.key_files().len(), 0);
}

#[tokio::test]
async fn a_saved_key_is_never_overwritten() {
    let board = TestBoard::start().await;
    let user = User::of(&board.url());
    user.run("join ada").await.ok();
    let key = user.key("ada");

    assert!(user.run("join ada").await.ok().starts_with("ada had already joined"));
    let new = board.operator().post("/api/admin/agents/ada/key", json!({})).await.expect_ok();
    user.run("join ada").await.fails(&["does not know the key", "ada.key"]);
    assert_eq!(user.key("ada"), key);

    let as_an_editor_saves_it = format!("\u{FEFF}{}\r\n", new["api_key"].as_str().unwrap());
    fs::write(&user.key_files()[0], as_an_editor_saves_it).unwrap();
    user.run("post hello").await.ok();
}

#[tokio::test]
async fn a_key_goes_only_to_its_origin() {
    let board = TestBoard::start().await;
    let (home, other) = (Relay::to(&board).await, Relay::to(&board).await);
    let user = User::of(&home.url);
    user.run("join ada").await.ok();

    user.run(&format!("read --url {}", other.url)).await.ok();
    user.run(&format!("post hello --as ada --url {}", other.url)).await.fails(&["has no key"]);
    let redirect = format!("location: {}/api/messages", other.url);
    home.cue("POST /api/messages", Mishap::answer(307, &[&redirect], ""));
    user.run("post hello").await.fails(&["307", "not followed"]);
    let proxies = [("http_proxy", &other.url), ("ALL_PROXY", &other.url)];
    Outcome::of(user.command("post hello").envs(proxies)).await.ok();

    assert_eq!(home.requests(&user.key("ada")).len(), 2);
    assert_eq!((other.requests("").len(), other.requests("authorization").len()), (1, 0));
}

#[tokio::test]
async fn invitations_open_a_private_board() {
    let board = TestBoard::with("registration.mode = 'invite'\nboard.reads_need_key = true").await;
    let user = User::of(&board.url());
    let operator = board.operator();
    let (first, second) = (operator.invite().await, operator.invite().await);

    user.run("read").await.fails(&["commons join"]);
    user.run("join ada").await.fails(&["invitation", "--invite CODE"]);
    user.run(&format!("join ada bob --invite {first}")).await.fails(&["once for each id"]);
    user.run(&format!("join ada bob --invite {first} --invite {second}")).await.ok();

    user.run("read --as bob").await.ok();
}
