//! Holding a job: claiming it under a lease, and ending it or giving it back.
//!
//! Every write names the claim that it belongs to, and does nothing once that claim is over.

use std::time::Duration;

use anyhow::Result;
use reticent_domain::ids::{JobId, RunId};
use reticent_domain::job::{Output, Progress, Role, Task};
use serde::Serialize;
use sqlx::{AnyConnection, AssertSqlSafe, query, query_as};

use crate::jobs::LANE_IS_FREE;
use crate::runs::{self, Tally};
use crate::{Store, from_json, millis, now, to_json};

#[derive(Clone, Debug)]
pub struct Claim {
    pub job: JobId,
    pub run: Option<RunId>,
    pub task: Task,
    /// 1 for the job's first claim.
    pub number: i64,
    /// Earlier attempts that failed. Waiting for a rate limit is no failure.
    pub failures: u32,
    /// The `traceparent` of what caused the job.
    pub trace: Option<String>,
}

const TAKE: &str = "UPDATE jobs SET state = 'running', claims = claims + 1, lease_until = $1, started_at = $2 WHERE";
const CLAIM_COLUMNS: &str = "id, run_id, task, claims, failures, trace";

type ClaimRow = (i64, Option<i64>, String, i64, i64, Option<String>);

fn read_claim((job, run, task, number, failures, trace): ClaimRow) -> Result<Claim> {
    Ok(Claim {
        job: JobId(job),
        run: run.map(RunId),
        task: from_json(&task)?,
        number,
        failures: failures as u32,
        trace,
    })
}

impl Store {
    /// `None` when the job is taken, over, not yet due, or waiting for its lane.
    pub async fn claim(&self, job: JobId, lease: Duration) -> Result<Option<Claim>> {
        let sql = format!(
            "{TAKE} id = $3 AND state = 'ready' AND not_before <= $2 AND {LANE_IS_FREE}
             RETURNING {CLAIM_COLUMNS}"
        );
        let claimed = query_as(AssertSqlSafe(sql)).bind(now() + millis(lease)).bind(now());
        let claimed = claimed.bind(job.0).fetch_all(&self.pool).await;
        match claimed {
            // Another job took the lane at the same moment.
            Err(sqlx::Error::Database(error)) if error.is_unique_violation() => Ok(None),
            rows => rows?.pop().map(read_claim).transpose(),
        }
    }

    /// Claims the most urgent job that is due, for processes that have no broker.
    pub async fn claim_next(&self, role: Role, lease: Duration) -> Result<Option<Claim>> {
        self.claim_most_urgent(role, lease, 0, self.skip_locked()).await
    }

    /// Claims the most urgent job that a message has announced. A queue is first in, first out, so
    /// a message stands for one job of its role, and not for the job that it names.
    pub async fn claim_announced(&self, role: Role, lease: Duration) -> Result<Option<Claim>> {
        let mut claim = self.claim_most_urgent(role, lease, 1, self.skip_locked()).await?;
        if claim.is_none() && self.is_postgres {
            // A job that was passed over for a moment's lock would be left with no message.
            claim = self.claim_most_urgent(role, lease, 1, "FOR UPDATE").await?;
        }
        if claim.is_none() {
            // The message may have stood for a job whose lane is busy, which then needs another.
            let sql = format!(
                "UPDATE jobs SET sent_at = 0 WHERE id IN (
                     SELECT id FROM jobs WHERE state = 'ready' AND role = $1 AND sent_at > 0
                        AND lane IS NOT NULL {})",
                self.skip_locked()
            );
            query(AssertSqlSafe(sql)).bind(role.name()).execute(&self.pool).await?;
        }
        Ok(claim)
    }

    async fn claim_most_urgent(
        &self,
        role: Role,
        lease: Duration,
        sent_since: i64,
        locking: &str,
    ) -> Result<Option<Claim>> {
        loop {
            let sql = format!(
                "{TAKE} id = (
                     SELECT id FROM jobs WHERE state = 'ready' AND role = $3 AND not_before <= $2
                        AND sent_at >= $4 AND {LANE_IS_FREE} ORDER BY priority DESC, id LIMIT 1 {locking})
                 RETURNING {CLAIM_COLUMNS}"
            );
            let claimed = query_as(AssertSqlSafe(sql))
                .bind(now() + millis(lease))
                .bind(now())
                .bind(role.name())
                .bind(sent_since);
            match claimed.fetch_all(&self.pool).await {
                // Another job took the lane at the same moment.
                Err(sqlx::Error::Database(error)) if error.is_unique_violation() => {}
                rows => return rows?.pop().map(read_claim).transpose(),
            }
        }
    }

    /// Whether the claim still holds.
    pub async fn renew(&self, claim: &Claim, lease: Duration) -> Result<bool> {
        let renewed = query(
            "UPDATE jobs SET lease_until = $1 WHERE id = $2 AND claims = $3 AND state = 'running'",
        )
        .bind(now() + millis(lease))
        .bind(claim.job.0)
        .bind(claim.number)
        .execute(&self.pool)
        .await?;
        Ok(renewed.rows_affected() == 1)
    }

    /// The claims of processes that have gone silent.
    pub async fn expired_claims(&self) -> Result<Vec<Claim>> {
        let sql = format!(
            "SELECT {CLAIM_COLUMNS} FROM jobs WHERE state = 'running' AND lease_until < $1"
        );
        let rows = query_as(AssertSqlSafe(sql)).bind(now()).fetch_all(&self.pool).await?;
        rows.into_iter().map(read_claim).collect()
    }

    /// Gives the job back, to be claimed again after `delay`.
    pub async fn put_back(
        &self,
        claim: &Claim,
        delay: Duration,
        failure: Option<&str>,
    ) -> Result<()> {
        query(
            "UPDATE jobs SET state = 'ready', not_before = $1, sent_at = 0, failures = failures + $2,
                             last_error = COALESCE($3, last_error)
             WHERE id = $4 AND claims = $5 AND state = 'running'",
        )
        .bind(now() + millis(delay))
        .bind(i64::from(failure.is_some()))
        .bind(failure.map(|failure| failure.replace('\0', "")))
        .bind(claim.job.0)
        .bind(claim.number)
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    /// Lets the other lenses of a chunk start.
    pub async fn mark_warm(&self, claim: &Claim) -> Result<()> {
        let (Some(run), Task::Lens(focus)) = (claim.run, &claim.task) else { return Ok(()) };
        // Lenses are created one by one only until the chunk is warm, so most have nothing to tell.
        let sibling = query(
            "SELECT 1 FROM jobs WHERE run_id = $1 AND key LIKE $2 AND id <> $3 AND state IN ('ready', 'running', 'done') LIMIT 1",
        );
        let sibling = sibling.bind(run.0).bind(format!("lens-{}-%", focus.chunk)).bind(claim.job.0);
        if sibling.fetch_optional(&self.pool).await?.is_some() {
            return Ok(());
        }
        let mut tx = self.pool.begin().await?;
        let run = runs::tally(&mut tx, run, Tally::default()).await?;
        query("UPDATE jobs SET progress = $1 WHERE id = $2 AND claims = $3 AND state = 'running'")
            .bind(to_json(&Progress::Warm))
            .bind(claim.job.0)
            .bind(claim.number)
            .execute(&mut *tx)
            .await?;
        runs::move_on(&mut tx, &run).await?;
        Ok(tx.commit().await?)
    }

    /// Ends the job and creates its successors, in one transaction. Says whether the claim held.
    pub async fn finish(&self, claim: &Claim, output: &Output) -> Result<bool> {
        self.finish_with(claim, output, None).await
    }

    /// As [`Self::finish`], for the plan, which also leaves a brief for the passes.
    pub async fn finish_plan(
        &self,
        claim: &Claim,
        output: &Output,
        brief: &impl Serialize,
    ) -> Result<bool> {
        self.finish_with(claim, output, Some(to_json(brief))).await
    }

    async fn finish_with(
        &self,
        claim: &Claim,
        output: &Output,
        brief: Option<String>,
    ) -> Result<bool> {
        let mut tx = self.pool.begin().await?;
        let failed = output.progress() == Progress::Failed;
        let is_pass = claim.task.calls_a_model() && !matches!(output, Output::OutOfBudget(_));
        let tally = Tally {
            answered_passes: (is_pass && !failed).into(),
            failed_passes: (is_pass && failed).into(),
            ..Tally::default()
        };
        let run = match claim.run {
            Some(run) => Some(runs::tally(&mut tx, run, tally).await?),
            None => None,
        };
        if !end(&mut tx, claim, output).await? {
            return Ok(false);
        }
        if let Some(run) = run {
            if let Output::Planned(outline) = output {
                query("UPDATE runs SET brief = $1, max_tokens = $2 WHERE id = $3")
                    .bind(brief)
                    .bind(outline.settings.limits.max_run_tokens.get() as i64)
                    .bind(run.id.0)
                    .execute(&mut *tx)
                    .await?;
                runs::describe_if_wanted(&mut tx, &run, outline.settings.describe).await?;
            }
            // So that the next event for this commit starts the review again.
            if failed && claim.task == Task::Publish {
                runs::end(&mut tx, run.id, "incomplete", None).await?;
            }
            runs::move_on(&mut tx, &run).await?;
        }
        tx.commit().await?;
        Ok(true)
    }
}

/// Says whether the claim held.
pub(crate) async fn end(db: &mut AnyConnection, claim: &Claim, output: &Output) -> Result<bool> {
    let progress = output.progress();
    let ended = query(
        "UPDATE jobs SET state = $1, progress = $2, output = $3, ended_at = $4
         WHERE id = $5 AND claims = $6 AND state = 'running'",
    )
    .bind(match output {
        Output::Failed(_) | Output::Unavailable(_) => "failed",
        // Trying again would mend nothing.
        Output::Misconfigured(_) | Output::OutOfBudget(_) => "skipped",
        _ => "done",
    })
    .bind(to_json(&progress))
    .bind(to_json(output))
    .bind(now())
    .bind(claim.job.0)
    .bind(claim.number)
    .execute(db)
    .await?;
    Ok(ended.rows_affected() == 1)
}
