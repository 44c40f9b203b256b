//! Statements with a number of rows or values that is only known when they run.

use anyhow::Result;
use sqlx::AssertSqlSafe;

use crate::database::Connection;
use crate::sql::{Cell, Parameter, Sql};

const ROWS_PER_STATEMENT: usize = 200;

/// For `IN (…)`. An empty list matches nothing.
pub(crate) fn numbers(numbers: &[i64]) -> String {
    list(numbers.iter().map(i64::to_string))
}

/// `count` placeholders, from `$first` on.
pub(crate) fn placeholders(first: usize, count: usize) -> String {
    list((first..first + count).map(|number| format!("${number}")))
}

/// Placeholders for `VALUES`, from `$1` on.
pub(crate) fn values(rows: usize, width: usize) -> String {
    list((0..rows).map(|row| format!("({})", placeholders(row * width + 1, width))))
}

pub(crate) fn parameters(all: &[impl Parameter]) -> Vec<&dyn Parameter> {
    all.iter().map(|one| one as _).collect()
}

/// PostgreSQL takes no NUL in a text.
fn without_nuls(cell: &Cell) -> Cell {
    match cell {
        Cell::Text(Some(text)) => text.replace('\0', "").cell(),
        other => other.clone(),
    }
}

/// PostgreSQL would give each sum as a decimal.
pub(crate) fn sums(columns: &[&str]) -> String {
    list(columns.iter().map(|column| format!("CAST(SUM({column}) AS BIGINT)")))
}

fn list(entries: impl Iterator<Item = String>) -> String {
    let entries: Vec<_> = entries.collect();
    if entries.is_empty() { "NULL".into() } else { entries.join(", ") }
}

pub(crate) fn insert<'a>(
    db: &'a mut Connection,
    into: &'static str,
    on_conflict: &'a str,
    rows: impl IntoIterator<Item = Vec<Cell>>,
) -> impl Future<Output = Result<()>> + Send + 'a {
    let rows: Vec<_> = rows.into_iter().collect();
    async move {
        for batch in rows.chunks(ROWS_PER_STATEMENT) {
            let values = values(batch.len(), batch[0].len());
            let sql = format!("INSERT INTO {into} VALUES {values} {on_conflict}");
            let cells = Vec::from_iter(batch.iter().flatten().map(without_nuls));
            db.execute(AssertSqlSafe(sql), &parameters(&cells)).await?;
        }
        Ok(())
    }
}
