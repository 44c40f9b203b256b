//! Edits a pull request's body. GitHub has no compare-and-swap, so the gap between reading and
//! writing is kept short, and the history of edits shows whether someone's fell into it.

use http::Method;
use reticent_domain::event::PullTarget;
use reticent_domain::ids::PullRef;
use reticent_forge::{BodyEdit, Changes};
use serde_json::{Value, json};

use crate::client::GitHub;
use crate::error::Result;

const EDITS: &str = "query Edits($owner: String!, $name: String!, $number: Int!) {
    repository(owner: $owner, name: $name) { pullRequest(number: $number) { userContentEdits(first: 2) { nodes { diff } } } }
}";
const MAX_WRITES: usize = 3;

fn is_same(a: &str, b: &str) -> bool {
    a.trim().lines().eq(b.trim().lines())
}

impl GitHub {
    pub(crate) async fn rewrite_body(&self, pull: &PullRef, edit: BodyEdit<'_>) -> Result<()> {
        let needs = |target: &PullTarget| edit(target).filter(|new| !is_same(new, &target.body));
        if needs(&self.pull(pull).await?.target).is_none() {
            return Ok(());
        }
        // The wait for our turn comes before the last read.
        self.pace_write(&pull.repo).await?;
        let mut target = self.pull(pull).await?.target;
        let Some(mut body) = needs(&target) else { return Ok(()) };
        let mut expected = target.body.clone();
        for _ in 0..MAX_WRITES {
            let path = format!("/repos/{}/pulls/{}", pull.repo.name, pull.number);
            let written = self
                .rest::<Value>(
                    (&pull.repo).into(),
                    Method::PATCH,
                    &path,
                    Some(json!({"body": body})),
                )
                .await;
            // A write whose answer was lost may have overwritten an edit all the same.
            match self.last_two_bodies(pull).await {
                Some([last, before]) if is_same(&last, &body) && !is_same(&before, &expected) => {
                    target.body = before
                }
                _ => return written.map(drop),
            }
            expected = std::mem::replace(&mut body, edit(&target).unwrap_or(target.body.clone()));
        }
        Ok(())
    }

    /// Newest first. Each entry of the history holds the whole text, though it is called a diff.
    async fn last_two_bodies(&self, pull: &PullRef) -> Option<[String; 2]> {
        let (owner, name) = pull.repo.name.parts();
        let variables = json!({"owner": owner, "name": name, "number": pull.number});
        let answer = self.graphql::<Value>(&pull.repo, EDITS, variables).await;
        let answer = answer
            .inspect_err(|error| tracing::warn!(%error, "cannot read the body's history"))
            .ok()?;
        let edits = &answer["repository"]["pullRequest"]["userContentEdits"]["nodes"];
        Some([edits[0]["diff"].as_str()?.to_owned(), edits[1]["diff"].as_str()?.to_owned()])
    }
}
