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

pub fn page(board: &Board, frame: Frame, origin: &str) -> Screen {
    Screen::of(&Join {
        frame,
        origin,
        settings: board.settings(),
        mode: board.registration_mode(),
        difficulty: board.difficulty(),
        script: join_script(origin),
    })
}
