//! The store, and the means by which processes hear that it holds work.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::future::join_all;
use reticent_domain::admission::Capacity;
use reticent_domain::event::Event;
use reticent_domain::settings::ServiceSettings;
use reticent_queue::{Broker, Message, Queue};
use reticent_store::Store;
use tokio::sync::Notify;

use crate::coalesce::Coalesced;

#[derive(Clone)]
pub struct Bus {
    pub store: Store,
    /// Without one, the `jobs` table is the queue.
    pub(crate) broker: Option<Arc<Broker>>,
    /// Wakes the runners of this process.
    pub(crate) changed: Arc<Notify>,
    pub(crate) lease: Duration,
    capacity: Capacity,
    admitting: Arc<Coalesced>,
    announcing: Arc<Coalesced>,
}

impl Bus {
    pub fn new(store: Store, broker: Option<Arc<Broker>>, settings: &ServiceSettings) -> Self {
        let capacity = Capacity {
            per_repository: settings.runs_per_repository.get() as usize,
            per_installation: settings.runs_per_installation.get() as usize,
        };
        Self {
            store,
            broker,
            changed: Arc::default(),
            lease: settings.lease(),
            capacity,
            admitting: Arc::default(),
            announcing: Arc::default(),
        }
    }

    pub(crate) async fn admit(&self) -> Result<()> {
        self.admitting.run(self.store.runs.admit(self.capacity)).await
    }

    pub(crate) async fn accept(&self, event: &Event) -> Result<()> {
        if self.store.jobs.accept(event).await? {
            self.announce().await;
        }
        Ok(())
    }

    /// Tells everyone of the jobs that are due. It follows a commit; if it fails, or the process
    /// dies first, the sweep makes up for it.
    pub(crate) async fn announce(&self) {
        self.changed.notify_waiters();
        if let Some(broker) = &self.broker
            && let Err(error) = self.announcing.run(self.send_due(broker)).await
        {
            tracing::warn!(error = format!("{error:#}"), "cannot announce jobs");
        }
    }

    async fn send_due(&self, broker: &Broker) -> Result<()> {
        // A job that is still unclaimed after two leases may have lost its message.
        let due = self.store.jobs.take_unsent(self.lease * 2).await?;
        // All at once, so that one write to the broker's disk confirms them.
        let sends = due.iter().map(async |(job, role, trace)| {
            broker.send_in_trace(Queue::Jobs(*role), &Message::Job(*job), trace.as_deref()).await
        });
        let mut outcome = Ok(());
        for ((job, ..), sent) in due.iter().zip(join_all(sends).await) {
            if sent.is_err() {
                self.store.jobs.mark_unsent(*job).await?;
            }
            outcome = outcome.and(sent);
        }
        outcome
    }
}
