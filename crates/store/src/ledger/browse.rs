//! Lists ledgers and their outcomes.

use anyhow::Result;
use reticent_domain::ids::RepoName;
use reticent_domain::ledger::{Cohort, Outcome};
use sqlx::any::AnyRow;
use sqlx::{AssertSqlSafe, Row};

use super::Ledger;
use crate::Ledgers;
use crate::database::Connection;
use crate::sql::{Parameter, Sql, statement};

#[derive(Clone, Debug)]
pub struct LedgerSummary {
    pub id: i64,
    pub name: RepoName,
    pub repo_id: Option<i64>,
}

/// An outcome, with what only the store knows of it.
pub struct StoredOutcome {
    pub id: i64,
    pub outcome: Outcome,
    pub cohort: Cohort,
    pub finding_id: Option<String>,
    pub run_uid: Option<String>,
    pub graded_by: Option<String>,
    /// Empty once it is past the retention of runs.
    pub quote: String,
}

#[derive(Clone, Copy)]
pub enum OutcomeFilter<'a> {
    All,
    Cohort(&'a Cohort),
    /// The shadow findings that nothing has decided.
    ToGrade,
    One(i64),
    /// By its number.
    Pull(i64),
}

impl Ledgers {
    /// By name.
    pub async fn ledgers(&self) -> Result<Vec<LedgerSummary>> {
        let rows: Vec<(_, String, _)> =
            self.db.rows("SELECT id, name, repo_id FROM ledgers ORDER BY name", &[]).await?;
        rows.into_iter()
            .map(|(id, name, repo_id)| Ok(LedgerSummary { id, name: name.try_into()?, repo_id }))
            .collect()
    }

    /// Those with the most outcomes first.
    pub async fn busiest_patterns(
        &self,
        ledger: &Ledger,
        skip: u32,
        limit: u32,
    ) -> Result<Vec<String>> {
        self.db.values(
            "SELECT pattern FROM cohorts WHERE ledger_id = $1 GROUP BY pattern
             ORDER BY SUM(accepted + rejected_alone + ignored + undecided) DESC, pattern LIMIT $2 OFFSET $3",
            &[&ledger.id, &limit, &skip],
        )
        .await
    }

    /// Newest first.
    pub async fn outcomes(
        &self,
        ledger: &Ledger,
        selection: OutcomeFilter<'_>,
        skip: u32,
        limit: u32,
    ) -> Result<Vec<StoredOutcome>> {
        entries(&mut self.db.acquire().await?, ledger, selection, Some((skip, limit))).await
    }
}

pub(super) async fn entries(
    db: &mut Connection,
    ledger: &Ledger,
    selection: OutcomeFilter<'_>,
    page: Option<(u32, u32)>,
) -> Result<Vec<StoredOutcome>> {
    let (narrowing, with): (_, &[&dyn Parameter]) = match &selection {
        OutcomeFilter::All => ("", &[&ledger.id]),
        OutcomeFilter::Cohort(cohort) => {
            ("AND pattern = $2 AND rule = $3", &[&ledger.id, &cohort.pattern, &cohort.rule])
        }
        OutcomeFilter::ToGrade => ("AND shown_as = 'shadow' AND resolution IS NULL", &[&ledger.id]),
        OutcomeFilter::One(id) => ("AND id = $2", &[&ledger.id, id]),
        OutcomeFilter::Pull(number) => ("AND number = $2", &[&ledger.id, number]),
    };
    let page = page.map(|(skip, limit)| format!("LIMIT {limit} OFFSET {skip}")).unwrap_or_default();
    let sql = format!(
        "SELECT * FROM outcomes WHERE ledger_id = $1 {narrowing} ORDER BY posted_at DESC, id DESC {page}"
    );
    let rows = statement(AssertSqlSafe(sql), with).fetch_all(db.sql()).await?;
    rows.iter().map(|row| read_entry(ledger, row)).collect()
}

fn read_entry(ledger: &Ledger, row: &AnyRow) -> Result<StoredOutcome> {
    let (id, number): (i64, i64) = (row.try_get("id")?, row.try_get("number")?);
    let optional = |column: &str| row.try_get::<Option<String>, _>(column);
    let is_imported = optional("finding_id")?.is_none();
    let outcome = Outcome {
        id: if is_imported { optional("given_id")? } else { Some(id.to_string()) },
        repository: ledger.name.clone(),
        number,
        pr_url: under_name(row.try_get("pr_url")?, &ledger.name, number),
        file_path: row.try_get("file_path")?,
        rule_id: row.try_get("rule_id")?,
        posted_at: row.try_get("posted_at")?,
        shown_as: row.try_get::<String, _>("shown_as")?.parse().map_err(anyhow::Error::msg)?,
        resolution: optional("resolution")?
            .map(|word| word.parse())
            .transpose()
            .map_err(anyhow::Error::msg)?,
        weight: row.try_get::<i64, _>("weight")? as u32,
        reviewer_note: row.try_get("reviewer_note")?,
        title: row.try_get("title")?,
        message: row.try_get("message")?,
    };
    Ok(StoredOutcome {
        id,
        outcome,
        cohort: Cohort { pattern: row.try_get("pattern")?, rule: row.try_get("rule")? },
        finding_id: optional("finding_id")?,
        run_uid: optional("run_uid")?,
        graded_by: optional("graded_by")?,
        quote: row.try_get("quote")?,
    })
}

/// An import goes by the address, so that of a renamed repository must have the new name.
fn under_name(pr_url: String, name: &RepoName, number: i64) -> String {
    let path = format!("/{name}/pull/{number}");
    match pr_url.match_indices('/').nth(2) {
        Some((start, _)) if !pr_url[start..].eq_ignore_ascii_case(&path) => {
            format!("{}{path}", &pr_url[..start])
        }
        _ => pr_url,
    }
}
