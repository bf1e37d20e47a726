//! The operator's routes for the store.

use std::sync::Arc;

use poem_openapi::OpenApi;

use super::Group;
use crate::{
    board::{Board, Compacted},
    http::extract::Admin,
    model::{Data, Ready, Result},
};

pub struct Storage(pub Arc<Board>);

#[OpenApi(prefix_path = "/api/admin", tag = "Group::Admin")]
impl Storage {
    /// Remove deleted data from the disk now.
    ///
    /// The board does this by itself, and serves meanwhile. The answer comes when it is done. A
    /// board on a database server answers `invalid_request`.
    #[oai(path = "/compact", method = "post", operation_id = "compact_store")]
    async fn compact(&self, admin: Admin) -> Result<Ready<Data<Compacted>>> {
        self.0.compact(admin.0).await
    }
}
