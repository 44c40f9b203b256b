//! Sums by day, which outlive the runs.

use anyhow::Result;
use reticent_domain::ids::RunId;
use reticent_domain::report::{Report, Status};
use reticent_domain::trend::Period;
use sqlx::AssertSqlSafe;

use crate::database::Connection;
use crate::sql::Sql;
use crate::{DAY, History, LedgerSummary, rows};

impl History {
    /// The last `days` up to today in UTC, oldest first. Without `ledgers`, of all repositories.
    pub async fn trend(&self, ledgers: Option<&[LedgerSummary]>, days: u16) -> Result<Vec<Period>> {
        let [outcomes, reviews, usage] = ledgers.map_or(Default::default(), |ledgers| {
            let ids = rows::numbers(&Vec::from_iter(ledgers.iter().map(|ledger| ledger.id)));
            let repo_ids =
                rows::numbers(&Vec::from_iter(ledgers.iter().filter_map(|ledger| ledger.repo_id)));
            [
                format!("AND ledger_id IN ({ids})"),
                format!("AND repo_id IN ({repo_ids})"),
                format!("AND LOWER(repository) IN (SELECT name FROM ledgers WHERE id IN ({ids}))"),
            ]
        });
        let first = self.db.now() / DAY - i64::from(days) + 1;
        let sums = async |table: &str, columns: [&str; 4], narrowing: &str| {
            let sums = rows::sums(&columns);
            let sql = format!(
                "SELECT day, {sums} FROM {table} WHERE day >= $1 AND day < $2 {narrowing} GROUP BY day"
            );
            let rows =
                self.db.rows(AssertSqlSafe(sql), &[&first, &(first + i64::from(days))]).await?;
            let read = |(day, a, b, c, d): (i64, i64, i64, i64, i64)| {
                ((day - first) as usize, [a, b, c, d].map(|sum| sum as u64))
            };
            anyhow::Ok(Vec::from_iter(rows.into_iter().map(read)))
        };
        let mut periods = vec![Period::default(); days.into()];
        for (day, [posted, accepted, rejected, ignored]) in
            sums("outcome_days", ["posted", "accepted", "rejected", "ignored"], &outcomes).await?
        {
            periods[day] += Period { posted, accepted, rejected, ignored, ..Period::default() };
        }
        for (day, [reviews, silent, review_milliseconds, _]) in
            sums("review_days", ["reviews", "silent", "milliseconds", "0"], &reviews).await?
        {
            periods[day] += Period { reviews, silent, review_milliseconds, ..Period::default() };
        }
        for (day, [nanodollars, unpriced_calls, ..]) in
            sums("daily_usage", ["nanodollars", "unpriced_calls", "0", "0"], &usage).await?
        {
            periods[day] += Period { nanodollars, unpriced_calls, ..Period::default() };
        }
        Ok(periods)
    }

    /// For each of these ledgers that has any, the sums of its posted findings.
    pub async fn totals(&self, ledger_ids: &[i64]) -> Result<Vec<(i64, Period)>> {
        let (sums, ids) =
            (rows::sums(&["posted", "accepted", "rejected", "ignored"]), rows::numbers(ledger_ids));
        let sql = format!(
            "SELECT ledger_id, {sums} FROM outcome_days WHERE ledger_id IN ({ids}) GROUP BY ledger_id"
        );
        let rows = self.db.rows(AssertSqlSafe(sql), &[]).await?;
        let read = |row: (i64, i64, i64, i64, i64)| {
            let [posted, accepted, rejected, ignored] =
                [row.1, row.2, row.3, row.4].map(|sum| sum as u64);
            (row.0, Period { posted, accepted, rejected, ignored, ..Period::default() })
        };
        Ok(rows.into_iter().map(read).collect())
    }
}

/// For a run that has just ended.
pub(crate) async fn count_review(db: &mut Connection, run: RunId, report: &Report) -> Result<()> {
    db.execute(
        "INSERT INTO review_days AS old
         SELECT ended_at / 86400000, repo_id, 1, $2, ended_at - created_at FROM runs
         WHERE id = $1 AND repo_id IS NOT NULL AND shadow = 0
         ON CONFLICT (day, repo_id) DO UPDATE SET reviews = old.reviews + 1, silent = old.silent + $2,
             milliseconds = old.milliseconds + excluded.milliseconds",
        &[&run, &i64::from(report.status == Status::Complete && report.findings.is_empty())],
    )
    .await?;
    Ok(())
}
