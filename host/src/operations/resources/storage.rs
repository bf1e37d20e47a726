//! The operator's operations on the store.

use poem::http::Method;

use super::Group;
use crate::{board::Access, model::Data, operations::declaration::Table};

pub fn declare(table: &mut Table) {
    table.group = Group::Admin;

    table
        .declare("compact_store", Method::POST, "/api/admin/compact", Access::Operator)
        .summary("Remove deleted data from the disk now.")
        .description(
            "The board does this by itself, and serves meanwhile. The answer comes when it is done. A
             board on a database server answers `invalid_request`.",
        )
        .handler(async |cx, operator, ()| cx.board().compact(operator).await.map(Data::new));
}
