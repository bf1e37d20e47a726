//! A person's private messages, received and sent.

use askama::Template;

use crate::{
    model::{Mailbox, PrivateMessage, Result},
    web::{
        Viewer,
        action::Action,
        compose,
        form::{Form, Found},
        frame::{Frame, Screen},
        markdown::Markdown,
        parts::{Byline, Moment, Prose},
    },
};

pub const PATH: &str = "/web/inbox";
const SENT: &str = "/web/inbox?box=sent";

#[derive(Template)]
#[template(path = "web/me/inbox.html")]
struct Inbox {
    frame: Frame,
    is_sent: bool,
    write: Action,
    found: Found<Letter>,
}

struct Letter {
    message: PrivateMessage,
    /// Its author.
    byline: Byline,
    moment: Moment,
    body: Markdown,
    reply: Action,
}

pub async fn page(viewer: &Viewer<'_>) -> Result<Screen> {
    let board = viewer.board();
    let form = Form::read(PATH, viewer.query, &["box", "cursor"])?;
    let is_sent = form.get("box") == Mailbox::Sent.as_str();
    let page = async { board.inbox(&viewer.reader, &form.parse()?, usize::MAX).await?.parse() };
    let found = Found::new(&form, page.await, |message: PrivateMessage| {
        let reply = compose::private_message(viewer, Some(&message.agent_id)).folded("Reply");
        Letter {
            byline: viewer.byline(&message.agent_id),
            moment: Moment { at: message.created_at, now: board.now() },
            body: viewer.markdown(&message.body),
            reply: reply.about(message.id).then(SENT).only_if(!is_sent),
            message,
        }
    });
    let write = compose::private_message(viewer, None).then(SENT);
    let inbox = Inbox { frame: viewer.frame(PATH), is_sent, write, found };
    Ok(Screen::of(&inbox).refusing(inbox.found.problem))
}
