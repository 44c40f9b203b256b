//! Reads runs back, for those who want to know what happened.

use anyhow::Result;
use reticent_domain::finding::Fate;
use reticent_domain::ids::{PullRef, RepoName, RunId};
use reticent_domain::outputs::Outputs;
use reticent_domain::pass::Pass;
use reticent_domain::report::Report;
use serde::de::DeserializeOwned;
use sqlx::any::AnyRow;
use sqlx::{AssertSqlSafe, Row};

use crate::sql::{Sql, statement};
use crate::{History, Run, from_json, from_optional_json, rows};

/// One job or pass of a run. Its times are in milliseconds since the epoch.
pub struct RunStep {
    pub key: String,
    /// `None` for a job.
    pub pass: Option<Pass>,
    pub state: String,
    pub attempts: i64,
    pub created_at: i64,
    /// Of its last attempt.
    pub started_at: Option<i64>,
    pub ended_at: Option<i64>,
    pub calls: i64,
    pub tokens: i64,
    pub has_transcript: bool,
}

impl History {
    pub async fn run_with_uid(&self, uid: &str) -> Result<Option<Run>> {
        let id = self.db.optional_value("SELECT id FROM runs WHERE uid = $1", &[&uid]).await?;
        match id {
            Some(id) => crate::Runs::of(&self.db).run(RunId(id)).await.map(Some),
            None => Ok(None),
        }
    }

    /// Newest first. Without `repo_ids`, of all repositories.
    pub async fn recent_runs(
        &self,
        repo_ids: Option<&[i64]>,
        skip: u32,
        limit: u32,
    ) -> Result<Vec<RunId>> {
        let narrowing =
            repo_ids.map_or("IS NOT NULL".into(), |ids| format!("IN ({})", rows::numbers(ids)));
        let sql = format!(
            "SELECT id FROM runs WHERE repo_id {narrowing} ORDER BY id DESC LIMIT {limit} OFFSET {skip}"
        );
        let ids = self.db.values(AssertSqlSafe(sql), &[]).await?;
        Ok(ids.into_iter().map(RunId).collect())
    }

    /// A pull request's runs, oldest first.
    pub async fn runs_of(&self, repo: &RepoName, number: i64) -> Result<Vec<RunId>> {
        let rows: Vec<(i64, String)> = self
            .db
            .rows(
                "SELECT runs.id, pulls.reference FROM runs
                 JOIN pulls ON pulls.id = runs.pull_id WHERE pulls.number = $1 ORDER BY runs.id",
                &[&number],
            )
            .await?;
        let is_ours = |reference: &str| {
            from_json::<PullRef>(reference)
                .is_ok_and(|pull| pull.repo.name.as_str().eq_ignore_ascii_case(repo.as_str()))
        };
        Ok(rows
            .into_iter()
            .filter(|(_, reference)| is_ours(reference))
            .map(|(id, _)| RunId(id))
            .collect())
    }

    /// The runs whose id starts so, or that mention a finding with this id. `id` is hexadecimal.
    pub async fn runs_about(&self, id: &str) -> Result<Vec<RunId>> {
        let ids = self
            .db
            .values(
                "SELECT id FROM runs WHERE uid >= $1 AND uid < $2
                 UNION SELECT run_id FROM mentions WHERE finding = $1 ORDER BY 1",
                &[&id, &format!("{id}g")],
            )
            .await?;
        Ok(ids.into_iter().map(RunId).collect())
    }

    /// What the run itself found, without the findings of earlier pushes that were published with it.
    pub async fn own_report(&self, run: &Run) -> Result<(Outputs, Report)> {
        let runs = crate::Runs::of(&self.db);
        let mut outputs = runs.outputs(run.id).await?;
        let dropped = runs.report(run.id).await?.map(|report| report.dropped).unwrap_or_default();
        let paused = dropped.iter().filter(|dropped| dropped.fate == Fate::Paused);
        outputs.withhold_rules(&Vec::from_iter(paused.map(|dropped| dropped.rule.as_str())));
        let report = outputs.report(run.halt, runs.usage(run.id).await?);
        Ok((outputs, report))
    }

    /// In the order of their creation.
    pub async fn steps(&self, run: RunId) -> Result<Vec<RunStep>> {
        let select = statement(
            "SELECT steps.*, COALESCE(calls, 0) AS calls, COALESCE(tokens, 0) AS tokens,
                    (SELECT COUNT(*) FROM transcripts JOIN jobs ON jobs.id = job_id
                     WHERE run_id = $1 AND transcripts.pass = steps.key) AS transcripts
             FROM (SELECT key, pass, state, attempts, created_at, started_at, ended_at
                   FROM passes WHERE run_id = $1
                   UNION ALL SELECT key, '', state, claims, created_at, started_at, ended_at FROM jobs
                   WHERE run_id = $1 AND key NOT IN (SELECT key FROM passes WHERE run_id = $1)) AS steps
             LEFT JOIN (
                 SELECT job_key, COUNT(*) AS calls,
                        CAST(SUM(input_tokens + output_tokens) AS BIGINT) AS tokens
                 FROM calls WHERE run_id = $1 GROUP BY job_key) AS spent ON job_key = key
             ORDER BY created_at, key",
            &[&run],
        );
        let read = |row: AnyRow| {
            Ok(RunStep {
                key: row.try_get("key")?,
                pass: from_optional_json(
                    Some(row.try_get::<String, _>("pass")?).filter(|pass| !pass.is_empty()),
                )?,
                state: row.try_get("state")?,
                attempts: row.try_get("attempts")?,
                created_at: row.try_get("created_at")?,
                started_at: row.try_get("started_at")?,
                ended_at: row.try_get("ended_at")?,
                calls: row.try_get("calls")?,
                tokens: row.try_get("tokens")?,
                has_transcript: row.try_get::<i64, _>("transcripts")? > 0,
            })
        };
        select.fetch_all(&self.db.pool).await?.into_iter().map(read).collect()
    }

    /// One for each attempt at the pass with this key.
    pub async fn transcripts<T: DeserializeOwned>(&self, run: RunId, key: &str) -> Result<Vec<T>> {
        self.db
            .json_values(
                "SELECT entries FROM transcripts JOIN jobs ON jobs.id = job_id
                 WHERE run_id = $1 AND pass = $2 ORDER BY claim",
                &[&run, &key],
            )
            .await
    }
}
