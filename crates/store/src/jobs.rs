//! Creating jobs, finding the ones that are due, and reading what they left.

use std::time::Duration;

use anyhow::Result;
use reticent_domain::admission::Urgency;
use reticent_domain::event::Event;
use reticent_domain::ids::JobId;
use reticent_domain::job::{Role, Task};
use sqlx::AssertSqlSafe;

use crate::database::Connection;
use crate::runs::Run;
use crate::sql::Sql;
use crate::{Jobs, millis, to_json};

const MAX_SENT_AT_ONCE: i64 = 500;

pub(crate) const LANE_IS_FREE: &str = "NOT EXISTS (SELECT 1 FROM jobs AS other WHERE other.lane = jobs.lane AND other.state = 'running')";

impl Jobs {
    /// Records an event and creates its job, unless it has been seen before. Says which.
    pub async fn accept(&self, event: &Event) -> Result<bool> {
        let mut tx = self.db.begin().await?;
        let recorded = tx
            .execute(
                "INSERT INTO deliveries (guid, received_at) VALUES ($1, $2) ON CONFLICT DO NOTHING",
                &[&event.delivery, &self.db.now()],
            )
            .await?;
        let is_new = recorded == 1;
        if is_new {
            match event.hint.clone().into() {
                // It reads every repository, so one is enough for any number of changes.
                survey @ Task::Survey { .. } => {
                    insert_once(&mut tx, &survey, self.db.now()).await?
                }
                task => insert(&mut tx, None, &task).await?,
            }
        }
        tx.commit().await?;
        Ok(is_new)
    }

    /// The due jobs that no message has announced within `resend_after`, now counted as announced.
    /// With each is its `traceparent`.
    pub async fn take_unsent(
        &self,
        resend_after: Duration,
    ) -> Result<Vec<(JobId, Role, Option<String>)>> {
        let sql = format!(
            "UPDATE jobs SET sent_at = $1 WHERE id IN (
                 SELECT id FROM jobs WHERE state = 'ready' AND not_before <= $1 AND sent_at < $2
                    AND {LANE_IS_FREE} ORDER BY priority DESC, id LIMIT $3 {})
             RETURNING id, role, trace",
            self.db.skip_locked()
        );
        let now = self.db.now();
        let rows: Vec<(i64, String, Option<String>)> = self
            .db
            .rows(AssertSqlSafe(sql), &[&now, &(now - millis(resend_after)), &MAX_SENT_AT_ONCE])
            .await?;
        let role = |name: &str| {
            if name == Role::Publisher.name() { Role::Publisher } else { Role::Worker }
        };
        Ok(rows.into_iter().map(|(id, name, trace)| (JobId(id), role(&name), trace)).collect())
    }

    /// For a job whose message was not confirmed.
    pub async fn mark_unsent(&self, job: JobId) -> Result<()> {
        self.db
            .execute("UPDATE jobs SET sent_at = 0 WHERE id = $1 AND state = 'ready'", &[&job.0])
            .await?;
        Ok(())
    }

    /// One more `announce`, which for a run that has ended only looks for a check left running.
    pub async fn announce_again(&self, run: &Run, delay: Duration) -> Result<()> {
        let due = self.db.now() + millis(delay);
        let (db, key) = (&mut self.db.acquire().await?, format!("{}-{due}", Task::Announce));
        insert_at(db, Some(run), (&Task::Announce, key), due).await
    }

    /// Creates a job that belongs to no run, and is not due before `delay`.
    pub async fn schedule_in(&self, task: &Task, delay: Duration) -> Result<()> {
        insert_at(
            &mut self.db.acquire().await?,
            None,
            (task, task.to_string()),
            self.db.now() + millis(delay),
        )
        .await
    }

    /// Creates a job that belongs to no run, unless one like it is waiting.
    pub async fn schedule(&self, task: &Task) -> Result<()> {
        self.schedule_at(task, self.db.now()).await
    }

    /// As [`Self::schedule`], for a time in milliseconds since the epoch.
    pub async fn schedule_at(&self, task: &Task, time: i64) -> Result<()> {
        insert_once(&mut self.db.acquire().await?, task, time).await
    }
}

/// Does nothing when the run has this task already.
pub(crate) async fn insert(db: &mut Connection, run: Option<&Run>, task: &Task) -> Result<()> {
    insert_at(db, run, (task, task.to_string()), db.now()).await
}

/// Creates a job that belongs to no run, unless one like it is due by then.
pub(crate) async fn insert_once(db: &mut Connection, task: &Task, not_before: i64) -> Result<()> {
    if !is_waiting(db, task, not_before).await? {
        insert_at(db, None, (task, task.to_string()), not_before).await?;
    }
    Ok(())
}

/// Whether such a job, of no run, is due by this time.
pub(crate) async fn is_waiting(db: &mut Connection, task: &Task, by: i64) -> Result<bool> {
    let lane = task.lane(None);
    let sql = format!(
        "SELECT id FROM jobs WHERE state = 'ready' AND {} AND task = $1 AND not_before <= $2 LIMIT 1",
        if lane.is_some() { "lane = $3" } else { "lane IS NULL AND $3 = ''" }
    );
    db.exists(AssertSqlSafe(sql), &[&to_json(task), &by, &lane.unwrap_or_default()]).await
}

async fn insert_at(
    db: &mut Connection,
    run: Option<&Run>,
    (task, key): (&Task, String),
    not_before: i64,
) -> Result<()> {
    let pull = run.map(|run| &run.target.pull);
    let repo = task.repo().or(pull.map(|pull| &pull.repo));
    let (urgency, trace) = match run {
        Some(run) => (run.urgency, run.trace.clone()),
        None => (urgency(db, task).await? as i64, reticent_telemetry::trace::current()),
    };
    db.execute(
        "INSERT INTO jobs (run_id, key, task, role, lane, priority, not_before, created_at,
                           repo_id, installation, trace)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11) ON CONFLICT (run_id, key) DO NOTHING",
        &[
            &run.map(|run| run.id.0),
            &key,
            &to_json(task),
            &task.role().name(),
            &task.lane(pull),
            &(task.priority() + urgency),
            &not_before,
            &db.now(),
            &repo.map(|repo| repo.key()),
            &repo.and_then(|repo| repo.installation),
            &trace,
        ],
    )
    .await?;
    Ok(())
}

async fn urgency(db: &mut Connection, task: &Task) -> Result<Urgency> {
    let Task::Intake { pull, asked: None, .. } = task else {
        return Ok(Urgency::of(task, 0));
    };
    let unread: i64 = db
        .value(
            "SELECT COUNT(*) FROM (SELECT 1 FROM jobs WHERE state = 'ready' AND repo_id = $1
                                      AND key = 'intake' AND not_before <= $2 LIMIT $3) AS unread",
            &[&pull.repo, &db.now(), &Urgency::BACKLOG],
        )
        .await?;
    Ok(Urgency::of(task, unread))
}
