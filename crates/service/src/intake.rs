//! Follows what happens on GitHub. An event only says where to look; what counts is how things are now.

use std::time::Duration;

use reticent_domain::command::Reach;
use reticent_domain::event::Expected;
use reticent_domain::ids::{PullRef, Repo};
use reticent_domain::job::{Skip, Task};
use reticent_domain::rollout::Provenance;
use reticent_domain::settings::{Presence, Rollout};
use reticent_forge::{Error, Forge, InstallationState, Pull};
use reticent_store::{Claim, Sighted, Store, Terms};

use crate::failure::{Failure, RetryPolicy};
use crate::pacer::check_limits;
use crate::worker::Worker;

/// GitHub is only asked when the roll-out goes by topics.
pub async fn presence(
    forge: &dyn Forge,
    store: &Store,
    rollout: &Rollout,
    repo: &Repo,
) -> anyhow::Result<Presence> {
    let topics = if rollout.topics.is_some() { forge.topics(repo).await? } else { Vec::new() };
    let names = if rollout.except.is_empty() {
        Vec::new()
    } else {
        store.repositories.names_of(repo).await?
    };
    Ok(rollout.presence(repo, &names, &topics))
}

/// Whether someone with no say over the repository has opened it.
pub async fn is_by_an_outsider(forge: &dyn Forge, pull: &Pull) -> Result<bool, Error> {
    // To an App, a member who keeps their membership private looks like anyone else.
    let Provenance { author, may_be_outsider, .. } = &pull.provenance;
    Ok(*may_be_outsider && !forge.can_write(&pull.target.pull.repo, author).await?)
}

impl Worker {
    pub(crate) async fn intake(
        &self,
        claim: &Claim,
        pull: &PullRef,
        asked: Option<Reach>,
        expected: Option<&Expected>,
    ) -> Result<(), Failure> {
        let (forge, store, settings) = (self.forge(), &self.bus.store, self.settings());
        check_limits(&store.write_log, forge, &pull.repo, asked.is_none()).await?;
        let presence = presence(forge, store, &settings.rollout, &pull.repo).await?;
        if presence == Presence::Off {
            return self.finish(claim).await;
        }
        let now = forge.pull(pull).await?;
        let repo = &now.target.pull.repo;
        store.repositories.note_repository(repo).await?;
        // Either the event is out of date, or the API is.
        if let Some(expected) =
            expected.filter(|expected| !expected.is_met(&now.target, now.is_open, now.is_draft))
        {
            let policy = RetryPolicy::of(settings);
            if let Some(delay) = policy.look_again_in(expected.misses) {
                let expected = Some(Expected { misses: expected.misses + 1, ..expected.clone() });
                store
                    .jobs
                    .schedule_in(&Task::Intake { pull: pull.clone(), asked, expected }, delay)
                    .await?;
            }
            // The first look has dealt with what is there.
            if expected.misses > 0 {
                return self.finish(claim).await;
            }
        }
        let terms = Terms {
            skip: self.skip(&now).await?,
            is_shadow: presence == Presence::Shadow,
            quiet: Duration::from_secs(settings.service.quiet_seconds.into()),
        };
        let sighted = Sighted { target: &now.target, is_open: now.is_open, is_draft: now.is_draft };
        if let Some(run) = store.pulls.queue_pull(claim, &sighted, asked, &terms).await? {
            tracing::info!(run = run.0, repo = %repo.name, pull = pull.number, head = %now.target.head, "a review starts");
        }
        Ok(())
    }

    async fn skip(&self, pull: &Pull) -> Result<Option<Skip>, Failure> {
        if self.bus.store.pauses.is_paused(&pull.target.pull.repo.name).await? {
            return Ok(Some(Skip::PausedByOperator));
        }
        Ok(match self.settings().filters.skip(&pull.provenance, &pull.target.base_branch) {
            Some(Skip::Outsider) if !is_by_an_outsider(self.forge(), pull).await? => None,
            skip => skip,
        })
    }

    pub(crate) async fn survey(&self, claim: &Claim, installation: i64) -> Result<(), Failure> {
        let (forge, store) = (self.forge(), &self.bus.store);
        let known = store.repositories.repositories_of(installation).await?;
        forge.forget_credentials(Some(installation));
        match forge.state_of(installation).await? {
            InstallationState::Suspended => store.repositories.suspend(installation).await?,
            InstallationState::Removed => {
                for repo in &known {
                    store.repositories.retire(repo).await?;
                }
            }
            InstallationState::Active => {
                forge.check_spare_quota(installation)?;
                let listed = forge.repositories(installation).await?;
                for repo in &listed {
                    store.repositories.note_repository(repo).await?;
                }
                for repo in
                    known.iter().filter(|repo| listed.iter().all(|other| other.key() != repo.key()))
                {
                    // A list that changes between two pages can leave one out.
                    if !forge.includes(repo).await? {
                        store.repositories.retire(repo).await?;
                    }
                }
                store.repositories.reinstate(installation).await?;
            }
        }
        self.finish(claim).await
    }
}
