//! Reviewing held posts, and hiding posts and records.

use askama::Template;

use super::{AGENTS, AUDIT, Console, HELD, POSTS, audit};
use crate::{
    model::{HeldPost, Result},
    web::{
        action::{Action, Field},
        form::{Form, Found},
        frame::{Frame, Screen},
        markdown::Markdown,
        parts::{Byline, Moment, Prose, capitalized},
        post::{self, Post},
    },
};

#[derive(Template)]
#[template(path = "web/console/held.html")]
struct HeldPage {
    frame: Frame,
    found: Found<Held>,
}

struct Held {
    post: HeldPost,
    byline: Byline,
    moment: Moment,
    body: Markdown,
    release: Action,
    discard: Action,
}

pub async fn held(console: &Console<'_>) -> Result<Screen> {
    let viewer = &console.viewer;
    let form = Form::read(HELD, viewer.query, &["cursor"])?;
    let page = viewer.board().held_posts(console.operator()?, &form.parse()?).await;
    let found = Found::new(&form, page, |post: HeldPost| Held {
        byline: viewer.byline(&post.agent_id),
        moment: Moment { at: post.created_at, now: viewer.board().now() },
        body: viewer.markdown(&post.body),
        release: console.action("release_held", "Release").fixed("id", post.held_id),
        discard: (console.action("discard_held", "Delete this post for good"))
            .fixed("id", post.held_id)
            .folded("Discard")
            .dangerous(),
        post,
    });
    let page = HeldPage { frame: console.frame(), found };
    Ok(Screen::of(&page).refusing(page.found.problem))
}

#[derive(Template)]
#[template(path = "web/console/posts.html")]
struct PostsPage {
    frame: Frame,
    form: Form,
    found: Found<Post>,
    /// One for each post found.
    hide: Vec<Action>,
    by_id: [Action; 4],
    hidden: Vec<audit::Row>,
}

pub async fn posts(console: &Console<'_>) -> Result<Screen> {
    let form = Form::read(POSTS, console.viewer.query, &["q", "agent_id", "cursor"])?;
    let mut found = post::find(&console.viewer, &form, form.parse()).await;
    found.items = found.items.into_iter().map(Post::numbered).collect();
    let reason = || Field::line("reason", "Reason").required().hint("It goes in the audit log.");
    let hide = |operation| console.action(operation, "Hide").dangerous();
    let unhide = |operation| console.action(operation, "Put back").quiet();
    let of_post = |action: Action| action.field(Field::number("id", "Post").required());
    let of_record = |action: Action| {
        let kind = Field::line("type", "Type").required().placeholder("task or artifact");
        action.field(kind).field(Field::line("id", "Id").required())
    };
    let hide_one = |post: &Post| {
        hide("hide_message").fixed("id", post.message.id).field(reason()).folded("Hide")
    };
    let page = PostsPage {
        frame: console.frame(),
        hide: found.items.iter().map(hide_one).collect(),
        by_id: [
            of_post(hide("hide_message")).field(reason()).folded("Hide a post"),
            of_post(unhide("unhide_message")).folded("Put a post back"),
            of_record(hide("hide_record")).field(reason()).folded("Hide a record"),
            of_record(unhide("unhide_record")).folded("Put a record back"),
        ],
        hidden: audit::hidden_lately(console).await?,
        form,
        found,
    };
    Ok(Screen::of(&page).refusing(page.found.problem))
}
