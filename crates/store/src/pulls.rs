//! Pull requests, and what is remembered of them.

use std::time::Duration;

use anyhow::Result;
use reticent_domain::command::Depth;
use reticent_domain::ids::{PullRef, RunId, Sha};
use reticent_domain::job::{Output, Task};
use reticent_domain::memory::Memory;
use sqlx::{query, query_as, query_scalar};

use crate::claims::{self, Claim};
use crate::database::Connection;
use crate::{Pulls, from_json, from_optional_json, jobs, millis, to_json};

/// Spreads the sweep's work out after downtime.
const MAX_SYNCS_AT_ONCE: i64 = 20;

pub(crate) struct PullRow {
    pub id: i64,
    pub generation: i64,
    pub is_paused: bool,
    pub is_synced: bool,
}

/// Creates the row if need be, and locks it.
pub(crate) async fn lock(db: &mut Connection, pull: &PullRef) -> Result<PullRow> {
    let (id, generation, paused, synced_at): (i64, i64, i64, Option<i64>) = query_as(
        "INSERT INTO pulls (repo_id, number, reference, seen_at) VALUES ($1, $2, $3, $4)
         ON CONFLICT (repo_id, number) DO UPDATE SET reference = $3, seen_at = $4
         RETURNING id, generation, paused, synced_at",
    )
    .bind(pull.repo.key())
    .bind(pull.number)
    .bind(to_json(pull))
    .bind(db.now())
    .fetch_one(db.sql())
    .await?;
    Ok(PullRow { id, generation, is_paused: paused != 0, is_synced: synced_at.is_some() })
}

impl Pulls {
    /// Ends a job that answered a person, and creates what follows from it, in one transaction.
    pub async fn finish_response(
        &self,
        claim: &Claim,
        pull: &PullRef,
        pause: Option<bool>,
        next: &[Task],
    ) -> Result<()> {
        let mut tx = self.db.begin().await?;
        if !claims::end(&mut tx, claim, &Output::Done).await? {
            return Ok(());
        }
        let row = lock(&mut tx, pull).await?;
        let paused = i64::from(pause.unwrap_or(row.is_paused));
        query("UPDATE pulls SET paused = $1 WHERE id = $2")
            .bind(paused)
            .bind(row.id)
            .execute(tx.sql())
            .await?;
        for task in next {
            jobs::insert(&mut tx, None, task).await?;
        }
        tx.commit().await
    }

    /// Ends a job for the check's re-run button, by asking for a review of each pull request at that commit.
    pub async fn rerun(&self, claim: &Claim, repo_id: i64, head: &Sha) -> Result<()> {
        let mut tx = self.db.begin().await?;
        if claims::end(&mut tx, claim, &Output::Done).await? {
            let pulls: Vec<String> =
                query_scalar("SELECT reference FROM pulls WHERE repo_id = $1 AND head = $2")
                    .bind(repo_id)
                    .bind(head.as_str())
                    .fetch_all(tx.sql())
                    .await?;
            for pull in pulls {
                jobs::insert(&mut tx, None, &Task::intake(from_json(&pull)?, Some(Depth::New)))
                    .await?;
            }
        }
        tx.commit().await
    }

    pub async fn memory(&self, pull: &PullRef) -> Result<Memory> {
        let json = query_scalar("SELECT memory FROM pulls WHERE repo_id = $1 AND number = $2")
            .bind(pull.repo.key())
            .bind(pull.number)
            .fetch_optional(&self.db.pool)
            .await?;
        Ok(from_optional_json(json.flatten())?.unwrap_or_default())
    }

    /// Changes whenever the memory does.
    pub async fn memory_version(&self, pull: &PullRef) -> Result<i64> {
        let version =
            query_scalar("SELECT memory_version FROM pulls WHERE repo_id = $1 AND number = $2")
                .bind(pull.repo.key())
                .bind(pull.number)
                .fetch_optional(&self.db.pool)
                .await?;
        Ok(version.unwrap_or(0))
    }

    /// Says whether the claim still holds. If it does not, another job may have saved since.
    pub async fn save_memory(
        &self,
        claim: &Claim,
        pull: &PullRef,
        memory: &Memory,
        is_open: bool,
    ) -> Result<bool> {
        let mut tx = self.db.begin().await?;
        let row = lock(&mut tx, pull).await?;
        let saved = query(
            "UPDATE pulls SET memory_version = memory_version + CASE WHEN memory = $1 THEN 0 ELSE 1 END,
                              memory = $1, synced_at = $2
             WHERE id = $3 AND EXISTS (SELECT 1 FROM jobs
             WHERE id = $4 AND claims = $5 AND state = 'running')",
        )
        .bind(to_json(memory))
        .bind((is_open && memory.has_comments()).then(|| self.db.now()))
        .bind(row.id)
        .bind(claim.job.0)
        .bind(claim.number)
        .execute(tx.sql())
        .await?;
        // Otherwise nothing is kept, not even a row for a repository that has just been purged.
        let holds = saved.rows_affected() == 1;
        if holds {
            tx.commit().await?;
        }
        Ok(holds)
    }

    /// Creates a job for open pull requests whose reactions have not been read for `interval`.
    pub async fn sync_overdue(&self, interval: Duration) -> Result<()> {
        let overdue: Vec<(i64, i64, String)> = query_as(
            "SELECT id, synced_at, reference FROM pulls
             WHERE synced_at < $1 ORDER BY synced_at LIMIT $2",
        )
        .bind(self.db.now() - millis(interval))
        .bind(MAX_SYNCS_AT_ONCE)
        .fetch_all(&self.db.pool)
        .await?;
        for (id, synced_at, pull) in overdue {
            let mut tx = self.db.begin().await?;
            let taken = query("UPDATE pulls SET synced_at = $1 WHERE id = $2 AND synced_at = $3")
                .bind(self.db.now())
                .bind(id)
                .bind(synced_at)
                .execute(tx.sql())
                .await?;
            let sync = Task::Sync { pull: from_json(&pull)?, answer: None };
            // One that waits for GitHub's quota must not gather a queue behind it.
            if taken.rows_affected() == 1 && !jobs::is_waiting(&mut tx, &sync, i64::MAX).await? {
                jobs::insert(&mut tx, None, &sync).await?;
            }
            tx.commit().await?;
        }
        Ok(())
    }

    /// The newest run that got as far as a plan.
    pub async fn latest_planned_run(&self, pull: &PullRef) -> Result<Option<RunId>> {
        let id: Option<i64> = query_scalar(
            "SELECT MAX(runs.id) FROM runs JOIN pulls ON pulls.id = runs.pull_id
             WHERE pulls.repo_id = $1 AND pulls.number = $2 AND runs.brief IS NOT NULL",
        )
        .bind(pull.repo.key())
        .bind(pull.number)
        .fetch_one(&self.db.pool)
        .await?;
        Ok(id.map(RunId))
    }
}
