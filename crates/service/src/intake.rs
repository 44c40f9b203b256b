//! Follows what happens on GitHub. An event only says where to look; what counts is how things are now.

use std::time::Duration;

use reticent_domain::command::Depth;
use reticent_domain::event::Expected;
use reticent_domain::ids::{PullRef, Repo};
use reticent_domain::job::{Output, Skip, Task};
use reticent_domain::rollout::Provenance;
use reticent_domain::settings::{Presence, Rollout};
use reticent_github::{Error, GitHub, Pull, Standing};
use reticent_store::{Claim, Sighted, Store, Terms};

use crate::failure::{Failure, Policy};
use crate::pacer::check_limits;
use crate::worker::Worker;

/// GitHub is only asked when the roll-out goes by topics.
pub async fn presence(
    github: &GitHub,
    store: &Store,
    rollout: &Rollout,
    repo: &Repo,
) -> anyhow::Result<Presence> {
    let topics = if rollout.topics.is_some() { github.topics(repo).await? } else { Vec::new() };
    let names = if rollout.except.is_empty() { Vec::new() } else { store.names_of(repo).await? };
    Ok(rollout.presence(repo, &names, &topics))
}

/// Whether someone with no say over the repository has opened it.
pub async fn is_by_an_outsider(github: &GitHub, pull: &Pull) -> Result<bool, Error> {
    // To an App, a member who keeps their membership private looks like anyone else.
    let Provenance { author, may_be_outsider, .. } = &pull.provenance;
    Ok(*may_be_outsider && !github.can_write(&pull.target.pull.repo, author).await?)
}

impl Worker {
    pub(crate) async fn intake(
        &self,
        claim: &Claim,
        pull: &PullRef,
        asked: Option<Depth>,
        expected: Option<&Expected>,
    ) -> Result<(), Failure> {
        let (github, store, settings) = (self.github()?, &self.bus.store, &self.operator.settings);
        check_limits(store, github, &pull.repo, asked.is_none()).await?;
        let presence = presence(github, store, &settings.rollout, &pull.repo).await?;
        if presence == Presence::Off {
            return Ok(store.finish(claim, &Output::Done).await.map(drop)?);
        }
        let now = github.pull(pull).await?;
        let repo = &now.target.pull.repo;
        store.note_repository(repo).await?;
        // Either the event is out of date, or the API is.
        if let Some(expected) =
            expected.filter(|expected| !expected.is_met(&now.target, now.is_open, now.is_draft))
        {
            let policy = Policy { first_retry: settings.service.first_retry(), is_attended: false };
            if let Some(delay) = policy.look_again_in(expected.misses) {
                let expected = Some(Expected { misses: expected.misses + 1, ..expected.clone() });
                store
                    .schedule_in(&Task::Intake { pull: pull.clone(), asked, expected }, delay)
                    .await?;
            }
            // The first look has dealt with what is there.
            if expected.misses > 0 {
                return Ok(store.finish(claim, &Output::Done).await.map(drop)?);
            }
        }
        let terms = Terms {
            skip: self.skip(&now).await?,
            is_shadow: presence == Presence::Shadow,
            quiet: Duration::from_secs(settings.service.quiet_seconds.into()),
        };
        let sighted = Sighted { target: &now.target, is_open: now.is_open, is_draft: now.is_draft };
        if let Some(run) = store.queue_pull(claim, &sighted, asked, &terms).await? {
            tracing::info!(run = run.0, repo = %repo.name, pull = pull.number, head = %now.target.head, "a review starts");
        }
        Ok(())
    }

    async fn skip(&self, pull: &Pull) -> Result<Option<Skip>, Failure> {
        if self.bus.store.is_paused(&pull.target.pull.repo.name).await? {
            return Ok(Some(Skip::PausedByOperator));
        }
        Ok(match self.operator.settings.filters.skip(&pull.provenance, &pull.target.base_branch) {
            Some(Skip::Outsider) if !is_by_an_outsider(self.github()?, pull).await? => None,
            skip => skip,
        })
    }

    pub(crate) async fn survey(&self, claim: &Claim, installation: i64) -> Result<(), Failure> {
        let (github, store) = (self.github()?, &self.bus.store);
        let known = store.repositories_of(installation).await?;
        github.forget_tokens(Some(installation));
        match github.standing(installation).await? {
            Standing::Suspended => store.suspend(installation).await?,
            Standing::Removed => {
                for repo in &known {
                    store.retire(repo).await?;
                }
            }
            Standing::Active => {
                github.check_spare_quota(installation)?;
                let listed = github.repositories(installation).await?;
                for repo in &listed {
                    store.note_repository(repo).await?;
                }
                for repo in
                    known.iter().filter(|repo| listed.iter().all(|other| other.id != repo.id))
                {
                    // A list that changes between two pages can leave one out.
                    match github.git_token(repo).await {
                        Err(error) if error.status() == Some(422) => store.retire(repo).await?,
                        token => drop(token?),
                    }
                }
                store.reinstate(installation).await?;
            }
        }
        Ok(store.finish(claim, &Output::Done).await.map(drop)?)
    }
}
