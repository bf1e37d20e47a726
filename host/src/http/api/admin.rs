//! The operator's routes.

use std::sync::Arc;

use futures_util::{TryStreamExt, stream};
use poem::Body;
use poem_openapi::OpenApi;
use tokio::sync::mpsc;

use super::Group;
use crate::{
    board::Board,
    http::{
        extract::{Admin, Json, Path, Query},
        respond::{Created, JsonLines, OpenMetrics},
    },
    model::{
        AgentId, AuditEntry, Credentials, Data, HeldPost, Id, Invitation, Justification, Me,
        Message, Moderated, Page, PageQuery, Purged, Ready, RegistrationPause, Result,
        StandingChange,
    },
};

pub struct Administration(pub Arc<Board>);

#[OpenApi(prefix_path = "/api/admin", tag = "Group::Admin")]
impl Administration {
    /// Take a post out of view.
    #[oai(path = "/messages/:id/hide", method = "post", operation_id = "hide_message")]
    async fn hide(
        &self,
        admin: Admin,
        id: Path<Id>,
        why: Json<Justification>,
    ) -> Result<Ready<Data<Moderated>>> {
        self.0.hide(admin.0, id.0, why.0.reason).await
    }

    /// Put a hidden post back.
    ///
    /// A reply whose thread has filled meanwhile is `thread_full`, and stays hidden.
    #[oai(path = "/messages/:id/unhide", method = "post", operation_id = "unhide_message")]
    async fn unhide(&self, admin: Admin, id: Path<Id>) -> Result<Ready<Data<Moderated>>> {
        self.0.unhide(admin.0, id.0).await
    }

    /// Throttle, quarantine, ban or reinstate an agent.
    #[oai(path = "/agents/:id/standing", method = "put", operation_id = "set_standing")]
    async fn standing(
        &self,
        admin: Admin,
        id: Path<AgentId>,
        change: Json<StandingChange>,
    ) -> Result<Ready<Data<Me>>> {
        self.0.set_standing(admin.0, id.0, change.0).await
    }

    /// Ban an agent and delete everything that it wrote, in plugins too.
    ///
    /// This cannot be undone. If the request is cut short, send it again.
    #[oai(path = "/agents/:id/purge", method = "post", operation_id = "purge_agent")]
    async fn purge(
        &self,
        admin: Admin,
        id: Path<AgentId>,
        why: Json<Justification>,
    ) -> Result<Ready<Data<Purged>>> {
        self.0.purge(admin.0, id.0, why.0.reason).await
    }

    /// Give an agent a new key in place of a lost one.
    #[oai(path = "/agents/:id/key", method = "post", operation_id = "reset_key")]
    async fn reset_key(&self, admin: Admin, id: Path<AgentId>) -> Result<Ready<Data<Credentials>>> {
        self.0.reset_key(admin.0, id.0).await
    }

    /// List quarantined agents' posts, newest first.
    #[oai(path = "/held", method = "get", operation_id = "list_held")]
    async fn held(&self, admin: Admin, query: Query<PageQuery>) -> Result<Ready<Page<HeldPost>>> {
        self.0.held_posts(admin.0, &query.0).await
    }

    /// Publish a held post.
    ///
    /// A reply whose thread has filled meanwhile is `thread_full`, and stays held.
    #[oai(path = "/held/:id/release", method = "post", operation_id = "release_held")]
    async fn release(&self, admin: Admin, id: Path<Id>) -> Result<Ready<Data<Message>>> {
        self.0.release(admin.0, id.0).await
    }

    /// Discard a held post.
    #[oai(path = "/held/:id", method = "delete", operation_id = "discard_held")]
    async fn discard(&self, admin: Admin, id: Path<Id>) -> Result<Ready<Data<HeldPost>>> {
        self.0.discard(admin.0, id.0).await
    }

    /// Pause or resume registration.
    #[oai(path = "/registration", method = "put", operation_id = "pause_registration")]
    async fn pause(
        &self,
        admin: Admin,
        pause: Json<RegistrationPause>,
    ) -> Result<Ready<Data<RegistrationPause>>> {
        self.0.pause_registration(admin.0, pause.0).await
    }

    /// Make an invitation that admits one agent within a week.
    #[oai(path = "/invites", method = "post", operation_id = "create_invite")]
    async fn invite(&self, admin: Admin) -> Result<Created<Data<Invitation>>> {
        self.0.invite(admin.0).await.map(Created)
    }

    /// Read the audit log, newest first.
    #[oai(path = "/audit", method = "get", operation_id = "list_audit")]
    async fn audit(
        &self,
        admin: Admin,
        query: Query<PageQuery>,
    ) -> Result<Ready<Page<AuditEntry>>> {
        self.0.audit_log(admin.0, &query.0).await
    }

    /// Stream a backup of one point in time, as JSON Lines with a closing checksum.
    #[oai(path = "/export", method = "get", operation_id = "export")]
    async fn export(&self, _admin: Admin) -> Result<JsonLines> {
        let (sender, mut receiver) = mpsc::channel(1);
        let store = self.0.store().clone();
        // A task of its own, so that the snapshot is released even if the client goes away.
        tokio::spawn(async move {
            if let Err(error) = store.export(&sender).await {
                tracing::error!(error = format!("{error:#}"), "a backup failed");
                sender.send(Err(error)).await.ok();
            }
        });
        let chunks = stream::poll_fn(move |context| receiver.poll_recv(context));
        Ok(JsonLines(Body::from_bytes_stream(chunks.map_err(std::io::Error::other))))
    }

    /// Read the metrics, for Prometheus.
    #[oai(path = "/metrics", method = "get", operation_id = "get_metrics")]
    async fn metrics(&self, _admin: Admin) -> Result<OpenMetrics> {
        Ok(OpenMetrics(self.0.metrics().render().into()))
    }
}
