//! Where a worker gets the code of a run.

use std::sync::Arc;

use anyhow::{Context, Result};
use reticent_domain::describe::block;
use reticent_domain::event::PullTarget;
use reticent_domain::ids::{Repo, Sha};
use reticent_github::{Comparison, Error, GitHub, Repository};
use reticent_repo::{Mirrors, Objects, Remote};
use reticent_review::{Brief, Change, Intent, Operator, Trusted};
use reticent_store::Run;

use crate::intake::is_by_an_outsider;
use crate::tickets;

/// As many as GitHub lists.
const MAX_COMMITS: usize = 100;

pub enum Source {
    /// The one change of a command-line review.
    Local(Box<Change>),
    GitHub(Arc<GitHub>, Mirrors),
}

impl Source {
    pub async fn change_with_tickets(
        &self,
        target: Option<&PullTarget>,
        operator: &Operator,
    ) -> Result<Change> {
        match self {
            Self::Local(change) => Ok(Change::clone(change)),
            Self::GitHub(github, mirrors) => {
                let target = target.context("there is no pull request")?;
                let mut change = Fetcher { github, mirrors }.change(target).await?;
                let pull = github.pull(&target.pull).await?;
                change.is_by_an_outsider = is_by_an_outsider(github, &pull).await?;
                tickets::attach(&mut change, github, operator, &pull).await;
                Ok(change)
            }
        }
    }

    /// Those commits may be gone after a forced push, which costs a larger review and no more.
    pub(crate) async fn add_last_reviewed(
        &self,
        change: &mut Change,
        repo: &Repo,
        (base, head): (&Sha, &Sha),
    ) {
        let Self::GitHub(github, mirrors) = self else { return };
        match (Fetcher { github, mirrors }).fetch(repo, &[base, head]).await {
            Ok(_) => change.last_reviewed = Some((base.clone(), head.clone())),
            Err(error) => tracing::info!(
                error = format!("{error:#}"),
                "cannot fetch the last reviewed commit"
            ),
        }
    }

    pub(crate) async fn objects(&self, run: &Run, brief: &Brief) -> Result<Objects> {
        match self {
            Self::Local(change) => Ok(change.objects.clone()),
            Self::GitHub(github, mirrors) => {
                Fetcher { github, mirrors }
                    .fetch(&target(run)?.pull.repo, &[&brief.base, &brief.head])
                    .await
            }
        }
    }
}

pub async fn remote(github: &GitHub, repo: &Repo) -> Result<Remote> {
    Ok(Remote { url: github.host.git_url(&repo.name), token: github.git_token(repo).await? })
}

fn target(run: &Run) -> Result<&PullTarget> {
    run.target.as_ref().context("the run has no pull request")
}

struct Fetcher<'a> {
    github: &'a GitHub,
    mirrors: &'a Mirrors,
}

impl Fetcher<'_> {
    async fn change(&self, target: &PullTarget) -> Result<Change> {
        let repo = &target.pull.repo;
        let (comparison, default_branch, organisation) = tokio::try_join!(
            self.compare(target),
            async { Ok(self.github.default_branch(repo).await?) },
            self.organisation(repo),
        )?;
        let revision = default_branch.context("the repository has no default branch")?;
        // A fork's head is here too, since `refs/pull/N/head` reaches it.
        let objects = self.fetch(repo, &[&comparison.merge_base, &target.head, &revision]).await?;
        let (commits, messages) = comparison.commits.into_iter().unzip();
        Ok(Change {
            commits,
            intent: Intent {
                title: target.title.clone(),
                body: block::without(&target.body),
                tickets: Vec::new(),
                commits: messages,
            },
            organisation,
            ..Change::new(objects, revision, comparison.merge_base, target.head.clone())
        })
    }

    /// GitHub gives up on a comparison whose diff is slow, which git does not need.
    async fn compare(&self, target: &PullTarget) -> Result<Comparison> {
        match self.github.compare(target).await {
            Err(unanswered @ Error::Unknown(_)) => {
                let remote = remote(self.github, &target.pull.repo).await?;
                let found = remote.merge_base(&target.base, &target.head, MAX_COMMITS).await;
                let (merge_base, commits) = found.context(unanswered)?;
                Ok(Comparison { merge_base, commits })
            }
            compared => Ok(compared?),
        }
    }

    /// The owner's `.github` repository, if there is one that we can read.
    async fn organisation(&self, repo: &Repo) -> Result<Option<Trusted>> {
        let found =
            self.github.repository(&repo.name.organisation_defaults(), repo.installation).await?;
        let Some(Repository { repo: defaults, is_private }) =
            found.filter(|found| found.repo.id != repo.id)
        else {
            return Ok(None);
        };
        let token = match self.github.git_token(&defaults).await {
            // It is public, and the App is not installed on it. In private mode, an Enterprise Server
            // still wants some token.
            Err(error) if error.status() == Some(422) && !is_private => {
                self.github.git_token(repo).await?
            }
            token => token?,
        };
        let remote = Remote { url: self.github.host.git_url(&defaults.name), token };
        let Some(revision) = self.github.default_branch(&defaults).await? else { return Ok(None) };
        let objects =
            self.mirrors.with_commits(defaults.id, &[&revision], async { Ok(remote) }).await;
        let objects = self.forgetting_tokens(repo, objects)?;
        Ok(Some(Trusted { objects, revision, label: format!("{}: ", defaults.name) }))
    }

    async fn fetch(&self, repo: &Repo, commits: &[&Sha]) -> Result<Objects> {
        self.forgetting_tokens(
            repo,
            self.mirrors.with_commits(repo.id, commits, remote(self.github, repo)).await,
        )
    }

    /// Git does not say when a token was revoked, so the next attempt gets a new one in any case.
    fn forgetting_tokens<T>(&self, repo: &Repo, result: Result<T>) -> Result<T> {
        result.inspect_err(|_| self.github.forget_tokens(repo.installation))
    }
}
