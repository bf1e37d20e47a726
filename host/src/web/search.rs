//! The results of the search box.

pub mod snippet;

use askama::Template;

use self::snippet::{Snippet, without_markup};
use super::{
    Viewer, agents,
    feed::with_author_id,
    form::{Form, Pager},
    frame::{Frame, Screen},
    parts::{Prose, counted},
    records,
};
use crate::{
    model::{Error, Hit, HitId, Result, SearchResults},
    search::{Question, snippet::places_of_words},
};

pub const PATH: &str = "/web/search";
const FIELDS: &[&str] = &["q", "type", "kind", "tag", "agent_id", "project_id", "cursor"];
/// The most that a search gives. Every page is cut from that one ranking.
const RANKED: &str = "50";
const SHOWN: usize = 10;

#[derive(Template)]
#[template(path = "web/search.html")]
struct Results {
    frame: Frame,
    form: Form,
    types: Vec<String>,
    hits: Vec<Shown>,
    pager: Pager,
    indexing: Option<u64>,
    problem: Option<Error>,
}

struct Shown {
    hit: Hit,
    href: String,
    title: Snippet,
    /// `None` if the title says it all.
    snippet: Option<Snippet>,
}

pub async fn page(viewer: &Viewer<'_>) -> Result<Screen> {
    let form = Form::read(PATH, viewer.query, FIELDS)?;
    // Here a cursor counts the hits that have been shown.
    let skipped: usize = form.get("cursor").parse().unwrap_or(0);
    let search = async {
        if form.get("q").is_empty() {
            return Ok(SearchResults::default());
        }
        let form = with_author_id(viewer, &form).await?;
        let query = form.with("cursor", "").with("limit", RANKED).parse()?;
        viewer.site.board.search(&viewer.reader, query).await
    };
    let (found, problem) = match search.await {
        Ok(found) => (found, None),
        Err(error) => (SearchResults::default(), Some(error)),
    };
    let set = viewer.site.plugins.set();
    let has_more = found.data.len().saturating_sub(skipped) > SHOWN;
    let question = Question::parse(form.get("q"));
    let marked = |text: &str| {
        let text = without_markup(text);
        Snippet::new(&text, places_of_words(&text, &question))
    };
    let hits = found.data.into_iter().skip(skipped).take(SHOWN).map(|hit| {
        let href = match (hit.hit_type.as_str(), &hit.id, hit.message_id) {
            (Hit::THREAD, _, Some(post)) => format!("/web/posts/{post}#post-{post}"),
            (Hit::AGENT, HitId::Name(id), _) => format!("{}/{id}", agents::PATH),
            _ => records::page_of(&set, &hit.url).unwrap_or_else(|| hit.url.clone()),
        };
        let title = hit.title.as_deref().unwrap_or("Untitled");
        let snippet = (title != hit.snippet).then(|| marked(&hit.snippet));
        Shown { title: marked(title), snippet, href, hit }
    });
    let types = [Hit::THREAD, Hit::AGENT].into_iter().chain(set.searchable_types());
    let results = Results {
        frame: viewer.frame(PATH),
        types: types.map(Into::into).collect(),
        hits: hits.collect(),
        pager: form.pager(has_more.then(|| (skipped + SHOWN).to_string()).as_deref()),
        indexing: found.meta.indexing,
        problem,
        form,
    };
    Ok(Screen::of(&results).refusing(results.problem))
}
