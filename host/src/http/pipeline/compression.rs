//! Gzip for large text answers.

use std::{io::Write, ops::RangeInclusive};

use bytes::Bytes;
use flate2::{Compression, write::GzEncoder};
use http_body_util::{BodyExt, Full};
use hyper::body::Body;
use poem::http::{HeaderValue, header};

use crate::http::HyperResponse;

/// Below this an answer fits a packet or two anyway. Above it, the wait would outweigh the saving.
const WORTHWHILE: RangeInclusive<u64> = 2048..=4 << 20;

/// Whether the answer is worth compressing. If so, it now says that it varies.
pub fn offer(response: &mut HyperResponse) -> bool {
    // Streams have no known size, and an ETag names the exact bytes of a download.
    let is_eligible =
        response.body().size_hint().exact().is_some_and(|size| WORTHWHILE.contains(&size))
            && !response.headers().contains_key(header::ETAG);
    if is_eligible {
        let vary = response.headers_mut().entry(header::VARY);
        vary.or_insert(HeaderValue::from_static("Accept-Encoding"));
    }
    is_eligible
}

pub async fn compress(response: HyperResponse) -> HyperResponse {
    let (mut parts, body) = response.into_parts();
    let mut bytes = body.collect().await.map(|body| body.to_bytes()).unwrap_or_default();
    if let Ok(compressed) = gzip(&bytes) {
        parts.headers.insert(header::CONTENT_ENCODING, HeaderValue::from_static("gzip"));
        bytes = compressed;
    }
    HyperResponse::from_parts(parts, Full::new(bytes).map_err(|never| match never {}).boxed())
}

fn gzip(bytes: &[u8]) -> std::io::Result<Bytes> {
    let mut encoder = GzEncoder::new(Vec::with_capacity(bytes.len() / 2), Compression::fast());
    encoder.write_all(bytes)?;
    encoder.finish().map(Bytes::from)
}
