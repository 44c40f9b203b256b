//! The hourly quota, and the limits on creating content.

use axum::http::HeaderMap;

use super::state::{Exchange, State};

pub const QUOTA: usize = 5000;
const WRITES_PER_MINUTE: usize = 80;
const WRITES_PER_HOUR: usize = 500;
const HOUR: i64 = 3_600_000;

#[derive(Default)]
pub struct Limits {
    /// For loads that no installation could bear.
    pub are_off: bool,
    /// How far this GitHub's clock is ahead, in milliseconds.
    pub time_skipped: i64,
    /// The requests of this hour, over REST and over GraphQL.
    pub used: [usize; 2],
    /// When the hour ends, in milliseconds since the epoch.
    pub reset: i64,
    /// When each write was taken.
    pub writes: Vec<i64>,
    /// The requests that were refused for passing a limit.
    pub refusals: usize,
}

impl Exchange {
    pub fn is_write(&self) -> bool {
        (self.method != "GET" && self.path.starts_with("/repos/"))
            || self.request["query"].as_str().is_some_and(|query| query.starts_with("mutation"))
    }

    fn resource(&self) -> usize {
        usize::from(self.path == "/graphql")
    }
}

impl Limits {
    pub fn now(&self) -> i64 {
        jiff::Timestamp::now().as_millisecond() + self.time_skipped
    }

    /// The message and `retry-after` of a refusal.
    pub(super) fn admit(&mut self, exchange: &Exchange) -> Result<(), (&'static str, Option<u64>)> {
        let now = self.now();
        if self.are_off {
            self.writes.clear();
        }
        if now >= self.reset || self.are_off {
            (self.used, self.reset) = ([0; 2], now + HOUR);
        }
        let within = |span: i64| self.writes.iter().filter(|&&at| at > now - span).count();
        let refusal = if self.used[exchange.resource()] >= QUOTA {
            ("API rate limit exceeded for installation", None)
        } else if exchange.is_write()
            && (within(60_000) >= WRITES_PER_MINUTE || within(HOUR) >= WRITES_PER_HOUR)
        {
            ("You have exceeded a secondary rate limit.", Some(60))
        } else {
            self.writes.extend(exchange.is_write().then_some(now));
            return Ok(());
        };
        self.refusals += 1;
        Err(refusal)
    }
}

/// Counts the request, unless its answer has not changed, and gives the headers that say what is left.
pub fn charge(state: &mut State, exchange: &Exchange) -> HeaderMap {
    let limits = &mut state.limits;
    let used = &mut limits.used[exchange.resource()];
    *used += usize::from(exchange.status != 304);
    let headers = [
        ("limit", QUOTA.to_string()),
        ("used", used.to_string()),
        ("remaining", QUOTA.saturating_sub(*used).to_string()),
        ("reset", ((limits.reset - limits.time_skipped) / 1000 + 1).to_string()),
        ("resource", ["core", "graphql"][exchange.resource()].into()),
    ];
    let header = |(name, value): (&str, String)| {
        (format!("x-ratelimit-{name}").parse().unwrap(), value.parse().unwrap())
    };
    headers.into_iter().map(header).collect()
}
