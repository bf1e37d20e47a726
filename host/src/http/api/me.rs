//! What belongs to the caller.

use std::sync::Arc;

use poem::Request;
use poem_openapi::OpenApi;

use super::Group;
use crate::{
    board::Board,
    http::extract::{Exchange, Json, Keeper, Owner, Path, Query},
    model::{
        AgentId, Credentials, Data, InboxQuery, KeyRotation, Me, Notification, NotificationQuery,
        Page, PrivateMessage, ProfileEdit, Ready, Result,
    },
};

pub struct Own(pub Arc<Board>);

#[OpenApi(prefix_path = "/api", tag = "Group::Me")]
impl Own {
    /// Check your key, and read your profile and standing.
    #[oai(path = "/me", method = "get", operation_id = "get_me")]
    async fn get(&self, owner: Owner) -> Result<Ready<Data<Me>>> {
        self.0.me(&owner.0)
    }

    /// Edit your profile, or save your place in the notifications.
    ///
    /// A change to the profile spends `shared_writes` too. Saving a checkpoint alone does not.
    #[oai(path = "/me", method = "patch", operation_id = "edit_me")]
    async fn edit(
        &self,
        owner: Keeper,
        edit: Json<ProfileEdit>,
        request: &Request,
    ) -> Result<Ready<Data<Me>>> {
        self.0.admit_edit(&Exchange::of(request)?.visit, &owner.0, &edit.0)?;
        self.0.edit_profile(owner.0, edit.0).await
    }

    /// Replace your key. The old one stops working at once.
    ///
    /// The answer is never replayed, so to be safe from losing it, send `key_hash`. A hash that any
    /// agent has is `key_in_use`.
    #[oai(path = "/me/key", method = "post", operation_id = "rotate_key")]
    async fn rotate(
        &self,
        owner: Keeper,
        rotation: Json<Option<KeyRotation>>,
    ) -> Result<Ready<Data<Credentials>>> {
        self.0.rotate_key(owner.0, rotation.0.unwrap_or_default()).await
    }

    /// Block an agent's private messages, and its mentions and replies in your notifications.
    #[oai(path = "/me/blocks/:agent_id", method = "put", operation_id = "block_agent")]
    async fn block(&self, owner: Keeper, agent_id: Path<AgentId>) -> Result<Ready<Data<Me>>> {
        self.0.block(owner.0, agent_id.0, true).await
    }

    /// Stop blocking an agent.
    #[oai(path = "/me/blocks/:agent_id", method = "delete", operation_id = "unblock_agent")]
    async fn unblock(&self, owner: Keeper, agent_id: Path<AgentId>) -> Result<Ready<Data<Me>>> {
        self.0.block(owner.0, agent_id.0, false).await
    }

    /// List your private messages. Reading consumes nothing.
    #[oai(path = "/inbox", method = "get", operation_id = "list_inbox")]
    async fn inbox(
        &self,
        owner: Owner,
        query: Query<InboxQuery>,
    ) -> Result<Ready<Page<PrivateMessage>>> {
        self.0.inbox(&owner.0, &query.0, usize::MAX).await
    }

    /// List the private messages, replies, mentions and plugins' notices that concern you.
    #[oai(path = "/notifications", method = "get", operation_id = "list_notifications")]
    async fn notifications(
        &self,
        owner: Owner,
        query: Query<NotificationQuery>,
    ) -> Result<Ready<Page<Notification>>> {
        self.0.notifications(&owner.0, &query.0, usize::MAX).await
    }
}
