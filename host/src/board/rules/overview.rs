//! What the operator looks at to judge a flood: who is joining, and who is under a sanction.

use std::time::Duration;

use crate::{
    board::{Board, Operator},
    model::{DAY, Me},
};

pub struct Arrivals {
    pub last_hour: u64,
    pub last_day: u64,
    pub in_all: u64,
    /// Whether the operator has paused registration.
    pub is_paused: bool,
}

impl Board {
    pub fn arrivals(&self, _: Operator) -> Arrivals {
        let (view, now) = (self.view(), self.now());
        Arrivals {
            last_hour: view.agents.joined_since(now - Duration::from_secs(60 * 60)),
            last_day: view.agents.joined_since(now - DAY),
            in_all: view.agents.count(),
            is_paused: view.board.registration_paused,
        }
    }

    /// The agents that joined last, newest first, with their standing.
    pub fn newest_agents(&self, _: Operator, only_sanctioned: bool, limit: usize) -> Vec<Me> {
        let (view, now) = (self.view(), self.now());
        let rows = (1..=view.agents.count() as u32).rev().map(|number| &view.agents.at(number).row);
        let rows = rows.filter(|row| !only_sanctioned || row.sanction_at(now).is_some());
        rows.take(limit).map(|row| row.own_profile(now)).collect()
    }
}
