//! Pull requests, and what is remembered of them.

use std::time::Duration;

use anyhow::Result;
use reticent_domain::command::Depth;
use reticent_domain::ids::{PullRef, RepoName, RunId, Sha};
use reticent_domain::job::{Output, Task};
use reticent_domain::memory::Memory;
use sqlx::{AnyConnection, query, query_as, query_scalar};

use crate::claims::{self, Claim};
use crate::{Store, from_json, from_optional_json, jobs, millis, now, to_json};

/// Spreads the sweep's work out after downtime.
const MAX_SYNCS_AT_ONCE: i64 = 20;

pub(crate) struct PullRow {
    pub id: i64,
    pub generation: i64,
    pub is_paused: bool,
    pub is_synced: bool,
}

/// Creates the row if need be, and locks it.
pub(crate) async fn lock(db: &mut AnyConnection, pull: &PullRef) -> Result<PullRow> {
    let (id, generation, paused, synced_at): (i64, i64, i64, Option<i64>) = query_as(
        "INSERT INTO pulls (repo_id, number, reference, seen_at) VALUES ($1, $2, $3, $4)
         ON CONFLICT (repo_id, number) DO UPDATE SET reference = $3, seen_at = $4
         RETURNING id, generation, paused, synced_at",
    )
    .bind(pull.repo.id)
    .bind(pull.number)
    .bind(to_json(pull))
    .bind(now())
    .fetch_one(db)
    .await?;
    Ok(PullRow { id, generation, is_paused: paused != 0, is_synced: synced_at.is_some() })
}

impl Store {
    /// Ends a job that answered a person, and creates what follows from it, in one transaction.
    pub async fn finish_response(
        &self,
        claim: &Claim,
        pull: &PullRef,
        pause: Option<bool>,
        next: &[Task],
    ) -> Result<()> {
        let mut tx = self.pool.begin().await?;
        if !claims::end(&mut tx, claim, &Output::Done).await? {
            return Ok(());
        }
        let row = lock(&mut tx, pull).await?;
        let paused = i64::from(pause.unwrap_or(row.is_paused));
        query("UPDATE pulls SET paused = $1 WHERE id = $2")
            .bind(paused)
            .bind(row.id)
            .execute(&mut *tx)
            .await?;
        for task in next {
            jobs::insert(&mut tx, None, task).await?;
        }
        Ok(tx.commit().await?)
    }

    /// Ends a job for the check's re-run button, by asking for a review of each pull request at that commit.
    pub async fn rerun(&self, claim: &Claim, repo_id: i64, head: &Sha) -> Result<()> {
        let mut tx = self.pool.begin().await?;
        if claims::end(&mut tx, claim, &Output::Done).await? {
            let pulls: Vec<String> =
                query_scalar("SELECT reference FROM pulls WHERE repo_id = $1 AND head = $2")
                    .bind(repo_id)
                    .bind(head.as_str())
                    .fetch_all(&mut *tx)
                    .await?;
            for pull in pulls {
                jobs::insert(&mut tx, None, &Task::intake(from_json(&pull)?, Some(Depth::New)))
                    .await?;
            }
        }
        Ok(tx.commit().await?)
    }

    pub async fn memory(&self, pull: &PullRef) -> Result<Memory> {
        let json = query_scalar("SELECT memory FROM pulls WHERE repo_id = $1 AND number = $2")
            .bind(pull.repo.id)
            .bind(pull.number)
            .fetch_optional(&self.pool)
            .await?;
        Ok(from_optional_json(json.flatten())?.unwrap_or_default())
    }

    /// Changes whenever the memory does.
    pub async fn memory_version(&self, pull: &PullRef) -> Result<i64> {
        let version =
            query_scalar("SELECT memory_version FROM pulls WHERE repo_id = $1 AND number = $2")
                .bind(pull.repo.id)
                .bind(pull.number)
                .fetch_optional(&self.pool)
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
        let mut tx = self.pool.begin().await?;
        let row = lock(&mut tx, pull).await?;
        let saved = query(
            "UPDATE pulls SET memory_version = memory_version + CASE WHEN memory = $1 THEN 0 ELSE 1 END,
                              memory = $1, synced_at = $2
             WHERE id = $3 AND EXISTS (SELECT 1 FROM jobs
             WHERE id = $4 AND claims = $5 AND state = 'running')",
        )
        .bind(to_json(memory))
        .bind((is_open && memory.has_comments()).then(now))
        .bind(row.id)
        .bind(claim.job.0)
        .bind(claim.number)
        .execute(&mut *tx)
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
        .bind(now() - millis(interval))
        .bind(MAX_SYNCS_AT_ONCE)
        .fetch_all(&self.pool)
        .await?;
        for (id, synced_at, pull) in overdue {
            let mut tx = self.pool.begin().await?;
            let taken = query("UPDATE pulls SET synced_at = $1 WHERE id = $2 AND synced_at = $3")
                .bind(now())
                .bind(id)
                .bind(synced_at)
                .execute(&mut *tx)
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
        .bind(pull.repo.id)
        .bind(pull.number)
        .fetch_one(&self.pool)
        .await?;
        Ok(id.map(RunId))
    }

    /// A pull request's runs, oldest first.
    pub async fn runs_of(&self, repo: &RepoName, number: i64) -> Result<Vec<RunId>> {
        let rows: Vec<(i64, String)> = query_as(
            "SELECT runs.id, pulls.reference FROM runs
             JOIN pulls ON pulls.id = runs.pull_id WHERE pulls.number = $1 ORDER BY runs.id",
        )
        .bind(number)
        .fetch_all(&self.pool)
        .await?;
        let is_ours = |reference: &str| {
            from_json::<PullRef>(reference)
                .is_ok_and(|pull| pull.repo.name.as_str().eq_ignore_ascii_case(repo.as_str()))
        };
        Ok(rows
            .into_iter()
            .filter(|(_, reference)| is_ours(reference))
            .map(|(id, _)| RunId(id))
            .collect())
    }

    /// The runs whose id starts so, or that mention a finding with this id. `id` is hexadecimal.
    pub async fn runs_about(&self, id: &str) -> Result<Vec<RunId>> {
        let ids: Vec<i64> = query_scalar(
            "SELECT id FROM runs WHERE uid LIKE $1 OR report LIKE $2
             UNION SELECT run_id FROM jobs WHERE run_id IS NOT NULL AND output LIKE $2 ORDER BY 1",
        )
        .bind(format!("{id}%"))
        .bind(format!("%\"id\":\"{id}\"%"))
        .fetch_all(&self.pool)
        .await?;
        Ok(ids.into_iter().map(RunId).collect())
    }
}
