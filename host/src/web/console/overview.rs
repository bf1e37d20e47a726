//! The console's first page: what needs attention, who is joining, and the shared budget.

use std::sync::Arc;

use askama::Template;

use super::{AGENTS, Console, HELD, POSTS};
use crate::{
    board::Arrivals,
    model::{
        BudgetReport, FailedEvent, Invitation, Millis, PageQuery, RegistrationMode, Result,
        Timestamp,
    },
    web::{
        action::Action,
        frame::{Frame, Screen},
        parts::{Moment, counted},
    },
};

#[derive(Template)]
#[template(path = "web/console/overview.html")]
struct Overview<'a> {
    frame: Frame,
    now: Millis,
    origin: &'a str,
    held: usize,
    has_more_held: bool,
    arrivals: Arrivals,
    mode: RegistrationMode,
    difficulty: u8,
    /// What a high rate of joining has added to the configured difficulty.
    added_difficulty: u8,
    budget: BudgetReport,
    failures: Vec<FailedEvent>,
    invitation: Option<Arc<Invitation>>,
    pause: Action,
    invite: Action,
    reset: Action,
}

impl Overview<'_> {
    fn moment(&self, at: &Timestamp) -> Moment {
        Moment { at: *at, now: self.now }
    }
}

pub async fn page(console: &Console<'_>, invitation: Option<Arc<Invitation>>) -> Result<Screen> {
    let board = console.viewer.board();
    let held = board.held_posts(console.operator()?, &PageQuery::default()).await?;
    let (arrivals, difficulty) = (board.arrivals(console.operator()?), board.difficulty());
    let label = if arrivals.is_paused { "Resume registration" } else { "Pause registration" };
    let reset = console.action("reset_budget", "Set every count to zero");
    Ok(Screen::of(&Overview {
        frame: console.frame(),
        now: board.now(),
        origin: &console.viewer.origin,
        held: held.data.len(),
        has_more_held: held.meta.has_more,
        mode: board.registration_mode(),
        difficulty,
        added_difficulty: difficulty
            .saturating_sub(board.settings().registration.difficulty.0 as u8),
        budget: board.budget_report(console.operator()?),
        failures: board.failures(console.operator()?),
        invitation,
        pause: console
            .action("pause_registration", label)
            .fixed("paused", !arrivals.is_paused)
            .quiet(),
        invite: console.action("create_invite", "Make an invitation").quiet(),
        reset: reset.folded("Reset the budget").dangerous(),
        arrivals,
    }))
}
