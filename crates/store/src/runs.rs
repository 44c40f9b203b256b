//! Runs: how they start, are superseded, move on and end.

use anyhow::{Context, Result};
use reticent_domain::advance::{Position, advance};
use reticent_domain::breaker::{self, Halt, Health};
use reticent_domain::command::Reach;
use reticent_domain::event::PullTarget;
use reticent_domain::finding;
use reticent_domain::ids::RunId;
use reticent_domain::job::Task;
use reticent_domain::outputs::Outputs;
use reticent_domain::report::{Report, Status};
use reticent_domain::usage::{Tokens, Usage};
use serde::de::DeserializeOwned;
use sqlx::Row;
use sqlx::any::AnyRow;

use crate::database::Connection;
use crate::sql::{Sql, cells, statement};
use crate::{Runs, from_json, from_optional_json, jobs, rows, to_json, trends};

const NANOS: f64 = 1e9;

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
    pub target: PullTarget,
    pub halt: Option<Halt>,
    /// What a person asked for, if a person started it.
    pub asked: Option<Reach>,
    /// In milliseconds since the epoch.
    pub created_at: i64,
    pub(crate) stage: String,
    /// It ended without being posted.
    pub is_shadow: bool,
    pub(crate) position: Position,
    pub(crate) urgency: i64,
    pub(crate) trace: Option<String>,
}

/// What [`read_run`] reads.
macro_rules! run_columns {
    () => {
        "uid, state, target, halt, asked, created_at, stage, shadow, urgency, trace, lens_jobs, answered_passes"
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

impl Runs {
    /// For a publisher that finds that the pull request has moved on, perhaps with no webhook.
    pub async fn supersede_and_look_again(&self, run: RunId) -> Result<()> {
        let mut tx = self.db.begin().await?;
        let run = lock(&mut tx, run).await?;
        if run.state == RunState::Running {
            supersede(&mut tx, &run).await?;
            jobs::insert(&mut tx, None, &Task::intake(run.target.pull.clone(), run.asked)).await?;
        }
        tx.commit().await
    }

    pub async fn end_run(&self, run: RunId, report: &Report) -> Result<()> {
        let state = if report.status == Status::Complete { "complete" } else { "incomplete" };
        let mut tx = self.db.begin().await?;
        if end(&mut tx, run, state, Some(to_json(report))).await? {
            trends::count_review(&mut tx, run, report).await?;
            mention(&mut tx, run, finding::ids(&report.findings, &report.dropped)).await?;
        }
        tx.commit().await
    }

    /// Ends a run that was not posted, and so does not count as a review once the repository is live.
    pub async fn end_shadow_run(&self, run: RunId, report: &Report) -> Result<()> {
        self.db.execute("UPDATE runs SET shadow = 1 WHERE id = $1", &[&run]).await?;
        self.end_run(run, report).await
    }

    pub async fn run(&self, id: RunId) -> Result<Run> {
        let row = statement(concat!("SELECT ", run_columns!(), " FROM runs WHERE id = $1"), &[&id]);
        read_run(id, &row.fetch_one(&self.db.pool).await?)
    }

    /// The report that was published.
    pub async fn report(&self, run: RunId) -> Result<Option<Report>> {
        from_optional_json(self.db.value("SELECT report FROM runs WHERE id = $1", &[&run]).await?)
    }

    /// What the planner left for the passes, and its prompts unless it holds them itself.
    pub async fn brief<Brief: DeserializeOwned, Prompts: DeserializeOwned>(
        &self,
        run: RunId,
    ) -> Result<Option<(Brief, Option<Prompts>)>> {
        let (brief, prompts) = self.db.row(
            "SELECT brief, texts FROM runs LEFT JOIN prompts ON hash = runs.prompts WHERE id = $1",
            &[&run],
        )
        .await?;
        Ok(from_optional_json(brief)?.zip(Some(from_optional_json(prompts)?)))
    }

    pub async fn usage(&self, run: RunId) -> Result<Usage> {
        let rows: Vec<(i64, i64, i64, i64, Option<i64>)> = self.db.rows(
            "SELECT input_tokens, cache_read_tokens, cache_write_tokens, output_tokens, nanodollars
             FROM calls WHERE run_id = $1",
            &[&run],
        )
        .await?;
        let mut total = Usage::default();
        for (input, read, written, output, nanodollars) in rows {
            let tokens = Tokens {
                input_tokens: input as u64,
                cache_read_tokens: read as u64,
                cache_write_tokens: written as u64,
                output_tokens: output as u64,
            };
            total +=
                Usage { calls: 1, tokens, cost_usd: nanodollars.map(|nanos| nanos as f64 / NANOS) };
        }
        Ok(total.rounded())
    }

    pub async fn outputs(&self, run: RunId) -> Result<Outputs> {
        let select =
            "SELECT 'pass', pass, output FROM passes WHERE run_id = $1 AND output IS NOT NULL
            UNION ALL SELECT 'job', task, output FROM jobs WHERE run_id = $1 AND output IS NOT NULL
                AND (key = 'plan' OR (role = 'worker' AND state = 'failed'))";
        let rows: Vec<(String, String, String)> = self.db.rows(select, &[&run]).await?;
        let mut outputs = Outputs::default();
        for (kind, name, output) in rows {
            let output = from_json(&output)?;
            match kind.as_str() {
                "pass" => drop(outputs.passes.insert(from_json(&name)?, output)),
                _ if from_json::<Task>(&name)? == Task::Plan => outputs.plan = Some(output),
                _ => outputs.interruption = Some(output),
            }
        }
        Ok(outputs)
    }
}

fn read_run(id: RunId, row: &AnyRow) -> Result<Run> {
    let state: String = row.try_get("state")?;
    let state = RunState::ALL.into_iter().find(|known| known.name() == state);
    let halt: Option<Halt> = from_optional_json(row.try_get("halt")?)?;
    let position = Position {
        lens_jobs: row.try_get::<i64, _>("lens_jobs")? as usize,
        has_an_answer: row.try_get::<i64, _>("answered_passes")? > 0,
        is_halted: halt.is_some(),
    };
    Ok(Run {
        id,
        position,
        uid: row.try_get("uid")?,
        state: state.context("a run is in an unknown state")?,
        target: from_json(&row.try_get::<String, _>("target")?)?,
        halt,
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
    db: &mut Connection,
    pull_id: i64,
    generation: i64,
    target: &PullTarget,
    asked: Option<Reach>,
    not_before: i64,
) -> Result<RunId> {
    let repo = &target.pull.repo;
    let id = db.value(
        "INSERT INTO runs (uid, pull_id, generation, target, asked, created_at, stage, not_before,
                           repo_id, installation, trace)
         VALUES ($1, $2, $3, $4, $5, $6, 'waiting', $7, $8, $9, $10) RETURNING id",
        &[
            &format!("{:032x}", fastrand::u128(..)),
            &pull_id,
            &generation,
            &to_json(target),
            &asked.as_ref().map(to_json),
            &db.now(),
            &not_before,
            &repo,
            &repo.installation,
            &reticent_telemetry::trace::current(),
        ],
    )
    .await?;
    Ok(RunId(id))
}

/// Says whether it was still running.
pub(crate) async fn end(
    db: &mut Connection,
    run: RunId,
    state: &str,
    report: Option<String>,
) -> Result<bool> {
    let ended = db.execute(
        "UPDATE runs SET state = $1, report = $2, ended_at = $3 WHERE id = $4 AND state = 'running'",
        &[&state, &report, &db.now(), &run],
    )
    .await?;
    Ok(ended == 1)
}

/// Its publish job remains, to cancel the check, unless it never got far enough to have one.
pub(crate) async fn supersede(db: &mut Connection, run: &Run) -> Result<()> {
    end(db, run.id, "superseded", None).await?;
    if run.stage == "waiting" {
        halt(db, run.id, Halt::Superseded).await
    } else {
        cut_short(db, run, Halt::Superseded).await
    }
}

/// Cancels the run's passes, and goes straight to publishing.
pub(crate) async fn cut_short(db: &mut Connection, run: &Run, why: Halt) -> Result<()> {
    halt(db, run.id, why).await?;
    db.execute(
        "UPDATE jobs SET state = 'cancelled', ended_at = $1
           WHERE run_id = $2 AND role = 'worker' AND state IN ('ready', 'running')",
        &[&db.now(), &run.id],
    )
    .await?;
    publish(db, run).await
}

/// From here on the run takes up none of its repository's room.
async fn publish(db: &mut Connection, run: &Run) -> Result<()> {
    db.execute("UPDATE runs SET stage = 'publishing' WHERE id = $1", &[&run.id]).await?;
    jobs::insert(db, Some(run), &Task::Publish).await
}

async fn halt(db: &mut Connection, run: RunId, halt: Halt) -> Result<()> {
    db.execute("UPDATE runs SET halt = $1 WHERE id = $2", &[&to_json(&halt), &run]).await?;
    Ok(())
}

pub(crate) async fn mention(db: &mut Connection, run: RunId, findings: Vec<&String>) -> Result<()> {
    let rows = findings.into_iter().map(|id| cells(&[id, &run]));
    rows::insert(db, "mentions", "ON CONFLICT DO NOTHING", rows).await
}

/// Holds the run's row until the transaction ends.
pub(crate) async fn lock(db: &mut Connection, id: RunId) -> Result<Run> {
    tally(db, id, Health::default()).await
}

/// Adds to a run's record, trips its breaker if need be, and holds its row lock from then on.
pub(crate) async fn tally(db: &mut Connection, id: RunId, add: Health) -> Result<Run> {
    let sql = concat!(
        "UPDATE runs SET answered_passes = answered_passes + $1, failed_passes = failed_passes + $2,
                         unusable_replies = unusable_replies + $3, tokens = tokens + $4
         WHERE id = $5
         RETURNING failed_passes, unusable_replies, tokens, max_tokens, ",
        run_columns!()
    );
    let row = statement(
        sql,
        &[&add.answered_passes, &add.failed_passes, &add.unusable_replies, &add.tokens, &id],
    )
    .fetch_one(db.sql())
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
        (run.halt, run.position.is_halted) = (Some(reason), true);
    }
    Ok(run)
}

/// Creates the jobs that come next, and says whether there are any. The caller holds the run's row lock.
pub(crate) async fn move_on(db: &mut Connection, run: &Run) -> Result<bool> {
    if run.state != RunState::Running || !run.is_reviewing() {
        return Ok(false);
    }
    let rows: Vec<(String, String)> =
        db.rows("SELECT task, state FROM jobs WHERE run_id = $1", &[&run.id]).await?;
    let jobs = rows.iter().map(|(task, state)| {
        Ok((from_json(task)?, !matches!(state.as_str(), "ready" | "running")))
    });
    let next = advance(run.position, &jobs.collect::<Result<Vec<_>>>()?);
    for task in &next {
        match task {
            Task::Publish => publish(db, run).await?,
            task => jobs::insert(db, Some(run), task).await?,
        }
    }
    Ok(!next.is_empty())
}
