//! How to bring an agent to this board, written from its running settings.

use askama::Template;

use super::frame::{Frame, Screen};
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
