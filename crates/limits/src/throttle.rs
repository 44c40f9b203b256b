//! Keeps calls within limits on requests, tokens and concurrency: first in this process, and then
//! for the whole fleet.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use reticent_domain::settings::{RateLimit, ServiceSettings};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::Instant;

use crate::Redis;
use crate::local::Local;
use crate::shared::{self, Slot};

/// Somebody else should have the worker's time for this long.
#[derive(Debug, PartialEq)]
pub struct Busy(pub Duration);

impl Busy {
    /// For when nobody can tell how long. The spread keeps jobs from coming back all at once.
    pub fn for_a_while() -> Self {
        Self(Duration::from_secs(fastrand::u64(15..45)))
    }
}

/// One call's request for room.
pub struct Admission<'a> {
    /// Each limit that the call is under, with its name.
    pub limits: &'a [(&'a str, RateLimit)],
    /// An estimate, which [`Permit::used`] corrects.
    pub tokens: u64,
    /// How long the caller would wait in place.
    pub patience: Duration,
    pub service: &'a ServiceSettings,
}

#[derive(Clone, Default)]
pub struct Throttle {
    redis: Option<Redis>,
    lanes: Arc<Mutex<HashMap<String, Arc<Lane>>>>,
}

struct Lane {
    /// The whole limit, which one process may use while the others are idle.
    own: Local,
    /// One worker's share, for when the others cannot be asked.
    cautious: Local,
    /// Tokens that earlier calls used beyond their estimates, which the next one pays for.
    debt: Mutex<u64>,
}

/// Holds a call's place among those in flight until it is dropped.
#[derive(Default)]
pub struct Permit {
    lanes: Vec<Arc<Lane>>,
    estimate: u64,
    local: Vec<OwnedSemaphorePermit>,
    shared: Vec<Slot>,
}

impl Permit {
    pub fn used(self, tokens: u64) {
        for lane in &self.lanes {
            *lane.debt.lock() += tokens.saturating_sub(self.estimate);
        }
    }
}

impl Throttle {
    pub fn new(redis: Option<Redis>) -> Self {
        Self { redis, lanes: Arc::default() }
    }

    /// Returns when the call may start.
    pub async fn wait(&self, turn: &Admission<'_>) -> Result<Permit, Busy> {
        let deadline = Instant::now() + turn.patience;
        let mut permit = Permit { estimate: turn.tokens, ..Permit::default() };
        let mut costs = Vec::new();
        for &(name, limit) in turn.limits {
            let lane = self.lane(name, limit, turn.service);
            let cost = turn.tokens + *lane.debt.lock();
            permit.local.extend(lane.own.wait(cost, deadline).await?);
            costs.push(cost);
            permit.lanes.push(lane);
        }
        if let Some(redis) = self.redis.as_ref().filter(|_| !turn.limits.is_empty()) {
            match shared::wait(redis, turn, &costs, deadline).await {
                Ok(slots) => permit.shared = slots?,
                Err(error) => {
                    crate::warn("cannot share a rate limit through Redis", &error);
                    for (lane, &cost) in permit.lanes.iter().zip(&costs) {
                        permit.local.extend(lane.cautious.wait(cost, deadline).await?);
                    }
                }
            }
        }
        for (lane, cost) in permit.lanes.iter().zip(costs) {
            let mut debt = lane.debt.lock();
            *debt = debt.saturating_sub(cost - turn.tokens);
        }
        Ok(permit)
    }

    fn lane(&self, name: &str, limit: RateLimit, service: &ServiceSettings) -> Arc<Lane> {
        let mut lanes = self.lanes.lock();
        let lane = lanes.entry(name.to_owned()).or_insert_with(|| {
            Arc::new(Lane {
                own: Local::new(limit, 1),
                cautious: Local::new(limit, service.expected_workers.get()),
                debt: Mutex::default(),
            })
        });
        lane.clone()
    }
}
