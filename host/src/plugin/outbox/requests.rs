//! A plugin's HTTP requests: what may be queued, and how one is signed and sent.

use std::{collections::BTreeMap, io, iter, time::Duration};

use base64::{
    Engine, alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig},
};
use hmac::{Hmac, Mac};
use reqwest::{
    Method, RequestBuilder, Response,
    header::{HeaderName, HeaderValue, RETRY_AFTER},
};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::Sha256;

use super::{
    Outbox, Outcome,
    entry::{Report, outbox_error},
    secrets::{IfChanged, SettingTexts, Template},
};
use crate::model::{Error, Millis};

/// From connecting to the last byte of the answer.
pub const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_BODY: usize = 256 << 10;
/// The address and the headers together.
const MAX_HEAD: usize = 16 << 10;
const MAX_ANSWER: usize = 64 << 10;
const METHODS: [&str; 5] = ["GET", "POST", "PUT", "PATCH", "DELETE"];
/// Those that the host sets, and those that would change where or how the request travels.
const RESERVED_HEADERS: [&str; 13] = [
    "connection",
    "content-length",
    "expect",
    "host",
    "idempotency-key",
    "proxy-authorization",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "webhook-id",
    "webhook-signature",
    "webhook-timestamp",
];

/// It reads a secret with or without its padding.
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true),
);

/// A request as the plugin gives it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RequestFields {
    pub url: String,
    method: Option<String>,
    headers: Option<BTreeMap<String, String>>,
    body: Option<String>,
    signing_secret: Option<String>,
}

/// A request as it is stored.
#[derive(Clone, Serialize, Deserialize)]
pub struct Request {
    method: String,
    url: Template,
    headers: Vec<(String, Template)>,
    body: Template,
    signing_secret: Option<Template>,
}

impl RequestFields {
    pub fn check(self, texts: &SettingTexts) -> Result<Request, String> {
        let method = self.method.unwrap_or_else(|| "POST".into()).to_ascii_uppercase();
        if !METHODS.contains(&method.as_str()) {
            return Err(format!("a request's method must be one of {}", METHODS.join(", ")));
        }
        let (headers, body) = (self.headers.unwrap_or_default(), self.body.unwrap_or_default());
        let head: usize = headers.iter().map(|(name, value)| name.len() + value.len()).sum();
        if body.len() > MAX_BODY || self.url.len() + head > MAX_HEAD {
            return Err(
                "a request may have 256 KiB of body, and 16 KiB of address and headers".into()
            );
        }
        if self.signing_secret.as_deref().is_some_and(|secret| signer(secret).is_none()) {
            return Err("a signing_secret must be whsec_ and then base64".into());
        }
        let headers = headers.iter().map(|(name, value)| {
            let name: HeaderName = name.parse().map_err(|_| "a header's name is not valid")?;
            if RESERVED_HEADERS.contains(&name.as_str()) {
                return Err(format!("it may not set the header {name}"));
            }
            HeaderValue::from_str(value)
                .map_err(|_| format!("the header {name} must be one line"))?;
            Ok((name.to_string(), texts.hide(value)))
        });
        Ok(Request {
            method,
            url: texts.hide(&self.url),
            headers: headers.collect::<Result<_, String>>()?,
            body: texts.hide(&body),
            signing_secret: self.signing_secret.map(|secret| texts.hide_whole(&secret)),
        })
    }
}

fn signer(secret: &str) -> Option<Hmac<Sha256>> {
    let key = BASE64.decode(secret.strip_prefix("whsec_").unwrap_or(secret)).ok()?;
    Hmac::new_from_slice(&key).ok().filter(|_| !key.is_empty())
}

/// As Standard Webhooks specifies.
fn signature(secret: &str, id: &str, timestamp: i64, body: &str) -> Option<String> {
    let signed = signer(secret)?.chain_update(format!("{id}.{timestamp}.")).chain_update(body);
    Some(format!("v1,{}", BASE64.encode(signed.finalize().into_bytes())))
}

impl Outbox {
    /// The grants and the settings may have changed since it was queued, so it is checked again.
    pub(super) async fn send(&self, id: &str, request: &Request, now: Millis) -> Outcome {
        let withdrawn = || {
            let message = "Its address or a secret in it has left the grants or the settings.";
            Outcome::Ended(outbox_error("not_granted", message).into())
        };
        let address = self.setting_texts.fill(&request.url, IfChanged::Nothing);
        let Some((destination, url)) = address.and_then(|it| self.destinations.find(&it)) else {
            return withdrawn();
        };
        let Some(client) = destination.client().await else {
            return unreachable("The system's certificates could not be loaded.".into());
        };
        let method = request.method.parse().unwrap_or(Method::POST);
        let Some(builder) = self.complete(client.request(method, url), id, request, now) else {
            return withdrawn();
        };
        match builder.send().await {
            Ok(response) => judge(response).await,
            Err(error) => unreachable(describe(&error)),
        }
    }

    fn complete(
        &self,
        builder: RequestBuilder,
        id: &str,
        request: &Request,
        now: Millis,
    ) -> Option<RequestBuilder> {
        let texts = &self.setting_texts;
        // Once a list has been reordered, the setting in the same place is another destination's.
        let if_changed =
            if texts.is_unmoved(&request.url) { IfChanged::NewText } else { IfChanged::Nothing };
        let (body, timestamp) = (texts.fill(&request.body, IfChanged::Nothing)?, now.0 / 1000);
        let mut builder = builder
            .header("webhook-id", id)
            .header("idempotency-key", id)
            .header("webhook-timestamp", timestamp);
        for (name, value) in &request.headers {
            builder = builder.header(name, texts.fill(value, if_changed)?);
        }
        if let Some(secret) = &request.signing_secret {
            let secret = texts.fill(secret, if_changed)?;
            builder =
                builder.header("webhook-signature", signature(&secret, id, timestamp, &body)?);
        }
        Some(if body.is_empty() && request.method == "GET" { builder } else { builder.body(body) })
    }
}

fn unreachable(message: String) -> Outcome {
    let report = outbox_error("unreachable", message).into();
    Outcome::Failed { report, retry_after: Duration::ZERO }
}

/// The error's own text would quote the address.
fn describe(error: &reqwest::Error) -> String {
    if error.is_timeout() {
        return format!("There was no answer within {} s.", TIMEOUT.as_secs());
    }
    let causes = iter::successors(std::error::Error::source(error), |cause| cause.source());
    let system = causes
        .filter_map(|cause| cause.downcast_ref::<io::Error>())
        .find_map(io::Error::raw_os_error);
    match system.map(io::Error::from_raw_os_error) {
        Some(cause) => format!("The connection failed: {}.", cause.kind()),
        None if error.is_connect() => {
            "Its host name could not be resolved, or its TLS certificate is not trusted.".into()
        }
        None => "The connection ended without a valid answer.".into(),
    }
}

async fn judge(mut response: Response) -> Outcome {
    let status = response.status();
    let seconds = response.headers().get(RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok());
    let mut body = Vec::new();
    let truncated = loop {
        match response.chunk().await {
            Ok(Some(chunk)) => body.extend_from_slice(&chunk),
            ended => break ended.is_err(),
        }
        if body.len() > MAX_ANSWER {
            body.truncate(MAX_ANSWER);
            break true;
        }
    };
    let body = String::from_utf8_lossy(&body);
    let result = json!({"status": status.as_u16(), "body": body, "truncated": truncated});
    let advice = if status.is_redirection() { " Redirects are not followed." } else { "" };
    let error: Option<Error> = (!status.is_success())
        .then(|| outbox_error("http_status", format!("It answered {status}.{advice}")));
    let report = Report { error, result };
    if status.is_server_error() || matches!(status.as_u16(), 408 | 429) {
        return Outcome::Failed { report, retry_after: Duration::from_secs(seconds.unwrap_or(0)) };
    }
    Outcome::Ended(report)
}
