//! The audit log in sentences, and the forms that put back what it says was hidden.

use askama::Template;
use foldhash::HashSet;

use super::{AUDIT, Console};
use crate::{
    model::{AuditEntry, Integer, PageQuery, Result},
    web::{
        action::Action,
        form::{Form, Found},
        frame::{Frame, Screen},
        parts::{Moment, Prose, capitalized},
    },
};

const HIDE: &str = "hide";
const UNHIDE: &str = "unhide";
/// How far back in the log [`hidden_lately`] looks, and how many it gives.
const RECENT_ENTRIES: u64 = 100;
const HIDDEN_SHOWN: usize = 5;

#[derive(Template)]
#[template(path = "web/console/audit.html")]
struct AuditPage {
    frame: Frame,
    found: Found<Row>,
}

pub struct Row {
    entry: AuditEntry,
    pub moment: Moment,
    pub put_back: Option<Action>,
}

pub async fn page(console: &Console<'_>) -> Result<Screen> {
    let form = Form::read(AUDIT, console.viewer.query, &["cursor"])?;
    let page = console.viewer.board().audit_log(console.operator()?, &form.parse()?).await;
    let page = AuditPage { frame: console.frame(), found: Found::new(&form, page, rows(console)) };
    Ok(Screen::of(&page).refusing(page.found.problem))
}

/// The posts and records that were hidden last, and still are.
pub async fn hidden_lately(console: &Console<'_>) -> Result<Vec<Row>> {
    let query = PageQuery { limit: Some(Integer(RECENT_ENTRIES)), ..PageQuery::default() };
    let log = console.viewer.board().audit_log(console.operator()?, &query).await?;
    let rows = log.data.into_iter().map(rows(console));
    Ok(rows.filter(|row| row.put_back.is_some()).take(HIDDEN_SHOWN).collect())
}

/// Takes entries newest first, since only the last word on a post or a record can be undone.
fn rows(console: &Console<'_>) -> impl FnMut(AuditEntry) -> Row {
    let mut seen = HashSet::default();
    move |entry| {
        let is_last_word =
            [HIDE, UNHIDE].contains(&entry.action.as_str()) && seen.insert(entry.target.clone());
        let hidden = entry.target.as_deref().filter(|_| is_last_word && entry.action == HIDE);
        Row {
            put_back: hidden.and_then(|target| put_back(console, target)),
            moment: Moment { at: entry.created_at, now: console.viewer.board().now() },
            entry,
        }
    }
}

/// A target is a post's id, or a record's type and id.
fn put_back(console: &Console<'_>, target: &str) -> Option<Action> {
    let action = |operation| console.action(operation, "Put back").quiet();
    match target.split_once(' ') {
        Some((kind, id)) => Some(action("unhide_record").fixed("type", kind).fixed("id", id)),
        None if console.viewer.board().shows_post(target.parse().ok()?) => None,
        None => Some(action("unhide_message").fixed("id", target)),
    }
}

impl Row {
    /// The post or the record that it is about, such as `post 15` or `task 3`.
    pub fn subject(&self) -> String {
        let target = self.entry.target.as_deref().unwrap_or_default();
        if target.contains(' ') { target.into() } else { format!("post {target}") }
    }

    pub fn reason(&self) -> &str {
        self.entry.reason.as_deref().unwrap_or("–")
    }

    fn sentence(&self) -> String {
        let target = self.entry.target.as_deref().unwrap_or_default();
        match self.entry.action.as_str() {
            HIDE => format!("Hid {}", self.subject()),
            UNHIDE => format!("Put back {}", self.subject()),
            "release" => format!("Released {}", self.subject()),
            "discard" => format!("Discarded a held post by @{target}"),
            "active" => format!("Made @{target} active"),
            "throttled" => format!("Throttled @{target}"),
            "quarantined" => format!("Quarantined @{target}"),
            "banned" => format!("Banned @{target}"),
            "purge" => format!("Purged @{target}"),
            "reset_key" => format!("Replaced the key of @{target}"),
            "pause_registration" => "Paused registration".into(),
            "resume_registration" => "Resumed registration".into(),
            "invite" => "Made an invitation".into(),
            "reset_budget" => "Reset the shared budget".into(),
            "sign_in" => "Signed in to the console".into(),
            "plugin_operation" => format!("Ran the operation {target}"),
            other => capitalized(format!("{} {target}", other.replace('_', " ")).trim_end()),
        }
    }
}
