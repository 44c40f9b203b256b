//! Creating jobs, finding the ones that are due, and reading what they left.

use std::time::Duration;

use anyhow::Result;
use reticent_domain::event::Event;
use reticent_domain::ids::{JobId, RunId};
use reticent_domain::job::{Progress, Role, Task};
use reticent_domain::outputs::Outputs;
use sqlx::{AnyConnection, query, query_as};

use crate::runs::Run;
use crate::{Store, from_json, millis, now, to_json};

const MAX_SENT_AT_ONCE: i64 = 500;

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
            insert(&mut tx, None, &event.hint.clone().into()).await?;
        }
        tx.commit().await?;
        Ok(is_new)
    }

    /// The due jobs that no message has announced within `resend_after`, now counted as announced.
    pub async fn take_unsent(&self, resend_after: Duration) -> Result<Vec<(JobId, Role)>> {
        // Waiting for rows that others have locked could close a cycle of locks.
        let skip_locked = if self.is_postgres { "FOR UPDATE SKIP LOCKED" } else { "" };
        let sql = format!(
            "UPDATE jobs SET sent_at = $1 WHERE id IN (
                 SELECT id FROM jobs WHERE state = 'ready' AND not_before <= $1 AND sent_at < $2
                 ORDER BY priority DESC, id LIMIT $3 {skip_locked})
             RETURNING id, role"
        );
        let now = now();
        let rows: Vec<(i64, String)> = query_as(sqlx::AssertSqlSafe(sql))
            .bind(now)
            .bind(now - millis(resend_after))
            .bind(MAX_SENT_AT_ONCE)
            .fetch_all(&self.pool)
            .await?;
        let role = |name: &str| {
            if name == Role::Publisher.name() { Role::Publisher } else { Role::Worker }
        };
        Ok(rows.iter().map(|(id, name)| (JobId(*id), role(name))).collect())
    }

    /// For a job whose message was not confirmed, or came while its lane was busy.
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
    let pull = run.and_then(|run| run.target.as_ref()).map(|target| &target.pull);
    let lane = match (task, pull) {
        (Task::Intake { pull, .. }, _) => Some(format!("intake {pull}")),
        (Task::Respond { pull, .. }, _) => Some(format!("respond {pull}")),
        (Task::WaveThrough { repo, head, .. }, _) => Some(format!("publish {} {head}", repo.id)),
        // The plan reads the pull request's memory, so it must not overlap with a job that writes it.
        (Task::Sync { pull, .. }, _)
        | (Task::Plan | Task::Announce | Task::Publish, Some(pull)) => {
            Some(format!("publish {pull}"))
        }
        _ => None,
    };
    query(
        "INSERT INTO jobs (run_id, key, task, role, lane, priority, progress, not_before, created_at)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $8) ON CONFLICT (run_id, key) DO NOTHING",
    )
    .bind(run.map(|run| run.id.0))
    .bind(task.to_string())
    .bind(to_json(task))
    .bind(task.role().name())
    .bind(lane)
    .bind(task.priority())
    .bind(to_json(&Progress::Pending))
    .bind(now())
    .execute(db)
    .await?;
    Ok(())
}
