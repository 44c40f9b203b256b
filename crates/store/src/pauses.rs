//! The operator's pauses, and the log of what operators have done.

use anyhow::Result;
use reticent_domain::breaker::Halt;
use reticent_domain::ids::{PullRef, RepoName, RunId};
use reticent_domain::job::Task;
use reticent_domain::pause::Pause;

use crate::database::Connection;
use crate::sql::Sql;
use crate::{Pauses, jobs, to_json};

/// Who does something, and why.
pub struct Actor {
    pub name: String,
    pub reason: String,
}

pub struct AuditEntry {
    /// In milliseconds since the epoch.
    pub at: i64,
    pub actor: Actor,
    pub action: String,
}

impl Pauses {
    pub async fn pauses(&self) -> Result<Vec<Pause>> {
        all(&mut self.db.acquire().await?).await
    }

    pub async fn is_paused(&self, repo: &RepoName) -> Result<bool> {
        Ok(self.pauses().await?.iter().any(|pause| pause.stops_repository(repo)))
    }

    /// Says whether the pause is new.
    pub async fn pause(&self, pause: &Pause, actor: &Actor) -> Result<bool> {
        let mut tx = self.db.begin().await?;
        let added = tx.execute(
            "INSERT INTO pauses (key, pause, paused_at) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
            &[&pause.to_string(), &to_json(pause), &self.db.now()],
        )
        .await?;
        if added == 0 {
            return Ok(false);
        }
        audit(&mut tx, actor, &format!("pause {pause}")).await?;
        tx.commit().await?;
        self.stop_paused_runs().await?;
        Ok(true)
    }

    /// The sweep repeats this, for a run that began in the same moment as a pause.
    pub async fn stop_paused_runs(&self) -> Result<()> {
        let pauses = self.pauses().await?;
        if pauses.is_empty() {
            return Ok(());
        }
        let running: Vec<(i64, String)> = self
            .db
            .rows(
                "SELECT runs.id, name FROM runs JOIN repositories ON repositories.id = repo_id
                 WHERE state = 'running'",
                &[],
            )
            .await?;
        for (run, repo) in running {
            let repo = repo.parse()?;
            if pauses.iter().any(|pause| pause.stops_repository(&repo)) {
                crate::Runs::of(&self.db).supersede_and_look_again(RunId(run)).await?;
            }
        }
        Ok(())
    }

    /// Gives the number of pull requests that are looked at again, or `None` if there is no such pause.
    pub async fn resume(&self, pause: &Pause, actor: &Actor) -> Result<Option<usize>> {
        let mut tx = self.db.begin().await?;
        let paused_at: Option<i64> = tx
            .optional_value(
                "DELETE FROM pauses WHERE key = $1 RETURNING paused_at",
                &[&pause.to_string()],
            )
            .await?;
        let Some(paused_at) = paused_at else { return Ok(None) };
        // Runs wait for a paused model, until their deadline.
        let mut pulls: Vec<PullRef> = tx
            .json_values(
                "SELECT reference FROM pulls WHERE held = 1 OR id IN (
                     SELECT pull_id FROM runs WHERE ended_at > $1 AND halt = $2)",
                &[&paused_at, &to_json(&Halt::Overdue)],
            )
            .await?;
        pulls.retain(|pull| {
            matches!(pause, Pause::Model(_)) || pause.stops_repository(&pull.repo.name)
        });
        for pull in pulls.iter().cloned() {
            jobs::insert(&mut tx, None, &Task::intake(pull, None)).await?;
        }
        audit(&mut tx, actor, &format!("resume {pause}")).await?;
        tx.commit().await?;
        Ok(Some(pulls.len()))
    }

    pub async fn audit(&self, actor: &Actor, action: &str) -> Result<()> {
        audit(&mut self.db.acquire().await?, actor, action).await
    }

    /// The last entries, oldest first.
    pub async fn audit_log(&self, count: u32) -> Result<Vec<AuditEntry>> {
        let rows = self
            .db
            .rows(
                "SELECT acted_at, actor, action, reason FROM audit_log ORDER BY id DESC LIMIT $1",
                &[&count],
            )
            .await?;
        let entry =
            |(at, name, action, reason)| AuditEntry { at, actor: Actor { name, reason }, action };
        Ok(rows.into_iter().rev().map(entry).collect())
    }
}

pub(crate) async fn audit(db: &mut Connection, actor: &Actor, action: &str) -> Result<()> {
    db.execute(
        "INSERT INTO audit_log (acted_at, actor, action, reason) VALUES ($1, $2, $3, $4)",
        &[&db.now(), &actor.name, &action, &actor.reason],
    )
    .await?;
    Ok(())
}

/// A renamed repository stays paused.
pub(crate) async fn follow_rename(db: &mut Connection, old: &str, new: &RepoName) -> Result<()> {
    let of =
        |name: &str| name.to_owned().try_into().map(Pause::Repository).map_err(anyhow::Error::msg);
    let (old, new) = (of(old)?, of(new.as_str())?);
    db.execute(
        "UPDATE pauses SET key = $1, pause = $2
         WHERE key = $3 AND NOT EXISTS (SELECT 1 FROM pauses WHERE key = $1)",
        &[&new.to_string(), &to_json(&new), &old.to_string()],
    )
    .await?;
    Ok(())
}

pub(crate) async fn all(db: &mut Connection) -> Result<Vec<Pause>> {
    db.json_values("SELECT pause FROM pauses ORDER BY paused_at", &[]).await
}
