//! Each installation's recent writes to GitHub, and the waits that GitHub has asked for.

use std::time::Duration;

use anyhow::{Context, Result};
use reticent_domain::ids::JobId;
use reticent_domain::pacing::{self, HOUR_SPAN, Log, Purpose, Write};
use reticent_domain::settings::GitHubSettings;

use crate::database::Connection;
use crate::sql::Sql;
use crate::{WriteLog, millis};

impl WriteLog {
    /// Counts a write that is about to be made, or says how long it must wait.
    pub async fn take_write(
        &self,
        installation: i64,
        repo_id: i64,
        limits: &GitHubSettings,
    ) -> Result<Option<Duration>> {
        let mut tx = self.db.begin().await?;
        let blocked = time_until(block(&mut tx, installation, 0).await?, self.db.now());
        let log = Log {
            writes: &recent(&mut tx, installation, limits).await?,
            limits,
            now: self.db.now(),
        };
        let wait = blocked.max(log.wait_to_write());
        if wait.is_none() {
            tx.execute(
                "INSERT INTO github_writes (installation, repo_id, written_at) VALUES ($1, $2, $3)",
                &[&installation, &repo_id, &log.now],
            )
            .await?;
        }
        tx.commit().await?;
        Ok(wait)
    }

    /// How long a job should wait before it starts to write.
    pub async fn wait_to_begin_writing(
        &self,
        job: JobId,
        (installation, repo_id): (i64, i64),
        purpose: Purpose,
        limits: &GitHubSettings,
    ) -> Result<Option<Duration>> {
        let mut db = self.db.acquire().await?;
        let log = Log {
            writes: &recent(&mut db, installation, limits).await?,
            limits,
            now: self.db.now(),
        };
        if log.wait_to_begin(repo_id, purpose, 0).is_none() {
            return Ok(None);
        }
        let ahead: i64 = db
            .value(
                "SELECT COUNT(*) FROM jobs WHERE state = 'ready' AND role = 'publisher'
                   AND installation = $1 AND key IN ('publish', 'wave-through') AND id < $2",
                &[&installation, &job.0],
            )
            .await?;
        Ok(log.wait_to_begin(repo_id, purpose, ahead as usize))
    }

    /// Only ever lengthens the wait.
    pub async fn block_installation(&self, installation: i64, wait: Duration) -> Result<()> {
        block(&mut self.db.acquire().await?, installation, self.db.now() + millis(wait))
            .await
            .map(drop)
    }

    pub async fn blocked_for(&self, installation: i64) -> Result<Option<Duration>> {
        Ok(self
            .db
            .optional_value(
                "SELECT blocked_until FROM installations WHERE id = $1",
                &[&installation],
            )
            .await?
            .and_then(|time| time_until(time, self.db.now())))
    }

    /// The installations that have written in the last hour, and how often, the busiest first.
    pub async fn recent_writes(&self) -> Result<Vec<(i64, i64)>> {
        let counts = "SELECT installation, COUNT(*) FROM github_writes WHERE written_at > $1
                      GROUP BY installation ORDER BY 2 DESC";
        self.db.rows(counts, &[&(self.db.now() - HOUR_SPAN)]).await
    }
}

fn time_until(time: i64, now: i64) -> Option<Duration> {
    u64::try_from(time - now).ok().map(Duration::from_millis)
}

/// Locks the installation's row, and gives the time until which it is blocked.
async fn block(db: &mut Connection, installation: i64, until: i64) -> Result<i64> {
    let upsert = "INSERT INTO installations AS old (id, blocked_until) VALUES ($1, $2) ON CONFLICT (id)
         DO UPDATE SET blocked_until = CASE WHEN old.blocked_until > $2 THEN old.blocked_until ELSE $2 END
         RETURNING blocked_until";
    db.values(upsert, &[&installation, &until]).await?.pop().context("an upsert gave no row")
}

/// The writes that count against a limit.
async fn recent(
    db: &mut Connection,
    installation: i64,
    limits: &GitHubSettings,
) -> Result<Vec<Write>> {
    let Some(span) = pacing::span(limits) else { return Ok(Vec::new()) };
    let rows = db
        .rows(
            "SELECT written_at, repo_id FROM github_writes
             WHERE installation = $1 AND written_at > $2 ORDER BY written_at",
            &[&installation, &(db.now() - span)],
        )
        .await?;
    Ok(rows.into_iter().map(|(at, repository)| Write { at, repository }).collect())
}
