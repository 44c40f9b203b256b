//! Creating jobs, finding the ones that are due, and reading what they left.

use std::time::Duration;

use anyhow::Result;
use reticent_domain::admission::Urgency;
use reticent_domain::event::Event;
use reticent_domain::ids::{JobId, PullRef, RunId};
use reticent_domain::job::{Output, Progress, Role, Task};
use reticent_domain::outputs::Outputs;
use sqlx::{AnyConnection, query, query_as, query_scalar};

use crate::runs::Run;
use crate::{Store, from_json, from_optional_json, millis, now, to_json};

const MAX_SENT_AT_ONCE: i64 = 500;
/// With this many of its pull requests unread, a repository's further ones are bulk work.
const INTAKE_BACKLOG: i64 = 4;
pub(crate) const LANE_IS_FREE: &str = "NOT EXISTS (SELECT 1 FROM jobs AS other WHERE other.lane = jobs.lane AND other.state = 'running')";

pub struct JobStatus {
    pub task: Task,
    pub progress: Progress,
    pub is_running: bool,
}

impl Store {
    /// Records an event and creates its job, unless it has been seen before. Says which.
    pub async fn accept(&self, event: &Event) -> Result<bool> {
        let mut tx = self.pool.begin().await?;
        let recorded = query(
            "INSERT INTO deliveries (guid, received_at) VALUES ($1, $2) ON CONFLICT DO NOTHING",
        )
        .bind(&event.delivery)
        .bind(now())
        .execute(&mut *tx)
        .await?;
        let is_new = recorded.rows_affected() == 1;
        if is_new {
            match event.hint.clone().into() {
                // It reads every repository, so one is enough for any number of changes.
                survey @ Task::Survey { .. } => insert_once(&mut tx, &survey, now()).await?,
                task => insert(&mut tx, None, &task).await?,
            }
        }
        tx.commit().await?;
        Ok(is_new)
    }

    /// The due jobs that no message has announced within `resend_after`, now counted as announced.
    pub async fn take_unsent(&self, resend_after: Duration) -> Result<Vec<(JobId, Role)>> {
        let unsent = self.take_unsent_traced(resend_after).await?;
        Ok(unsent.into_iter().map(|(job, role, _)| (job, role)).collect())
    }

    /// As [`Self::take_unsent`], with the `traceparent` of each.
    pub async fn take_unsent_traced(
        &self,
        resend_after: Duration,
    ) -> Result<Vec<(JobId, Role, Option<String>)>> {
        let sql = format!(
            "UPDATE jobs SET sent_at = $1 WHERE id IN (
                 SELECT id FROM jobs WHERE state = 'ready' AND not_before <= $1 AND sent_at < $2
                    AND {LANE_IS_FREE} ORDER BY priority DESC, id LIMIT $3 {})
             RETURNING id, role, trace",
            self.skip_locked()
        );
        let now = now();
        let rows: Vec<(i64, String, Option<String>)> = query_as(sqlx::AssertSqlSafe(sql))
            .bind(now)
            .bind(now - millis(resend_after))
            .bind(MAX_SENT_AT_ONCE)
            .fetch_all(&self.pool)
            .await?;
        let role = |name: &str| {
            if name == Role::Publisher.name() { Role::Publisher } else { Role::Worker }
        };
        Ok(rows.into_iter().map(|(id, name, trace)| (JobId(id), role(&name), trace)).collect())
    }

    /// For a job whose message was not confirmed.
    pub async fn mark_unsent(&self, job: JobId) -> Result<()> {
        query("UPDATE jobs SET sent_at = 0 WHERE id = $1 AND state = 'ready'")
            .bind(job.0)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    pub async fn jobs(&self, run: RunId) -> Result<Vec<JobStatus>> {
        let rows: Vec<(String, String, String)> =
            query_as("SELECT task, progress, state FROM jobs WHERE run_id = $1 ORDER BY id")
                .bind(run.0)
                .fetch_all(&self.pool)
                .await?;
        let status = |(task, progress, state): &(String, String, String)| {
            Ok(JobStatus {
                task: from_json(task)?,
                progress: from_json(progress)?,
                is_running: state == "running",
            })
        };
        rows.iter().map(status).collect()
    }

    pub async fn output(&self, run: RunId, task: &Task) -> Result<Option<Output>> {
        let output = query_scalar("SELECT output FROM jobs WHERE run_id = $1 AND key = $2");
        let output = output.bind(run.0).bind(task.to_string()).fetch_optional(&self.pool).await?;
        from_optional_json(output.flatten())
    }

    /// One more `announce`, which for a run that has ended only looks for a check left running.
    pub async fn announce_again(&self, run: &Run, delay: Duration) -> Result<()> {
        let due = now() + millis(delay);
        let (db, key) = (&mut *self.pool.acquire().await?, format!("{}-{due}", Task::Announce));
        insert_at(db, Some(run), (&Task::Announce, key), due).await
    }

    /// Creates a job that belongs to no run, and is not due before `delay`.
    pub async fn schedule_in(&self, task: &Task, delay: Duration) -> Result<()> {
        insert_at(
            &mut *self.pool.acquire().await?,
            None,
            (task, task.to_string()),
            now() + millis(delay),
        )
        .await
    }

    pub async fn outputs(&self, run: RunId) -> Result<Outputs> {
        let rows: Vec<(String, String)> =
            query_as("SELECT task, output FROM jobs WHERE run_id = $1 AND output IS NOT NULL")
                .bind(run.0)
                .fetch_all(&self.pool)
                .await?;
        rows.iter().map(|(task, output)| Ok((from_json(task)?, from_json(output)?))).collect()
    }
}

/// Does nothing when the run has this task already.
pub(crate) async fn insert(db: &mut AnyConnection, run: Option<&Run>, task: &Task) -> Result<()> {
    insert_at(db, run, (task, task.to_string()), now()).await
}

/// Creates a job that belongs to no run, unless one like it is due by then.
pub(crate) async fn insert_once(
    db: &mut AnyConnection,
    task: &Task,
    not_before: i64,
) -> Result<()> {
    if !is_waiting(db, task, not_before).await? {
        insert_at(db, None, (task, task.to_string()), not_before).await?;
    }
    Ok(())
}

/// Whether such a job, of no run, is due by this time.
pub(crate) async fn is_waiting(db: &mut AnyConnection, task: &Task, by: i64) -> Result<bool> {
    let lane = lane(task, None);
    let sql = format!(
        "SELECT id FROM jobs WHERE state = 'ready' AND {} AND task = $1 AND not_before <= $2 LIMIT 1",
        if lane.is_some() { "lane = $3" } else { "lane IS NULL AND $3 = ''" }
    );
    let twin =
        query(sqlx::AssertSqlSafe(sql)).bind(to_json(task)).bind(by).bind(lane.unwrap_or_default());
    Ok(twin.fetch_optional(db).await?.is_some())
}

async fn insert_at(
    db: &mut AnyConnection,
    run: Option<&Run>,
    (task, key): (&Task, String),
    not_before: i64,
) -> Result<()> {
    let pull = run.and_then(|run| run.target.as_ref()).map(|target| &target.pull);
    let repo = task.repo().or(pull.map(|pull| &pull.repo));
    let (urgency, trace) = match run {
        Some(run) => (run.urgency, run.trace.clone()),
        None => (urgency(db, task).await? as i64, reticent_telemetry::trace::current()),
    };
    query(
        "INSERT INTO jobs (run_id, key, task, role, lane, priority, progress, not_before, created_at,
                           repo_id, installation, trace)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12) ON CONFLICT (run_id, key) DO NOTHING",
    )
    .bind(run.map(|run| run.id.0))
    .bind(key)
    .bind(to_json(task))
    .bind(task.role().name())
    .bind(lane(task, pull))
    .bind(task.priority() + urgency)
    .bind(to_json(&Progress::Pending))
    .bind(not_before)
    .bind(now())
    .bind(repo.map(|repo| repo.id))
    .bind(repo.and_then(|repo| repo.installation))
    .bind(trace)
    .execute(db)
    .await?;
    Ok(())
}

async fn urgency(db: &mut AnyConnection, task: &Task) -> Result<Urgency> {
    let Task::Intake { pull, asked: None, .. } = task else {
        return Ok(if task.is_asked_for() { Urgency::Asked } else { Urgency::Normal });
    };
    let unread: i64 = query_scalar(
        "SELECT COUNT(*) FROM (SELECT 1 FROM jobs WHERE state = 'ready' AND repo_id = $1
                                  AND key = 'intake' AND not_before <= $2 LIMIT $3) AS unread",
    )
    .bind(pull.repo.id)
    .bind(now())
    .bind(INTAKE_BACKLOG)
    .fetch_one(db)
    .await?;
    Ok(if unread < INTAKE_BACKLOG { Urgency::Normal } else { Urgency::Bulk })
}

/// `pull` is that of the job's run.
fn lane(task: &Task, pull: Option<&PullRef>) -> Option<String> {
    match (task, pull) {
        (Task::Intake { pull, .. }, _) => Some(format!("intake {pull}")),
        (Task::Respond { pull, .. }, _) => Some(format!("respond {pull}")),
        (Task::WaveThrough { repo, head, .. }, _) => Some(format!("publish {} {head}", repo.id)),
        (Task::Describe { pull: Some(pull), .. }, _) => Some(format!("describe {pull}")),
        (Task::Survey { installation }, _) => Some(format!("survey {installation}")),
        (Task::Redeliver, _) => Some(task.to_string()),
        // The plan reads the pull request's memory, so it must not overlap with a job that writes it.
        (Task::Sync { pull, .. } | Task::Amend { pull, .. }, _)
        | (Task::Plan | Task::Announce | Task::Publish, Some(pull)) => {
            Some(format!("publish {pull}"))
        }
        _ => None,
    }
}
