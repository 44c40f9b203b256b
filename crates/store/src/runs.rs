//! Runs: how they start, are superseded, move on and end.

use anyhow::{Context, Result};
use reticent_domain::advance::advance;
use reticent_domain::breaker::{self, Halt, Health};
use reticent_domain::command::Depth;
use reticent_domain::describe::block;
use reticent_domain::event::PullTarget;
use reticent_domain::ids::RunId;
use reticent_domain::job::Task;
use reticent_domain::report::{Report, Status};
use serde::de::DeserializeOwned;
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, Row, query, query_as, query_scalar};

use crate::{Store, from_json, from_optional_json, jobs, now, to_json, trends};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunState {
    Running,
    Complete,
    Incomplete,
    Superseded,
}

#[derive(Clone, Debug)]
pub struct Run {
    pub id: RunId,
    pub uid: String,
    pub state: RunState,
    /// `None` for a change that is not on GitHub.
    pub target: Option<PullTarget>,
    pub halt: Option<Halt>,
    /// What a person asked for, if a person started it.
    pub asked: Option<Depth>,
    /// In milliseconds since the epoch.
    pub created_at: i64,
    pub(crate) stage: String,
    /// It ended without being posted.
    pub is_shadow: bool,
    pub(crate) urgency: i64,
    pub(crate) trace: Option<String>,
}

/// What [`read_run`] reads.
macro_rules! run_columns {
    () => {
        "uid, state, target, halt, asked, created_at, stage, shadow, urgency, trace"
    };
}

impl Run {
    pub fn short_uid(&self) -> &str {
        &self.uid[..12]
    }

    pub(crate) fn is_reviewing(&self) -> bool {
        self.stage == "reviewing"
    }
}

impl RunState {
    const ALL: [Self; 4] = [Self::Running, Self::Complete, Self::Incomplete, Self::Superseded];

    pub fn name(self) -> &'static str {
        ["running", "complete", "incomplete", "superseded"][self as usize]
    }
}

/// What to add to a run's record.
#[derive(Default)]
pub(crate) struct Tally {
    pub answered_passes: i64,
    pub failed_passes: i64,
    pub unusable_replies: i64,
    pub tokens: i64,
}

impl Store {
    /// Starts a run that no pull request's record owns.
    pub async fn start_run(&self, target: Option<&PullTarget>) -> Result<RunId> {
        let mut tx = self.pool.begin().await?;
        let run = insert(&mut tx, None, 0, target, None, 0).await?;
        query("UPDATE runs SET stage = 'reviewing' WHERE id = $1")
            .bind(run.0)
            .execute(&mut *tx)
            .await?;
        let started = tally(&mut tx, run, Tally::default()).await?;
        move_on(&mut tx, &started).await?;
        tx.commit().await?;
        Ok(run)
    }

    /// For a publisher that finds that the pull request has moved on, perhaps with no webhook.
    pub async fn supersede_and_look_again(&self, run: RunId) -> Result<()> {
        let mut tx = self.pool.begin().await?;
        let run = tally(&mut tx, run, Tally::default()).await?;
        if let (RunState::Running, Some(target)) = (run.state, &run.target) {
            supersede(&mut tx, &run).await?;
            jobs::insert(&mut tx, None, &Task::intake(target.pull.clone(), run.asked)).await?;
        }
        Ok(tx.commit().await?)
    }

    pub async fn end_run(&self, run: RunId, report: &Report) -> Result<()> {
        let state = if report.status == Status::Complete { "complete" } else { "incomplete" };
        let mut tx = self.pool.begin().await?;
        if end(&mut tx, run, state, Some(to_json(report))).await? {
            trends::count_review(&mut tx, run, report).await?;
        }
        Ok(tx.commit().await?)
    }

    /// Ends a run that was not posted, and so does not count as a review once the repository is live.
    pub async fn end_shadow_run(&self, run: RunId, report: &Report) -> Result<()> {
        query("UPDATE runs SET shadow = 1 WHERE id = $1").bind(run.0).execute(&self.pool).await?;
        self.end_run(run, report).await
    }

    pub async fn run(&self, id: RunId) -> Result<Run> {
        let row = query(concat!("SELECT ", run_columns!(), " FROM runs WHERE id = $1")).bind(id.0);
        read_run(id, &row.fetch_one(&self.pool).await?)
    }

    /// The report that was published.
    pub async fn report(&self, run: RunId) -> Result<Option<Report>> {
        from_optional_json(
            query_scalar("SELECT report FROM runs WHERE id = $1")
                .bind(run.0)
                .fetch_one(&self.pool)
                .await?,
        )
    }

    /// What the planner left for the passes.
    pub async fn brief<T: DeserializeOwned>(&self, run: RunId) -> Result<Option<T>> {
        from_optional_json(
            query_scalar("SELECT brief FROM runs WHERE id = $1")
                .bind(run.0)
                .fetch_one(&self.pool)
                .await?,
        )
    }
}

fn read_run(id: RunId, row: &AnyRow) -> Result<Run> {
    let state: String = row.try_get("state")?;
    let state = RunState::ALL.into_iter().find(|known| known.name() == state);
    Ok(Run {
        id,
        uid: row.try_get("uid")?,
        state: state.context("a run is in an unknown state")?,
        target: from_optional_json(row.try_get("target")?)?,
        halt: from_optional_json(row.try_get("halt")?)?,
        asked: from_optional_json(row.try_get("asked")?)?,
        created_at: row.try_get("created_at")?,
        stage: row.try_get("stage")?,
        is_shadow: row.try_get::<i64, _>("shadow")? != 0,
        urgency: row.try_get("urgency")?,
        trace: row.try_get("trace")?,
    })
}

/// The run waits to be admitted, at least until `not_before`.
pub(crate) async fn insert(
    db: &mut AnyConnection,
    pull_id: Option<i64>,
    generation: i64,
    target: Option<&PullTarget>,
    asked: Option<Depth>,
    not_before: i64,
) -> Result<RunId> {
    let repo = target.map(|target| &target.pull.repo);
    let id = query_scalar(
        "INSERT INTO runs (uid, pull_id, generation, target, asked, created_at, stage, not_before,
                           repo_id, installation, trace)
         VALUES ($1, $2, $3, $4, $5, $6, 'waiting', $7, $8, $9, $10) RETURNING id",
    )
    .bind(format!("{:032x}", fastrand::u128(..)))
    .bind(pull_id)
    .bind(generation)
    .bind(target.map(to_json))
    .bind(asked.as_ref().map(to_json))
    .bind(now())
    .bind(not_before)
    .bind(repo.map(|repo| repo.id))
    .bind(repo.and_then(|repo| repo.installation))
    .bind(reticent_telemetry::trace::current())
    .fetch_one(db)
    .await?;
    Ok(RunId(id))
}

/// Says whether it was still running.
pub(crate) async fn end(
    db: &mut AnyConnection,
    run: RunId,
    state: &str,
    report: Option<String>,
) -> Result<bool> {
    let ended = query("UPDATE runs SET state = $1, report = $2, ended_at = $3 WHERE id = $4 AND state = 'running'")
        .bind(state)
        .bind(report)
        .bind(now())
        .bind(run.0)
        .execute(db)
        .await?;
    Ok(ended.rows_affected() == 1)
}

/// Its publish job remains, to cancel the check, unless it never got far enough to have one.
pub(crate) async fn supersede(db: &mut AnyConnection, run: &Run) -> Result<()> {
    end(db, run.id, "superseded", None).await?;
    if run.stage == "waiting" {
        halt(db, run.id, Halt::Superseded).await
    } else {
        cut_short(db, run, Halt::Superseded).await
    }
}

/// Cancels the run's passes, and goes straight to publishing.
pub(crate) async fn cut_short(db: &mut AnyConnection, run: &Run, why: Halt) -> Result<()> {
    halt(db, run.id, why).await?;
    query(
        "UPDATE jobs SET state = 'cancelled', ended_at = $1
           WHERE run_id = $2 AND role = 'worker' AND state IN ('ready', 'running')",
    )
    .bind(now())
    .bind(run.id.0)
    .execute(&mut *db)
    .await?;
    publish(db, run).await
}

/// From here on the run takes up none of its repository's room.
async fn publish(db: &mut AnyConnection, run: &Run) -> Result<()> {
    query("UPDATE runs SET stage = 'publishing' WHERE id = $1")
        .bind(run.id.0)
        .execute(&mut *db)
        .await?;
    jobs::insert(db, Some(run), &Task::Publish).await
}

async fn halt(db: &mut AnyConnection, run: RunId, halt: Halt) -> Result<()> {
    query("UPDATE runs SET halt = $1 WHERE id = $2")
        .bind(to_json(&halt))
        .bind(run.0)
        .execute(db)
        .await?;
    Ok(())
}

/// Adds to a run's record, trips its breaker if need be, and holds its row lock from then on.
pub(crate) async fn tally(db: &mut AnyConnection, id: RunId, add: Tally) -> Result<Run> {
    let row = query(concat!(
        "UPDATE runs SET answered_passes = answered_passes + $1, failed_passes = failed_passes + $2,
                         unusable_replies = unusable_replies + $3, tokens = tokens + $4
         WHERE id = $5
         RETURNING answered_passes, failed_passes, unusable_replies, tokens, max_tokens, ",
run_columns!()))
    .bind(add.answered_passes)
    .bind(add.failed_passes)
    .bind(add.unusable_replies)
    .bind(add.tokens)
    .bind(id.0)
    .fetch_one(&mut *db)
    .await?;
    let mut run = read_run(id, &row)?;
    let count = |name: &str| row.try_get::<i64, _>(name).map(|count| count as u64);
    let health = Health {
        answered_passes: count("answered_passes")?,
        failed_passes: count("failed_passes")?,
        unusable_replies: count("unusable_replies")?,
        tokens: count("tokens")?,
    };
    let max_tokens: Option<i64> = row.try_get("max_tokens")?;
    if let (None, Some(reason)) =
        (run.halt, breaker::halt(health, max_tokens.map_or(u64::MAX, |max| max as u64)))
    {
        halt(db, id, reason).await?;
        run.halt = Some(reason);
    }
    Ok(run)
}

/// Creates the jobs that come next. The caller holds the run's row lock.
pub(crate) async fn move_on(db: &mut AnyConnection, run: &Run) -> Result<()> {
    if run.state != RunState::Running || !run.is_reviewing() {
        return Ok(());
    }
    let rows: Vec<(String, String)> = query_as("SELECT task, progress FROM jobs WHERE run_id = $1")
        .bind(run.id.0)
        .fetch_all(&mut *db)
        .await?;
    let jobs = rows.iter().map(|(task, progress)| Ok((from_json(task)?, from_json(progress)?)));
    for task in advance(run.halt.is_some(), &jobs.collect::<Result<Vec<_>>>()?) {
        match task {
            Task::Publish => publish(db, run).await?,
            task => jobs::insert(db, Some(run), &task).await?,
        }
    }
    Ok(())
}

/// A description follows the plan, and so waits for admission and passes the filters as reviews
/// do. One that is there already is kept up to date, whatever the settings say.
pub(crate) async fn describe_if_wanted(
    db: &mut AnyConnection,
    run: &Run,
    is_on: bool,
) -> Result<()> {
    let Some(target) = run.target.as_ref().filter(|target| is_on || block::is_in(&target.body))
    else {
        return Ok(());
    };
    // A review from the command line does nothing but review.
    let of_the_service =
        query("SELECT 1 FROM runs WHERE id = $1 AND pull_id IS NOT NULL").bind(run.id.0);
    if of_the_service.fetch_optional(&mut *db).await?.is_some() {
        jobs::insert_once(
            db,
            &Task::Describe { pull: Some(target.pull.clone()), asked_in: None },
            now(),
        )
        .await?;
    }
    Ok(())
}
