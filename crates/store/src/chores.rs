//! Work that comes round now and then, and that only one process should do.

use std::time::Duration;

use anyhow::{Context, Result};

use crate::database::Connection;
use crate::sql::Sql;
use crate::{Chores, millis};

impl Chores {
    /// True for one caller in each `interval`, the first of which starts with the first call.
    pub async fn is_due(&self, chore: &str, interval: Duration) -> Result<bool> {
        let now = self.db.now();
        let done_at = self.last_done(chore).await?;
        if done_at > now - millis(interval) {
            return Ok(false);
        }
        let taken = self
            .db
            .execute(
                "UPDATE chores SET done_at = $1 WHERE name = $2 AND done_at = $3",
                &[&now, &chore, &done_at],
            )
            .await?;
        Ok(taken == 1)
    }

    /// In milliseconds since the epoch. A new chore counts as just done.
    pub(crate) async fn last_done(&self, chore: &str) -> Result<i64> {
        match self
            .db
            .optional_value("SELECT done_at FROM chores WHERE name = $1", &[&chore])
            .await?
        {
            Some(done_at) => Ok(done_at),
            None => lock(&mut self.db.acquire().await?, chore).await,
        }
    }
}

/// Holds the chore's row until the transaction ends, and gives its time.
pub(crate) async fn lock(db: &mut Connection, chore: &str) -> Result<i64> {
    let upsert = "INSERT INTO chores (name, done_at) VALUES ($1, $2)
                  ON CONFLICT (name) DO UPDATE SET done_at = chores.done_at RETURNING done_at";
    db.values(upsert, &[&chore, &db.now()]).await?.pop().context("an upsert gave no row")
}
