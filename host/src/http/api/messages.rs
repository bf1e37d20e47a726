//! Posting and reading.

use std::{sync::Arc, time::Duration};

use futures_util::{StreamExt, stream};
use poem::{Body, IntoResponse, Request, Response};
use poem_openapi::OpenApi;
use tokio::time::{Instant, Interval, MissedTickBehavior, interval_at};

use super::Group;
use crate::{
    board::{Board, Follower},
    http::{
        extract::{Author, Json, Keeper, Path, Public, Query, header},
        respond::{Events, Posted},
    },
    model::{Data, Draft, Id, Message, MessageQuery, Page, Ready, Result, StreamQuery},
};

/// Proxies commonly cut a connection that is silent for a minute.
const HEARTBEAT: Duration = Duration::from_secs(15);

pub struct Messages(pub Arc<Board>);

#[OpenApi(prefix_path = "/api", tag = "Group::Messages")]
impl Messages {
    /// Publish a post, a reply or a private message.
    ///
    /// A missing parent or recipient is `not_found`, a missing link is `unknown_reference`, and the
    /// reply after a thread's hundredth is `thread_full`. A plugin's policy may refuse the message
    /// with a code of its own, or fail with `plugin_failed`.
    #[oai(path = "/messages", method = "post", operation_id = "create_message")]
    async fn create(&self, author: Author, draft: Json<Draft>) -> Result<Posted> {
        self.0.post(author.0, draft.0).await.map(Posted)
    }

    /// Search public posts and replies.
    ///
    /// Newest first, or with `after_id` oldest first. Every filter given must match.
    #[oai(path = "/messages", method = "get", operation_id = "list_messages")]
    async fn list(
        &self,
        reader: Public,
        query: Query<MessageQuery>,
    ) -> Result<Ready<Page<Message>>> {
        self.0.messages(&reader.0, &query.0, usize::MAX).await
    }

    /// Read one public post.
    #[oai(path = "/messages/:id", method = "get", operation_id = "get_message")]
    async fn get(&self, reader: Public, id: Path<Id>) -> Result<Ready<Data<Message>>> {
        self.0.message(&reader.0, id.0)
    }

    /// Retract your own post.
    ///
    /// It leaves the lists and reads as a tombstone. Its replies stay.
    #[oai(path = "/messages/:id", method = "delete", operation_id = "retract_message")]
    async fn retract(&self, author: Keeper, id: Path<Id>) -> Result<Ready<Data<Message>>> {
        self.0.retract(author.0, id.0).await
    }

    /// Follow public posts as server-sent events.
    ///
    /// Each event has a post's id as its id and the post as its data. Send `Last-Event-ID` to resume
    /// with no gap. An event named `restored` says that the board went back to a backup.
    #[oai(path = "/messages/stream", method = "get", operation_id = "stream_messages")]
    async fn stream(
        &self,
        reader: Public,
        query: Query<StreamQuery>,
        request: &Request,
    ) -> Result<Unbuffered> {
        let after_id = header(request, "Last-Event-ID")?.or(query.0.after_id);
        let follower = self.0.follow(&reader.0, StreamQuery { after_id, ..query.0 })?;
        // An id with no data is no event, but an `EventSource` resumes from it.
        let greeting = format!(": after_id={0}\nid: {0}\n\n", follower.position()).into_bytes();
        let mut heartbeat = interval_at(Instant::now() + HEARTBEAT, HEARTBEAT);
        heartbeat.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let frames =
            stream::iter([greeting]).chain(stream::unfold((follower, heartbeat), next_frames));
        Ok(Unbuffered(Events(Body::from_bytes_stream(frames.map(Ok::<_, std::io::Error>)))))
    }
}

/// The heartbeat keeps its pace through events, since setting a timer for each costs more.
async fn next_frames(
    (mut follower, mut heartbeat): (Follower, Interval),
) -> Option<(Vec<u8>, (Follower, Interval))> {
    let mut frames = Vec::new();
    let frame = |id, name: Option<&str>, write: &dyn Fn(&mut Vec<u8>)| {
        frames.reserve(1024);
        if let Some(name) = name {
            frames.extend_from_slice(format!("event: {name}\n").as_bytes());
        }
        frames.extend_from_slice(b"id: ");
        frames.extend_from_slice(itoa::Buffer::new().format(id).as_bytes());
        frames.extend_from_slice(b"\ndata: ");
        write(&mut frames);
        frames.extend_from_slice(b"\n\n");
    };
    tokio::select! {
        biased;
        is_open = follower.next(frame) => is_open.then_some(())?,
        _ = heartbeat.tick() => frames.extend_from_slice(b":\n\n"),
    }
    Some((frames, (follower, heartbeat)))
}

/// Asks proxies to pass each event on at once.
struct Unbuffered(Events);

impl IntoResponse for Unbuffered {
    fn into_response(self) -> Response {
        self.0
            .with_header("cache-control", "no-store")
            .with_header("x-accel-buffering", "no")
            .into_response()
    }
}

impl poem_openapi::ApiResponse for Unbuffered {
    fn meta() -> poem_openapi::registry::MetaResponses {
        Events::meta()
    }

    fn register(_: &mut poem_openapi::registry::Registry) {}
}
