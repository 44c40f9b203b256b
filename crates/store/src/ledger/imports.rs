//! Takes a file's outcomes and pins into the ledger, and gives them out again.

use std::collections::BTreeMap;

use anyhow::Result;
use reticent_domain::ledger::export::{Export, RepositoryPin};
use reticent_domain::ledger::pairing::{Pairing, pair};
use reticent_domain::ledger::{Grouping, Outcome, Pin, Resolution, Voice};
use reticent_domain::settings::LedgerSettings;

use super::browse::{self, OutcomeFilter};
use super::counts::{self, Touched};
use super::{Ledger, lock, pins, voices};
use crate::pauses::{self, Actor};
use crate::sql::{Sql, cells};
use crate::{Ledgers, rows};

#[derive(Debug, Default, PartialEq)]
pub struct Imported {
    pub new: usize,
    pub updated: usize,
    pub unchanged: usize,
    pub repositories: usize,
}

impl Ledgers {
    /// Each repository is one transaction. Running it again, as after a failure, doubles nothing.
    pub async fn import(&self, export: Export, operator: &LedgerSettings) -> Result<Imported> {
        let mut parts: BTreeMap<String, (Vec<Outcome>, Vec<Pin>)> = BTreeMap::new();
        for outcome in export.outcomes {
            parts.entry(outcome.repository.to_string()).or_default().0.push(outcome);
        }
        for RepositoryPin { repository, pin } in export.pins {
            parts.entry(repository.in_lower_case().to_string()).or_default().1.push(pin);
        }
        let mut imported = Imported { repositories: parts.len(), ..Imported::default() };
        for (name, (outcomes, pins)) in parts {
            let ledger = self.open_ledger(&name.parse()?, operator).await?;
            self.import_into(&ledger, &outcomes, &pins, &mut imported).await?;
        }
        Ok(imported)
    }

    async fn import_into(
        &self,
        ledger: &Ledger,
        outcomes: &[Outcome],
        pins: &[Pin],
        imported: &mut Imported,
    ) -> Result<()> {
        let mut tx = self.db.begin().await?;
        let ledger = lock(&mut tx, ledger).await?;
        let entries = browse::entries(&mut tx, &ledger, OutcomeFilter::All, None).await?;
        let (stored_ids, known): (Vec<_>, Vec<_>) =
            entries.iter().map(|entry| (entry.id, entry.outcome.clone())).unzip();
        let (grouping, mut touched, mut new) =
            (Grouping::new(&ledger.settings), Touched::default(), Vec::new());
        for (row, pairing) in outcomes.iter().zip(pair(&known, &stored_ids, outcomes)) {
            let cohort = grouping.cohort(&row.file_path, &row.rule_id);
            let resolution = row.resolution.map(Resolution::name);
            match pairing {
                Pairing::New => {
                    new.push(cells(&[
                        &ledger.id,
                        &row.number,
                        &row.posted_at,
                        &row.weight,
                        &row.id,
                        &resolution,
                        &row.pr_url,
                        &row.file_path,
                        &row.rule_id,
                        &cohort.pattern,
                        &cohort.rule,
                        &row.shown_as.name(),
                        &row.reviewer_note,
                        &row.title,
                        &row.message,
                        &"",
                    ]));
                    touched.add(cohort, row.posted_at);
                }
                // What the service has seen for itself, or a person has graded, is not a file's to change.
                Pairing::Known(index)
                    if entries[index].finding_id.is_none()
                        && entries[index].graded_by.is_none()
                        && row.is_news_to(&known[index]) =>
                {
                    let note = if row.reviewer_note.is_empty() {
                        &known[index].reviewer_note
                    } else {
                        &row.reviewer_note
                    };
                    tx.execute(
                        "UPDATE outcomes SET resolution = $1, weight = $2, reviewer_note = $3 WHERE id = $4",
                        &[&resolution, &row.weight, &note, &entries[index].id],
                    )
                    .await?;
                    touched.add(cohort, known[index].posted_at);
                    imported.updated += 1;
                }
                Pairing::Known(_) | Pairing::Repeated => imported.unchanged += 1,
            }
        }
        imported.new += new.len();
        let into = "outcomes (ledger_id, number, posted_at, weight, given_id, resolution, pr_url, file_path, rule_id,
                    pattern, rule, shown_as, reviewer_note, title, message, quote)";
        rows::insert(&mut tx, into, "", new).await?;
        for pin in pins {
            pins::put_pin(&mut tx, &ledger, pin).await?;
        }
        counts::recount(&mut tx, &ledger, &touched).await?;
        voices::note_changes(&mut tx, &ledger, None).await?;
        tx.commit().await
    }

    /// Removes the outcomes that the service has not seen for itself, and gives their number.
    pub async fn forget_imports(&self, ledger: &Ledger, actor: &Actor) -> Result<usize> {
        let mut tx = self.db.begin().await?;
        let ledger = lock(&mut tx, ledger).await?;
        let removed = tx
            .execute(
                "DELETE FROM outcomes WHERE ledger_id = $1 AND finding_id IS NULL",
                &[&ledger.id],
            )
            .await?;
        counts::regroup(&mut tx, &ledger).await?;
        voices::note_changes(&mut tx, &ledger, None).await?;
        pauses::audit(
            &mut tx,
            actor,
            &format!("forget {removed} imported outcomes of {}", ledger.name),
        )
        .await?;
        tx.commit().await?;
        Ok(removed as usize)
    }

    /// Oldest first. A shadow finding that decides nothing is left out.
    pub async fn export(&self, ledger: &Ledger) -> Result<Export> {
        let mut db = self.db.acquire().await?;
        let entries = browse::entries(&mut db, ledger, OutcomeFilter::All, None).await?;
        let mut outcomes: Vec<_> = entries.into_iter().rev().map(|entry| entry.outcome).collect();
        outcomes
            .retain(|outcome| outcome.shown_as != Voice::Shadow || outcome.resolution.is_some());
        let pins = pins::pins(&mut db, ledger).await?.into_iter();
        Ok(Export {
            outcomes,
            pins: pins.map(|pin| RepositoryPin { repository: ledger.name.clone(), pin }).collect(),
        })
    }
}
