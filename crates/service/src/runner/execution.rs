//! Runs one job: keeps its lease alive, and applies the retry policy.

use std::time::{Duration, Instant};

use anyhow::Result;
use reticent_domain::job::{Output, Task};
use reticent_store::Claim;
use reticent_telemetry::metrics::JOBS;
use reticent_telemetry::trace;
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::{Runner, warn};
use crate::failure::{Failure, loggable};

/// A message stands for some jobs in a row. These two keep them below the 30 minutes after which
/// RabbitMQ closes a channel over an unacknowledged message.
const CARRY_ON_TIME: Duration = Duration::from_secs(4 * 60);
const JOB_DEADLINE: Duration = Duration::from_secs(25 * 60);

impl Runner {
    /// A worker carries on with its run's next job, which saves a message and a fetch. `parent` is a
    /// `traceparent`, for when the current span is not the job's cause.
    pub(super) async fn execute(&self, claim: Claim, parent: Option<String>) {
        let (since, role, mut next) = (Instant::now(), self.handler.role(), Some(claim));
        while let Some(claim) = next.take() {
            self.execute_one(&claim, parent.as_deref()).await;
            let has_time = since.elapsed() < CARRY_ON_TIME && !self.slots.is_closed();
            if let (Some(run), Task::Plan | Task::Lens { .. }, true) =
                (claim.run, &claim.task, has_time)
            {
                let claimed = self.bus.store.jobs.claim_next_of(run, role, self.bus.lease).await;
                next = claimed
                    .inspect_err(|error| warn("cannot claim a job", error))
                    .unwrap_or_default();
            }
            self.bus.announce().await;
        }
    }

    async fn execute_one(&self, claim: &Claim, parent: Option<&str>) {
        let span = tracing::info_span!(
            "job",
            id = claim.job.0,
            run = claim.run.map(|run| run.0),
            task = %claim.task,
            trace_id = tracing::field::Empty,
        );
        let span = trace::continuing(parent, span);
        trace::rename(&span, claim.task.label());
        let (handler, own_claim) = (self.handler.clone(), claim.clone());
        // A task of its own, so that a panic fails one job and slow work cannot stall the lease.
        let work = async move { handler.handle(&own_claim).await };
        let mut work = AbortOnDropHandle::new(tokio::spawn(work.instrument(span.clone())));
        // `None` when the job is no longer ours.
        let outcome = tokio::select! {
            ended = &mut work => Some(ended.unwrap_or_else(|_| Err(Failure::Retry("the job crashed".into())))),
            () = self.keep_lease(claim) => None,
            () = sleep(JOB_DEADLINE) => Some(Err(too_long(&claim.task))),
            () = self.abandon.cancelled() => Some(Err(Failure::Wait(Duration::ZERO, "the process is stopping".into()))),
        };
        drop(work);
        let ending = match &outcome {
            Some(Ok(())) => "done",
            Some(Err(failure)) => failure.name(),
            None => "lost",
        };
        JOBS.count(&[("role", self.handler.role().name()), ("outcome", ending)]);
        if ending == "failed" {
            trace::fail(&span, ending);
        }
        let recorded = match outcome {
            Some(Ok(())) => {
                span.in_scope(|| tracing::info!("a job ended"));
                Ok(())
            }
            Some(Err(failure)) => self.settle(claim, failure).instrument(span).await,
            None => {
                span.in_scope(|| tracing::info!("a job was cancelled or taken over"));
                self.handler.mind_late_writes(claim).await
            }
        };
        recorded.unwrap_or_else(|error| warn("cannot record a job's failure", &error));
        // An intake makes runs wait, and a publish has made room for one.
        if matches!(claim.task, Task::Intake { .. } | Task::Publish) {
            self.bus.admit().await.unwrap_or_else(|error| warn("cannot admit runs", &error));
        }
    }

    /// Returns when the job is no longer ours: it was cancelled, or given to another process.
    async fn keep_lease(&self, claim: &Claim) {
        loop {
            sleep(self.bus.lease / 4).await;
            match self.bus.store.jobs.renew(claim, self.bus.lease).await {
                Ok(true) => {}
                Ok(false) => return,
                Err(error) => warn("cannot renew a lease", &error),
            }
        }
    }

    pub(super) async fn settle(&self, claim: &Claim, failure: Failure) -> Result<()> {
        let store = &self.bus.store;
        let may_mend_itself = matches!(failure, Failure::Retry(_) | Failure::Outage(_));
        let (reason, delay) = match failure {
            Failure::Wait(wait, reason) if self.policy.waits(&claim.task, claim.number) => {
                tracing::info!(
                    reason = loggable(&claim.task, &reason),
                    seconds = wait.as_secs(),
                    "the job waits"
                );
                return store.jobs.put_back(claim, wait, None).await;
            }
            Failure::OutOfBudget(shortfall) => {
                tracing::warn!(reason = shortfall.reason, "a pass is skipped");
                return store.jobs.finish(claim, &Output::OutOfBudget(shortfall)).await.map(drop);
            }
            Failure::Retry(reason) => (reason, self.policy.retry_in(&claim.task, claim.failures)),
            Failure::Outage(reason) => (reason, self.policy.retry_after_an_outage(claim.failures)),
            Failure::NotThereYet(reason) => (reason, self.policy.look_again_in(claim.failures)),
            Failure::Wait(_, reason) | Failure::Permanent(reason) => (reason, None),
        };
        // Only a process of the job's own role can tidy up after it.
        if delay.is_none() && claim.task.role() != self.handler.role() {
            return Ok(());
        }
        let reason = self.redactor.text(&reason);
        tracing::warn!(
            reason = loggable(&claim.task, &reason),
            will_retry = delay.is_some(),
            "a job failed"
        );
        match delay {
            Some(delay) => store.jobs.put_back(claim, delay, Some(&reason)).await,
            None => {
                // Giving up writes to GitHub, which a store that takes no writes would have us repeat.
                if store.jobs.renew(claim, self.bus.lease).await? {
                    self.handler.give_up(claim, &reason).await;
                }
                let output = if may_mend_itself {
                    Output::Unavailable(reason)
                } else {
                    Output::Failed(reason)
                };
                store.jobs.finish(claim, &output).await.map(drop)
            }
        }
    }
}

/// A lens job keeps the passes that it has finished, so another attempt gets further.
fn too_long(task: &Task) -> Failure {
    let reason = "the job ran for too long".into();
    if matches!(task, Task::Lens { .. }) {
        Failure::Retry(reason)
    } else {
        Failure::Permanent(reason)
    }
}
