//! Reads what decides the voices, and writes down each change of one.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use reticent_domain::ledger::{Cohort, Decision, Policy, Record, Tally, Voice};
use sqlx::AssertSqlSafe;

use super::counts::{TallyRow, read_tally};
use super::pins::pins;
use super::{Ledger, lock};
use crate::database::Connection;
use crate::sql::{Columns, Parameter, Sql, cells};
use crate::{Ledgers, from_json, rows, to_json};

const PATTERNS_PER_QUERY: usize = 500;

pub struct VoiceChange {
    /// In milliseconds since the epoch.
    pub at: i64,
    pub from: Voice,
    pub decision: Decision,
}

impl VoiceChange {
    pub fn to_json(&self) -> serde_json::Value {
        let mut json = self.decision.to_json();
        json["from"] = self.from.name().into();
        json["at"] =
            jiff::Timestamp::from_millisecond(self.at).unwrap_or_default().to_string().into();
        json
    }
}

impl Ledgers {
    /// On these patterns or, without any, on all for which the repository has outcomes.
    pub async fn policy(
        &self,
        ledger: &Ledger,
        patterns: Option<&BTreeSet<String>>,
    ) -> Result<Policy> {
        policy(&mut self.db.acquire().await?, ledger, patterns).await
    }

    /// Time, settings and other repositories change voices too. Those changes are recorded when a
    /// review first goes by them.
    pub async fn policy_for_review(
        &self,
        ledger: &Ledger,
        patterns: &BTreeSet<String>,
    ) -> Result<Policy> {
        let mut db = self.db.acquire().await?;
        let policy = policy(&mut db, ledger, Some(patterns)).await?;
        let is_recorded = changes(&mut db, ledger, &policy, Some(patterns)).await?.is_empty();
        drop(db);
        if !is_recorded {
            let mut tx = self.db.begin().await?;
            let ledger = lock(&mut tx, ledger).await?;
            note_changes(&mut tx, &ledger, Some(patterns)).await?;
            tx.commit().await?;
        }
        Ok(policy)
    }

    /// Newest first.
    pub async fn voice_changes(
        &self,
        ledger: &Ledger,
        only: Option<&Cohort>,
        limit: u32,
    ) -> Result<Vec<VoiceChange>> {
        let (narrowing, with): (_, &[&dyn Parameter]) = match only {
            Some(Cohort { pattern, rule }) => {
                ("AND pattern = $3 AND rule = $4", &[&ledger.id, &limit, pattern, rule])
            }
            None => ("", &[&ledger.id, &limit]),
        };
        let sql = format!(
            "SELECT changed_at, old_voice, decision FROM voice_changes WHERE ledger_id = $1 {narrowing} ORDER BY id DESC LIMIT $2"
        );

        let read = |(at, from, decision): (i64, String, String)| {
            Ok(VoiceChange {
                at,
                from: from.parse().map_err(anyhow::Error::msg)?,
                decision: from_json(&decision)?,
            })
        };
        self.db.rows(AssertSqlSafe(sql), with).await?.into_iter().map(read).collect()
    }
}

/// Runs `sql`, whose `$1` is `key`, with `{only}` narrowing it to the patterns.
async fn on_patterns<Row: Columns>(
    db: &mut Connection,
    sql: &str,
    key: &dyn Parameter,
    patterns: Option<&BTreeSet<String>>,
) -> Result<Vec<Row>> {
    let Some(patterns) = patterns else {
        return db.rows(AssertSqlSafe(sql.replace("{only}", "")), &[key]).await;
    };
    let mut all = Vec::new();
    for batch in Vec::from_iter(patterns).chunks(PATTERNS_PER_QUERY) {
        let only = format!("AND pattern IN ({})", rows::placeholders(2, batch.len()));
        let with = [vec![key], rows::parameters(batch)].concat();
        all.extend(db.rows::<Row>(AssertSqlSafe(sql.replace("{only}", &only)), &with).await?);
    }
    Ok(all)
}

fn by_pattern(rows: Vec<TallyRow>) -> BTreeMap<String, BTreeMap<String, Tally>> {
    let mut tallies: BTreeMap<_, BTreeMap<_, _>> = BTreeMap::new();
    for (Cohort { pattern, rule }, tally) in rows.into_iter().map(read_tally) {
        tallies.entry(pattern).or_default().insert(rule, tally);
    }
    tallies
}

pub(super) async fn policy(
    db: &mut Connection,
    ledger: &Ledger,
    patterns: Option<&BTreeSet<String>>,
) -> Result<Policy> {
    let own = "SELECT pattern, rule, accepted, rejected_alone, rejected_shared, ignored, undecided, recovered
               FROM cohorts WHERE ledger_id = $1 {only}";
    let own = by_pattern(on_patterns(db, own, &ledger.id, patterns).await?);
    let patterns = patterns.cloned().unwrap_or_else(|| own.keys().cloned().collect());
    let organisation = "SELECT pattern, rule, accepted, rejected_alone, rejected_shared, ignored,
                        CAST(0 AS BIGINT), CAST(0 AS BIGINT) FROM organisation_cohorts WHERE owner = $1 {only}";
    let organisation =
        by_pattern(on_patterns(db, organisation, &ledger.owner(), Some(&patterns)).await?);
    let first_posted_at = db
        .optional_value("SELECT first_posted_at FROM ledgers WHERE id = $1", &[&ledger.id])
        .await?;
    let record = Record {
        own,
        organisation,
        pins: pins(db, ledger).await?,
        first_posted_at: first_posted_at.flatten(),
    };
    Ok(Policy {
        settings: ledger.settings.clone(),
        record,
        now: db.now(),
        sampled: BTreeSet::new(),
    })
}

/// Each cohort whose voice is not the one last recorded, with that one. All start at `comment`.
async fn changes(
    db: &mut Connection,
    ledger: &Ledger,
    policy: &Policy,
    patterns: Option<&BTreeSet<String>>,
) -> Result<Vec<(Voice, Decision)>> {
    let latest = "SELECT pattern, rule, new_voice FROM voice_changes WHERE id IN (
                      SELECT MAX(id) FROM voice_changes WHERE ledger_id = $1 {only} GROUP BY pattern, rule)";
    let latest: Vec<(String, String, String)> =
        on_patterns(db, latest, &ledger.id, patterns).await?;
    let latest: BTreeMap<Cohort, Voice> = latest
        .into_iter()
        .filter_map(|(pattern, rule, voice)| Some((Cohort { pattern, rule }, voice.parse().ok()?)))
        .collect();
    let change = |decision: Decision| {
        let old = latest.get(&decision.cohort).copied().unwrap_or(Voice::Comment);
        (old != decision.voice).then_some((old, decision))
    };
    Ok(policy.decisions().into_iter().filter_map(change).collect())
}

/// The caller holds the ledger's lock.
pub(super) async fn note_changes(
    db: &mut Connection,
    ledger: &Ledger,
    patterns: Option<&BTreeSet<String>>,
) -> Result<()> {
    let policy = policy(db, ledger, patterns).await?;
    let changes = changes(db, ledger, &policy, patterns).await?;
    write_changes(db, ledger, &changes).await
}

pub(super) async fn write_changes(
    db: &mut Connection,
    ledger: &Ledger,
    changes: &[(Voice, Decision)],
) -> Result<()> {
    let now = db.now();
    let row = |(old, decision): &(Voice, Decision)| {
        let Cohort { pattern, rule } = &decision.cohort;
        cells(&[
            &ledger.id,
            pattern,
            rule,
            &now,
            &old.name(),
            &decision.voice.name(),
            &to_json(decision),
        ])
    };
    let into =
        "voice_changes (ledger_id, pattern, rule, changed_at, old_voice, new_voice, decision)";
    rows::insert(db, into, "", changes.iter().map(row)).await
}
