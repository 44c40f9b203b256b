//! Sorts GitHub's answers by what the caller should do next.

use std::fmt::Display;
use std::time::Duration;

use http::{HeaderMap, StatusCode};
use reticent_domain::text::{clip, one_line};
pub(crate) use reticent_forge::{Error, Result};
use serde_json::Value;

/// GitHub's advice for a secondary limit that names no wait.
const DEFAULT_WAIT: Duration = Duration::from_secs(60);
const MAX_WAIT_SECONDS: i64 = 3600;

pub(crate) fn unanswered(why: impl Display) -> Error {
    Error::Unknown(format!("GitHub did not answer properly: {why}"))
}

pub(crate) fn refused(status: u16, message: &str) -> Error {
    let text = format!("GitHub answered {status}: {message}");
    match status {
        401 => Error::Unauthenticated(text),
        403 => Error::Forbidden(text),
        404 => Error::NotFound(text),
        _ => Error::Invalid(text),
    }
}

/// For the metrics.
pub(crate) fn kind(error: &Error) -> &'static str {
    match error {
        Error::Throttled(_) => "rate_limited",
        Error::Unknown(_) => "unknown",
        _ => "refused",
    }
}

pub(crate) fn from_response(
    status: StatusCode,
    headers: &HeaderMap,
    body: &Value,
    now: i64,
) -> Error {
    let details = body.get("errors").map(|errors| format!(" {errors}")).unwrap_or_default();
    let message = format!("{}{details}", body["message"].as_str().unwrap_or_default());
    let says = |words: &str| message.to_lowercase().contains(words);
    let is_too_fast = says("submitted too quickly") || says(r#""code":"abuse""#);
    let is_internal = says("an internal error occurred");
    let message = clip(&one_line(&message), 300).into_owned();
    let number = |name: &str| headers.get(name)?.to_str().ok()?.parse::<i64>().ok();
    let reset = number("x-ratelimit-reset").filter(|_| number("x-ratelimit-remaining") == Some(0));
    let wait = number("retry-after").or(reset.map(|reset| reset - now));
    let wait = wait.map(|seconds| Duration::from_secs(seconds.clamp(1, MAX_WAIT_SECONDS) as u64));
    let limited = wait.is_some() || message.to_lowercase().contains("rate limit");
    let throttled = Error::Throttled(wait.unwrap_or(DEFAULT_WAIT));
    match status.as_u16() {
        429 => throttled,
        200 | 403 | 422 if is_too_fast => throttled,
        // Also seen under throttling, and never the fault of what was sent.
        422 if is_internal => unanswered(format!("422 {message}")),
        // GraphQL reports its errors with 200.
        200 | 403 if limited => throttled,
        200 if matches!(
            body["errors"][0]["type"].as_str(),
            Some("FORBIDDEN" | "NOT_FOUND" | "INSUFFICIENT_SCOPES")
        ) =>
        {
            refused(403, &message)
        }
        status @ 400..500 => refused(status, &message),
        status => unanswered(format!("{status} {message}")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn error(status: u16, headers: &[(&'static str, &str)], message: &str) -> Error {
        let headers = headers
            .iter()
            .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
            .collect();
        from_response(status.try_into().unwrap(), &headers, &json!({"message": message}), 1000)
    }

    #[test]
    fn a_403_is_a_rate_limit_only_when_it_says_so() {
        let wait = |seconds| Error::Throttled(Duration::from_secs(seconds));
        assert_eq!(error(403, &[("retry-after", "7")], ""), wait(7));
        assert_eq!(
            error(403, &[("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "1030")], ""),
            wait(30)
        );
        assert_eq!(error(403, &[], "You have exceeded a secondary rate limit"), wait(60));
        let quota_left = [("x-ratelimit-remaining", "9"), ("x-ratelimit-reset", "1030")];
        assert!(matches!(error(403, &quota_left, "Resource not accessible"), Error::Forbidden(_)));
    }
}
