//! Runs a statement with its parameters, on the pool or on one connection.

use anyhow::Result;
use async_trait::async_trait;
use reticent_domain::ids::{Repo, RunId};
use serde::de::DeserializeOwned;
use sqlx::any::{AnyArguments, AnyRow};
use sqlx::query::Query;
use sqlx::{Any, AnyConnection, AnyPool, Executor, FromRow, SqlSafeStr, query};

use crate::database::{Connection, Database};
use crate::from_json;

/// `$1`, `$2` and so on.
type Parameters<'a> = &'a [&'a dyn Parameter];

/// A tuple with a field for each column.
pub(crate) trait Columns: for<'r> FromRow<'r, AnyRow> {}

impl<T: for<'r> FromRow<'r, AnyRow>> Columns for T {}

#[async_trait]
pub(crate) trait Sql<'c>: Sized + Send {
    type Executor: Executor<'c, Database = Any>;

    fn executor(self) -> Self::Executor;

    /// Gives the number of rows that it has written.
    async fn execute(self, sql: impl SqlSafeStr + Send, with: Parameters<'_>) -> Result<u64> {
        Ok(self.executor().execute(statement(sql, with)).await?.rows_affected())
    }

    async fn rows<T: Columns>(
        self,
        sql: impl SqlSafeStr + Send,
        with: Parameters<'_>,
    ) -> Result<Vec<T>> {
        let rows = self.executor().fetch_all(statement(sql, with)).await?;
        rows.iter().map(|row| Ok(T::from_row(row)?)).collect()
    }

    async fn optional_row<T: Columns>(
        self,
        sql: impl SqlSafeStr + Send,
        with: Parameters<'_>,
    ) -> Result<Option<T>> {
        let row = self.executor().fetch_optional(statement(sql, with)).await?;
        Ok(row.as_ref().map(T::from_row).transpose()?)
    }

    async fn row<T: Columns>(self, sql: impl SqlSafeStr + Send, with: Parameters<'_>) -> Result<T> {
        Ok(self.optional_row(sql, with).await?.ok_or(sqlx::Error::RowNotFound)?)
    }

    /// The first column, here and below.
    async fn values<T>(self, sql: impl SqlSafeStr + Send, with: Parameters<'_>) -> Result<Vec<T>>
    where
        (T,): Columns,
    {
        Ok(self.rows::<(T,)>(sql, with).await?.into_iter().map(|row| row.0).collect())
    }

    async fn optional_value<T>(
        self,
        sql: impl SqlSafeStr + Send,
        with: Parameters<'_>,
    ) -> Result<Option<T>>
    where
        (T,): Columns,
    {
        Ok(self.optional_row::<(T,)>(sql, with).await?.map(|row| row.0))
    }

    async fn value<T>(self, sql: impl SqlSafeStr + Send, with: Parameters<'_>) -> Result<T>
    where
        (T,): Columns,
    {
        Ok(self.row::<(T,)>(sql, with).await?.0)
    }

    async fn json_values<T: DeserializeOwned>(
        self,
        sql: impl SqlSafeStr + Send,
        with: Parameters<'_>,
    ) -> Result<Vec<T>> {
        self.values::<String>(sql, with).await?.iter().map(|json| from_json(json)).collect()
    }

    async fn exists(self, sql: impl SqlSafeStr + Send, with: Parameters<'_>) -> Result<bool> {
        Ok(self.optional_row::<()>(sql, with).await?.is_some())
    }
}

impl<'c> Sql<'c> for &'c Database {
    type Executor = &'c AnyPool;

    fn executor(self) -> Self::Executor {
        &self.pool
    }
}

impl<'c> Sql<'c> for &'c mut Connection {
    type Executor = &'c mut AnyConnection;

    fn executor(self) -> Self::Executor {
        self.sql()
    }
}

pub(crate) fn statement(
    sql: impl SqlSafeStr,
    with: Parameters,
) -> Query<'static, Any, AnyArguments> {
    with.iter().fold(query(sql), |statement, parameter| match parameter.cell() {
        Cell::Number(number) => statement.bind(number),
        Cell::Text(text) => statement.bind(text),
    })
}

/// Every column is an integer or a text.
#[derive(Clone)]
pub(crate) enum Cell {
    Number(Option<i64>),
    Text(Option<String>),
}

pub(crate) fn cells(row: Parameters) -> Vec<Cell> {
    row.iter().map(|parameter| parameter.cell()).collect()
}

pub(crate) trait Parameter: Sync {
    fn cell(&self) -> Cell;
}

impl Parameter for Cell {
    fn cell(&self) -> Cell {
        self.clone()
    }
}

impl<T: Parameter + ?Sized> Parameter for &T {
    fn cell(&self) -> Cell {
        T::cell(self)
    }
}

impl Parameter for i64 {
    fn cell(&self) -> Cell {
        Some(*self).cell()
    }
}

impl Parameter for Option<i64> {
    fn cell(&self) -> Cell {
        Cell::Number(*self)
    }
}

impl Parameter for u32 {
    fn cell(&self) -> Cell {
        i64::from(*self).cell()
    }
}

impl Parameter for u64 {
    fn cell(&self) -> Cell {
        (*self as i64).cell()
    }
}

impl Parameter for str {
    fn cell(&self) -> Cell {
        Some(self).cell()
    }
}

impl Parameter for String {
    fn cell(&self) -> Cell {
        self.as_str().cell()
    }
}

impl Parameter for Option<&str> {
    fn cell(&self) -> Cell {
        Cell::Text(self.map(String::from))
    }
}

impl Parameter for Option<String> {
    fn cell(&self) -> Cell {
        self.as_deref().cell()
    }
}

impl Parameter for RunId {
    fn cell(&self) -> Cell {
        self.0.cell()
    }
}

/// A repository is stored by its key.
impl Parameter for Repo {
    fn cell(&self) -> Cell {
        self.key().cell()
    }
}
