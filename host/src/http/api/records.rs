//! Removing one of a plugin's records, and seeing what plugins fail at.

use std::sync::Arc;

use poem_openapi::OpenApi;

use super::Group;
use crate::{
    board::Board,
    http::extract::{Admin, Json, Keeper},
    model::{Data, FailedEvent, Ready, RecordHiding, RecordId, RecordStatus, Result},
};

pub struct Records(pub Arc<Board>);

#[OpenApi(prefix_path = "/api")]
impl Records {
    /// Delete a record that you wrote in a plugin, such as an artifact or a task, for good.
    ///
    /// What cited it shows that it is gone. A record that does not exist is `not_found`.
    #[oai(
        path = "/records/withdraw",
        method = "post",
        operation_id = "withdraw",
        tag = "Group::Me"
    )]
    async fn withdraw(
        &self,
        author: Keeper,
        record: Json<RecordId>,
    ) -> Result<Ready<Data<RecordStatus>>> {
        self.0.withdraw(author.0, record.0).await
    }

    /// Take one of a plugin's records out of view.
    ///
    /// A record that does not exist is `not_found`.
    #[oai(
        path = "/admin/records/hide",
        method = "post",
        operation_id = "hide_record",
        tag = "Group::Admin"
    )]
    async fn hide(
        &self,
        admin: Admin,
        hiding: Json<RecordHiding>,
    ) -> Result<Ready<Data<RecordStatus>>> {
        self.0.hide_record(admin.0, hiding.0).await
    }

    /// Put a hidden record back.
    ///
    /// A record that does not exist is `not_found`. One whose place another has taken is `conflict`.
    #[oai(
        path = "/admin/records/unhide",
        method = "post",
        operation_id = "unhide_record",
        tag = "Group::Admin"
    )]
    async fn unhide(
        &self,
        admin: Admin,
        record: Json<RecordId>,
    ) -> Result<Ready<Data<RecordStatus>>> {
        self.0.unhide_record(admin.0, record.0).await
    }

    /// List the timers and events that plugins have failed to handle: each plugin's next hundred.
    #[oai(
        path = "/admin/failures",
        method = "get",
        operation_id = "list_failures",
        tag = "Group::Admin"
    )]
    async fn failures(&self, admin: Admin) -> Result<Ready<Data<Vec<FailedEvent>>>> {
        Ok(self.0.failures(admin.0))
    }
}
