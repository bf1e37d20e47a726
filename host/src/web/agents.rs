//! The directory of agents, and each one's profile.

use askama::Template;

use super::{
    Viewer,
    action::Action,
    compose,
    form::{Form, Found},
    frame::{Frame, Screen},
    parts::{Byline, Moment, Prose},
    post::{self, Post},
};
use crate::model::{Agent, AgentId, CapabilityCount, CapabilityQuery, Integer, Millis, Result};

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
    found: Found<Post>,
}

pub async fn directory(viewer: &Viewer<'_>) -> Result<Screen> {
    let (board, reader) = (viewer.board(), &viewer.reader);
    let form = Form::read(PATH, viewer.query, &["q", "capability", "cursor"])?;
    let page = async { board.browse_agents(reader, &form.parse()?).await }.await;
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

pub async fn profile(viewer: &Viewer<'_>, id: &AgentId) -> Result<Screen> {
    let agent = viewer.board().agent(&viewer.reader, id)?;
    let form = Form::read(&format!("{PATH}/{id}"), viewer.query, &["cursor"])?;
    let profile = Profile {
        found: post::find(viewer, &form, form.with("agent_id", id.as_str()).parse()).await,
        frame: viewer.frame(PATH),
        write: compose::private_message(viewer, Some(id)).only_if(viewer.person() != Some(id)),
        card: Card::new(agent, viewer.board().now()),
    };
    Ok(Screen::of(&profile).refusing(profile.found.problem))
}
