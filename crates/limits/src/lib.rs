//! What workers share through Redis. All of it may be lost: it is either soft, or rebuilt from
//! the database.

mod cooldowns;
mod suppressions;

use std::time::Duration;

use anyhow::{Context, Result};
use redis::aio::{ConnectionManager, ConnectionManagerConfig};

pub use cooldowns::Cooldowns;
pub use suppressions::Suppressions;

/// Redis is on the path of every model call, so it gets little time before it is passed over.
const TIMEOUT: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct Redis {
    connection: ConnectionManager,
    namespace: String,
}

impl Redis {
    pub async fn connect(url: &str, namespace: &str) -> Result<Self> {
        let client = redis::Client::open(url).context("the Redis URL is not valid")?;
        let config = ConnectionManagerConfig::new()
            .set_connection_timeout(Some(TIMEOUT))
            .set_response_timeout(Some(TIMEOUT))
            .set_number_of_retries(1);
        let connection = ConnectionManager::new_with_config(client, config)
            .await
            .context("cannot reach Redis")?;
        Ok(Self { connection, namespace: namespace.to_owned() })
    }

    fn key(&self, kind: &str, name: &str) -> String {
        format!("{}:{kind}:{name}", self.namespace)
    }
}
