//! What people have said on pull requests, and which ones were merged.

use jiff::Timestamp;
use reticent_domain::ids::{PullRef, Repo, Sha};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};

use crate::client::GitHub;
use crate::error::Result;

#[derive(Default, Deserialize)]
pub struct User {
    pub login: String,
    pub(crate) r#type: String,
}

#[derive(Deserialize)]
pub struct Tip {
    pub sha: Sha,
}

/// Times are in milliseconds since the epoch, here and below.
#[derive(Deserialize)]
pub struct ClosedPull {
    pub number: i64,
    pub title: String,
    pub body: Option<String>,
    pub user: Option<User>,
    pub base: Tip,
    pub head: Tip,
    #[serde(default, deserialize_with = "time")]
    pub merged_at: Option<i64>,
}

#[derive(Deserialize)]
pub struct ReviewComment {
    pub id: i64,
    pub in_reply_to_id: Option<i64>,
    pub user: Option<User>,
    pub body: String,
    pub path: String,
    /// The commit and the lines on which it was written, whatever was pushed since.
    pub original_commit_id: Option<Sha>,
    pub original_start_line: Option<u32>,
    pub original_line: Option<u32>,
    pub side: Option<String>,
    #[serde(default, deserialize_with = "time")]
    pub created_at: Option<i64>,
}

#[derive(Deserialize)]
pub struct SubmittedReview {
    pub user: Option<User>,
    pub state: String,
    #[serde(default, deserialize_with = "time")]
    pub submitted_at: Option<i64>,
}

fn time<'de, D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Option<i64>, D::Error> {
    let time = Option::<String>::deserialize(deserializer)?.map(|text| text.parse::<Timestamp>());
    Ok(time.transpose().map_err(D::Error::custom)?.map(Timestamp::as_millisecond))
}

impl User {
    /// The login of someone who is no bot, and whose account still exists.
    pub fn person(user: &Option<Self>) -> Option<&str> {
        user.as_ref().filter(|user| user.r#type != "Bot").map(|user| user.login.as_str())
    }
}

impl GitHub {
    /// The `count` that were opened last, newest first.
    pub async fn merged_pulls(&self, repo: &Repo, count: usize) -> Result<Vec<ClosedPull>> {
        let is_merged = |pull: &ClosedPull| pull.merged_at.is_some();
        self.list(repo, "pulls?state=closed&sort=created&direction=desc&", is_merged, count).await
    }

    /// Oldest first.
    pub async fn review_comments(&self, pull: &PullRef) -> Result<Vec<ReviewComment>> {
        self.list(&pull.repo, &format!("pulls/{}/comments?", pull.number), |_| true, usize::MAX)
            .await
    }

    pub async fn approvals(&self, pull: &PullRef) -> Result<Vec<SubmittedReview>> {
        let approves = |review: &SubmittedReview| review.state == "APPROVED";
        self.list(&pull.repo, &format!("pulls/{}/reviews?", pull.number), approves, usize::MAX)
            .await
    }

    async fn list<T: DeserializeOwned>(
        &self,
        repo: &Repo,
        path: &str,
        is_wanted: impl Fn(&T) -> bool,
        limit: usize,
    ) -> Result<Vec<T>> {
        let path = &format!("/repos/{}/{path}", repo.name);
        self.first(repo.into(), path, None, limit, is_wanted).await
    }
}
