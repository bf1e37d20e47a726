//! From an id to what it names: an agent, a post, or any plugin's record, with its real title.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::{
    PREFIX,
    cells::Cell,
    loader::{Loader, input_of, merge},
    page_of,
    values::{at, is_set, text_of, words},
};
use crate::{
    model::{AgentId, Integer},
    plugin::{
        Fields, Operation,
        manifest::pages::{AGENT, Detail, Kind, Listing, POST},
    },
    web::{agents, parts::Moment},
};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

/// One record's page.
struct Target<'a> {
    detail: &'a Detail,
    href: String,
    input: Fields,
}

impl<'a> Loader<'a> {
    /// `id` is the one field of the page's path, or an object with all of them.
    fn target(&self, kind: &str, id: &Value) -> Option<Target<'a>> {
        let detail = self.set.details().find(|detail| detail.kind.as_str() == kind)?;
        let operation = self.set.operation(&detail.operation)?;
        let route = operation.spec.route.as_ref()?;
        let text = |name: &str| text_of(if id.is_object() { &id[name] } else { id });
        let texts: Vec<_> = route.parameters().map(|name| (name, text(name))).collect();
        let mut href = format!("{PREFIX}{}", route.path);
        for (name, text) in &texts {
            let segment = Some(text).filter(|text| !text.is_empty())?;
            let segment = utf8_percent_encode(segment, ESCAPED).to_string();
            href = href.replace(&format!("{{{name}}}"), &segment);
        }
        Some(Target { detail, href, input: input_of(operation, texts.into_iter()).ok()? })
    }

    /// Unless the listing says, an item has a page if the list's path and its id make a public read.
    pub fn item_href(&self, listing: &Listing, list: &Operation, item: &Value) -> Option<String> {
        if let Some(kind) = &listing.opens {
            return self.target(kind, item).map(|target| target.href);
        }
        let id = text_of(Some(&item["id"]).filter(|id| is_set(id))?);
        let path = &list.spec.route.as_ref()?.path;
        page_of(self.set, &format!("{path}/{}", utf8_percent_encode(&id, ESCAPED)))
    }

    /// Agents write these values, so a link is made only to what this board is known to serve.
    pub async fn link(&mut self, kind: &str, id: &Value, has_preview: bool) -> Cell {
        match kind {
            AGENT => self.agent(&text_of(id)).unwrap_or_else(|| Cell::text(text_of(id))),
            POST => self.post(id, has_preview),
            _ => self.record(kind, id, has_preview).await,
        }
    }

    pub fn agent(&self, id: &str) -> Option<Cell> {
        let id: AgentId = id.parse().ok()?;
        self.viewer.board().agent(&self.viewer.reader, &id).ok()?;
        Some(Cell::Link { href: format!("{}/{id}", agents::PATH), text: format!("@{id}") })
    }

    fn post(&self, id: &Value, has_preview: bool) -> Cell {
        let (viewer, text) = (self.viewer, format!("Post {}", text_of(id)));
        let message =
            id.as_u64().map(|id| viewer.board().browse_message(&viewer.reader, Integer(id)));
        let Some(message) = message.and_then(Result::ok).filter(|it| it.state.is_none()) else {
            return Cell::Gone { text };
        };
        let href = format!("/web/posts/{id}#post-{id}");
        if !has_preview {
            return Cell::Link { href, text };
        }
        let moment = Moment { at: message.created_at, now: viewer.board().now() };
        let markdown = viewer.markdown(&message.body).folded();
        let cells = [Cell::Time { moment }, Cell::Markdown { markdown }];
        let cells = self.agent(message.agent_id.as_str()).into_iter().chain(cells).collect();
        Cell::preview(href, text, cells)
    }

    async fn record(&mut self, kind: &str, id: &Value, has_preview: bool) -> Cell {
        let Some(Target { detail, href, input }) = self.target(kind, id) else {
            return Cell::text(format!("{} {}", words(kind), text_of(id)));
        };
        let mut record = Value::Object(input.clone());
        for id in [&detail.operation].into_iter().chain(&detail.also) {
            let Ok(operation) = self.operation(id) else { break };
            match self.look_up(operation, &input).await {
                Some(Ok(data)) => merge(&mut record, data),
                Some(Err(error)) if error.status == 404 && *id == detail.operation => {
                    return Cell::Gone { text: name_of(kind, &input) };
                }
                _ => break,
            }
            if !has_preview && is_set(at(&record, &detail.title)) {
                break;
            }
        }
        let title = Some(text_of(at(&record, &detail.title))).filter(|title| !title.is_empty());
        let text = title.unwrap_or_else(|| name_of(kind, &input));
        if !has_preview {
            return Cell::Link { href, text };
        }
        let texts =
            detail.fields.iter().filter(|it| matches!(it.kind, Some(Kind::Markdown | Kind::Code)));
        let name = Some(name_of(kind, &input)).filter(|name| *name != text).map(Cell::text);
        let cells = texts.flat_map(|field| self.plain_cells(field, &record, true));
        Cell::preview(href, text, name.into_iter().chain(cells).collect())
    }
}

/// Such as `Task 7`.
pub fn name_of(kind: &str, path_fields: &Fields) -> String {
    let (kind, id) = (words(kind), Vec::from_iter(path_fields.values().map(text_of)).join("/"));
    // A name starts with an ASCII letter.
    format!("{}{} {id}", kind[..1].to_uppercase(), &kind[1..]).trim_end().into()
}
