//! The voices that people have set by hand.

use anyhow::Result;
use reticent_domain::ledger::{Cohort, Decision, Pin, Voice};

use super::voices::{note_changes, policy, write_changes};
use super::{Ledger, lock};
use crate::database::Connection;
use crate::pauses::{self, Actor};
use crate::sql::{Sql, cells};
use crate::{Ledgers, rows, to_json};

impl Ledgers {
    pub async fn pin(&self, ledger: &Ledger, pin: &Pin) -> Result<()> {
        let mut tx = self.db.begin().await?;
        let ledger = lock(&mut tx, ledger).await?;
        let cohort = pin.cohort();
        let before = voice_of(&mut tx, &ledger, &cohort).await?.voice;
        put_pin(&mut tx, &ledger, pin).await?;
        note_pin(&mut tx, &ledger, &cohort, before).await?;
        let action = format!(
            "pin {} on {} in {} to {}",
            cohort.rule, cohort.pattern, ledger.name, pin.voice
        );
        pauses::audit(
            &mut tx,
            &Actor { name: pin.by.clone(), reason: pin.reason.clone() },
            &action,
        )
        .await?;
        tx.commit().await
    }

    /// Says whether there was such a pin.
    pub async fn unpin(&self, ledger: &Ledger, cohort: &Cohort, actor: &Actor) -> Result<bool> {
        let mut tx = self.db.begin().await?;
        let ledger = lock(&mut tx, ledger).await?;
        let before = voice_of(&mut tx, &ledger, cohort).await?.voice;
        let deleted = tx
            .execute(
                "DELETE FROM pins WHERE ledger_id = $1 AND pattern = $2 AND rule = $3",
                &[&ledger.id, &cohort.pattern, &cohort.rule],
            )
            .await?;
        if deleted == 0 {
            return Ok(false);
        }
        note_pin(&mut tx, &ledger, cohort, before).await?;
        pauses::audit(
            &mut tx,
            actor,
            &format!("unpin {} on {} in {}", cohort.rule, cohort.pattern, ledger.name),
        )
        .await?;
        tx.commit().await?;
        Ok(true)
    }
}

/// An older pin never replaces a newer one.
pub(super) async fn put_pin(db: &mut Connection, ledger: &Ledger, pin: &Pin) -> Result<()> {
    let is_newer = |other: &Pin| {
        (&other.pattern, &other.rule) == (&pin.pattern, &pin.rule) && other.at > pin.at
    };
    if pins(db, ledger).await?.iter().any(is_newer) {
        return Ok(());
    }
    let row = cells(&[&ledger.id, &pin.pattern.as_str(), &pin.rule, &to_json(pin)]);
    rows::insert(
        db,
        "pins",
        "ON CONFLICT (ledger_id, pattern, rule) DO UPDATE SET pin = excluded.pin",
        [row],
    )
    .await
}

pub(super) async fn pins(db: &mut Connection, ledger: &Ledger) -> Result<Vec<Pin>> {
    let mut pins: Vec<Pin> =
        db.json_values("SELECT pin FROM pins WHERE ledger_id = $1", &[&ledger.id]).await?;
    pins.sort_by_key(|pin| pin.at);
    Ok(pins)
}

async fn voice_of(db: &mut Connection, ledger: &Ledger, cohort: &Cohort) -> Result<Decision> {
    let policy = policy(db, ledger, Some(&[cohort.pattern.clone()].into())).await?;
    Ok(policy.judge().of_cohort(cohort.clone()))
}

/// A pin on what has no outcomes is a change of voice too.
async fn note_pin(
    db: &mut Connection,
    ledger: &Ledger,
    cohort: &Cohort,
    before: Voice,
) -> Result<()> {
    let decision = voice_of(db, ledger, cohort).await?;
    if decision.voice != before {
        write_changes(db, ledger, &[(before, decision)]).await?;
    }
    note_changes(db, ledger, None).await
}
