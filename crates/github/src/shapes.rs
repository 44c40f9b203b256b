//! What several of GitHub's answers and webhooks have in common.

use reticent_domain::ids::RepoName;
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Installation {
    pub id: i64,
}

#[derive(Deserialize)]
pub struct Repository {
    pub id: i64,
    pub full_name: RepoName,
}

#[derive(Deserialize)]
pub struct Label {
    pub name: String,
}
