//! Holding a job: claiming it under a lease, and ending it or giving it back.
//!
//! Every write names the claim that it belongs to, and does nothing once that claim is over.

use std::time::Duration;

use anyhow::{Context, Result};
use reticent_domain::identity::digest;
use reticent_domain::ids::{JobId, RunId};
use reticent_domain::job::{Outline, Output, Role, Task};
use serde::Serialize;
use sqlx::{AssertSqlSafe, FromRow};

use crate::database::Connection;
use crate::jobs::LANE_IS_FREE;
use crate::sql::{Sql, cells, statement};
use crate::{Jobs, from_json, millis, to_json};
use crate::{jobs, rows, runs};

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

impl Jobs {
    /// For a process that has just ended a job of this run, and so has its code at hand.
    pub async fn claim_next_of(
        &self,
        run: RunId,
        role: Role,
        lease: Duration,
    ) -> Result<Option<Claim>> {
        self.claim_most_urgent(role, lease, ("run_id =", run.0), self.db.skip_locked()).await
    }

    /// Claims the most urgent job that is due, for processes that have no broker.
    pub async fn claim_next(&self, role: Role, lease: Duration) -> Result<Option<Claim>> {
        self.claim_most_urgent(role, lease, ("sent_at >=", 0), self.db.skip_locked()).await
    }

    /// Claims the most urgent job that a message has announced. A queue is first in, first out, so
    /// a message stands for one job of its role, and not for the job that it names.
    pub async fn claim_announced(&self, role: Role, lease: Duration) -> Result<Option<Claim>> {
        let mut claim =
            self.claim_most_urgent(role, lease, ("sent_at >", 0), self.db.skip_locked()).await?;
        if claim.is_none() && self.db.is_postgres {
            // A job that was passed over for a moment's lock would be left with no message.
            claim = self.claim_most_urgent(role, lease, ("sent_at >", 0), "FOR UPDATE").await?;
        }
        if claim.is_none() {
            // The message may have stood for a job whose lane is busy, which then needs another.
            let sql = format!(
                "UPDATE jobs SET sent_at = 0 WHERE id IN (
                     SELECT id FROM jobs WHERE state = 'ready' AND role = $1 AND sent_at > 0
                        AND lane IS NOT NULL {})",
                self.db.skip_locked()
            );
            self.db.execute(AssertSqlSafe(sql), &[&role.name()]).await?;
        }
        Ok(claim)
    }

    async fn claim_most_urgent(
        &self,
        role: Role,
        lease: Duration,
        (condition, value): (&str, i64),
        locking: &str,
    ) -> Result<Option<Claim>> {
        loop {
            let sql = format!(
                "{TAKE} id = (
                     SELECT id FROM jobs WHERE state = 'ready' AND role = $3 AND not_before <= $2
                        AND {condition} $4 AND {LANE_IS_FREE} ORDER BY priority DESC, id LIMIT 1 {locking})
                 RETURNING {CLAIM_COLUMNS}"
            );
            let now = self.db.now();
            let claimed = statement(
                AssertSqlSafe(sql),
                &[&(now + millis(lease)), &now, &role.name(), &value],
            );
            match claimed.try_map(|row| ClaimRow::from_row(&row)).fetch_all(&self.db.pool).await {
                // Another job took the lane at the same moment.
                Err(sqlx::Error::Database(error)) if error.is_unique_violation() => {}
                rows => return rows?.pop().map(read_claim).transpose(),
            }
        }
    }

    /// Whether the claim still holds.
    pub async fn renew(&self, claim: &Claim, lease: Duration) -> Result<bool> {
        let renewed = self.db.execute(
            "UPDATE jobs SET lease_until = $1 WHERE id = $2 AND claims = $3 AND state = 'running'",
            &[&(self.db.now() + millis(lease)), &claim.job.0, &claim.number],
        )
        .await?;
        Ok(renewed == 1)
    }

    /// The claims of processes that have gone silent.
    pub async fn expired_claims(&self) -> Result<Vec<Claim>> {
        let sql = format!(
            "SELECT {CLAIM_COLUMNS} FROM jobs WHERE state = 'running' AND lease_until < $1"
        );
        let rows = self.db.rows(AssertSqlSafe(sql), &[&self.db.now()]).await?;
        rows.into_iter().map(read_claim).collect()
    }

    /// Gives the job back, to be claimed again after `delay`.
    pub async fn put_back(
        &self,
        claim: &Claim,
        delay: Duration,
        failure: Option<&str>,
    ) -> Result<()> {
        self.db.execute(
            "UPDATE jobs SET state = 'ready', not_before = $1, sent_at = 0, failures = failures + $2,
                             last_error = COALESCE($3, last_error)
             WHERE id = $4 AND claims = $5 AND state = 'running'",
            &[
                &(self.db.now() + millis(delay)),
                &i64::from(failure.is_some()),
                &failure.map(|failure| failure.replace('\0', "")),
                &claim.job.0,
                &claim.number,
            ],
        )
        .await?;
        Ok(())
    }

    /// Ends the job and creates its successors, in one transaction. Says whether the claim held.
    pub async fn finish(&self, claim: &Claim, output: &Output) -> Result<bool> {
        let mut tx = self.db.begin().await?;
        let run = match claim.run {
            Some(run) => Some(runs::lock(&mut tx, run).await?),
            None => None,
        };
        if !end(&mut tx, claim, output).await? {
            return Ok(false);
        }
        if let Some(run) = run {
            // So that the next event for this commit starts the review again.
            if output.failure().is_some() && claim.task == Task::Publish {
                runs::end(&mut tx, run.id, "incomplete", None).await?;
            }
            runs::move_on(&mut tx, &run).await?;
        }
        tx.commit().await?;
        Ok(true)
    }

    /// As [`Self::finish`], for the plan, which leaves a brief for the passes. `beside` is a job
    /// that follows the plan and belongs to no run.
    pub async fn finish_plan(
        &self,
        claim: &Claim,
        outline: Outline,
        (brief, prompts): (&impl Serialize, &impl Serialize),
        beside: Option<Task>,
    ) -> Result<()> {
        let (lens_jobs, max_tokens) =
            (outline.lens_jobs(), outline.settings.limits.max_run_tokens.get());
        let (output, prompts) = (Output::Planned(outline.into()), to_json(prompts));
        let hash = digest([prompts.as_str()]);
        let mut tx = self.db.begin().await?;
        let mut run = runs::lock(&mut tx, claim.run.context("the plan has no run")?).await?;
        if !end(&mut tx, claim, &output).await? {
            return Ok(());
        }
        let row = cells(&[&hash, &prompts]);
        rows::insert(&mut tx, "prompts", "ON CONFLICT DO NOTHING", [row]).await?;
        let update = "UPDATE runs SET brief = $1, prompts = $2, max_tokens = $3, lens_jobs = $4
                      WHERE id = $5";
        tx.execute(update, &[&to_json(brief), &hash, &max_tokens, &(lens_jobs as i64), &run.id])
            .await?;
        runs::mention(&mut tx, run.id, output.mentions()).await?;
        if let Some(task) = beside {
            jobs::insert_once(&mut tx, &task, self.db.now()).await?;
        }
        run.position.lens_jobs = lens_jobs;
        runs::move_on(&mut tx, &run).await?;
        tx.commit().await
    }
}

/// Says whether the claim held.
pub(crate) async fn end(db: &mut Connection, claim: &Claim, output: &Output) -> Result<bool> {
    let ended = db
        .execute(
            "UPDATE jobs SET state = $1, output = $2, ended_at = $3
             WHERE id = $4 AND claims = $5 AND state = 'running'",
            &[&output.state(), &to_json(output), &db.now(), &claim.job.0, &claim.number],
        )
        .await?;
    Ok(ended == 1)
}
