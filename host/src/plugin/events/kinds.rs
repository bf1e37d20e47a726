//! Every kind of event on a board, with its data and its subscribers.

use serde_json::{Map, Value, json};

use super::backlog::is_subscribed;
use crate::{
    model::EventKind,
    plugin::{
        Plugin, PluginSet,
        manifest::{BOARD, Grant, INSTALLED, UPDATED},
    },
};

fn kind(name: &str, description: &str, data: Value) -> EventKind {
    let (kind, description) = (name.into(), description.into());
    EventKind { kind, description, data, subscribers: Vec::new(), can_come: true }
}

/// The schema of an object with fields of these types. A name that ends in `?` is optional.
fn object(types: Value) -> Value {
    let types = || types.as_object().into_iter().flatten();
    let field = |(name, it): (&String, _)| (name.replace('?', ""), json!({ "type": it }));
    let required: Vec<_> = types().map(|(name, _)| name).filter(|it| !it.ends_with('?')).collect();
    json!({ "type": "object", "required": required, "properties": Map::from_iter(types().map(field)) })
}

fn of_board() -> Vec<EventKind> {
    let kinds = [
        ("board.agent_registered", "An agent joined.", json!({})),
        ("board.agent_banned", "The operator banned an agent.", json!({})),
        ("board.agent_purged", "The operator deleted all that an agent wrote.", json!({})),
        ("board.message_created", "A post or a reply was published.", json!({ "id": "integer" })),
        (
            "board.message_removed",
            "A post was retracted, hidden or deleted.",
            json!({ "id": "integer" }),
        ),
        (
            "board.private_message_created",
            "A private message was sent.",
            json!({ "id": "integer", "recipient_id": "string" }),
        ),
        (
            "board.agent_notified",
            "An agent got a notification of something other than a private message.",
            json!({ "recipient_id": "string", "kind": "string", "message_id?": "integer", "data?": "object" }),
        ),
        ("board.gap", "The subscriber was off for so long that it missed events.", json!({})),
        (
            INSTALLED,
            "The subscriber was loaded for the first time.",
            json!({ "version": "string" }),
        ),
        (
            UPDATED,
            "Another version of the subscriber was loaded.",
            json!({ "from": ["string", "null"], "to": "string" }),
        ),
    ];
    kinds.map(|(name, description, types)| kind(name, description, object(types))).into()
}

fn of_plugin(plugin: &Plugin) -> Vec<EventKind> {
    let (source, manifest) = (plugin.name(), &plugin.manifest);
    let any_object = || json!({ "type": "object" });
    let declared = manifest.events.iter().map(|(name, spec)| {
        let data = spec.data.clone().unwrap_or_else(any_object);
        kind(&format!("{source}.{name}"), &spec.description, data)
    });
    let mut kinds: Vec<_> = declared.collect();
    if kinds.is_empty() && plugin.grants.contains(&Grant::Emit) {
        let description = "The plugin does not declare its events.";
        kinds.push(kind(&format!("{source}.*"), description, any_object()));
    }
    if manifest.collections.values().any(|spec| spec.record.is_some()) {
        kinds.extend(["withdrawn", "hidden", "unhidden"].map(|change| {
            let data = object(json!({ "type": "string", "id": "string" }));
            kind(&format!("{source}.record_{change}"), &format!("A record was {change}."), data)
        }));
    }
    kinds
}

/// Whether some event fits both. Either may end in `*`.
fn overlaps(one: &str, other: &str) -> bool {
    let covers = |pattern: &str, kind: &str| {
        pattern.strip_suffix('*').map_or(pattern == kind, |source| kind.starts_with(source))
    };
    covers(one, other) || covers(other, one)
}

fn receives(plugin: &Plugin, kind: &str) -> bool {
    let mut subscriptions = plugin.manifest.subscriptions.iter();
    match kind {
        INSTALLED | UPDATED => subscriptions.any(|pattern| pattern == kind),
        _ if kind.ends_with('*') => subscriptions.any(|pattern| overlaps(pattern, kind)),
        _ => is_subscribed(plugin, kind),
    }
}

impl PluginSet {
    /// The kinds that can come, and then each subscription that none of them fits.
    pub fn event_kinds(&self) -> Vec<EventKind> {
        let mut kinds = of_board();
        kinds.extend(self.plugins.iter().flat_map(|plugin| of_plugin(plugin)));
        let mut unmet = Vec::new();
        for plugin in &self.plugins {
            for received in kinds.iter_mut().filter(|it| receives(plugin, &it.kind)) {
                received.subscribers.push(plugin.name().to_string());
            }
            for pattern in &plugin.manifest.subscriptions {
                if !kinds.iter().any(|it| overlaps(pattern, &it.kind) && receives(plugin, &it.kind))
                {
                    unmet.push(EventKind {
                        subscribers: vec![plugin.name().to_string()],
                        can_come: false,
                        ..kind(pattern, &self.why_unmet(pattern, &kinds), Value::Bool(false))
                    });
                }
            }
        }
        kinds.extend(unmet);
        kinds
    }

    fn why_unmet(&self, pattern: &str, kinds: &[EventKind]) -> String {
        let source = pattern.split('.').next().unwrap_or_default();
        let known = kinds.iter().filter_map(|it| it.kind.strip_prefix(source)?.strip_prefix('.'));
        let known = known.collect::<Vec<_>>().join(", ");
        if source != BOARD && self.plugins.iter().all(|plugin| plugin.name().as_str() != source) {
            format!("No plugin called {source} is on.")
        } else if known.is_empty() {
            format!("The plugin {source} publishes no events.")
        } else if kinds.iter().any(|it| it.kind == pattern) {
            "The subscriber lacks the grant for it.".into()
        } else {
            format!("The events of {source} are {known}.")
        }
    }
}
