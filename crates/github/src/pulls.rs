//! Reads repositories and pull requests. Diffs come from git, since the API cuts them short.

use reticent_domain::event::PullTarget;
use reticent_domain::ids::{PullRef, Repo, RepoName, Sha};
use reticent_domain::publish::comment::url_path;
use serde::Deserialize;

use crate::client::{Caller, GitHub};
use crate::error::Result;

pub struct Repository {
    pub repo: Repo,
    pub is_private: bool,
}

/// A pull request as it is now.
pub struct Pull {
    pub target: PullTarget,
    pub is_open: bool,
    pub is_draft: bool,
}

pub struct Comparison {
    pub merge_base: Sha,
    /// The first hundred, with their messages.
    pub commits: Vec<(Sha, String)>,
}

#[derive(Deserialize)]
struct Commit {
    sha: Sha,
}

impl GitHub {
    /// `None` when it does not exist, or is hidden from us.
    pub async fn repository(
        &self,
        name: &RepoName,
        installation: Option<i64>,
    ) -> Result<Option<Repository>> {
        #[derive(Deserialize)]
        struct Answer {
            id: i64,
            full_name: RepoName,
            private: bool,
        }
        match self.get(Caller::Installation(installation), &format!("/repos/{name}")).await {
            Ok(Answer { id, full_name, private }) => Ok(Some(Repository {
                repo: Repo { id, name: full_name, installation },
                is_private: private,
            })),
            Err(error) if error.status() == Some(404) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub async fn pull(&self, pull: &PullRef) -> Result<Pull> {
        #[derive(Deserialize)]
        struct Answer {
            state: String,
            #[serde(default)]
            draft: bool,
            title: String,
            body: Option<String>,
            base: Base,
            head: Commit,
        }
        #[derive(Deserialize)]
        struct Base {
            r#ref: String,
            sha: Sha,
        }
        let answer: Answer = self
            .get(&pull.repo, &format!("/repos/{}/pulls/{}", pull.repo.name, pull.number))
            .await?;
        let target = PullTarget {
            pull: pull.clone(),
            base_branch: answer.base.r#ref,
            base: answer.base.sha,
            head: answer.head.sha,
            title: answer.title,
            body: answer.body.unwrap_or_default(),
        };
        Ok(Pull { target, is_open: answer.state == "open", is_draft: answer.draft })
    }

    pub async fn last_commit_to(&self, repo: &Repo, head: &Sha, file: &str) -> Result<Option<Sha>> {
        let path =
            format!("/repos/{}/commits?sha={head}&path={}&per_page=1", repo.name, url_path(file));
        Ok(self.get::<Vec<Commit>>(repo, &path).await?.pop().map(|commit| commit.sha))
    }

    /// GitHub has the whole history, so knowing the merge base lets a mirror stay one commit deep.
    pub async fn compare(&self, target: &PullTarget) -> Result<Comparison> {
        #[derive(Deserialize)]
        struct Answer {
            merge_base_commit: Commit,
            commits: Vec<Listed>,
        }
        #[derive(Deserialize)]
        struct Listed {
            sha: Sha,
            commit: Details,
        }
        #[derive(Deserialize)]
        struct Details {
            message: String,
        }
        let repo = &target.pull.repo;
        let path =
            format!("/repos/{}/compare/{}...{}?per_page=100", repo.name, target.base, target.head);
        let answer: Answer = self.get(repo, &path).await?;
        Ok(Comparison {
            merge_base: answer.merge_base_commit.sha,
            commits: answer
                .commits
                .into_iter()
                .map(|listed| (listed.sha, listed.commit.message))
                .collect(),
        })
    }
}
