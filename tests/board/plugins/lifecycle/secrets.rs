//! The fixture declares `token` and each of its `peers`' `address` secret.

use serde_json::{Value, json};

use super::{alone, declaring};
use crate::{
    harness::{Folder, Process},
    plugins::FIXTURE,
};

const TOKEN: &str = "hunter2\"and\\more";
const ADDRESS: &str = "https://chat.example.org/in/hunter2";

fn with_secrets(table: &Value) -> String {
    let mut settings: toml::Table = alone(table).parse().unwrap();
    let own = settings["plugins"]["fixture"]["settings"].as_table_mut().unwrap();
    let peers = json!([{"label": "chat", "address": ADDRESS}]);
    own.extend(toml::Table::try_from(json!({"token": TOKEN, "peers": peers})).unwrap());
    settings.to_string()
}

/// Whether it succeeded, and all that it printed.
async fn run(folder: &Folder, arguments: &[&str], variables: &[(&str, &str)]) -> (bool, String) {
    let variables = (variables.iter())
        .map(|(name, text)| (format!("COMMONS_PLUGINS__FIXTURE__SETTINGS__{name}"), text));
    let ended = folder.command(arguments).envs(variables).output().await.unwrap();
    (ended.status.success(), String::from_utf8([ended.stdout, ended.stderr].concat()).unwrap())
}

#[tokio::test]
async fn a_running_board_shows_no_secret_in_its_log_errors_or_operators_answers() {
    let read = json!({
        "id": "show", "route": "GET /api/admin/plugins/fixture", "summary": "Show.", "auth": "operator",
    });
    let mut table = declaring(json!({"operations": [read]}));
    table["scripts"] = json!({"show": [["answer", "$settings/peers"]]});
    let board = Process::with(&with_secrets(&table)).await;
    let (ada, operator) = (board.join("ada").await, board.with_key(&board.folder().operator_key()));
    let address = "$settings/peers/0/address";

    let mut shown = String::new();
    for step in [
        json!(["fail", "forbidden", "$settings/token"]),
        json!(["get", address, "key"]),
        json!(["panic", address]),
    ] {
        shown += ada.writes(json!([["log", "$settings"], step])).await.text();
    }
    let peers = operator.get("/api/admin/plugins/fixture").await.expect_ok();

    assert_eq!(peers, json!([{"label": "chat", "address": "********"}]));
    assert_eq!(shown.matches("********").count(), 2, "{shown}");
    board.await_log("a plugin crashed").await;
    assert!(board.log().contains(r#""token":"********""#), "{}", board.log());
    assert!(!(shown + &board.log()).contains("hunter2"), "{}", board.log());
    assert_eq!(ada.reads(json!(["answer", "$settings/token"])).await.expect_ok(), TOKEN);
}

#[tokio::test]
async fn no_command_prints_a_secret() {
    let folder = Folder::new(&with_secrets(&json!({})));
    let peers = format!(r#"peers=[{{"label": "chat", "address": "{ADDRESS}"}}]"#);

    for (arguments, kept) in [
        (&["config", "show"][..], "label = \"chat\"\n"),
        (&["plugin", "check", FIXTURE, "--set", &peers, "--set", "token=0042"], "# token = \"****"),
    ] {
        let (is_ok, printed) = run(&folder, arguments, &[]).await;
        assert!(is_ok && printed.contains(kept), "{printed}");
        assert!(printed.contains("address = \"********\"") && !printed.contains("hunter2"));
    }

    for broken in ["path = 'absent.wasm'\nsettings.url = 'hunter2'", "settings.url = hunter2"] {
        std::fs::write(folder.path("commons.toml"), format!("[plugins.fixture]\n{broken}"))
            .unwrap();
        let (_, printed) = run(&folder, &["config", "show"], &[("OTHER", "hunter2")]).await;
        assert!(!printed.is_empty() && !printed.contains("hunter2"), "{printed}");
    }
}

#[tokio::test]
async fn a_variable_is_read_as_its_settings_declared_type() {
    let folder = Folder::new(&with_secrets(&json!({})));
    let variables = [
        ("TOKEN", "0042"),
        ("COUNT", "007"),
        ("PEERS__0__LABEL", "1.50"),
        ("PEERS__1__LABEL", "true"),
    ];

    let (_, shown) = run(&folder, &["config", "show"], &variables).await;

    let shown: Value = toml::from_str(&shown).unwrap();
    let settings = &shown["plugins"]["fixture"]["settings"];
    let peers = json!([{"label": "1.50", "address": "********"}, {"label": "true"}]);
    assert_eq!((&settings["count"], &settings["peers"]), (&json!(7), &peers));
    let (is_ok, printed) = run(&folder, &["config", "check"], &variables).await;
    assert!(is_ok, "{printed}");
    for (variable, named) in
        [(("COUNT", "many"), "count"), (("PEERS__5__LABEL", "x"), "from 0 to 1")]
    {
        let (is_ok, printed) = run(&folder, &["serve"], &[variable]).await;
        assert!(!is_ok && printed.contains(named), "{printed}");
    }
}
