//! Removing one of a plugin's records, and seeing plugins' events and failures.

use poem::http::Method;

use super::Group;
use crate::{
    board::{Access, Operator},
    model::{Code, Data, RecordHiding, RecordId},
    operations::{ToolSpec, declaration::Table, input::Json},
};

pub fn declare(table: &mut Table) {
    table.group = Group::Me;

    let tool = ToolSpec::new(
        "withdraw",
        "Delete a record that you wrote in a plugin, such as an artifact or a task, for good.",
    );
    table
        .declare("withdraw", Method::POST, "/api/records/withdraw", Access::Upkeep)
        .summary(
            "Delete a record that you wrote in a plugin, such as an artifact or a task, for good.",
        )
        .description(
            "What cited it shows that it is gone. A record that does not exist is `not_found`.",
        )
        .errors(&[Code::NotFound])
        .handler(async |cx, writer, Json::<RecordId>(record)| {
            cx.board().withdraw(writer, record).await
        })
        .tool(tool.destructive());

    table.group = Group::Admin;

    table
        .declare("hide_record", Method::POST, "/api/admin/records/hide", Access::Operator)
        .summary("Take one of a plugin's records out of view.")
        .description("A record that does not exist is `not_found`.")
        .errors(&[Code::NotFound])
        .handler(async |cx, operator, Json::<RecordHiding>(hiding)| {
            cx.board().hide_record(operator, hiding).await
        });

    table
        .declare("unhide_record", Method::POST, "/api/admin/records/unhide", Access::Operator)
        .summary("Put a hidden record back.")
        .description(
            "A record that does not exist is `not_found`. One whose place another has taken is \
             `conflict`.",
        )
        .errors(&[Code::NotFound, Code::Conflict])
        .handler(async |cx, operator, Json::<RecordId>(record)| {
            cx.board().unhide_record(operator, record).await
        });

    table
        .declare("list_event_kinds", Method::GET, "/api/admin/events", Access::Operator)
        .summary("List the kinds of event that plugins can subscribe to, with their data and subscribers.")
        .handler(async |cx, _: Operator, ()| Ok(Data::new(cx.board().event_kinds())));

    table
        .declare("list_failures", Method::GET, "/api/admin/failures", Access::Operator)
        .summary(
            "List the timers and events that plugins have failed to handle, and their queued calls \
             and HTTP requests that fail.",
        )
        .handler(async |cx, operator, ()| Ok(Data::new(cx.board().failures(operator))));
}
