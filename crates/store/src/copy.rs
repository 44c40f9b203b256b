//! Moves a team from one node to a fleet, by copying its SQLite store into PostgreSQL.

use anyhow::{Result, ensure};
use sqlx::{AnyConnection, AssertSqlSafe, Row, query, query_as, query_scalar};

use crate::Store;

/// Others refer to these, so they go first, in this order.
const PARENTS: [&str; 5] = ["prompts", "pulls", "runs", "jobs", "ledgers"];
/// An idle fleet writes to these by itself.
const HOUSEKEEPING: [&str; 4] = ["chores", "jobs", "missed_deliveries", "service_settings"];
const BATCH: i64 = 50;

impl Store {
    /// All or nothing. Gives each table with its number of rows.
    pub async fn copy_from(&self, source: &Self) -> Result<Vec<(String, u64)>> {
        ensure!(
            self.db.is_postgres && !source.db.is_postgres,
            "a store is only copied from SQLite to PostgreSQL"
        );
        let (mut from, mut to) = (source.db.pool.begin().await?, self.db.pool.begin().await?);
        let mut tables: Vec<String> = query_scalar(
            "SELECT name FROM sqlite_master
             WHERE type = 'table' AND name NOT IN ('sqlite_sequence', '_sqlx_migrations') ORDER BY name",
        )
        .fetch_all(&mut *from)
        .await?;
        tables.sort_by_key(|table| {
            PARENTS.iter().position(|parent| parent == table).unwrap_or(PARENTS.len())
        });
        let all = tables.iter().map(|table| quoted(table)).collect::<Vec<_>>().join(", ");
        query(AssertSqlSafe(format!("LOCK TABLE {all}"))).execute(&mut *to).await?;
        for table in tables.iter().filter(|table| !HOUSEKEEPING.contains(&table.as_str())) {
            let any = query(AssertSqlSafe(format!("SELECT 1 FROM {} LIMIT 1", quoted(table))));
            ensure!(
                any.fetch_optional(&mut *to).await?.is_none(),
                "the PostgreSQL database is in use (`{table}` has rows); copy into an empty one"
            );
        }
        query(AssertSqlSafe(format!("TRUNCATE {all}"))).execute(&mut *to).await?;

        let mut counts = Vec::new();
        for table in tables {
            let rows = copy_table(&mut from, &mut to, &table).await?;
            counts.push((table, rows));
        }
        to.commit().await?;
        Ok(counts)
    }
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Every column is an integer or a text.
async fn copy_table(from: &mut AnyConnection, to: &mut AnyConnection, name: &str) -> Result<u64> {
    let columns: Vec<(String, String)> = query_as("SELECT name, type FROM pragma_table_info($1)")
        .bind(name)
        .fetch_all(&mut *from)
        .await?;
    let (table, names) =
        (quoted(name), columns.iter().map(|(name, _)| quoted(name)).collect::<Vec<_>>().join(", "));
    let (mut last_row, mut copied) = (i64::MIN, 0);
    loop {
        let select = format!(
            "SELECT {names}, rowid FROM {table} WHERE rowid > $1 ORDER BY rowid LIMIT {BATCH}"
        );
        let rows = query(AssertSqlSafe(select)).bind(last_row).fetch_all(&mut *from).await?;
        let Some(last) = rows.last() else { break };
        last_row = last.try_get(columns.len())?;
        let values = crate::rows::values(rows.len(), columns.len());
        let mut insert = query(AssertSqlSafe(format!(
            "INSERT INTO {table} ({names}) OVERRIDING SYSTEM VALUE VALUES {values}"
        )));
        for row in &rows {
            for (index, (_, kind)) in columns.iter().enumerate() {
                insert = match kind.as_str() {
                    "TEXT" => insert.bind(row.try_get::<Option<String>, _>(index)?),
                    _ => insert.bind(row.try_get::<Option<i64>, _>(index)?),
                };
            }
        }
        copied += insert.execute(&mut *to).await?.rows_affected();
    }
    // New ids go on from the last that was ever given, since a budget's key may still name a pruned run.
    let last_id: Option<i64> = query_scalar("SELECT seq FROM sqlite_sequence WHERE name = $1")
        .bind(name)
        .fetch_optional(from)
        .await?;
    if let Some(last_id) = last_id.filter(|&id| id > 0) {
        query("SELECT setval(pg_get_serial_sequence($1, 'id'), $2)")
            .bind(&table)
            .bind(last_id)
            .execute(to)
            .await?;
    }
    Ok(copied)
}
