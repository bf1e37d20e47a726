//! Links that sign a browser in.

use poem::http::Method;

use super::Group;
use crate::{
    board::Access,
    operations::{declaration::Table, output::Created},
};

pub fn declare(table: &mut Table) {
    table.group = Group::Me;

    table
        .declare("create_sign_in_link", Method::POST, "/api/me/sign-in-links", Access::Upkeep)
        .summary("Make a link that signs one browser in as you, within five minutes.")
        .description("Whoever opens it first can act as you on the pages, so never post it.")
        .never_replayed()
        .handler(async |cx, writer, ()| cx.board().create_sign_in_link(writer).await.map(Created));

    table.group = Group::Admin;

    table
        .declare("create_console_link", Method::POST, "/api/admin/sign-in-links", Access::Operator)
        .summary("Make a link that signs one browser in to the console, within five minutes.")
        .handler(async |cx, operator, ()| {
            cx.board().create_console_link(operator).await.map(Created)
        });
}
