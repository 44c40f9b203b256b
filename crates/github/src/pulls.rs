//! Reads repositories and pull requests. Diffs come from git, since the API cuts them short.

use async_trait::async_trait;
use reticent_domain::event::PullTarget;
use reticent_domain::ids::{PullRef, Repo, RepoName, Sha};
use reticent_domain::publish::comment::url_path;
use reticent_domain::rollout::Provenance;
use reticent_domain::ticket::Ticket;
use reticent_forge::{Changes, Divergence, Error, Pull, Repository};
use reticent_repo::Remote;
use serde::Deserialize;

use crate::client::{Caller, GitHub, path_of};
use crate::error::Result;
use crate::history::{Tip, User};
use crate::issues::Issue;
use crate::shapes::Label;

#[derive(Deserialize)]
struct PullAnswer {
    state: String,
    #[serde(default)]
    draft: bool,
    #[serde(default)]
    merged: bool,
    title: String,
    body: Option<String>,
    base: Branch,
    head: Branch,
    user: Option<User>,
    #[serde(default)]
    author_association: String,
    #[serde(default)]
    labels: Vec<Label>,
}

#[derive(Deserialize)]
struct Branch {
    #[serde(default)]
    r#ref: String,
    sha: Sha,
    /// A fork may have been deleted.
    repo: Option<Home>,
}

#[derive(Deserialize)]
struct Home {
    id: i64,
    full_name: RepoName,
    private: bool,
}

impl PullAnswer {
    fn into_pull(self, mut pull: PullRef) -> Pull {
        let is_private = self.base.repo.as_ref().is_some_and(|repo| repo.private);
        let is_public = self.base.repo.as_ref().is_some_and(|repo| !repo.private);
        let is_from_a_fork = self.head.repo.is_none_or(|repo| repo.id != pull.repo.id);
        let belongs =
            matches!(self.author_association.as_str(), "OWNER" | "MEMBER" | "COLLABORATOR");
        let user = self.user.unwrap_or_default();
        let provenance = Provenance {
            author: user.login,
            is_bot: user.r#type == "Bot",
            labels: self.labels.into_iter().map(|label| label.name).collect(),
            may_be_outsider: is_public && is_from_a_fork && !belongs,
        };
        if let Some(home) = self.base.repo.filter(|home| home.id == pull.repo.id) {
            pull.repo.name = home.full_name;
        }
        let target = PullTarget {
            pull,
            base_branch: self.base.r#ref,
            base: self.base.sha,
            head: self.head.sha,
            title: self.title,
            body: self.body.unwrap_or_default(),
        };
        Pull {
            target,
            is_open: self.state == "open",
            is_draft: self.draft,
            is_merged: self.merged,
            provenance,
            is_private,
            head_branch: self.head.r#ref,
        }
    }
}

#[async_trait]
impl Changes for GitHub {
    async fn repository(
        &self,
        name: &RepoName,
        installation: Option<i64>,
    ) -> Result<Option<Repository>> {
        let found = self.find(Caller::Installation(installation), &path_of(name)?).await?;
        Ok(found.map(|Home { id, full_name, private }| Repository {
            repo: Repo::on_github(id, full_name, installation),
            is_private: private,
        }))
    }

    async fn topics(&self, repo: &Repo) -> Result<Vec<String>> {
        #[derive(Deserialize)]
        struct Answer {
            #[serde(default)]
            topics: Vec<String>,
        }
        Ok(self.get::<Answer>(repo, &format!("/repos/{}", repo.name)).await?.topics)
    }

    async fn pull(&self, pull: &PullRef) -> Result<Pull> {
        let path = format!("/repos/{}/pulls/{}", pull.repo.name, pull.number);
        Ok(self.get::<PullAnswer>(&pull.repo, &path).await?.into_pull(pull.clone()))
    }

    async fn last_commit_to(&self, repo: &Repo, head: &Sha, file: &str) -> Result<Option<Sha>> {
        let path =
            format!("/repos/{}/commits?sha={head}&path={}&per_page=1", repo.name, url_path(file));
        Ok(self.get::<Vec<Tip>>(repo, &path).await?.pop().map(|commit| commit.sha))
    }

    async fn default_branch(&self, repo: &Repo) -> Result<Option<Sha>> {
        match self.get::<Vec<Tip>>(repo, &format!("/repos/{}/commits?per_page=1", repo.name)).await
        {
            Err(Error::Invalid(why)) if why.contains("is empty") => Ok(None),
            commits => Ok(commits?.pop().map(|commit| commit.sha)),
        }
    }

    async fn compare(&self, target: &PullTarget) -> Result<Divergence> {
        #[derive(Deserialize)]
        struct Answer {
            merge_base_commit: Tip,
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
        Ok(Divergence {
            merge_base: answer.merge_base_commit.sha,
            commits: answer
                .commits
                .into_iter()
                .map(|listed| (listed.sha, listed.commit.message))
                .collect(),
        })
    }

    async fn remote(&self, repo: &Repo) -> Result<Remote> {
        Ok(Remote { url: self.host.git_url(&repo.name), token: self.git_token(repo).await? })
    }

    async fn shared_settings(&self, repo: &Repo) -> Result<Option<(Repo, Remote)>> {
        let found = self.repository(&repo.name.organisation_defaults(), repo.installation).await?;
        let Some(Repository { repo: defaults, is_private }) =
            found.filter(|found| found.repo.id != repo.id)
        else {
            return Ok(None);
        };
        let token = match self.git_token(&defaults).await {
            // It is public, and the App is not installed on it. In private mode, an Enterprise Server
            // still wants some token.
            Err(Error::Invalid(_)) if !is_private => self.git_token(repo).await?,
            token => token?,
        };
        let remote = Remote { url: self.host.git_url(&defaults.name), token };
        Ok(Some((defaults, remote)))
    }

    async fn issue(&self, asker: &Repo, repo: &RepoName, number: u64) -> Result<Option<Ticket>> {
        let issue: Issue = self.get(asker, &format!("{}/issues/{number}", path_of(repo)?)).await?;
        Ok(issue.into_ticket(repo, number))
    }
}
