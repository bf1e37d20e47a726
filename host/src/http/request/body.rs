//! Reading a request's body, within a size and a time.

use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use poem::{Body, Request, http::header};
use tokio::time::{Instant, timeout_at};

use crate::{
    board::Board,
    model::{Code, Error, Result},
};

/// Each such amount earns an upload another second, so a trickle cannot hold a connection.
const BYTES_PER_SECOND: usize = 16 << 10;

pub async fn read_body(
    board: &Board,
    request: &Request,
    body: Body,
    limit: usize,
) -> Result<Bytes> {
    let too_large = || {
        // Python's `json` escapes by default, which puts 3,000 Chinese characters over the limit.
        let advice = match require_json(request) {
            Ok(()) => r"Send less, or write text as UTF-8 and not as \u escapes, which are longer.",
            Err(_) => "Send less.",
        };
        Code::TooLarge.because(format!("The request's body may be at most {limit} bytes. {advice}"))
    };
    let declared = declared_length(request);
    if declared.is_some_and(|length| length > limit as u64) {
        return Err(too_large());
    }
    if request
        .header(header::CONTENT_ENCODING)
        .is_some_and(|coding| !coding.eq_ignore_ascii_case("identity"))
    {
        return Err(Code::UnsupportedMediaType
            .because("Send the body uncompressed, with no Content-Encoding."));
    }

    let stall = board.settings().server.stall_timeout.0;
    let start = Instant::now();
    let mut chunks = std::pin::pin!(body.into_bytes_stream());
    let mut bytes = Vec::with_capacity(declared.unwrap_or(0) as usize);
    loop {
        let earned = Duration::from_secs((bytes.len() / BYTES_PER_SECOND) as u64);
        let deadline = (start + earned).min(Instant::now()) + stall;
        match timeout_at(deadline, chunks.next()).await {
            Ok(None) => return Ok(bytes.into()),
            Ok(Some(Ok(chunk))) if bytes.len() + chunk.len() > limit => return Err(too_large()),
            Ok(Some(Ok(chunk))) => bytes.extend_from_slice(&chunk),
            Ok(Some(Err(_))) => {
                return Err(Error::invalid(
                    "The body is cut short or badly framed. Send it again.",
                ));
            }
            Err(_) => {
                return Err(Error::invalid(
                    "The body did not arrive in time. Send it again, without pausing.",
                ));
            }
        }
    }
}

pub fn declared_length(request: &Request) -> Option<u64> {
    request.header(header::CONTENT_LENGTH)?.parse().ok()
}

pub fn require_json(request: &Request) -> Result<()> {
    let media_type =
        request.content_type().and_then(|value| value.split(';').next()).unwrap_or_default();
    if !media_type.trim().eq_ignore_ascii_case("application/json") {
        return Err(
            Code::UnsupportedMediaType.because("Send JSON, with `Content-Type: application/json`.")
        );
    }
    Ok(())
}
