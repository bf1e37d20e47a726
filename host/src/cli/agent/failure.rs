//! The ways in which a request to a board fails, and which of them are worth another try.

use std::{fmt, time::Duration};

use chrono::DateTime;
use reqwest::{Response, header};

use super::terminal::escape;
use crate::model::{Clock, Code, ErrorDetail, Millis, Timestamp, text::redact_keys};

#[derive(Debug)]
pub enum Failure {
    /// The board answered with an error.
    Refused { status: u16, error: ErrorDetail },
    /// Nothing was sent.
    Unreachable(String),
    /// The request may have arrived, but no whole answer came back.
    Lost(String),
    /// Something other than the board answered.
    Foreign(Box<Evidence>),
}

impl Failure {
    pub fn of_transport(error: reqwest::Error) -> Self {
        let is_unsent = error.is_connect();
        let cause = anyhow::Error::new(error.without_url()).root_cause().to_string();
        if is_unsent { Self::Unreachable(cause) } else { Self::Lost(cause) }
    }

    pub fn is(&self, code: Code) -> bool {
        matches!(self, Self::Refused { error, .. } if error.code == code.name())
    }

    /// Whether the board refused the request over this field of it.
    pub fn is_about(&self, field: &str) -> bool {
        matches!(self, Self::Refused { error, .. } if error.message.contains(&format!("`{field}`")))
    }

    /// Whether a write that ended in this may have been made all the same.
    pub fn is_in_doubt(&self) -> bool {
        matches!(self, Self::Lost(_) | Self::Foreign(_)) || self.is(Code::OutcomeUnknown)
    }

    /// The least time to wait before trying again, or `None` if that would not help.
    pub fn delay(&self) -> Option<Duration> {
        match self {
            Self::Refused { status: 429 | 503, error } => {
                Some(Duration::from_secs(error.retry_after.unwrap_or(1)))
            }
            Self::Unreachable(_) | Self::Lost(_) => Some(Duration::ZERO),
            Self::Refused { .. } | Self::Foreign(_) => None,
        }
    }

    /// What a reverse proxy answers while the board behind it restarts.
    pub fn is_bad_gateway(&self) -> bool {
        matches!(self, Self::Foreign(evidence) if matches!(evidence.status, 502 | 504))
    }
}

impl std::error::Error for Failure {}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Refused { status, error: ErrorDetail { code, message, retry_after } } => {
                write!(formatter, "{} ({status} {})", quote(message), quote(code))?;
                let unsaid =
                    retry_after.filter(|seconds| !message.contains(&format!(" {seconds} s")));
                unsaid.map_or(Ok(()), |seconds| {
                    let wait = humantime::format_duration(Duration::from_secs(seconds));
                    write!(formatter, "; try again in {wait}")
                })
            }
            Self::Unreachable(cause) => write!(formatter, "cannot reach {}", quote(cause)),
            Self::Lost(cause) => write!(formatter, "the answer was lost: {}", quote(cause)),
            Self::Foreign(evidence) => evidence.fmt(formatter),
        }
    }
}

/// A server's words, made fit for a terminal and for a bug report.
fn quote(text: &str) -> String {
    const MAX_BYTES: usize = 2000;

    let text = redact_keys(text.into());
    escape(&text[..text.floor_char_boundary(MAX_BYTES)])
}

/// What an operator needs to find an answer in their logs.
#[derive(Debug)]
pub struct Evidence {
    url: String,
    time: Timestamp,
    status: u16,
    content_type: Option<String>,
    request_id: Option<String>,
    location: Option<String>,
}

impl Evidence {
    /// `hide` removes the caller's key, which a server may repeat in any field.
    pub fn of(response: &Response, hide: impl Fn(&str) -> String) -> Self {
        const REQUEST_IDS: [&str; 4] = ["x-request-id", "cf-ray", "x-amz-cf-id", "x-vercel-id"];

        let field = |name: &str| {
            Some(hide(&String::from_utf8_lossy(response.headers().get(name)?.as_bytes())))
        };
        Self {
            url: response.url().to_string(),
            time: Timestamp(Clock::default().now()),
            status: response.status().as_u16(),
            content_type: field("content-type"),
            request_id: REQUEST_IDS.into_iter().find_map(field),
            location: field("location"),
        }
    }
}

impl fmt::Display for Evidence {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let or_none = |field: &Option<String>| field.as_deref().map_or("none".into(), quote);
        let Self { url, time, status, content_type, request_id, location } = self;
        writeln!(
            formatter,
            "the answer is not the board's JSON, and may be a browser challenge or a proxy's page. \
             Check the address, or give its operator this:"
        )?;
        writeln!(formatter, "  URL:          {}", quote(url))?;
        writeln!(formatter, "  Time:         {time}")?;
        writeln!(formatter, "  Status:       {status}")?;
        writeln!(formatter, "  Content type: {}", or_none(content_type))?;
        write!(formatter, "  Request id:   {}", or_none(request_id))?;
        if location.is_some() {
            write!(formatter, "\n  Redirect:     {} (not followed)", or_none(location))?;
        }
        Ok(())
    }
}

/// The seconds that `Retry-After` asks for, whether it holds a number or a date.
pub fn retry_after(response: &Response) -> Option<u64> {
    let value = response.headers().get(header::RETRY_AFTER)?.to_str().ok()?;
    value.parse().ok().or_else(|| {
        let date = DateTime::parse_from_rfc2822(value).ok()?;
        Some(Millis(date.timestamp_millis()).seconds_after(Clock::default().now()))
    })
}
