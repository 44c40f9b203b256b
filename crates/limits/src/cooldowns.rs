//! Waits that a provider asked for. When one worker is told to slow down, they all do.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::Redis;

/// Only ever lengthens a wait.
const EXTEND: &str = "if redis.call('PTTL', KEYS[1]) < tonumber(ARGV[1]) then \
    redis.call('SET', KEYS[1], '', 'PX', ARGV[1]) end";

/// Each process also keeps the waits that it was told itself, which hold while Redis is away.
#[derive(Default)]
pub struct Cooldowns {
    own: Mutex<HashMap<String, Instant>>,
    redis: Option<Redis>,
}

impl Cooldowns {
    pub fn new(redis: Option<Redis>) -> Self {
        Self { own: Mutex::default(), redis }
    }

    pub async fn start(&self, key: &str, wait: Duration) {
        {
            let mut own = self.own.lock().expect("no panic while locked");
            let until = Instant::now() + wait;
            own.entry(key.to_owned())
                .and_modify(|known| *known = until.max(*known))
                .or_insert(until);
        }
        let Some(redis) = &self.redis else { return };
        let mut command = redis::cmd("EVAL");
        command
            .arg(EXTEND)
            .arg(1)
            .arg(redis.key("cooldown", key))
            .arg(wait.as_millis().max(1) as u64);
        if let Err(error) = command.exec_async(&mut redis.connection.clone()).await {
            tracing::warn!(%error, "cannot share a wait through Redis");
        }
    }

    pub async fn remaining(&self, key: &str) -> Duration {
        let until = self.own.lock().expect("no panic while locked").get(key).copied();
        let own =
            until.map_or(Duration::ZERO, |until| until.saturating_duration_since(Instant::now()));
        let Some(redis) = &self.redis else { return own };
        match redis::cmd("PTTL")
            .arg(redis.key("cooldown", key))
            .query_async::<i64>(&mut redis.connection.clone())
            .await
        {
            Ok(milliseconds) => own.max(Duration::from_millis(milliseconds.max(0) as u64)),
            Err(error) => {
                tracing::warn!(%error, "cannot read the shared waits from Redis");
                own
            }
        }
    }
}
