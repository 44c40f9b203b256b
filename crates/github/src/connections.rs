//! Reads GraphQL's lists to their end.

use reticent_domain::ids::Repo;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::client::{GitHub, read};
use crate::error::Result;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Page<T> {
    pub nodes: Vec<T>,
    page_info: PageInfo,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageInfo {
    has_next_page: bool,
    end_cursor: Option<String>,
}

impl<T> Page<T> {
    pub fn next(&self) -> Option<String> {
        self.page_info.end_cursor.clone().filter(|_| self.page_info.has_next_page)
    }
}

/// A list that a type of node has.
pub struct Connection {
    pub of: &'static str,
    pub field: &'static str,
    pub filter: &'static str,
    pub selection: &'static str,
}

impl GitHub {
    /// The items of `page`, which is the first of the `node`'s list, and of all after it.
    pub(crate) async fn to_the_end<T: DeserializeOwned>(
        &self,
        repo: &Repo,
        node: &str,
        Connection { of, field, filter, selection }: &Connection,
        mut page: Page<T>,
    ) -> Result<Vec<T>> {
        let mut all = std::mem::take(&mut page.nodes);
        while let Some(after) = page.next() {
            let query = format!(
                "query More($ids: [ID!]!, $after: String) {{ nodes(ids: $ids) {{ ... on {of} {{ \
                 {field}({filter} first: 100, after: $after) {{ \
                 pageInfo {{ hasNextPage endCursor }} nodes {{ {selection} }} }} }} }} }}"
            );
            let answer: Value =
                self.graphql(repo, &query, json!({"ids": [node], "after": after})).await?;
            match &answer["nodes"][0] {
                // It has been deleted meanwhile.
                Value::Null => break,
                node => page = read(node[field].clone())?,
            }
            all.append(&mut page.nodes);
        }
        Ok(all)
    }
}
