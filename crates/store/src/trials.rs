//! The pull requests that take part in experiments.

use anyhow::Result;
use reticent_domain::ids::PullRef;
use reticent_domain::settings::Arm;
use reticent_domain::trial::Trial;

use crate::sql::Sql;
use crate::{Trials, from_json, from_optional_json, to_json};

/// What the store knows of a trial's reviews. Times are in milliseconds since the epoch.
pub struct Enrolment {
    pub began_at: i64,
    pub reviewed_at: Option<i64>,
    pub cost_usd: Option<f64>,
}

impl Trials {
    /// The arm that the pull request is in. It joins the `drawn` one only before its first review, and
    /// stays there whatever the shares become.
    pub async fn enrol(
        &self,
        experiment: &str,
        pull: &PullRef,
        drawn: Option<Arm>,
    ) -> Result<Option<Arm>> {
        if let Some(arm) = drawn {
            self.db.execute(
                "INSERT INTO trials (repo_id, number, experiment, arm, began_at) SELECT repo_id, number, $3, $4, $5 FROM pulls
                 WHERE repo_id = $1 AND number = $2 AND NOT EXISTS (SELECT 1 FROM runs WHERE pull_id = pulls.id AND brief IS NOT NULL)
                 ON CONFLICT DO NOTHING",
                &[&pull.repo, &pull.number, &experiment, &to_json(&arm), &self.db.now()],
            )
            .await?;
        }
        from_optional_json(
            self.db
                .optional_value(
                    "SELECT arm FROM trials WHERE repo_id = $1 AND number = $2 AND experiment = $3",
                    &[&pull.repo, &pull.number, &experiment],
                )
                .await?,
        )
    }

    /// `None` for a pull request that is not in this experiment.
    pub async fn enrolment(&self, experiment: &str, pull: &PullRef) -> Result<Option<Enrolment>> {
        let row: Option<(i64, Option<i64>, i64, i64)> = self.db.optional_row(
            "WITH own AS (SELECT runs.id, ended_at, report FROM runs JOIN pulls ON pulls.id = pull_id WHERE pulls.repo_id = $1 AND number = $2),
                  spent AS (SELECT nanodollars FROM calls WHERE run_id IN (SELECT id FROM own))
             SELECT began_at, (SELECT MIN(ended_at) FROM own WHERE report IS NOT NULL),
                    (SELECT CAST(COALESCE(SUM(nanodollars), 0) AS BIGINT) FROM spent),
                    (SELECT COUNT(*) - COUNT(nanodollars) FROM spent)
             FROM trials WHERE repo_id = $1 AND number = $2 AND experiment = $3",
            &[&pull.repo, &pull.number, &experiment],
        )
        .await?;
        Ok(row.map(|(began_at, reviewed_at, nanodollars, unpriced)| Enrolment {
            began_at,
            reviewed_at,
            cost_usd: (unpriced == 0).then_some(nanodollars as f64 / 1e9),
        }))
    }

    /// `trial` is `None` for a pull request that has been opened again.
    pub async fn conclude_trial(&self, pull: &PullRef, trial: Option<&Trial>) -> Result<()> {
        self.db
            .execute(
                "UPDATE trials SET result = $1 WHERE repo_id = $2 AND number = $3",
                &[&trial.map(to_json), &pull.repo, &pull.number],
            )
            .await?;
        Ok(())
    }

    /// Those that are still open have no result.
    pub async fn trials(&self, experiment: &str) -> Result<Vec<(Arm, Option<Trial>)>> {
        let rows: Vec<(String, Option<String>)> = self
            .db
            .rows(
                "SELECT arm, result FROM trials WHERE experiment = $1 ORDER BY repo_id, number",
                &[&experiment],
            )
            .await?;
        rows.into_iter()
            .map(|(arm, result)| Ok((from_json(&arm)?, from_optional_json(result)?)))
            .collect()
    }

    pub async fn experiments(&self) -> Result<Vec<String>> {
        self.db.values("SELECT DISTINCT experiment FROM trials ORDER BY 1", &[]).await
    }
}
