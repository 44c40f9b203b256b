//! Runs: how they start, are superseded, move on and end.

use anyhow::{Context, Result};
use reticent_domain::advance::advance;
use reticent_domain::breaker::{self, Halt, Health};
use reticent_domain::command::Depth;
use reticent_domain::event::PullTarget;
use reticent_domain::ids::RunId;
use reticent_domain::job::Task;
use reticent_domain::report::{Report, Status};
use serde::de::DeserializeOwned;
use sqlx::{AnyConnection, FromRow, Row, query, query_as, query_scalar};

use crate::{Store, from_json, from_optional_json, jobs, now, to_json};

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
}

impl Run {
    pub fn short_uid(&self) -> &str {
        &self.uid[..12]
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
        let run = insert(&mut tx, None, 0, target, None).await?;
        tx.commit().await?;
        Ok(run)
    }

    /// For a publisher that finds that the pull request has moved on, perhaps with no webhook.
    pub async fn supersede_and_look_again(&self, run: RunId) -> Result<()> {
        let mut tx = self.pool.begin().await?;
        let run = tally(&mut tx, run, Tally::default()).await?;
        if let (RunState::Running, Some(target)) = (run.state, &run.target) {
            supersede(&mut tx, &run).await?;
            jobs::insert(
                &mut tx,
                None,
                &Task::Intake { pull: target.pull.clone(), asked: run.asked },
            )
            .await?;
        }
        Ok(tx.commit().await?)
    }

    pub async fn end_run(&self, run: RunId, report: &Report) -> Result<()> {
        let state = if report.status == Status::Complete { "complete" } else { "incomplete" };
        end(&mut *self.pool.acquire().await?, run, state, Some(to_json(report))).await
    }

    pub async fn run(&self, id: RunId) -> Result<Run> {
        let row = query_as("SELECT uid, state, target, halt, asked FROM runs WHERE id = $1")
            .bind(id.0)
            .fetch_one(&self.pool)
            .await?;
        read_run(id, row)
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

type RunRow = (String, String, Option<String>, Option<String>, Option<String>);

fn read_run(id: RunId, (uid, state, target, halt, asked): RunRow) -> Result<Run> {
    let state = RunState::ALL
        .into_iter()
        .find(|known| known.name() == state)
        .context("a run is in an unknown state")?;
    Ok(Run {
        id,
        uid,
        state,
        target: from_optional_json(target)?,
        halt: from_optional_json(halt)?,
        asked: from_optional_json(asked)?,
    })
}

pub(crate) async fn insert(
    db: &mut AnyConnection,
    pull_id: Option<i64>,
    generation: i64,
    target: Option<&PullTarget>,
    asked: Option<Depth>,
) -> Result<RunId> {
    let uid = format!("{:032x}", fastrand::u128(..));
    let id = query_scalar(
        "INSERT INTO runs (uid, pull_id, generation, target, asked, created_at)
         VALUES ($1, $2, $3, $4, $5, $6) RETURNING id",
    )
    .bind(&uid)
    .bind(pull_id)
    .bind(generation)
    .bind(target.map(to_json))
    .bind(asked.as_ref().map(to_json))
    .bind(now())
    .fetch_one(&mut *db)
    .await?;
    let run = Run {
        id: RunId(id),
        uid,
        state: RunState::Running,
        target: target.cloned(),
        halt: None,
        asked,
    };
    move_on(db, &run).await?;
    Ok(run.id)
}

pub(crate) async fn end(
    db: &mut AnyConnection,
    run: RunId,
    state: &str,
    report: Option<String>,
) -> Result<()> {
    query("UPDATE runs SET state = $1, report = $2, ended_at = $3 WHERE id = $4 AND state = 'running'")
        .bind(state)
        .bind(report)
        .bind(now())
        .bind(run.0)
        .execute(db)
        .await?;
    Ok(())
}

/// Its publish job remains, to cancel the check.
pub(crate) async fn supersede(db: &mut AnyConnection, run: &Run) -> Result<()> {
    end(db, run.id, "superseded", None).await?;
    halt(db, run.id, Halt::Superseded).await?;
    query(
        "UPDATE jobs SET state = 'cancelled', ended_at = $1
           WHERE run_id = $2 AND role = 'worker' AND state IN ('ready', 'running')",
    )
    .bind(now())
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
    let row = query(
        "UPDATE runs SET answered_passes = answered_passes + $1, failed_passes = failed_passes + $2,
                         unusable_replies = unusable_replies + $3, tokens = tokens + $4
         WHERE id = $5
         RETURNING uid, state, target, halt, asked,
                   answered_passes, failed_passes, unusable_replies, tokens, max_tokens",
    )
    .bind(add.answered_passes)
    .bind(add.failed_passes)
    .bind(add.unusable_replies)
    .bind(add.tokens)
    .bind(id.0)
    .fetch_one(&mut *db)
    .await?;
    let mut run = read_run(id, RunRow::from_row(&row)?)?;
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
    if run.state != RunState::Running {
        return Ok(());
    }
    let rows: Vec<(String, String)> = query_as("SELECT task, progress FROM jobs WHERE run_id = $1")
        .bind(run.id.0)
        .fetch_all(&mut *db)
        .await?;
    let jobs = rows.iter().map(|(task, progress)| Ok((from_json(task)?, from_json(progress)?)));
    for task in advance(run.halt.is_some(), &jobs.collect::<Result<Vec<_>>>()?) {
        jobs::insert(db, Some(run), &task).await?;
    }
    Ok(())
}
