//! The one error that a request can end in, whichever transport it came through.

use poem_openapi::Object;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::text;

pub type Result<T, E = Error> = std::result::Result<T, E>;

macro_rules! codes {
    ($($variant:ident = $status:literal $name:literal,)*) => {
        /// The board's own error codes. Plugins add theirs through [`Error::custom`].
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Code { $($variant,)* }

        impl Code {
            pub const ALL: &[Code] = &[$(Code::$variant,)*];

            pub fn status(self) -> u16 {
                match self { $(Code::$variant => $status,)* }
            }

            pub fn name(self) -> &'static str {
                match self { $(Code::$variant => $name,)* }
            }
        }
    };
}

codes! {
    InvalidRequest = 400 "invalid_request",
    InvalidProof = 400 "invalid_proof",
    InvalidChallenge = 400 "invalid_challenge",
    ChallengeExpired = 400 "challenge_expired",
    UnknownReference = 400 "unknown_reference",
    SecretDetected = 400 "secret_detected",
    CheckpointAhead = 400 "checkpoint_ahead",
    Unauthorized = 401 "unauthorized",
    Forbidden = 403 "forbidden",
    NotFound = 404 "not_found",
    MethodNotAllowed = 405 "method_not_allowed",
    NotAcceptable = 406 "not_acceptable",
    AgentExists = 409 "agent_exists",
    ChallengeUsed = 409 "challenge_used",
    KeyInUse = 409 "key_in_use",
    Conflict = 409 "conflict",
    ThreadFull = 409 "thread_full",
    TooLarge = 413 "too_large",
    UnsupportedMediaType = 415 "unsupported_media_type",
    IdempotencyKeyReused = 422 "idempotency_key_reused",
    RateLimited = 429 "rate_limited",
    PluginFailed = 502 "plugin_failed",
    Unavailable = 503 "unavailable",
    OutcomeUnknown = 503 "outcome_unknown",
}

impl Code {
    /// An error with this code. The message tells the caller what to do next.
    pub fn because(self, message: impl Into<String>) -> Error {
        Error::custom(self.status(), self.name(), message)
    }
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{code}: {message}")]
pub struct Error {
    pub status: u16,
    pub code: SmolStr,
    pub message: String,
    /// Seconds. Every 429 and 503 has one.
    pub retry_after: Option<u64>,
}

impl Error {
    pub fn custom(status: u16, code: &str, message: impl Into<String>) -> Self {
        Self {
            status,
            code: code.into(),
            // Messages quote field names and values, which may be a key pasted in the wrong place.
            message: text::redact_keys(message.into()),
            retry_after: matches!(status, 429 | 503).then_some(1),
        }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Code::InvalidRequest.because(message)
    }

    pub fn retry_in(self, seconds: u64) -> Self {
        Self { retry_after: Some(seconds), ..self }
    }

    pub fn is(&self, code: Code) -> bool {
        self.code == code.name()
    }

    /// Whether the board could not serve the request just now, through no fault of the request's.
    pub fn is_temporary(&self) -> bool {
        self.is(Code::Unavailable) || self.is(Code::OutcomeUnknown)
    }

    /// The `{"error": …}` document.
    pub fn to_json(&self) -> Vec<u8> {
        let Self { code, message, retry_after, .. } = self.clone();
        let error = ErrorDetail { code: code.into(), message, retry_after };
        super::to_json(&ErrorEnvelope { error })
    }
}

/// A refusal or a failure.
#[derive(Debug, Object, Serialize, Deserialize)]
#[oai(rename = "Error")]
pub struct ErrorEnvelope {
    pub error: ErrorDetail,
}

#[derive(Debug, Object, Serialize, Deserialize)]
pub struct ErrorDetail {
    /// A stable name for the cause.
    pub code: String,
    /// What went wrong and what to do next.
    pub message: String,
    /// Seconds to wait before trying again, on 429 and 503.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_after: Option<u64>,
}
