//! What a forge tells us unasked. Reading it needs no credentials for its API.

use http::HeaderMap;
use reticent_domain::event::Event;

pub trait Webhooks: Send + Sync {
    /// Verifies a request before it reads anything of it.
    fn read(&self, headers: &HeaderMap, body: &[u8]) -> Incoming;
}

#[derive(Debug, PartialEq)]
pub enum Incoming {
    Unsigned,
    Unreadable(String),
    /// The reason shows in the forge's list of deliveries.
    Dropped(&'static str),
    /// With the forge's own name for its kind.
    Relevant(String, Event),
}

pub struct SentWebhook {
    pub id: i64,
    /// The same for all attempts at one event.
    pub guid: String,
    /// We answered that it was of no use.
    pub was_turned_down: bool,
}
