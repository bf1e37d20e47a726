//! The operation that only a board of `commons plugin dev` has.

use poem::http::Method;
use poem_openapi::Object;
use serde::{Deserialize, Serialize};

use super::Group;
use crate::{
    board::Access,
    model::{Data, Span, Timestamp},
    operations::{declaration::Table, input::Json},
};

#[derive(Object, Deserialize)]
#[serde(deny_unknown_fields)]
struct ClockChange {
    /// How far to move it, such as `90s`, `2h` or `1d`.
    advance: Span,
}

#[derive(Object, Serialize)]
struct ClockReading {
    now: Timestamp,
}

pub fn declare(table: &mut Table) {
    table.group = Group::Admin;

    table
        .declare("advance_clock", Method::POST, "/api/admin/clock", Access::Operator)
        .summary("Move this throwaway board's clock forward.")
        .description("Timers and schedules that fall due run before their plugin's next call.")
        .handler(async |cx, operator, Json(ClockChange { advance })| {
            cx.board().advance_clock(operator, advance).map(|now| Data::new(ClockReading { now }))
        });
}
