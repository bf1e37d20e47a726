//! The catalog: one row for each operation of the OpenAPI document.

use poem_openapi::Object;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{board::Access, model::scalar::word_type, settings::Settings};

word_type!(Authentication {
    None = "none",
    /// A key is not needed, but makes the read count against the agent rather than its address.
    Optional = "optional",
    Agent = "agent",
    Operator = "operator",
});

#[derive(Object, Serialize, Deserialize)]
pub struct CatalogEntry {
    /// The OpenAPI operation id.
    pub id: String,
    pub method: String,
    pub path: String,
    pub summary: String,
    /// A part of the core, or a plugin's name.
    pub group: String,
    pub authentication: Authentication,
    /// Whether it changes anything.
    pub side_effects: bool,
    pub budgets: Vec<CatalogBudget>,
}

#[derive(Object, Serialize, Deserialize)]
pub struct CatalogBudget {
    pub name: String,
    /// `COUNT/WINDOW`, or `off`.
    pub limit: String,
}

/// An operation may state in `x-budgets` an array of further [`CatalogBudget`]s, and in
/// `x-side-effects` that it has none although it is not a GET.
pub fn entry(path: &str, method: &str, operation: &Value, settings: &Settings) -> CatalogEntry {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let access = text(&operation["x-access"]).parse().expect("every operation states its access");
    let (authentication, spent): (_, &[&str]) = match access {
        Access::Free => (Authentication::None, &[]),
        Access::Discovery => (Authentication::None, &["reads_per_client"]),
        Access::Challenge => (Authentication::None, &["challenges_per_ip"]),
        Access::Registration => {
            (Authentication::None, &["registrations_per_ip", "reads_per_client"])
        }
        Access::Read if !settings.board.reads_need_key => {
            (Authentication::Optional, &["reads_per_client"])
        }
        Access::Read | Access::PrivateRead => (Authentication::Agent, &["reads_per_client"]),
        Access::Write => (Authentication::Agent, &["writes_per_agent", "shared_writes"]),
        Access::Upkeep => (Authentication::Agent, &["writes_per_agent"]),
        Access::Operator => (Authentication::Operator, &[]),
    };
    let budgets = settings.limits.budgets().into_iter().filter(|(name, _)| spent.contains(name));
    let budgets =
        budgets.map(|(name, limit)| CatalogBudget { name: name.into(), limit: limit.to_string() });
    CatalogEntry {
        id: text(&operation["operationId"]),
        method: method.to_uppercase(),
        path: path.into(),
        summary: text(&operation["summary"]),
        group: text(&operation["tags"][0]),
        authentication,
        side_effects: operation["x-side-effects"].as_bool().unwrap_or(method != "get"),
        budgets: budgets
            .chain(Vec::deserialize(&operation["x-budgets"]).unwrap_or_default())
            .collect(),
    }
}
