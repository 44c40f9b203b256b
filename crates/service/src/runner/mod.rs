//! Takes jobs, from the broker or from the store, for as long as there is room for them.

mod execution;
mod upkeep;

use std::sync::Arc;
use std::time::Duration;

use reticent_domain::event::Event;
use reticent_domain::ids::JobId;
use reticent_domain::job::Role;
use reticent_domain::redact::Redactor;
use reticent_domain::settings::Settings;
use reticent_engine::Operator;
use reticent_queue::{Broker, Message, Queue, Received};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::Instrument;

use crate::bus::Bus;
use crate::failure::RetryPolicy;
use crate::handler::Handler;

const SWEEP_INTERVAL: Duration = Duration::from_secs(1);
/// For putting back the jobs that draining did not see to their end.
const PUT_BACK_TIME: Duration = Duration::from_secs(5);
const EVENT_PREFETCH: u16 = 32;

pub struct Runner {
    bus: Bus,
    handler: Arc<dyn Handler>,
    policy: RetryPolicy,
    redactor: Redactor,
    settings: Settings,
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
            policy: RetryPolicy::of(&operator.settings),
            redactor: operator.redactor.clone(),
            settings: operator.settings.clone(),
            slots: Arc::new(Semaphore::new(settings.concurrency.get().into())),
            tasks: TaskTracker::new(),
            abandon: CancellationToken::new(),
        }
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
        let in_the_background = async { tokio::join!(runner.keep_jobs_moving(), runner.sweep()) };
        tokio::join!(take, stop.run_until_cancelled(in_the_background));
        runner.slots.close();
        runner.tasks.close();
        let drain_time = Duration::from_secs(runner.settings.service.drain_seconds.into());
        if timeout(drain_time, runner.tasks.wait()).await.is_err() {
            runner.abandon.cancel();
            let _ = timeout(PUT_BACK_TIME, runner.tasks.wait()).await;
        }
    }

    async fn take_from_store(self: &Arc<Self>) {
        while let Ok(slot) = self.slots.clone().acquire_owned().await {
            // Made before the query, so that a job created meanwhile is not missed.
            let changed = self.bus.changed.notified();
            match self.bus.store.jobs.claim_next(self.handler.role(), self.bus.lease).await {
                Ok(Some(claim)) => {
                    let runner = self.clone();
                    self.tasks.spawn(async move {
                        let cause = claim.trace.clone();
                        runner.execute(claim, cause).await;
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
        let room = self.settings.service.concurrency.get();
        tokio::join!(events, broker.consume(Queue::Jobs(role), room, stop, receive));
    }

    async fn receive(self: Arc<Self>, received: Received, stop: CancellationToken) {
        let handled = match &received.message {
            Message::Event(event) => {
                let record = self.record(event).instrument(received.span(None));
                stop.run_until_cancelled(record).await.is_some()
            }
            Message::Job(job) => self.claim_and_execute(*job, &received).await,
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

    async fn claim_and_execute(&self, named: JobId, received: &Received) -> bool {
        let Ok(_slot) = self.slots.acquire().await else { return false };
        match self.bus.store.jobs.claim_announced(self.handler.role(), self.bus.lease).await {
            Ok(Some(claim)) => {
                // A more urgent job has taken the message, and belongs to a trace of its own.
                let span = received.span(claim.trace.as_deref().filter(|_| claim.job != named));
                self.execute(claim, None).instrument(span).await;
            }
            Ok(None) => {}
            // The job is still in the database, and will be announced again.
            Err(error) => warn("cannot claim a job", &error),
        }
        true
    }
}

fn warn(what: &str, error: &anyhow::Error) {
    tracing::warn!(error = format!("{error:#}"), "{what}");
}
