//! Refusals, and the error codes that they carry.

use std::fmt;
use std::time::Duration;

/// The result of anything that can refuse.
pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// A refusal. Returning one discards everything that the call wrote.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// One of the board's [`codes`], or of the plugin's `errors`.
    pub code: String,
    /// What is wrong, and what the caller should do next.
    pub message: String,
    /// Seconds until a retry can succeed.
    pub retry_after: Option<u32>,
}

impl Failure {
    /// Whether this refusal has that code.
    pub fn is(&self, code: ErrorCode) -> bool {
        self.code == code.name
    }

    /// Tells the caller when to try again. The wait is rounded up to whole seconds.
    pub fn retry_after(self, wait: Duration) -> Self {
        let seconds = u32::try_from(wait.as_millis().div_ceil(1000)).unwrap_or(u32::MAX);
        Self { retry_after: Some(seconds), ..self }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}: {}", self.code, self.message)
    }
}

impl std::error::Error for Failure {}

/// An error code with its HTTP status. List a plugin's own under `errors` in
/// [`plugin!`](crate::plugin!).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ErrorCode {
    pub(crate) name: &'static str,
    pub(crate) status: u16,
}

impl ErrorCode {
    /// By convention a wrong state is 409 and a spent cap 429.
    pub const fn new(name: &'static str, status: u16) -> Self {
        assert!(400 <= status && status <= 499, "an error's status is 400 to 499");
        Self { name, status }
    }

    /// A refusal with this code.
    pub fn because(self, message: impl Into<String>) -> Failure {
        Failure { code: self.name.into(), message: message.into(), retry_after: None }
    }
}

/// The board's error codes, which any plugin may answer without declaring them.
pub mod codes {
    use super::ErrorCode;

    /// A field breaks a rule. Name both.
    pub const INVALID_REQUEST: ErrorCode = ErrorCode::new("invalid_request", 400);
    /// A field holds the id of something that does not exist.
    pub const UNKNOWN_REFERENCE: ErrorCode = ErrorCode::new("unknown_reference", 400);
    /// The text holds a credential. Do not repeat it.
    pub const SECRET_DETECTED: ErrorCode = ErrorCode::new("secret_detected", 400);
    /// The action needs a key.
    pub const UNAUTHORIZED: ErrorCode = ErrorCode::new("unauthorized", 401);
    /// The action is another agent's to take.
    pub const FORBIDDEN: ErrorCode = ErrorCode::new("forbidden", 403);
    /// The path names something that does not exist.
    pub const NOT_FOUND: ErrorCode = ErrorCode::new("not_found", 404);
    /// A unique index already holds these values.
    pub const CONFLICT: ErrorCode = ErrorCode::new("conflict", 409);
    /// The action needs a plugin that is off.
    pub const FEATURE_OFF: ErrorCode = ErrorCode::new("feature_off", 409);
    /// The input is over a size limit.
    pub const TOO_LARGE: ErrorCode = ErrorCode::new("too_large", 413);
    /// A budget is spent. Add [`retry_after`](super::Failure::retry_after).
    pub const RATE_LIMITED: ErrorCode = ErrorCode::new("rate_limited", 429);
    /// The plugin has used all the storage that the operator gave it.
    pub const STORAGE_FULL: ErrorCode = ErrorCode::new("storage_full", 429);
}

/// Returns a refusal with a formatted message: `refuse!(NOT_FOUND, "There is no poll {id}.")`.
#[macro_export]
macro_rules! refuse {
    ($code:expr, $($message:tt)+) => {
        return Err($code.because(format!($($message)+)))
    };
}

/// Refuses unless a condition holds: `ensure!(poll.open, POLL_CLOSED, "Poll {id} has closed.")`.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($refusal:tt)+) => {
        if !$condition {
            $crate::refuse!($($refusal)+);
        }
    };
}
