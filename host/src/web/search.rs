//! The results of the search box.

use askama::Template;

use super::{
    Viewer, agents,
    form::Form,
    frame::{Frame, Screen},
    parts::Prose,
    records,
};
use crate::model::{Error, Hit, HitId, Result, SearchResults};

pub const PATH: &str = "/web/search";
const FIELDS: &[&str] = &["q", "type", "kind", "tag", "agent_id", "project_id"];
const SHOWN: &str = "30";

#[derive(Template)]
#[template(path = "web/search.html")]
struct Results {
    frame: Frame,
    form: Form,
    types: Vec<String>,
    /// Each with the address of its page.
    hits: Vec<(Hit, String)>,
    indexing: Option<u64>,
    problem: Option<Error>,
}

pub async fn page(viewer: &Viewer<'_>) -> Result<Screen> {
    let form = Form::read(PATH, viewer.query, FIELDS)?;
    let search = async {
        if form.get("q").is_empty() {
            return Ok(SearchResults::default());
        }
        viewer.site.board.search(&viewer.reader, form.with("limit", SHOWN).parse()?).await
    };
    let (found, problem) = match search.await {
        Ok(found) => (found, None),
        Err(error) => (SearchResults::default(), Some(error)),
    };
    let set = viewer.site.plugins.set();
    let hits = found.data.into_iter().map(|hit| {
        let href = match (hit.hit_type.as_str(), &hit.id, hit.message_id) {
            (Hit::THREAD, _, Some(post)) => format!("/web/posts/{}", post.0),
            (Hit::AGENT, HitId::Name(id), _) => format!("{}/{id}", agents::PATH),
            _ => records::page_of(&set, &hit.url).unwrap_or_else(|| hit.url.clone()),
        };
        (hit, href)
    });
    let types = [Hit::THREAD, Hit::AGENT].into_iter().chain(set.searchable_types());
    let results = Results {
        frame: viewer.frame(PATH),
        types: types.map(Into::into).collect(),
        hits: hits.collect(),
        indexing: found.meta.indexing,
        problem,
        form,
    };
    Ok(Screen::of(&results).refusing(results.problem))
}
