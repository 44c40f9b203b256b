//! The service's only writer to GitHub. This decides whether, and when, each of its jobs may write.

use std::sync::Arc;

use anyhow::Context;
use async_trait::async_trait;
use reticent_domain::breaker::Halt;
use reticent_domain::event::PullTarget;
use reticent_domain::finding::Severity;
use reticent_domain::ids::Repo;
use reticent_domain::job::{Output, Role, Skip, Task};
use reticent_domain::pacing::Purpose;
use reticent_domain::pause::Pause;
use reticent_domain::publish::check::Check;
use reticent_domain::settings::{Presence, Settings};
use reticent_github::{Error, GitHub};
use reticent_store::{Claim, Run, RunState, Store};
use reticent_telemetry::Reading;

use crate::failure::Failure;
use crate::handler::Handler;
use crate::intake::presence;
use crate::pacer::check_limits;
use crate::{describing, gauges, metering, redelivery};

pub struct Publisher {
    pub store: Store,
    /// Without one, a run's report is only stored.
    pub github: Option<Arc<GitHub>>,
    /// The operator's settings, for when there are none of a run.
    pub settings: Settings,
    /// True in the service, which outlives a review and so can come back to it. A person's token
    /// cannot write checks, which is no reason to fail their review.
    pub needs_check: bool,
}

#[async_trait]
impl Handler for Publisher {
    fn role(&self) -> Role {
        Role::Publisher
    }

    async fn handle(&self, claim: &Claim) -> Result<(), Failure> {
        if let Err(failure) = self.carry_out(claim).await {
            let lease = self.settings.service.lease();
            if !self.store.renew(claim, lease).await? {
                self.doubt(claim).await?;
            }
            return Err(failure);
        }
        // Only now, since during an outage each look would fail in turn, and call for another.
        if claim.failures > 0 {
            self.doubt(claim).await?;
        }
        if !self.store.finish(claim, &Output::Done).await? {
            self.doubt(claim).await?;
        }
        Ok(())
    }

    async fn doubt(&self, claim: &Claim) -> anyhow::Result<()> {
        if self.needs_check { self.come_back(claim).await } else { Ok(()) }
    }

    /// A check that is left running would look like a review that is still to come.
    async fn give_up(&self, claim: &Claim, reason: &str) {
        let Some(run) = claim.run.filter(|_| claim.task == Task::Publish) else { return };
        if let Ok(run) = self.store.run(run).await
            && let Some(target) = &run.target
            && matches!(self.may_write(&target.pull.repo, false).await, Ok(true))
            && let Err(error) =
                self.put_check(&run, &Check::unpublished(reason, &self.settings)).await
        {
            tracing::warn!(%error, "cannot complete the check");
        }
        // The outage that ended the job has most likely kept that from being written too.
        if let Err(error) = self.doubt(claim).await {
            tracing::warn!(error = format!("{error:#}"), "cannot plan another look at the check");
        }
    }

    fn readings(&self) -> Vec<Reading> {
        self.github.as_deref().map(gauges::of_github).unwrap_or_default()
    }
}

impl Publisher {
    async fn carry_out(&self, claim: &Claim) -> Result<(), Failure> {
        match (&claim.task, self.github.as_deref()) {
            (Task::WaveThrough { repo, head, why }, Some(github)) => {
                // Otherwise a skipped check that had to wait would hide a review's result.
                let is_unreviewed =
                    *why == Skip::MergeQueue || !self.store.has_review(repo.id, head).await?;
                if is_unreviewed && self.may_write(repo, false).await? {
                    if *why != Skip::MergeQueue {
                        self.take_turn(claim, repo, Purpose::Result).await?;
                    }
                    github.put_check(repo, head, why.name(), &Check::skipped(*why)).await?;
                }
            }
            (Task::Sync { pull, answer }, Some(github)) => {
                let is_wanted = answer.is_some() || !self.store.is_paused(&pull.repo.name).await?;
                if is_wanted && self.may_write(&pull.repo, answer.is_none()).await? {
                    self.sync(claim, github, pull, answer.as_ref()).await?
                }
            }
            (Task::Amend { pull, head, description, asked_in }, Some(github)) => {
                if !self.store.is_paused(&pull.repo.name).await?
                    && self.may_write(&pull.repo, false).await?
                {
                    let purpose =
                        if asked_in.is_some() { Purpose::UrgentResult } else { Purpose::Result };
                    self.take_turn(claim, &pull.repo, purpose).await?;
                    if let Some((why, comment)) =
                        describing::amend(github, pull, head, description).await?.zip(*asked_in)
                    {
                        self.store
                            .schedule(&describing::excuse(pull, comment, why, description))
                            .await?;
                    }
                }
            }
            (Task::Redeliver, Some(github)) => {
                redelivery::ask_for_missed(github, &self.store, &self.settings.service).await?
            }
            (task, _) => {
                let run = self.store.run(claim.run.context("the job has no run")?).await?;
                match (task, run.state) {
                    (Task::Announce, RunState::Running) => match self.announce(claim, &run).await {
                        // It is not worth a wait, and the result comes all the same.
                        Err(Failure::Wait(..)) => {}
                        announced => announced?,
                    },
                    (Task::Announce, _) => self.complete_stray_checks(&run).await?,
                    _ => self.publish(claim, &run).await?,
                }
            }
        }
        Ok(())
    }

    /// Whether the roll-out lets us write here. It fails with a wait while GitHub's limits do not.
    async fn may_write(&self, repo: &Repo, can_wait: bool) -> Result<bool, Failure> {
        let Some(github) = self.github.as_deref() else { return Ok(false) };
        check_limits(&self.store, github, repo, can_wait).await?;
        Ok(presence(github, &self.store, &self.settings.rollout, repo).await? == Presence::Live)
    }

    /// Fails with a wait while the installation's writes are needed for what matters more.
    async fn take_turn(&self, claim: &Claim, repo: &Repo, purpose: Purpose) -> Result<(), Failure> {
        let Some(installation) = repo.installation else { return Ok(()) };
        let limits = &self.settings.github;
        match self
            .store
            .wait_to_begin_writing(claim.job, (installation, repo.id), purpose, limits)
            .await?
        {
            Some(wait) => Err(Failure::Wait(wait, "GitHub's limit on writes is near".into())),
            None => Ok(()),
        }
    }

    async fn announce(&self, claim: &Claim, run: &Run) -> Result<(), Failure> {
        let Some(repo) = run.target.as_ref().map(|target| &target.pull.repo) else { return Ok(()) };
        // A command that is interrupted would leave its check running for good.
        if self.needs_check && self.may_write(repo, true).await? {
            self.take_turn(claim, repo, Purpose::Progress).await?;
            if let Some(Output::Planned(outline)) = self.store.output(run.id, &Task::Plan).await? {
                self.put_check(run, &Check::under_way(&outline)).await?;
            }
        }
        Ok(())
    }

    async fn publish(&self, claim: &Claim, run: &Run) -> Result<(), Failure> {
        if matches!(run.state, RunState::Complete | RunState::Incomplete) {
            return Ok(());
        }
        let (mut outputs, pauses) = (self.store.outputs(run.id).await?, self.store.pauses().await?);
        let paused_rules = Vec::from_iter(pauses.iter().filter_map(Pause::rule));
        outputs.withhold_rules(&paused_rules);
        let mut own = outputs.report(run.halt, self.store.usage(run.id).await?);
        if !paused_rules.is_empty() {
            own.notes.push(format!("The operator has paused `{}`.", paused_rules.join("`, `")));
        }
        let live = match self.github.as_deref().zip(run.target.as_ref()) {
            Some((github, target)) if self.may_write(&target.pull.repo, false).await? => {
                (github, target)
            }
            _ => {
                // It has a check only if the repository has left the roll-out since it began.
                self.put_check(run, &Check::superseded()).await?;
                if run.state == RunState::Running {
                    self.store.end_shadow_run(run.id, &own).await?;
                    metering::run(run, &outputs, &own, &own, false);
                }
                return Ok(());
            }
        };
        let (github, target) = live;
        let repo = &target.pull.repo;
        let is_over = run.state == RunState::Superseded
            || pauses.iter().any(|pause| pause.stops_repository(&repo.name));
        if !is_over {
            let is_urgent = run.asked.is_some()
                || own.findings.iter().any(|found| found.severity == Severity::High);
            self.take_turn(
                claim,
                repo,
                if is_urgent { Purpose::UrgentResult } else { Purpose::Result },
            )
            .await?;
        }
        if is_over || has_moved_on(github, target).await? {
            self.store.supersede_and_look_again(run.id).await?;
            self.put_check(run, &Check::superseded()).await?;
            return Ok(());
        }
        let report = self.post(claim, run, live, &outputs, own.clone()).await?;
        tracing::info!(findings = report.findings.len(), status = ?report.status, "a review is published");
        if let Some(time) = outputs.budget_returns_at() {
            self.store.look_again_at(&target.pull, time).await?;
        }
        if run.halt == Some(Halt::Overdue) {
            self.store.go_on_after_deadline(&target.pull).await?;
        } else if outputs.met_an_outage() && self.needs_check {
            self.store.go_on_after_an_outage(&target.pull).await?;
        }
        self.store.end_run(run.id, &report).await?;
        metering::run(run, &outputs, &own, &report, true);
        Ok(())
    }

    /// Says whether the check was written, or there is nowhere to write it.
    pub(crate) async fn put_check(&self, run: &Run, check: &Check) -> Result<bool, Error> {
        let Some((github, target)) = self.github.as_deref().zip(run.target.as_ref()) else {
            return Ok(true);
        };
        let details = self.settings.dashboard.run_url(&run.uid);
        match github
            .put_linked_check(&target.pull.repo, &target.head, &run.uid, check, details.as_deref())
            .await
        {
            Err(error) if error.status() == Some(403) && !self.needs_check => Ok(false),
            written => written.map(|()| true),
        }
    }
}

async fn has_moved_on(github: &GitHub, target: &PullTarget) -> Result<bool, Error> {
    let now = github.pull(&target.pull).await?;
    Ok(!now.is_open || !now.target.is_same_change(target))
}
