//! Looks into a running deployment's database and metrics, and moves its clock.

use std::time::Duration;

use reticent_testkit::DEADLINE;
use sqlx::{AssertSqlSafe, Row};

use super::Deployment;

/// The times that decide when something is due.
const TIMES: &[(&str, &[&str])] = &[
    ("github_writes", &["written_at"]),
    ("installations", &["blocked_until"]),
    ("pulls", &["seen_at"]),
    ("repositories", &["removed_at"]),
    ("runs", &["not_before", "admitted_at", "ended_at"]),
    ("jobs", &["not_before", "ended_at"]),
    ("chores", &["done_at"]),
];

async fn poll(what: &str, holds: impl AsyncFn() -> bool) {
    let wait = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(30)).await;
        }
    };
    tokio::time::timeout(DEADLINE, wait)
        .await
        .unwrap_or_else(|_| panic!("gave up waiting for {what}"));
}

impl Deployment {
    pub async fn number(&self, sql: &str) -> i64 {
        sqlx::query_scalar(AssertSqlSafe(sql)).fetch_one(&self.database).await.unwrap()
    }

    pub async fn execute(&self, sql: &str) {
        sqlx::query(AssertSqlSafe(sql)).execute(&self.database).await.unwrap();
    }

    /// Waits until the query gives more than 0.
    pub async fn until(&self, sql: &str) {
        poll(sql, async || self.number(sql).await > 0).await;
    }

    /// Waits until no job is running or due, and no run is waiting to start.
    pub async fn until_idle(&self) {
        let busy = || {
            format!(
                "SELECT (SELECT COUNT(*) FROM jobs WHERE state = 'running' OR (state = 'ready' AND not_before <= {}))
                      + (SELECT COUNT(*) FROM runs WHERE state = 'running' AND stage = 'waiting')",
                jiff::Timestamp::now().as_millisecond()
            )
        };
        poll("the service to be idle", async || self.number(&busy()).await == 0).await;
    }

    /// Moves GitHub's clock on, and all that the service has recorded back.
    pub async fn skip_time(&self, time: Duration) {
        let milliseconds = time.as_millis() as i64;
        self.github.state().limits.time_skipped += milliseconds;
        for (table, columns) in TIMES {
            let shifts: Vec<_> = columns
                .iter()
                .map(|column| format!("{column} = {column} - {milliseconds}"))
                .collect();
            self.execute(&format!("UPDATE {table} SET {}", shifts.join(", "))).await;
        }
    }

    /// Every text in every table.
    pub async fn stored_text(&self) -> String {
        let tables = match self.servers {
            Some(_) => "SELECT CAST(tablename AS TEXT) FROM pg_tables WHERE schemaname = 'public'",
            None => "SELECT name FROM sqlite_master WHERE type = 'table'",
        };
        let tables: Vec<String> =
            sqlx::query_scalar(tables).fetch_all(&self.database).await.unwrap();
        let mut text = String::new();
        for table in tables.iter().filter(|table| !table.contains("sql")) {
            let rows = sqlx::query(AssertSqlSafe(format!("SELECT * FROM {table}")))
                .fetch_all(&self.database)
                .await;
            for row in rows.unwrap() {
                text.extend(
                    (0..row.len()).filter_map(|column| row.try_get::<String, _>(column).ok()),
                );
            }
        }
        text
    }

    pub async fn until_forgotten(&self, text: &str) {
        poll("the store to forget", async || !self.stored_text().await.contains(text)).await;
    }

    /// Where each process serves its metrics and probes.
    pub fn operations_origins(&self) -> Vec<String> {
        let log = self.processes.iter().flat_map(|process| process.log());
        log.filter_map(|entry| Some(format!("http://{}", entry["metrics_address"].as_str()?)))
            .collect()
    }

    /// Each process's page of metrics.
    pub async fn scrape(&self) -> Vec<String> {
        let mut pages = Vec::new();
        for origin in self.operations_origins() {
            pages.push(
                reqwest::get(format!("{origin}/metrics")).await.unwrap().text().await.unwrap(),
            );
        }
        pages
    }

    /// The sum over all processes of the series that have all these label values.
    pub async fn metric(&self, name: &str, values: &[&str]) -> f64 {
        let is_wanted = |series: &str| {
            series.split('{').next() == Some(name)
                && values.iter().all(|value| series.contains(&format!("=\"{value}\"")))
        };
        let pages = self.scrape().await.concat();
        let samples = pages.lines().filter_map(|line| line.rsplit_once(' '));
        samples
            .filter(|(series, _)| is_wanted(series))
            .map(|(_, value)| value.parse::<f64>().unwrap())
            .sum()
    }

    pub async fn until_metric(&self, name: &str, values: &[&str], holds: impl Fn(f64) -> bool) {
        poll(name, async || holds(self.metric(name, values).await)).await;
    }
}
