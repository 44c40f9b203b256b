//! A forge's failures, sorted by what the caller should do next.

use std::time::Duration;

pub type Result<T> = std::result::Result<T, Error>;

/// Each text says what the forge answered, and may be shown to people.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub enum Error {
    /// Or it is hidden from us, or the API lags behind its webhooks.
    NotFound(String),
    Unauthenticated(String),
    Forbidden(String),
    /// A comment cannot be put on its lines.
    BadAnchor(String),
    /// It objects to what was sent.
    Invalid(String),
    #[error("the API's rate limit is used up for {} seconds", .0.as_secs())]
    Throttled(Duration),
    /// A write may have happened all the same: read before writing again.
    Unknown(String),
}

impl Error {
    /// Whether the forge has answered, and said no.
    pub fn is_a_refusal(&self) -> bool {
        !matches!(self, Self::Throttled(_) | Self::Unknown(_))
    }
}
