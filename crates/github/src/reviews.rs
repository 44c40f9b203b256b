//! Reads and writes review comments.

use http::Method;
use reticent_domain::diff::Side;
use reticent_domain::ids::{PullRef, Repo, Sha};
use reticent_domain::publish::{NewComment, Posted};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::client::GitHub;
use crate::error::Result;

const THREADS: &str = include_str!("threads.graphql");

#[derive(Deserialize)]
struct Answer {
    viewer: Actor,
    repository: Repository,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Repository {
    pull_request: PullRequest,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PullRequest {
    review_threads: Threads,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Threads {
    page_info: PageInfo,
    nodes: Vec<Thread>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageInfo {
    has_next_page: bool,
    end_cursor: Option<String>,
}

#[derive(Deserialize)]
struct Thread {
    path: String,
    comments: Comments,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Comments {
    total_count: u64,
    nodes: Vec<Comment>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Comment {
    full_database_id: Option<String>,
    body: String,
    author: Option<Actor>,
    original_commit: Option<Commit>,
}

#[derive(Deserialize)]
struct Commit {
    oid: Sha,
}

#[derive(Deserialize)]
struct Actor {
    #[serde(rename = "__typename", default)]
    kind: String,
    login: String,
}

impl Actor {
    /// GraphQL leaves `[bot]` off an author's login, and a person may have an App's name.
    fn is(&self, viewer: &Self) -> bool {
        match viewer.login.strip_suffix("[bot]") {
            Some(app) => self.kind == "Bot" && self.login.trim_end_matches("[bot]") == app,
            None => self.login == viewer.login,
        }
    }
}

impl GitHub {
    /// The threads that we started. Anyone can write a marker, so only authorship counts.
    pub async fn our_comments(&self, pull: &PullRef) -> Result<Vec<Posted>> {
        let (owner, name) = pull.repo.name.parts();
        let mut posted = Vec::new();
        let mut after = None;
        loop {
            let variables =
                json!({"owner": owner, "name": name, "number": pull.number, "after": after});
            let Answer { viewer, repository } =
                self.graphql(&pull.repo, THREADS, variables).await?;
            let threads = repository.pull_request.review_threads;
            posted.extend(threads.nodes.into_iter().filter_map(|thread| {
                let first = thread.comments.nodes.into_iter().next()?;
                first.author.filter(|author| author.is(&viewer))?;
                Some(Posted {
                    id: first.full_database_id?.parse().ok()?,
                    path: thread.path,
                    body: first.body,
                    commit: first.original_commit.map(|commit| commit.oid),
                    has_replies: thread.comments.total_count > 1,
                })
            }));
            match threads.page_info {
                PageInfo { has_next_page: true, end_cursor: Some(cursor) } => after = Some(cursor),
                _ => return Ok(posted),
            }
        }
    }

    /// One review that neither approves nor blocks. GitHub refuses all of it for one bad anchor.
    pub async fn create_review(
        &self,
        pull: &PullRef,
        head: &Sha,
        body: &str,
        comments: &[NewComment],
    ) -> Result<()> {
        let comments: Vec<_> = comments.iter().map(anchored).collect();
        let review =
            json!({"commit_id": head, "event": "COMMENT", "body": body, "comments": comments});
        self.write(&pull.repo, Method::POST, &format!("/pulls/{}/reviews", pull.number), review)
            .await
            .map(drop)
    }

    pub async fn create_comment(
        &self,
        pull: &PullRef,
        head: &Sha,
        comment: &NewComment,
    ) -> Result<()> {
        self.post_comment(pull, head, anchored(comment)).await
    }

    /// A comment on the file as a whole, which needs no line.
    pub async fn create_file_comment(
        &self,
        pull: &PullRef,
        head: &Sha,
        comment: &NewComment,
    ) -> Result<()> {
        self.post_comment(
            pull,
            head,
            json!({"path": comment.path, "body": comment.unanchored_body, "subject_type": "file"}),
        )
        .await
    }

    async fn post_comment(&self, pull: &PullRef, head: &Sha, mut comment: Value) -> Result<()> {
        comment["commit_id"] = head.as_str().into();
        self.write(&pull.repo, Method::POST, &format!("/pulls/{}/comments", pull.number), comment)
            .await
            .map(drop)
    }

    pub async fn edit_comment(&self, repo: &Repo, id: i64, body: &str) -> Result<()> {
        self.write(repo, Method::PATCH, &format!("/pulls/comments/{id}"), json!({"body": body}))
            .await
            .map(drop)
    }

    /// A comment that is already gone is no error.
    pub async fn delete_comment(&self, repo: &Repo, id: i64) -> Result<()> {
        match self
            .rest::<Value>(
                repo.into(),
                Method::DELETE,
                &format!("/repos/{}/pulls/comments/{id}", repo.name),
                None,
            )
            .await
        {
            Err(error) if error.status() != Some(404) => Err(error),
            _ => Ok(()),
        }
    }
}

fn anchored(comment: &NewComment) -> Value {
    let side = if comment.anchor.side == Side::Base { "LEFT" } else { "RIGHT" };
    let span = comment.anchor.span;
    let mut json =
        json!({"path": comment.path, "body": comment.body, "line": span.end, "side": side});
    if span.start < span.end {
        json["start_line"] = span.start.into();
        json["start_side"] = side.into();
    }
    json
}
