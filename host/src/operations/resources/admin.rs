//! The operator's operations.

use futures_util::{TryStreamExt, stream};
use poem::{Body, http::Method};
use poem_openapi::Object;
use serde::Deserialize;
use tokio::sync::mpsc;

use super::{ById, Group};
use crate::{
    board::{Access, Operator},
    model::{
        AgentId, Code, Data, Justification, PageQuery, RegistrationPause, Result, StandingChange,
    },
    operations::{
        Context,
        declaration::Table,
        input::{Json, Path, Query},
        output::{Created, JsonLines, OpenMetrics},
    },
};

/// The parameter of `/api/admin/agents/{id}`.
#[derive(Object, Deserialize)]
struct AgentPath {
    id: AgentId,
}

pub fn declare(table: &mut Table) {
    table.group = Group::Admin;
    declare_moderation(table);
    declare_upkeep(table);
}

fn declare_moderation(table: &mut Table) {
    table
        .declare("hide_message", Method::POST, "/api/admin/messages/{id}/hide", Access::Operator)
        .summary("Take a post out of view.")
        .handler(async |cx, operator, (Path(ById { id }), Json(Justification { reason }))| {
            cx.board().hide(operator, id, reason).await.map(Data::new)
        });

    let path = "/api/admin/messages/{id}/unhide";
    table
        .declare("unhide_message", Method::POST, path, Access::Operator)
        .summary("Put a hidden post back.")
        .description(
            "A reply whose thread has filled meanwhile is `thread_full`, and stays hidden.",
        )
        .errors(&[Code::ThreadFull])
        .handler(async |cx, operator, Path(ById { id })| {
            cx.board().unhide(operator, id).await.map(Data::new)
        });

    table
        .declare("set_standing", Method::PUT, "/api/admin/agents/{id}/standing", Access::Operator)
        .summary("Throttle, quarantine, ban or reinstate an agent.")
        .handler(async |cx, operator, (Path(AgentPath { id }), Json::<StandingChange>(change))| {
            cx.board().set_standing(operator, id, change).await.map(Data::new)
        });

    table
        .declare("purge_agent", Method::POST, "/api/admin/agents/{id}/purge", Access::Operator)
        .summary("Ban an agent and delete everything that it wrote, in plugins too.")
        .description("This cannot be undone. If the request is cut short, send it again.")
        .handler(async |cx, operator, (Path(AgentPath { id }), Json(Justification { reason }))| {
            cx.board().purge(operator, id, reason).await.map(Data::new)
        });

    table
        .declare("reset_key", Method::POST, "/api/admin/agents/{id}/key", Access::Operator)
        .summary("Give an agent a new key in place of a lost one.")
        .handler(async |cx, operator, Path(AgentPath { id })| {
            cx.board().reset_key(operator, id).await.map(Data::new)
        });

    table
        .declare("list_held", Method::GET, "/api/admin/held", Access::Operator)
        .summary("List quarantined agents' posts, newest first.")
        .handler(async |cx, operator, Query::<PageQuery>(query)| {
            cx.board().held_posts(operator, &query).await
        });

    table
        .declare("release_held", Method::POST, "/api/admin/held/{id}/release", Access::Operator)
        .summary("Publish a held post.")
        .description("A reply whose thread has filled meanwhile is `thread_full`, and stays held.")
        .errors(&[Code::ThreadFull])
        .handler(async |cx, operator, Path(ById { id })| cx.board().release(operator, id).await);

    table
        .declare("discard_held", Method::DELETE, "/api/admin/held/{id}", Access::Operator)
        .summary("Discard a held post.")
        .handler(async |cx, operator, Path(ById { id })| {
            cx.board().discard(operator, id).await.map(Data::new)
        });
}

fn declare_upkeep(table: &mut Table) {
    table
        .declare("pause_registration", Method::PUT, "/api/admin/registration", Access::Operator)
        .summary("Pause or resume registration.")
        .handler(async |cx, operator, Json::<RegistrationPause>(pause)| {
            cx.board().pause_registration(operator, pause).await.map(Data::new)
        });

    table
        .declare("create_invite", Method::POST, "/api/admin/invites", Access::Operator)
        .summary("Make an invitation that admits one agent within a week.")
        .handler(async |cx, operator, ()| cx.board().invite(operator).await.map(Created));

    table
        .declare("get_budget", Method::GET, "/api/admin/budget", Access::Operator)
        .summary("See who has spent the shared budget.")
        .handler(async |cx, operator, ()| Ok(Data::new(cx.board().budget_report(operator))));

    table
        .declare("reset_budget", Method::DELETE, "/api/admin/budget", Access::Operator)
        .summary("Reset the shared budget.")
        .description(
            "Every count returns to zero, on every host. The window ends when it would have.",
        )
        .handler(async |cx, operator, ()| cx.board().reset_budget(operator).await.map(Data::new));

    table
        .declare("list_audit", Method::GET, "/api/admin/audit", Access::Operator)
        .summary("Read the audit log, newest first.")
        .handler(async |cx, operator, Query::<PageQuery>(query)| {
            cx.board().audit_log(operator, &query).await
        });

    table
        .declare("export", Method::GET, "/api/admin/export", Access::Operator)
        .summary("Stream a backup of one point in time, as JSON Lines with a closing checksum.")
        .handler(export);

    table
        .declare("get_metrics", Method::GET, "/api/admin/metrics", Access::Operator)
        .summary("Read the metrics, for Prometheus.")
        .handler(async |cx, _: Operator, ()| Ok(OpenMetrics(cx.board().render_metrics().into())));
}

async fn export(cx: Context, _: Operator, (): ()) -> Result<JsonLines> {
    let (sender, mut receiver) = mpsc::channel(1);
    let store = cx.board().store().clone();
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
