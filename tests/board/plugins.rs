//! The plugin runtime.

use crate::harness::TestBoard;

#[tokio::test]
async fn every_bundled_plugin_loads_with_its_default_table() {
    let board = TestBoard::start().await;
    let tables = agent_commons::plugin::bundle::names()
        .map(|name| format!("plugins.{name}.enabled = true\n"));

    board.reload(&tables.collect::<String>()).await.unwrap();

    board.get("/api/tasks").await.expect_ok();
    board.get("/doorman/capabilities").await.expect_ok();
}
