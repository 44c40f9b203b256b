//! Takes jobs, keeps their leases alive, and applies the retry policy.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use reticent_domain::event::Event;
use reticent_domain::ids::JobId;
use reticent_domain::job::{Output, Role};
use reticent_domain::redact::Redactor;
use reticent_queue::{Broker, Message, Queue, Received};
use reticent_review::Operator;
use reticent_store::Claim;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};
use tracing::Instrument;

use crate::bus::Bus;
use crate::failure::{Failure, Policy};

const SWEEP_INTERVAL: Duration = Duration::from_secs(1);
/// Below the 30 minutes after which RabbitMQ closes a channel over an unacknowledged message.
const JOB_DEADLINE: Duration = Duration::from_secs(25 * 60);
/// Below the 30 seconds that Kubernetes and Compose are commonly given to stop a process.
const DRAIN_TIME: Duration = Duration::from_secs(20);
const EVENT_PREFETCH: u16 = 32;

/// Does the jobs of one role.
#[async_trait]
pub trait Handler: Send + Sync + 'static {
    fn role(&self) -> Role;

    /// Ends the job in the store when it succeeds. Running it again must do no harm.
    async fn handle(&self, claim: &Claim) -> Result<(), Failure>;

    /// The job has failed for the last time.
    async fn give_up(&self, _claim: &Claim, _reason: &str) {}
}

pub struct Runner {
    bus: Bus,
    handler: Arc<dyn Handler>,
    policy: Policy,
    redactor: Redactor,
    reaction_sweep: Duration,
    concurrency: u16,
    slots: Arc<Semaphore>,
    tasks: TaskTracker,
    /// Set when draining has taken too long: running jobs are then put back.
    abandon: CancellationToken,
}

impl Runner {
    pub fn new(bus: Bus, handler: impl Handler, operator: &Operator) -> Self {
        let settings = &operator.settings.service;
        Self {
            bus,
            handler: Arc::new(handler),
            policy: Policy {
                first_retry: Duration::from_millis(settings.retry_milliseconds.get().into()),
                is_attended: false,
            },
            redactor: operator.redactor.clone(),
            reaction_sweep: Duration::from_secs(settings.reaction_sweep_seconds.get().into()),
            concurrency: settings.concurrency.get(),
            slots: Arc::new(Semaphore::new(settings.concurrency.get().into())),
            tasks: TaskTracker::new(),
            abandon: CancellationToken::new(),
        }
    }

    pub(crate) fn attended(mut self) -> Self {
        self.policy.is_attended = true;
        self
    }

    /// Works until `stop`, then lets the running jobs end.
    pub async fn run(self, stop: CancellationToken) {
        tracing::info!(role = self.handler.role().name(), "ready");
        let runner = Arc::new(self);
        let take = async {
            match &runner.bus.broker {
                Some(broker) => runner.take_from_broker(broker, &stop).await,
                None => drop(stop.run_until_cancelled(runner.take_from_store()).await),
            }
        };
        tokio::join!(take, stop.run_until_cancelled(runner.sweep()));
        runner.slots.close();
        runner.tasks.close();
        if timeout(DRAIN_TIME, runner.tasks.wait()).await.is_err() {
            runner.abandon.cancel();
            let _ = timeout(DRAIN_TIME / 4, runner.tasks.wait()).await;
        }
    }

    async fn take_from_store(self: &Arc<Self>) {
        while let Ok(slot) = self.slots.clone().acquire_owned().await {
            // Made before the query, so that a job created meanwhile is not missed.
            let changed = self.bus.changed.notified();
            match self.bus.store.claim_next(self.handler.role(), self.bus.lease).await {
                Ok(Some(claim)) => {
                    let runner = self.clone();
                    self.tasks.spawn(async move {
                        runner.execute(claim).await;
                        drop(slot);
                    });
                }
                Ok(None) => changed.await,
                Err(error) => {
                    warn("cannot claim a job", &error);
                    sleep(SWEEP_INTERVAL).await;
                }
            }
        }
    }

    async fn take_from_broker(self: &Arc<Self>, broker: &Broker, stop: &CancellationToken) {
        let role = self.handler.role();
        let receive = |received: Received| {
            drop(self.tasks.spawn(self.clone().receive(received, stop.clone())))
        };
        let events = async {
            if role == Role::Worker {
                broker.consume(Queue::Events, EVENT_PREFETCH, stop, receive).await;
            }
        };
        // A message is acknowledged when its job ends, so the prefetch is the room that we have.
        tokio::join!(events, broker.consume(Queue::Jobs(role), self.concurrency, stop, receive));
    }

    async fn receive(self: Arc<Self>, received: Received, stop: CancellationToken) {
        let handled = match &received.message {
            Message::Event(event) => stop.run_until_cancelled(self.record(event)).await.is_some(),
            Message::Job(job) => self.claim_and_execute(*job).await,
        };
        if handled {
            received.acknowledge().await;
        }
    }

    /// Waits out a database outage in place: giving the event back would use up its deliveries.
    async fn record(&self, event: &Event) {
        while let Err(error) = self.bus.accept(event).await {
            warn("cannot record an event", &error);
            sleep(SWEEP_INTERVAL).await;
        }
    }

    async fn claim_and_execute(&self, job: JobId) -> bool {
        let Ok(_slot) = self.slots.acquire().await else { return false };
        let store = &self.bus.store;
        let claimed = async {
            match store.claim(job, self.bus.lease).await? {
                Some(claim) => self.execute(claim).await,
                None => store.mark_unsent(job).await?,
            }
            anyhow::Ok(())
        };
        // The job is still in the database, and the sweep will announce it again.
        claimed.await.unwrap_or_else(|error| warn("cannot claim a job", &error));
        true
    }

    async fn execute(&self, claim: Claim) {
        let span = tracing::info_span!("job", id = claim.job.0, run = claim.run.map(|run| run.0), task = %claim.task);
        let (handler, own_claim) = (self.handler.clone(), claim.clone());
        // A task of its own, so that a panic fails one job and slow work cannot stall the lease.
        let work = async move { handler.handle(&own_claim).await };
        let mut work = AbortOnDropHandle::new(tokio::spawn(work.instrument(span.clone())));
        let outcome = tokio::select! {
            ended = &mut work => ended.unwrap_or_else(|_| Err(Failure::Retry("the job crashed".into()))),
            () = self.keep_lease(&claim) => Ok(()),
            () = sleep(JOB_DEADLINE) => Err(Failure::Permanent("the job ran for too long".into())),
            () = self.abandon.cancelled() => Err(Failure::Wait(Duration::ZERO, "the process is stopping".into())),
        };
        drop(work);
        match outcome {
            Ok(()) => span.in_scope(|| tracing::info!("a job ended")),
            Err(failure) => {
                let settled = self.settle(&claim, failure).instrument(span).await;
                settled.unwrap_or_else(|error| warn("cannot record a job's failure", &error));
            }
        }
        self.bus.announce().await;
    }

    /// Returns when the job is no longer ours: it was cancelled, or given to another process.
    async fn keep_lease(&self, claim: &Claim) {
        loop {
            sleep(self.bus.lease / 4).await;
            match self.bus.store.renew(claim, self.bus.lease).await {
                Ok(true) => {}
                Ok(false) => return,
                Err(error) => warn("cannot renew a lease", &error),
            }
        }
    }

    async fn settle(&self, claim: &Claim, failure: Failure) -> Result<()> {
        let store = &self.bus.store;
        let (reason, delay) = match failure {
            Failure::Wait(wait, reason) if self.policy.waits(wait, claim.number) => {
                tracing::info!(reason, "the job waits");
                return store.put_back(claim, wait, None).await;
            }
            Failure::Retry(reason) => (reason, self.policy.retry_in(&claim.task, claim.failures)),
            Failure::Wait(_, reason) | Failure::Permanent(reason) => (reason, None),
        };
        let reason = self.redactor.text(&reason);
        tracing::warn!(reason, will_retry = delay.is_some(), "a job failed");
        match delay {
            Some(delay) => store.put_back(claim, delay, Some(&reason)).await,
            None => {
                self.handler.give_up(claim, &reason).await;
                store.finish(claim, &Output::Failed(reason)).await.map(drop)
            }
        }
    }

    /// Takes jobs back from dead processes, has reactions read, and announces the jobs that are due.
    async fn sweep(&self) {
        loop {
            let rescue = async {
                for claim in self.bus.store.expired_claims().await? {
                    self.settle(
                        &claim,
                        Failure::Retry("the process that ran the job went away".into()),
                    )
                    .await?;
                }
                if self.handler.role() == Role::Publisher && !self.policy.is_attended {
                    self.bus.store.sync_overdue(self.reaction_sweep).await?;
                }
                anyhow::Ok(())
            };
            rescue.await.unwrap_or_else(|error| warn("cannot sweep", &error));
            self.bus.announce().await;
            sleep(SWEEP_INTERVAL.min(self.policy.first_retry * 2)).await;
        }
    }
}

fn warn(what: &str, error: &anyhow::Error) {
    tracing::warn!(error = format!("{error:#}"), "{what}");
}
