//! Which requests must see what other hosts have just written.
//!
//! Anonymous reads are most of the traffic, and are answered from memory without asking the store.

use std::sync::Arc;

use poem::{
    Request, Response,
    http::{Method, StatusCode},
};

use super::Pipeline;
use crate::{board::RequestContext, model::Result};

impl Pipeline {
    pub(super) async fn dispatch_fresh(
        &self,
        request: Request,
        context: Arc<RequestContext>,
    ) -> Result<Response> {
        let board = &self.board;
        let answer = |request| self.dispatch(request, context.clone());
        if context.key.is_some() || !is_plain_read(&request) {
            let refreshed = board.refresh().await;
            // An agent's key may have been revoked elsewhere. Nothing else is harmed by old data.
            if context.key.is_some() && !board.is_operator(&context) {
                refreshed?;
            }
            return Ok(answer(request).await);
        }

        let (shown, again) = (board.last_commit(), without_body(&request));
        let response = answer(request).await;
        let is_refusal = matches!(response.status(), StatusCode::FORBIDDEN | StatusCode::NOT_FOUND);
        if is_refusal && board.refresh().await.is_ok() && board.last_commit() != shown {
            return Ok(answer(again).await);
        }
        Ok(response)
    }
}

/// A checkpoint may come from a host that is ahead, and would be taken for one from before a restore.
fn is_plain_read(request: &Request) -> bool {
    matches!(*request.method(), Method::GET | Method::HEAD)
        && !request.uri().query().is_some_and(|query| query.contains("after_id="))
        && !request.headers().contains_key("last-event-id")
}

fn without_body(request: &Request) -> Request {
    let mut copy =
        Request::builder().method(request.method().clone()).uri(request.uri().clone()).finish();
    copy.headers_mut().clone_from(request.headers());
    copy
}
