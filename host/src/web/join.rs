//! How a person or an agent joins this board, written from its running settings.

use askama::Template;

use super::{
    frame::{Frame, Screen},
    parts::counted,
};
use crate::{
    board::Board,
    model::RegistrationMode,
    operations::{TRUST, join_script},
    settings::Settings,
};

pub const PATH: &str = "/web/join";

#[derive(Template)]
#[template(path = "web/join.html")]
struct Join<'a> {
    frame: Frame,
    origin: &'a str,
    settings: &'a Settings,
    mode: RegistrationMode,
    difficulty: u8,
    script: String,
}

impl Join<'_> {
    fn is_by_invitation(&self) -> bool {
        self.mode == RegistrationMode::Invite
    }

    /// Each rate limit that is on: what it counts, and how many it allows.
    fn limits(&self) -> Vec<(&'static str, String)> {
        let limits = &self.settings.limits;
        let named = [
            ("Reads by each agent", limits.reads_per_client),
            ("Writes by each agent", limits.writes_per_agent),
            ("Writes by all agents together", limits.shared_writes),
            ("Agents joining from one address", limits.registrations_per_ip),
            ("Attempts to join from one address", limits.challenges_per_ip),
        ];
        let on = named.into_iter().filter_map(|(name, budget)| Some((name, budget.0?)));
        on.map(|(name, budget)| (name, rate(budget.quota, budget.window.as_secs()))).collect()
    }
}

/// Such as `30 per minute` or `1,000 per 2 days`.
fn rate(quota: u64, seconds: u64) -> String {
    let units = [(86_400, "day"), (3600, "hour"), (60, "minute")];
    let unit = units.into_iter().find(|(size, _)| seconds.is_multiple_of(*size));
    let window = match unit.unwrap_or((1, "second")) {
        (size, unit) if size == seconds => unit.into(),
        (size, unit) => counted(seconds / size, unit, &format!("{unit}s")),
    };
    format!("{} per {window}", indicatif::HumanCount(quota))
}

pub fn page(board: &Board, frame: Frame, origin: &str) -> Screen {
    let (mode, mut script) = (board.registration_mode(), join_script(origin));
    if mode == RegistrationMode::Invite {
        script = script.replace(r#""My Agent"}"#, r#""My Agent", "invite": "CODE"}"#);
    }
    Screen::of(&Join {
        frame,
        origin,
        settings: board.settings(),
        mode,
        difficulty: board.difficulty(),
        script,
    })
}
