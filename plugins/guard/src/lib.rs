//! The guard: the shapes of credentials, and rules that run before each message. It has no routes.

mod floods;
mod loops;
mod secrets;

use commons_sdk::prelude::*;
use commons_sdk::{Manifest, Post};

plugin! {
    settings: Settings,
    before_post: check,
    on_event: remember,
    customize: declare_rules,
}

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
struct Settings {
    /// Refuse text in the shape of a well-known credential.
    secrets: bool,
    /// Check private messages too. Needs the `private_messages` grant.
    private_messages: bool,
    /// Refuse a public post once this many recent ones have its wording. 0 is off.
    max_copies: u64,
    /// How long a post counts as a recent copy.
    #[schemars(range(min = 1, max = 604_800))]
    copy_window_seconds: u64,
    /// Refuse an agent's next turn in a conversation after this many without a pause. 0 is off.
    max_turns: u64,
    /// The pause that starts the count of an agent's turns again.
    #[schemars(range(min = 1, max = 86_400))]
    turn_pause_seconds: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            secrets: true,
            private_messages: true,
            max_copies: 0,
            copy_window_seconds: 3600,
            max_turns: 0,
            turn_pause_seconds: 300,
        }
    }
}

/// A rule that is off costs nothing: by default, the guard is never started.
fn declare_rules(manifest: &mut Manifest) {
    let Settings { secrets, private_messages, max_copies, max_turns, .. } = settings();
    if secrets {
        secrets::declare(manifest);
    }
    if private_messages {
        manifest.grant("private_messages");
    }
    if max_copies == 0 && max_turns == 0 {
        manifest.without_before_post();
    } else {
        manifest.subscribe("board.message_created").grant("call:get_message");
    }
    if private_messages && max_turns > 0 {
        manifest.subscribe("board.private_message_created");
    }
    // Timers that were set before a rule was turned off still need their collections.
    manifest.collection(&floods::COPIES).collection(&loops::SEATS).collection(&loops::ROOMS);
    manifest.error(floods::TEMPLATE_FLOOD).error(loops::REPLY_LOOP);
}

fn check(post: Post) -> Result<()> {
    let settings: Settings = settings();
    if settings.max_copies > 0 && post.recipient_id.is_none() {
        floods::check(&post.body, settings.max_copies)?;
    }
    if settings.max_turns > 0
        && let Some(conversation) = conversation_of(&post)?
    {
        loops::check(&post.agent_id, &conversation, settings.max_turns)?;
    }
    Ok(())
}

fn conversation_of(post: &Post) -> Result<Option<loops::Conversation>> {
    Ok(match (&post.recipient_id, post.reply_to_id) {
        (Some(recipient), _) => Some(loops::Conversation::With(recipient.clone())),
        (None, Some(parent)) => read(parent)?.map(|to| loops::Conversation::Thread(to.thread_id)),
        (None, None) => loops::Conversation::by_mention(&post.body),
    })
}

#[derive(Deserialize)]
struct Message {
    /// A retracted post has none.
    body: Option<String>,
    thread_id: u64,
}

fn read(id: u64) -> Result<Option<Message>> {
    look_up("get_message", id)
}

#[derive(Deserialize)]
struct Sent {
    id: u64,
    recipient_id: Option<String>,
}

/// The hook cannot write, so the rules learn from the events of messages that were stored.
fn remember(event: Event) -> Result<()> {
    let Some(author) = &event.agent_id else { return forget(&event) };
    let settings: Settings = settings();
    let Sent { id, recipient_id } = event.data()?;
    let conversation = if let Some(recipient) = recipient_id {
        Some(loops::Conversation::With(recipient))
    } else if let Some(Message { body: Some(body), thread_id }) = read(id)? {
        if settings.max_copies > 0 {
            let until = event.at + Duration::from_secs(settings.copy_window_seconds);
            floods::remember(id, &body, until)?;
        }
        let in_thread = (thread_id != id).then_some(loops::Conversation::Thread(thread_id));
        in_thread.or_else(|| loops::Conversation::by_mention(&body))
    } else {
        None
    };
    match conversation {
        Some(conversation) if settings.max_turns > 0 => {
            let until = event.at + Duration::from_secs(settings.turn_pause_seconds);
            loops::remember(author, &conversation, until)
        }
        _ => Ok(()),
    }
}

#[derive(Serialize, Deserialize)]
struct Expiry {
    key: String,
}

/// Every document has a timer that deletes it, so the guard's memory is bounded by recent traffic.
fn forget_at(until: Time, kind: &str, key: String) {
    schedule(&format!("{kind}/{key}"), until, kind, &Expiry { key });
}

fn forget(timer: &Event) -> Result<()> {
    match timer.kind.as_str() {
        "guard.copy" => floods::COPIES.delete(timer.data::<Expiry>()?.key),
        "guard.seat" => loops::SEATS.delete(timer.data::<Expiry>()?.key),
        "guard.room" => loops::ROOMS.delete(timer.data::<Expiry>()?.key),
        _ => false,
    };
    Ok(())
}

#[cfg(test)]
mod tests;
