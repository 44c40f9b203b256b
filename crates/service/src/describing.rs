//! A worker writes a pull request's description, and a publisher puts it into the body.

use std::sync::atomic::{AtomicBool, Ordering};

use reticent_domain::describe::{Description, block};
use reticent_domain::event::PullTarget;
use reticent_domain::ids::{PullRef, Sha};
use reticent_domain::job::{Answer, Task};
use reticent_domain::publish::markdown::prose;
use reticent_domain::settings::{Lock, Presence, Settings};
use reticent_github::{Error, GitHub};
use reticent_model::{Entry, PassError};
use reticent_review::{PlanError, Reviewer};
use reticent_store::Claim;

use crate::failure::Failure;
use crate::intake::presence;
use crate::pacer::check_limits;
use crate::supervisor::RunSupervisor;
use crate::worker::Worker;

pub const NOTHING_TO_DESCRIBE: &str = "There is nothing to describe: no summary was written, and the parsers see no change to branches or to the data model.";
pub const NO_ROOM: &str = "The pull request's body is too near GitHub's limit of 65,536 characters to hold a description.";

const SWITCHED_OFF: &str = "The operator has switched descriptions off.";

pub struct Described {
    /// `None` when the body describes this very change already.
    pub description: Option<Description>,
    /// Why the model did not finish.
    pub failure: Option<String>,
    pub transcript: Vec<Entry>,
}

impl Worker {
    /// `asked_in` is the comment of a person who asked for it.
    pub(crate) async fn describe_pull(
        &self,
        claim: &Claim,
        pull: &PullRef,
        asked_in: Option<i64>,
    ) -> Result<(), Failure> {
        let (github, store) = (self.github()?, &self.bus.store);
        check_limits(store, github, &pull.repo, asked_in.is_none()).await?;
        let now = github.pull(pull).await?;
        let is_live = presence(github, store, &self.operator.settings.rollout, &pull.repo).await?
            == Presence::Live;
        let mut next = Vec::new();
        let may_write = now.is_open && is_live && !store.is_paused(&pull.repo.name).await?;
        // Otherwise a command, or a block that the author has pasted in, would get round the lock.
        let Settings { describe, locked, .. } = &self.operator.settings;
        if may_write && !describe && locked.contains(&Lock::Describe) {
            next.extend(
                asked_in
                    .map(|comment| excuse(pull, comment, SWITCHED_OFF, &Description::default())),
            );
        } else if may_write {
            let may_retry = claim.failures < 2 && claim.number < 20;
            let described =
                self.describe(claim, Some(&now.target), asked_in.is_some(), may_retry).await?;
            let (pull, head) = (now.target.pull, now.target.head);
            next.extend(described.description.map(|description| Task::Amend {
                pull,
                head,
                description: description.into(),
                asked_in,
            }));
        }
        Ok(store.finish_response(claim, pull, None, &next).await?)
    }

    /// With `even_if_current`, a description of the same change is looked over again. Without
    /// `may_retry`, a model that is away is noted in the description.
    pub(crate) async fn describe(
        &self,
        claim: &Claim,
        target: Option<&PullTarget>,
        even_if_current: bool,
        may_retry: bool,
    ) -> Result<Described, Failure> {
        let change = self.source.change_with_tickets(target, &self.operator).await?;
        let last = target.and_then(|target| block::state_in(&target.body));
        let mut draft = reticent_review::draft(&change, &self.operator, last.as_ref())
            .await
            .map_err(|error| match error {
                PlanError::Git(error) => error.into(),
                error => Failure::Permanent(error.to_string()),
            })?;
        if draft.is_current && !even_if_current {
            return Ok(Described { description: None, failure: None, transcript: Vec::new() });
        }
        let pull = target.map(|target| &target.pull);
        let names = self.locked_names(pull).await?;
        self.check_models(&mut draft.brief.settings, &names).map_err(Failure::Permanent)?;
        if !draft.needs_a_model() {
            return Ok(Described {
                description: Some(draft.description),
                failure: None,
                transcript: Vec::new(),
            });
        }
        let supervisor = RunSupervisor::new(self, claim, pull);
        let mut reviewer = Reviewer::new(
            &draft.brief,
            &change.objects,
            &self.operator.redactor,
            &self.models,
            &supervisor,
        )?;
        let (result, transcript) = (reviewer.describe(&draft).await, reviewer.transcript);
        self.bus.store.save_transcript(claim, &transcript).await?;
        let (description, failure) = match result {
            Ok(description) => (description, None),
            Err(error @ PassError::Unavailable { .. }) if may_retry => return Err(error.into()),
            Err(error) => {
                let why = self.operator.redactor.text(&error.to_string());
                (draft.unfinished(&why), Some(why))
            }
        };
        Ok(Described { description: Some(description), failure, transcript })
    }
}

/// Writes nothing once the pull request has left `head`. Gives the reason if there is nothing to show.
pub async fn amend(
    github: &GitHub,
    pull: &PullRef,
    head: &Sha,
    description: &Description,
) -> Result<Option<&'static str>, Error> {
    let fits = AtomicBool::new(true);
    let edit = |now: &PullTarget| {
        let placed = description.placed_in(&now.body);
        fits.store(placed.is_some(), Ordering::Relaxed);
        placed.filter(|_| now.head == *head)
    };
    github.edit_body(pull, edit).await?;
    Ok(if description.is_empty() {
        Some(NOTHING_TO_DESCRIBE)
    } else {
        (!fits.into_inner()).then_some(NO_ROOM)
    })
}

/// Tells the person who asked why they see no description.
pub(crate) fn excuse(pull: &PullRef, asked_in: i64, why: &str, description: &Description) -> Task {
    let notes = description.notes.iter().map(|note| prose(note));
    let markdown = std::iter::once(why.to_owned()).chain(notes).collect::<Vec<_>>().join("\n\n");
    Task::Sync {
        pull: pull.clone(),
        answer: Some(Answer { to: asked_in, markdown, dismiss: None }),
    }
}
