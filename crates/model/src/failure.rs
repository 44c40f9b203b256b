//! What kind of failure a failed call is, and so whether it is tried again and paid for.

use std::time::Duration;

use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use reticent_domain::text::root_cause;
use serde_json::Value;

const MAX_RETRY_AFTER: Duration = Duration::from_secs(3600);
/// A 429 with one of these is about money, and waiting will not mend it.
const BILLING_CODES: &[&str] =
    &["insufficient_quota", "billing_not_active", "enforced_spend_limit_reached"];

#[derive(Debug, thiserror::Error)]
pub enum CallError {
    /// Worth another try, after the wait that the provider named, if it did.
    #[error("{0}")]
    Transient(String, Option<Duration>),
    /// As worth another try, but the provider may have done the work.
    #[error("{0}")]
    Interrupted(String),
    #[error("{0}")]
    Rejected(String),
    #[error("{0}")]
    Unpaid(String),
    #[error("it did not answer in time")]
    TimedOut,
    /// A success, with a body that is not the protocol's.
    #[error("it answered in another protocol")]
    Garbled,
}

pub fn broken_connection(error: reqwest::Error) -> CallError {
    if error.is_builder() {
        return CallError::Rejected("its key holds characters that no header can".into());
    }
    if error.is_timeout() && !error.is_connect() {
        return CallError::TimedOut;
    }
    let (never_arrived, why) = (error.is_connect(), root_cause(&error.without_url()));
    if never_arrived { CallError::Transient(why, None) } else { CallError::Interrupted(why) }
}

pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

pub fn error_message(body: &str) -> String {
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    // Gemini wraps its error in a list.
    let json = json.get(0).unwrap_or(&json);
    let places = [&json["error"]["message"], &json["message"], &json["error"]];
    places.into_iter().find_map(Value::as_str).unwrap_or(body).to_owned()
}

pub fn is_about_money(error: &str) -> bool {
    BILLING_CODES.iter().any(|code| error.contains(code))
}

/// `usual_wait` is for a 429 that names none.
pub fn classify(
    status: StatusCode,
    headers: &HeaderMap,
    body: &str,
    message: String,
    usual_wait: Duration,
) -> CallError {
    if is_about_money(body) {
        return CallError::Unpaid(message);
    }
    let retry = match header(headers, "x-should-retry") {
        Some(advice) => advice == "true",
        None => matches!(status.as_u16(), 408 | 409 | 429 | 500..),
    };
    if !retry {
        return CallError::Rejected(message);
    }
    let seconds = header(headers, "retry-after").and_then(|seconds| seconds.parse().ok());
    let wait = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    match (status.as_u16(), wait) {
        (429, None) => CallError::Transient(message, Some(usual_wait)),
        // A gateway gave up on the provider, which may have gone on working.
        (504 | 524, None) => CallError::Interrupted(message),
        _ => CallError::Transient(message, wait.map(|wait| wait.min(MAX_RETRY_AFTER))),
    }
}
