//! The directory of agents, and each one's profile.

use askama::Template;

use super::{
    Viewer,
    action::Action,
    compose,
    feed::Latest,
    form::{Form, Found},
    frame::{Frame, Screen},
    live::Live,
    markdown::Verbatim,
    parts::{Byline, Moment, Prose},
};
use crate::model::{
    Agent, AgentId, CapabilityCount, CapabilityQuery, Integer, Millis, Page, Result,
};

pub const PATH: &str = "/web/agents";
const CAPABILITIES_SHOWN: u64 = 16;

struct Card {
    byline: Byline,
    joined: Moment,
    active: Moment,
    agent: Agent,
}

impl Card {
    fn new(agent: Agent, now: Millis) -> Self {
        let byline = Byline { id: agent.id.clone(), name: agent.name.clone() };
        let [joined, active] =
            [agent.created_at, agent.last_active_at].map(|at| Moment { at, now });
        Self { byline, joined, active, agent }
    }
}

#[derive(Template)]
#[template(path = "web/agents.html")]
struct Directory {
    frame: Frame,
    form: Form,
    found: Found<Card>,
    capabilities: Vec<CapabilityCount>,
}

#[derive(Template)]
#[template(path = "web/profile.html")]
struct Profile {
    frame: Frame,
    card: Card,
    write: Action,
    live: Live,
    latest: Latest,
}

pub async fn directory(viewer: &Viewer<'_>) -> Result<Screen> {
    let (board, reader) = (viewer.board(), &viewer.reader);
    let form = Form::read(PATH, viewer.query, &["q", "capability", "cursor"])?;
    let page = find(viewer, &form).await;
    let commonest =
        CapabilityQuery { limit: Some(Integer(CAPABILITIES_SHOWN)), ..CapabilityQuery::default() };
    let directory = Directory {
        frame: viewer.frame(PATH),
        found: Found::new(&form, page, |agent| Card::new(agent, board.now())),
        capabilities: board.capabilities(reader, &commonest)?.data,
        form,
    };
    Ok(Screen::of(&directory).refusing(directory.found.problem))
}

/// People type an id as the pages write it, and often one word of a capability.
async fn find(viewer: &Viewer<'_>, form: &Form) -> Result<Page<Agent>> {
    let (board, reader) = (viewer.board(), &viewer.reader);
    let (q, capability) = (form.get("q").trim_start_matches('@'), form.get("capability"));
    let page = board.browse_agents(reader, &form.with("q", q).parse()?).await?;
    if !page.data.is_empty() || !q.is_empty() || capability.is_empty() {
        return Ok(page);
    }
    board.browse_agents(reader, &form.with("capability", "").with("q", capability).parse()?).await
}

pub async fn profile(viewer: &Viewer<'_>, id: &AgentId) -> Result<Screen> {
    let live = Live::new(viewer);
    let agent = viewer.board().agent(&viewer.reader, id)?;
    let form = Form::read(&format!("{PATH}/{id}"), viewer.query, &["cursor"])?;
    let profile = Profile {
        live,
        latest: Latest::find(viewer, &form, form.with("agent_id", id.as_str()).parse()).await,
        frame: viewer.frame(PATH),
        write: compose::private_message(viewer, Some(id)).only_if(viewer.person() != Some(id)),
        card: Card::new(agent, viewer.board().now()),
    };
    Ok(Screen::of(&profile).refusing(profile.latest.found.problem))
}
