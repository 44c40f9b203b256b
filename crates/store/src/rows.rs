//! Statements with a number of rows or values that is only known when they run.

use anyhow::Result;
use sqlx::{AssertSqlSafe, query};

use crate::database::Connection;

const ROWS_PER_STATEMENT: usize = 200;

pub(crate) enum Cell {
    Number(Option<i64>),
    Text(Option<String>),
}

impl From<i64> for Cell {
    fn from(number: i64) -> Self {
        Self::Number(Some(number))
    }
}

/// PostgreSQL takes no NUL in a text.
impl<T: AsRef<str> + ?Sized> From<&T> for Cell {
    fn from(text: &T) -> Self {
        Self::Text(Some(text.as_ref().replace('\0', "")))
    }
}

impl From<Option<&str>> for Cell {
    fn from(text: Option<&str>) -> Self {
        text.map_or(Self::Text(None), Self::from)
    }
}

/// For `IN (…)`. An empty list matches nothing.
pub(crate) fn numbers(numbers: &[i64]) -> String {
    list(numbers.iter().map(i64::to_string))
}

/// `count` placeholders, from `$first` on.
pub(crate) fn placeholders(first: usize, count: usize) -> String {
    list((first..first + count).map(|number| format!("${number}")))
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
            let width = batch[0].len();
            let values = list(
                (0..batch.len()).map(|row| format!("({})", placeholders(row * width + 1, width))),
            );
            let mut statement =
                query(AssertSqlSafe(format!("INSERT INTO {into} VALUES {values} {on_conflict}")));
            for row in batch {
                for cell in row {
                    statement = match cell {
                        Cell::Number(number) => statement.bind(*number),
                        Cell::Text(text) => statement.bind(text.clone()),
                    };
                }
            }
            statement.execute(db.sql()).await?;
        }
        Ok(())
    }
}
