//! The connections, and the clock by which everything is stored.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use sqlx::any::AnyPoolOptions;
use sqlx::migrate::Migrator;
use sqlx::pool::PoolConnection;
use sqlx::{Any, AnyConnection, AnyPool, Connection as _, Transaction};

const POSTGRES_CONNECTIONS: u32 = 10;

/// Gives milliseconds since the epoch.
pub type Clock = Arc<dyn Fn() -> i64 + Send + Sync>;

#[derive(Clone)]
pub(crate) struct Database {
    pub pool: AnyPool,
    pub is_postgres: bool,
    pub clock: Clock,
}

pub(crate) struct Connection {
    link: Link,
    clock: Clock,
}

enum Link {
    Plain(PoolConnection<Any>),
    InTransaction(Transaction<'static, Any>),
}

impl Database {
    pub async fn connect(url: &str) -> Result<(Self, Migrator)> {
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
        let clock = Arc::new(|| jiff::Timestamp::now().as_millisecond());
        Ok((Self { pool, clock, is_postgres: url.starts_with("postgres") }, migrator))
    }

    /// Waiting for rows that others have locked could close a cycle of locks.
    pub fn skip_locked(&self) -> &'static str {
        if self.is_postgres { "FOR UPDATE SKIP LOCKED" } else { "" }
    }

    pub fn now(&self) -> i64 {
        (self.clock)()
    }

    pub async fn acquire(&self) -> Result<Connection> {
        Ok(Connection { link: Link::Plain(self.pool.acquire().await?), clock: self.clock.clone() })
    }

    pub async fn begin(&self) -> Result<Connection> {
        Ok(Connection {
            link: Link::InTransaction(self.pool.begin().await?),
            clock: self.clock.clone(),
        })
    }
}

impl Connection {
    pub fn now(&self) -> i64 {
        (self.clock)()
    }

    pub fn sql(&mut self) -> &mut AnyConnection {
        match &mut self.link {
            Link::Plain(connection) => connection,
            Link::InTransaction(transaction) => transaction,
        }
    }

    pub async fn commit(self) -> Result<()> {
        if let Link::InTransaction(transaction) = self.link {
            transaction.commit().await?;
        }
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
