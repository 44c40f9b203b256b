//! What is waiting, and what has been given up.

use std::time::Duration;

use anyhow::Result;
use reticent_domain::ids::{JobId, PullRef};
use reticent_domain::job::{Output, Role, Task};

use crate::pauses::{self, Actor};
use crate::sql::Sql;
use crate::{Jobs, from_json, from_optional_json, jobs};

pub struct Backlog {
    pub due: i64,
    /// Waiting for a retry, a rate limit or a budget.
    pub delayed: i64,
    pub running: i64,
    /// How long the oldest due job has been due.
    pub age: Duration,
}

/// A job that failed for the last time, and whose pull request has had no run since.
pub struct DeadJob {
    pub id: JobId,
    pub task: Task,
    /// The pull request of its run.
    pub pull: Option<PullRef>,
    pub reason: String,
    /// In milliseconds since the epoch.
    pub ended_at: i64,
}

impl DeadJob {
    pub fn subject(&self) -> String {
        self.pull
            .as_ref()
            .map_or(self.task.subject(), |pull| format!("{}#{}", pull.repo.name, pull.number))
    }
}

macro_rules! from_dead_jobs {
    ($columns:literal, $ending:literal) => {
        concat!(
            "SELECT ",
            $columns,
            " FROM jobs LEFT JOIN runs ON runs.id = run_id LEFT JOIN pulls ON pulls.id = pull_id
              WHERE jobs.state = 'failed' AND retried = 0
                AND (run_id IS NULL OR runs.generation = pulls.generation) ",
            $ending
        )
    };
}

impl Jobs {
    pub async fn backlog(&self, role: Role) -> Result<Backlog> {
        let now = self.db.now();
        let (ready, due, oldest, running): (i64, i64, i64, i64) = self.db.row(
            "SELECT COUNT(*), COUNT(CASE WHEN not_before <= $2 THEN 1 END), COALESCE(MIN(not_before), $2),
                    (SELECT COUNT(*) FROM jobs WHERE state = 'running' AND role = $1)
             FROM jobs WHERE state = 'ready' AND role = $1",
            &[&role.name(), &now],
        )
        .await?;
        let age = Duration::from_millis((now - oldest).max(0) as u64);
        Ok(Backlog { due, delayed: ready - due, running, age })
    }

    /// The repositories with runs that have not been admitted, and how many, the longest line first.
    pub async fn waiting_runs(&self) -> Result<Vec<(String, i64)>> {
        let lines = "SELECT name, COUNT(*) FROM runs JOIN repositories ON repositories.id = repo_id
                     WHERE state = 'running' AND stage = 'waiting' GROUP BY name ORDER BY 2 DESC, 1";
        self.db.rows(lines, &[]).await
    }

    pub async fn count_dead_jobs(&self) -> Result<i64> {
        self.db.value(from_dead_jobs!("COUNT(*)", ""), &[]).await
    }

    pub async fn newest_dead_jobs(&self, limit: u32) -> Result<Vec<DeadJob>> {
        let rows = self
            .db
            .rows(
                from_dead_jobs!(
                    "jobs.id, task, reference, output, jobs.ended_at",
                    "ORDER BY jobs.id DESC LIMIT $1"
                ),
                &[&limit],
            )
            .await?;
        let read = |(id, task, pull, output, ended_at): (_, String, _, String, _)| {
            let reason = from_json::<Output>(&output)?.failure().unwrap_or_default().to_owned();
            let (task, pull) = (from_json(&task)?, from_optional_json(pull)?);
            Ok(DeadJob { id: JobId(id), task, pull, reason, ended_at })
        };
        rows.into_iter().map(read).collect()
    }

    /// A job of a run is not repeated itself: its pull request's newest head gets a new run, which
    /// reviews what is still unreviewed.
    pub async fn retry(&self, dead: &[DeadJob], actor: &Actor) -> Result<()> {
        let mut tx = self.db.begin().await?;
        for job in dead {
            tx.execute("UPDATE jobs SET retried = 1 WHERE id = $1", &[&job.id.0]).await?;
            let task = job.pull.clone().map_or(job.task.clone(), |pull| Task::intake(pull, None));
            jobs::insert_once(&mut tx, &task, self.db.now()).await?;
        }
        let ids: Vec<_> = dead.iter().map(|job| job.id.0.to_string()).collect();
        pauses::audit(&mut tx, actor, &format!("retry jobs {}", ids.join(", "))).await?;
        tx.commit().await
    }
}
