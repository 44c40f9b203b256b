//! The real servers that `scripts/test` starts.

use sqlx::{AssertSqlSafe, Connection, PgConnection};
use url::Url;

pub(crate) fn variable(name: &str) -> String {
    std::env::var(name)
        .unwrap_or_else(|_| panic!("{name} is not set; run this test with scripts/test"))
}

/// A name for queues, keys or a database that no other test has.
pub fn unique_name() -> String {
    format!("test_{:016x}", fastrand::u64(..))
}

pub fn amqp_url() -> String {
    variable("RETICENT_TEST_AMQP_URL")
}

pub fn redis_url() -> String {
    variable("RETICENT_TEST_REDIS_URL")
}

/// The URL of a new, empty database.
pub async fn new_database() -> String {
    let mut url = Url::parse(&variable("RETICENT_TEST_POSTGRES_URL")).unwrap();
    let name = unique_name();
    let mut server = PgConnection::connect(url.as_str()).await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(format!("CREATE DATABASE {name}")))
        .execute(&mut server)
        .await
        .unwrap();
    url.set_path(&name);
    url.into()
}
