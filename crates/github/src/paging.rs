//! Reads the lists that GitHub gives in numbered pages.

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::client::{Caller, GitHub, read};
use crate::error::Result;

/// The most that GitHub allows.
pub const PAGE: usize = 100;

impl GitHub {
    pub(crate) async fn all<T: DeserializeOwned>(
        &self,
        caller: Caller,
        path: &str,
        field: Option<&str>,
    ) -> Result<Vec<T>> {
        self.first(caller, path, field, usize::MAX, |_| true).await
    }

    /// `path` ends in `?` or `&`. `field` holds the items, unless a page is a bare list.
    pub(crate) async fn first<T: DeserializeOwned>(
        &self,
        caller: Caller,
        path: &str,
        field: Option<&str>,
        limit: usize,
        is_wanted: impl Fn(&T) -> bool,
    ) -> Result<Vec<T>> {
        let mut found = Vec::new();
        for number in 1.. {
            let mut page: Value =
                self.get(caller, &format!("{path}per_page={PAGE}&page={number}")).await?;
            let items: Vec<T> = read(match field {
                Some(field) => page.get_mut(field).map(Value::take).unwrap_or_default(),
                None => page,
            })?;
            let is_last = items.len() < PAGE;
            found.extend(items.into_iter().filter(&is_wanted));
            if is_last || found.len() >= limit {
                break;
            }
        }
        found.truncate(limit);
        Ok(found)
    }
}
