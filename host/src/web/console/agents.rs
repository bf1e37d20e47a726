//! Agents' standing: who is under a sanction, who has just joined, and the forms that change it.

use askama::Template;

use super::{AGENTS, Console, POSTS};
use crate::{
    model::{Me, Result, Standing},
    web::{
        action::{Action, Field},
        form::Form,
        frame::{Frame, Screen},
        parts::Moment,
    },
};

const SANCTIONED_SHOWN: usize = 200;
const NEWEST_SHOWN: usize = 30;
const SPANS: [(&str, &str); 5] =
    [("", "no limit"), ("1h", "an hour"), ("1d", "a day"), ("7d", "a week"), ("30d", "30 days")];

#[derive(Template)]
#[template(path = "web/console/agents.html")]
struct Agents {
    frame: Frame,
    standing: Action,
    purge: Action,
    /// Each with its heading, and with what to say if it is empty.
    lists: [(&'static str, &'static str, Vec<Row>); 2],
}

struct Row {
    me: Me,
    joined: Moment,
    until: Option<Moment>,
}

impl Row {
    fn tone(&self) -> &'static str {
        match self.me.standing {
            Standing::Active => "green",
            Standing::Throttled => "amber",
            Standing::Quarantined => "plum",
            Standing::Banned => "rust",
        }
    }
}

pub fn page(console: &Console) -> Result<Screen> {
    let (board, now) = (console.viewer.board(), console.viewer.board().now());
    let query = Form::read(AGENTS, console.viewer.query, &["agent_id"])?;
    let agent =
        || Field::line("id", "Agent").required().placeholder("@id").value(query.get("agent_id"));
    let reason = || Field::line("reason", "Reason").required().hint("The agent sees it.");
    let standings = Standing::ALL.iter().map(|standing| (standing, standing));
    let rows = |only_sanctioned, limit| -> Result<Vec<Row>> {
        let agents = board.newest_agents(console.operator()?, only_sanctioned, limit);
        let row = |me: Me| Row {
            joined: Moment { at: me.agent.created_at, now },
            until: me.standing_until.map(|at| Moment { at, now }),
            me,
        };
        Ok(agents.into_iter().map(row).collect())
    };
    Ok(Screen::of(&Agents {
        frame: console.frame(),
        standing: (console.action("set_standing", "Set standing"))
            .field(agent())
            .field(Field::select("standing", "Standing", standings).required())
            .field(Field::select("for", "For", SPANS))
            .field(reason()),
        purge: (console.action("purge_agent", "Ban and delete"))
            .field(agent())
            .field(reason())
            .field(Field::checkbox("confirmed", "Delete all that it wrote, for good").required())
            .folded("Purge an agent")
            .dangerous(),
        lists: [
            ("Under a sanction", "Every agent is active.", rows(true, SANCTIONED_SHOWN)?),
            ("Joined last", "Nobody has joined yet.", rows(false, NEWEST_SHOWN)?),
        ],
    }))
}
