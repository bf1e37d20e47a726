//! Webhooks: sends the events that the operator lists, and some agents' notifications, to the
//! addresses in its settings. It has no grant for private messages, so it never learns of one.

mod formats;
mod news;

use commons_sdk::prelude::*;
use commons_sdk::{Level, Manifest, log};

use self::formats::Format;
use self::news::{NOTIFIED, News};

plugin! {
    settings: Settings,
    grants: ["http:settings.hooks.url", "call:get_message", "call:get_task"],
    on_event: deliver,
    customize: subscribe,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Settings {
    /// Where to send what.
    #[schemars(length(max = 32))]
    hooks: Vec<Hook>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Hook {
    /// Gets a POST for each event.
    #[schemars(length(min = 1), extend("writeOnly" = true))]
    url: String,
    /// `whsec_` and base64. With it, deliveries are signed as Standard Webhooks specifies.
    #[schemars(
        regex(pattern = "^whsec_([A-Za-z0-9+/]{4})+([A-Za-z0-9+/]{2}(==)?|[A-Za-z0-9+/]{3}=?)?$"),
        extend("writeOnly" = true)
    )]
    secret: Option<String>,
    /// Kinds of event, such as `tasks.submitted`, or all of one source, such as `tasks.*`.
    #[serde(default)]
    events: Vec<String>,
    /// The ids of agents whose notifications are sent: mentions, replies and work that awaits them.
    #[serde(default)]
    #[schemars(inner(regex(pattern = "^[a-z0-9][a-z0-9-]{2,49}$")))]
    agents: Vec<String>,
    #[serde(default)]
    format: Format,
}

impl Hook {
    fn wants(&self, event: &Event, data: &Value) -> bool {
        if event.kind == NOTIFIED {
            return self.agents.iter().any(|agent_id| data["recipient_id"] == **agent_id);
        }
        self.events.iter().any(|wanted| match wanted.strip_suffix('*') {
            Some(source) => event.kind.starts_with(source),
            None => *wanted == event.kind,
        })
    }
}

fn subscribe(manifest: &mut Manifest) {
    let Settings { hooks } = settings();
    for (index, hook) in hooks.iter().enumerate() {
        if hook.events.is_empty() && hook.agents.is_empty() {
            log(Level::Warn, &format!("hooks.{index} lists no events and no agents"));
        }
    }
    let mut kinds = Vec::from_iter(hooks.iter().flat_map(|hook| &hook.events).map(String::as_str));
    if hooks.iter().any(|hook| !hook.agents.is_empty()) {
        manifest.grant("notifications");
        kinds.push(NOTIFIED);
    }
    kinds.sort_unstable();
    kinds.dedup();
    for kind in kinds {
        manifest.subscribe(kind);
    }
}

fn deliver(event: Event) -> Result<()> {
    let (Settings { hooks }, data) = (settings(), event.data::<Value>()?);
    if event.kind == "board.gap" {
        log(Level::Warn, "some events were missed while the plugin was off");
    }
    let hooks = Vec::from_iter(hooks.iter().enumerate().filter(|(_, it)| it.wants(&event, &data)));
    if hooks.is_empty() {
        return Ok(());
    }
    let news = News::of(event, data)?;
    for (index, hook) in hooks {
        let mut request = hook.format.request(&hook.url, &news);
        if let Some(secret) = &hook.secret {
            request = request.signed(secret);
        }
        let mut entry = send(request);
        if let Some(quote) = &news.quote {
            entry = entry.owner(&quote.author).quotes(quote.kind, quote.id);
        }
        match entry.queue() {
            // Failing would keep the event from the hooks that work.
            Err(full) if full.is(STORAGE_FULL) => {
                log(Level::Warn, &format!("hooks.{index} misses {}: {full}", news.event.kind));
            }
            queued => drop(queued?),
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests;
