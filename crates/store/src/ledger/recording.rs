//! What the service writes into the ledger, and what a review takes from it beside the voices.

use std::cmp::Reverse;

use anyhow::Result;
use reticent_domain::ids::PullRef;
use reticent_domain::ledger::{Example, Grouping, Policy, Reaction, Resolution};

use super::browse::{self, OutcomeFilter, StoredOutcome};
use super::counts::{self, Touched};
use super::{Ledger, lock, voices};
use crate::claims::Claim;
use crate::sql::{Sql, cells};
use crate::{DAY, Ledgers, rows};

const EXAMPLES_PER_COHORT: i64 = 4;
const COHORTS_WITH_EXAMPLES: usize = 24;

impl Ledgers {
    /// Makes a pull request's outcomes agree with `reactions`, unless the claim is over. New ones
    /// are put down to `run_uid`. What a person has graded stays, until the finding is shown differently.
    pub async fn record_outcomes(
        &self,
        claim: &Claim,
        ledger: &Ledger,
        (number, pr_url): (i64, &str),
        run_uid: Option<&str>,
        reactions: &[Reaction<'_>],
    ) -> Result<()> {
        let mut tx = self.db.begin().await?;
        let ledger = lock(&mut tx, ledger).await?;
        let holds = "SELECT 1 FROM jobs WHERE id = $1 AND claims = $2 AND state = 'running'";
        if !tx.exists(holds, &[&claim.job.0, &claim.number]).await? {
            return Ok(());
        }
        let known = browse::entries(&mut tx, &ledger, OutcomeFilter::Pull(number), None).await?;

        let (grouping, mut touched, mut written) =
            (Grouping::new(&ledger.settings), Touched::default(), Vec::new());
        for Reaction { finding, shown_as, resolution, weight, note } in reactions {
            let (cohort, posted_at) =
                match known.iter().find(|entry| entry.finding_id.as_ref() == Some(&finding.id)) {
                    Some(StoredOutcome { outcome: old, cohort, graded_by, .. }) => {
                        let is_as_it_was = (old.resolution, old.weight, &old.reviewer_note)
                            == (*resolution, *weight, note);
                        if old.shown_as == *shown_as && (is_as_it_was || graded_by.is_some()) {
                            continue;
                        }
                        (cohort.clone(), old.posted_at)
                    }
                    None => (grouping.cohort(&finding.file, &finding.rule), self.db.now()),
                };
            written.push(cells(&[
                &ledger.id,
                &number,
                &posted_at,
                weight,
                &run_uid,
                &resolution.map(Resolution::name),
                &finding.id,
                &pr_url,
                &finding.file,
                &finding.rule.as_str(),
                &cohort.pattern,
                &cohort.rule,
                &shown_as.name(),
                note,
                &finding.title,
                &finding.message,
                &finding.quote,
            ]));
            touched.add(cohort, posted_at);
        }
        if written.is_empty() {
            return Ok(());
        }
        let into = "outcomes (ledger_id, number, posted_at, weight, run_uid, resolution, finding_id, pr_url, file_path,
                    rule_id, pattern, rule, shown_as, reviewer_note, title, message, quote)";
        let update = "ON CONFLICT (ledger_id, number, finding_id) DO UPDATE SET shown_as = excluded.shown_as,
                      resolution = excluded.resolution, weight = excluded.weight,
                      reviewer_note = excluded.reviewer_note, graded_by = NULL";
        rows::insert(&mut tx, into, update, written).await?;
        counts::recount(&mut tx, &ledger, &touched).await?;
        let patterns = touched.cohorts.into_iter().map(|cohort| cohort.pattern).collect();
        voices::note_changes(&mut tx, &ledger, Some(&patterns)).await?;
        tx.commit().await
    }

    /// The newest accepted findings of the policy's cohorts, from those with the most.
    pub async fn examples(&self, ledger: &Ledger, policy: &Policy) -> Result<Vec<Example>> {
        let mut cohorts: Vec<_> = policy.decisions();
        cohorts.retain(|one| one.voice.speaks() && one.tally.accepted > 0);
        cohorts.sort_by_key(|one| Reverse(one.tally.accepted));
        cohorts.truncate(COHORTS_WITH_EXAMPLES);
        let mut examples = Vec::new();
        for cohort in cohorts.into_iter().map(|decision| decision.cohort) {
            let rows = self.db.rows(
                "SELECT file_path, title, message FROM outcomes WHERE ledger_id = $1 AND pattern = $2 AND rule = $3
                 AND resolution = 'accepted' AND shown_as <> 'shadow' AND title <> '' ORDER BY posted_at DESC LIMIT $4",
                &[&ledger.id, &cohort.pattern, &cohort.rule, &EXAMPLES_PER_COHORT],
            )
            .await?;
            examples.extend(rows.into_iter().map(|(file, title, message)| Example {
                cohort: cohort.clone(),
                file,
                title,
                message,
            }));
        }
        Ok(examples)
    }

    /// Whether the pull request is in the shadow sample, which it joins if the last 24 hours leave room.
    pub async fn join_sample(&self, pull: &PullRef, per_day: u32) -> Result<bool> {
        let mut tx = self.db.begin().await?;
        crate::pulls::lock(&mut tx, pull).await?;
        super::locked_by_repository(&mut tx, pull.repo.key()).await?;
        let is_sampled = tx.exists(
            "UPDATE pulls SET sampled_at = COALESCE(sampled_at, $3) WHERE repo_id = $1 AND number = $2 AND (
                 sampled_at IS NOT NULL OR (SELECT COUNT(*) FROM pulls WHERE repo_id = $1 AND sampled_at > $4) < $5)
             RETURNING id",
            &[&pull.repo, &pull.number, &self.db.now(), &(self.db.now() - DAY), &per_day],
        )
        .await?;
        tx.commit().await?;
        Ok(is_sampled)
    }
}
