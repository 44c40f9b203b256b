//! Writes reviews, comments and replies.

use async_trait::async_trait;
use http::Method;
use reticent_domain::diff::Side;
use reticent_domain::ids::{PullRef, Repo, Sha};
use reticent_domain::publish::NewComment;
use reticent_forge::{BodyEdit, Comments, Error};
use serde_json::{Value, json};

use crate::client::GitHub;
use crate::error::Result;

const RESOLVE: &str =
    "mutation Resolve($id: ID!) { resolveReviewThread(input: {threadId: $id}) { thread { id } } }";
const REOPEN: &str =
    "mutation Reopen($id: ID!) { unresolveReviewThread(input: {threadId: $id}) { thread { id } } }";

#[async_trait]
impl Comments for GitHub {
    async fn create_review(
        &self,
        pull: &PullRef,
        head: &Sha,
        body: &str,
        comments: &[NewComment],
    ) -> Result<()> {
        let comments: Vec<_> = comments.iter().map(anchored).collect();
        let review =
            json!({"commit_id": head, "event": "COMMENT", "body": body, "comments": comments});
        match self
            .write(&pull.repo, Method::POST, &format!("/pulls/{}/reviews", pull.number), review)
            .await
        {
            // GitHub does not say which one.
            Err(Error::Invalid(why)) => Err(Error::BadAnchor(why)),
            written => written.map(drop),
        }
    }

    async fn edit_review(&self, pull: &PullRef, id: i64, body: &str) -> Result<()> {
        let path = format!("/pulls/{}/reviews/{id}", pull.number);
        self.write(&pull.repo, Method::PUT, &path, json!({"body": body})).await.map(drop)
    }

    async fn create_comment(&self, pull: &PullRef, head: &Sha, comment: &NewComment) -> Result<()> {
        self.post_comment(pull, head, anchored(comment)).await
    }

    async fn create_file_comment(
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

    async fn edit_comment(&self, repo: &Repo, id: i64, body: &str) -> Result<()> {
        self.write(repo, Method::PATCH, &format!("/pulls/comments/{id}"), json!({"body": body}))
            .await
            .map(drop)
    }

    async fn reply(&self, pull: &PullRef, root: i64, body: &str) -> Result<()> {
        let path = format!("/pulls/{}/comments/{root}/replies", pull.number);
        self.write(&pull.repo, Method::POST, &path, json!({"body": body})).await.map(drop)
    }

    async fn remark(&self, pull: &PullRef, body: &str) -> Result<()> {
        self.write(
            &pull.repo,
            Method::POST,
            &format!("/issues/{}/comments", pull.number),
            json!({"body": body}),
        )
        .await
        .map(drop)
    }

    async fn set_resolved(&self, repo: &Repo, thread: &str, is_resolved: bool) -> Result<()> {
        self.pace_write(repo).await?;
        self.graphql::<Value>(
            repo,
            if is_resolved { RESOLVE } else { REOPEN },
            json!({"id": thread}),
        )
        .await
        .map(drop)
    }

    async fn delete_comment(&self, repo: &Repo, id: i64) -> Result<()> {
        self.delete(repo, &format!("/pulls/comments/{id}")).await
    }

    async fn delete_remark(&self, repo: &Repo, id: i64) -> Result<()> {
        self.delete(repo, &format!("/issues/comments/{id}")).await
    }

    async fn edit_body(&self, pull: &PullRef, edit: BodyEdit<'_>) -> Result<()> {
        self.rewrite_body(pull, edit).await
    }
}

impl GitHub {
    async fn post_comment(&self, pull: &PullRef, head: &Sha, mut comment: Value) -> Result<()> {
        comment["commit_id"] = head.as_str().into();
        self.write(&pull.repo, Method::POST, &format!("/pulls/{}/comments", pull.number), comment)
            .await
            .map(drop)
    }

    /// What is already gone is no error.
    async fn delete(&self, repo: &Repo, path: &str) -> Result<()> {
        self.pace_write(repo).await?;
        let path = format!("/repos/{}{path}", repo.name);
        match self.rest::<Value>(repo.into(), Method::DELETE, &path, None).await {
            Err(Error::NotFound(_)) => Ok(()),
            deleted => deleted.map(drop),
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
