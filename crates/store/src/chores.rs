//! Work that comes round now and then, and that only one process should do.

use std::time::Duration;

use anyhow::{Context, Result};
use reticent_domain::job::Task;
use sqlx::{AnyConnection, query, query_scalar};

use crate::{Store, jobs, millis, now};

impl Store {
    /// True for one caller in each `interval`, the first of which starts with the first call.
    pub async fn is_due(&self, chore: &str, interval: Duration) -> Result<bool> {
        let now = now();
        let done_at = self.last_done(chore).await?;
        if done_at > now - millis(interval) {
            return Ok(false);
        }
        let taken = query("UPDATE chores SET done_at = $1 WHERE name = $2 AND done_at = $3")
            .bind(now)
            .bind(chore)
            .bind(done_at)
            .execute(&self.pool)
            .await?;
        Ok(taken.rows_affected() == 1)
    }

    /// In milliseconds since the epoch. A new chore counts as just done.
    pub(crate) async fn last_done(&self, chore: &str) -> Result<i64> {
        let known = query_scalar("SELECT done_at FROM chores WHERE name = $1").bind(chore);
        match known.fetch_optional(&self.pool).await? {
            Some(done_at) => Ok(done_at),
            None => lock(&mut *self.pool.acquire().await?, chore).await,
        }
    }

    /// Creates a job that belongs to no run, unless one like it is waiting.
    pub async fn schedule(&self, task: &Task) -> Result<()> {
        jobs::insert_once(&mut *self.pool.acquire().await?, task, now()).await
    }
}

/// Holds the chore's row until the transaction ends, and gives its time.
pub(crate) async fn lock(db: &mut AnyConnection, chore: &str) -> Result<i64> {
    let upsert = "INSERT INTO chores (name, done_at) VALUES ($1, $2)
                  ON CONFLICT (name) DO UPDATE SET done_at = chores.done_at RETURNING done_at";
    query_scalar(upsert)
        .bind(chore)
        .bind(now())
        .fetch_all(db)
        .await?
        .pop()
        .context("an upsert gave no row")
}
