//! Lets waiting runs start, and ends those that have taken too long.

use std::time::Duration;

use anyhow::Result;
use reticent_domain::admission::{self, Capacity, Contender, Urgency};
use reticent_domain::breaker::Halt;
use reticent_domain::ids::RunId;

use crate::database::Connection;
use crate::runs::{self, RunState};
use crate::sql::Sql;
use crate::{Runs, chores, millis};

impl Runs {
    pub async fn admit(&self, capacity: Capacity) -> Result<()> {
        // Under a backlog there is mostly no room, which takes no lock to see.
        if admissible(&mut self.db.acquire().await?, capacity).await?.is_empty() {
            return Ok(());
        }
        let mut tx = self.db.begin().await?;
        chores::lock(&mut tx, "admit").await?;
        for (id, urgency) in admissible(&mut tx, capacity).await? {
            let started = tx
                .execute(
                    "UPDATE runs SET stage = 'reviewing', admitted_at = $1, urgency = $2
                     WHERE id = $3 AND state = 'running'",
                    &[&self.db.now(), &(urgency as i64), &id],
                )
                .await?;
            if started == 1 {
                let run = runs::lock(&mut tx, id).await?;
                runs::move_on(&mut tx, &run).await?;
            }
        }
        tx.commit().await
    }

    /// Has what they have verified published.
    pub async fn end_overdue_runs(&self, deadline: Duration) -> Result<()> {
        let overdue: Vec<i64> = self
            .db
            .values(
                "SELECT id FROM runs WHERE state = 'running' AND stage = 'reviewing'
                   AND COALESCE(admitted_at, created_at) < $1",
                &[&(self.db.now() - millis(deadline))],
            )
            .await?;
        for id in overdue {
            let mut tx = self.db.begin().await?;
            let run = runs::lock(&mut tx, RunId(id)).await?;
            if run.state == RunState::Running && run.is_reviewing() {
                runs::cut_short(&mut tx, &run, Halt::Overdue).await?;
            }
            tx.commit().await?;
        }
        Ok(())
    }
}

async fn admissible(db: &mut Connection, capacity: Capacity) -> Result<Vec<(RunId, Urgency)>> {
    // However long a repository's backlog is, only its head can start.
    let rows: Vec<(i64, String, i64, i64, Option<String>)> = db.rows(
        "SELECT id, stage, repo_id, COALESCE(installation, 0), asked FROM (
                 SELECT id, stage, repo_id, installation, asked,
                        ROW_NUMBER() OVER (PARTITION BY repo_id, stage ORDER BY asked IS NULL, id) AS place
                 FROM runs WHERE state = 'running' AND stage IN ('waiting', 'reviewing')
                             AND repo_id IS NOT NULL AND not_before <= $1) AS ranked
             WHERE stage = 'reviewing' OR place <= $2",
        &[&db.now(), &i64::try_from(capacity.per_repository.saturating_mul(2)).unwrap_or(i64::MAX)],
    )
    .await?;
    let at_stage = |wanted: &str| -> Vec<_> {
        let rows = rows.iter().filter(|(_, stage, ..)| stage == wanted);
        rows.map(|(id, _, repository, installation, asked)| Contender {
            run: RunId(*id),
            repository: *repository,
            installation: *installation,
            is_asked: asked.is_some(),
        })
        .collect()
    };
    Ok(admission::admit(&at_stage("reviewing"), &at_stage("waiting"), capacity))
}
