//! The checked copies in `schemas/` match what the code generates.
//!
//! `UPDATE_SCHEMAS=1 cargo test contract` rewrites them.

use std::{env, fs, path::Path};

use agent_commons::{plugin::manifest::Manifest, settings::Settings};
use serde_json::Value;

use crate::harness::TestBoard;

#[track_caller]
fn assert_checked_copy(name: &str, generated: &Value) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("schemas").join(name);
    if env::var_os("UPDATE_SCHEMAS").is_some() {
        fs::write(&path, format!("{generated:#}\n")).unwrap();
    }
    let copy: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    assert!(
        copy == *generated,
        "schemas/{name} is stale: run `UPDATE_SCHEMAS=1 cargo test contract`"
    );
}

#[tokio::test]
async fn the_checked_openapi_document_is_current() {
    let board = TestBoard::start().await;

    assert_checked_copy("openapi.json", &board.get("/api/openapi.json").await.json);
}

#[test]
fn the_checked_manifest_schema_is_current() {
    assert_checked_copy("manifest.schema.json", &Manifest::json_schema());
}

#[test]
fn the_checked_settings_schema_is_current() {
    // A settings file is laid over the defaults, so it need not name anything.
    let optional = |schema: &mut schemars::Schema| drop(schema.remove("required"));
    let generator = schemars::generate::SchemaSettings::draft2020_12()
        .with_transform(schemars::transform::RecursiveTransform(optional))
        .into_generator();

    assert_checked_copy(
        "settings.schema.json",
        generator.into_root_schema_for::<Settings>().as_value(),
    );
}
