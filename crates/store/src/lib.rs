//! The database, which is the truth about every run and job. One set of queries serves SQLite
//! and PostgreSQL.
//!
//! Transactions lock a pull request's row before its runs', and a run's row before its jobs'.
//!
//! Outside a transaction, a write with `RETURNING` is read with `fetch_all`. SQLite gives its rows
//! before it commits, so a fetch that stops at the first would miss a commit that fails.

mod admission;
mod backlog;
mod budgets;
mod calls;
mod chores;
mod claims;
mod copy;
mod deliveries;
mod history;
mod intake;
mod jobs;
mod ledger;
mod pauses;
mod pulls;
mod removal;
mod repositories;
mod retention;
mod rows;
mod runs;
mod trends;
mod trials;
mod usage;
mod writes;

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::any::AnyPoolOptions;
use sqlx::migrate::Migrator;
use sqlx::{AnyPool, Connection};

pub use backlog::{Backlog, DeadJob};
pub use budgets::{Charge, Reservation, Settlement, Standing};
pub use claims::Claim;
pub use history::Step;
pub use intake::{Sighted, Terms};
pub use jobs::JobStatus;
pub use ledger::{Entry, Imported, Ledger, LedgerSummary, Selection, VoiceChange};
pub use pauses::{Actor, AuditEntry};
pub use runs::{Run, RunState};
pub use trials::Enrolment;

const POSTGRES_CONNECTIONS: u32 = 10;
/// In milliseconds.
const DAY: i64 = 24 * 3_600_000;

#[derive(Clone)]
pub struct Store {
    pool: AnyPool,
    is_postgres: bool,
}

impl Store {
    pub async fn in_memory() -> Result<Self> {
        Self::open("sqlite::memory:").await
    }

    pub async fn in_file(path: &Path) -> Result<Self> {
        let path = path.to_str().context("the data directory's path is not UTF-8")?;
        Self::open(&format!("sqlite:{}?mode=rwc", utf8_percent_encode(path, NON_ALPHANUMERIC)))
            .await
    }

    /// Connects, and applies the migrations that the database lacks.
    pub async fn open(url: &str) -> Result<Self> {
        let (store, mut migrator) = Self::connect(url).await?;
        // During an upgrade, the old release still starts on the new schema.
        migrator
            .set_ignore_missing(true)
            .run(&store.pool)
            .await
            .context("cannot migrate the database")?;
        Ok(store)
    }

    /// Changes nothing.
    pub async fn pending_migrations(url: &str) -> Result<usize> {
        let (store, migrator) = Self::connect(url).await?;
        let applied =
            sqlx::query_scalar("SELECT version FROM _sqlx_migrations").fetch_all(&store.pool).await;
        // A new database has no such table.
        let applied: Vec<i64> = applied.unwrap_or_default();
        Ok(migrator.iter().filter(|migration| !applied.contains(&migration.version)).count())
    }

    async fn connect(url: &str) -> Result<(Self, Migrator)> {
        sqlx::any::install_default_drivers();
        let options = AnyPoolOptions::new().acquire_timeout(Duration::from_secs(15));
        let (options, migrator) = match url.split(':').next() {
            Some("postgres" | "postgresql") => {
                (for_postgres(options), sqlx::migrate!("./migrations/postgres"))
            }
            Some("sqlite") => (for_sqlite(options), sqlx::migrate!("./migrations/sqlite")),
            _ => bail!("the database URL must start with postgres:// or sqlite:"),
        };
        let pool = options.connect(url).await.context("cannot open the database")?;
        Ok((Self { pool, is_postgres: url.starts_with("postgres") }, migrator))
    }

    /// Waiting for rows that others have locked could close a cycle of locks.
    fn skip_locked(&self) -> &'static str {
        if self.is_postgres { "FOR UPDATE SKIP LOCKED" } else { "" }
    }

    /// A write, since a full disk or a read-only replica still answers reads.
    pub async fn ping(&self) -> Result<()> {
        let touch = "INSERT INTO chores (name, done_at) VALUES ('ping', $1) ON CONFLICT (name) DO UPDATE SET done_at = $1";
        sqlx::query(touch).bind(now()).execute(&self.pool).await?;
        Ok(())
    }
}

/// A connection is tested as it is given back, so only one that has lain idle needs another test.
fn for_postgres(options: AnyPoolOptions) -> AnyPoolOptions {
    let options = options.max_connections(POSTGRES_CONNECTIONS).test_before_acquire(false);
    options.before_acquire(|connection, about| {
        Box::pin(async move {
            if about.idle_for > Duration::from_millis(500) {
                connection.ping().await?;
            }
            Ok(true)
        })
    })
}

/// One connection that is never replaced: it puts writers in turn, and may be the whole database.
fn for_sqlite(options: AnyPoolOptions) -> AnyPoolOptions {
    let options =
        options.max_connections(1).idle_timeout(None).max_lifetime(None).test_before_acquire(false);
    options.after_connect(|connection, _| {
        Box::pin(async {
            sqlx::query("PRAGMA journal_mode = WAL").execute(connection).await.map(drop)
        })
    })
}

fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

fn millis(duration: Duration) -> i64 {
    duration.as_millis() as i64
}

fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("stored types are plain data")
}

fn from_json<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json)
        .with_context(|| format!("cannot read a stored {}", std::any::type_name::<T>()))
}

fn from_optional_json<T: DeserializeOwned>(json: Option<String>) -> Result<Option<T>> {
    json.as_deref().map(from_json).transpose()
}
