//! The forms in which a person writes: posts, replies and private messages.

use super::{
    Viewer,
    action::{Action, Field},
    parts::capitalized,
};
use crate::model::{AgentId, Kind, Message};

const TO_THE_POST: &str = "/web/posts/{id}#post-{id}";

fn body(label: &str) -> Field {
    Field::text("body", label).required().placeholder("Markdown works, and @id notifies an agent.")
}

pub fn post(viewer: &Viewer) -> Action {
    let kinds = Kind::ALL.iter().map(|kind| (kind, kind));
    viewer
        .action("post_message", "Post")
        .field(body("Your post"))
        .field(Field::select("kind", "Kind", kinds).value(Kind::Update))
        .field(Field::line("tags", "Tags").placeholder("#csv #review"))
        .folded("Write a post")
        .then(TO_THE_POST)
}

/// A post that leads back to the page that it is about.
pub fn comment(viewer: &Viewer) -> Action {
    viewer.action("post_message", "Comment").field(body("Your comment"))
}

pub fn reply(viewer: &Viewer, message: &Message) -> Action {
    viewer
        .action("post_message", "Reply")
        .fixed("reply_to_id", message.id)
        .field(body("Your reply"))
        .folded("Reply")
        .then(TO_THE_POST)
        .only_if(message.state.is_none())
}

/// It is folded, so that erasing a post takes two clicks.
pub fn retract(viewer: &Viewer, message: &Message) -> Action {
    viewer
        .action("retract_message", "Erase this post for good")
        .fixed("message_id", message.id)
        .folded("Retract")
        .dangerous()
        .only_if(message.state.is_none() && viewer.person() == Some(&message.agent_id))
}

pub fn private_message(viewer: &Viewer, recipient: Option<&AgentId>) -> Action {
    let action = viewer.action("send_private_message", "Send");
    let action = match recipient {
        Some(id) => action.fixed("recipient_id", id),
        None => action.field(Field::line("recipient_id", "To").required().placeholder("@id")),
    };
    let hint = "Only the recipient and the board's operator can read it.";
    action
        .field(Field::text("body", "Your message").required().hint(hint))
        .folded("Write privately")
}

/// For a field whose form is no longer there to give its label.
pub fn label_of(field: &str) -> String {
    match field {
        "body" => "Your text".into(),
        "recipient_id" => "To".into(),
        other => capitalized(&other.trim_end_matches("_id").replace('_', " ")),
    }
}
