//! A person's verdict on a finding that was only recorded.

use anyhow::Result;
use reticent_domain::ids::PullRef;
use reticent_domain::ledger::{Cohort, Resolution};

use super::counts::{self, Touched};
use super::{Ledger, lock, voices};
use crate::Ledgers;
use crate::pauses::{self, Actor};
use crate::sql::Sql;

impl Ledgers {
    /// The id of each such finding on a pull request, with who graded it and why.
    pub async fn graded_as_wrong(&self, pull: &PullRef) -> Result<Vec<(String, String, String)>> {
        self.db.rows(
            "SELECT finding_id, graded_by, reviewer_note FROM outcomes JOIN ledgers ON ledgers.id = ledger_id
             WHERE repo_id = $1 AND number = $2 AND resolution = 'rejected' AND graded_by IS NOT NULL AND finding_id IS NOT NULL",
            &[&pull.repo, &pull.number],
        )
        .await
    }

    /// Says whether the ledger has such a shadow finding.
    pub async fn grade(
        &self,
        ledger: &Ledger,
        id: i64,
        resolution: Resolution,
        actor: &Actor,
    ) -> Result<bool> {
        let mut tx = self.db.begin().await?;
        let ledger = lock(&mut tx, ledger).await?;
        let graded: Option<(String, _, _)> = tx.optional_row(
            "UPDATE outcomes SET resolution = $1, graded_by = $2, reviewer_note = $3, weight = 1000
             WHERE id = $4 AND ledger_id = $5 AND shown_as = 'shadow' RETURNING pattern, rule, posted_at",
            &[&resolution.name(), &actor.name, &actor.reason, &id, &ledger.id],
        )
        .await?;
        let Some((pattern, rule, posted_at)) = graded else { return Ok(false) };
        let mut touched = Touched::default();
        touched.add(Cohort { pattern: pattern.clone(), rule }, posted_at);
        counts::recount(&mut tx, &ledger, &touched).await?;
        voices::note_changes(&mut tx, &ledger, Some(&[pattern].into())).await?;
        pauses::audit(
            &mut tx,
            actor,
            &format!("grade outcome {id} in {} as {resolution}", ledger.name),
        )
        .await?;
        tx.commit().await?;
        Ok(true)
    }
}
