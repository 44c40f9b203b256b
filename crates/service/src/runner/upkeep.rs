//! What a runner does in the background, so that no job is left behind.

use std::time::Duration;

use tokio::time::sleep;

use super::{Runner, SWEEP_INTERVAL, warn};
use crate::failure::Failure;
use crate::sweeps;

/// However soon retries come, an idle process must not keep the database busy.
const SHORTEST_POLL: Duration = Duration::from_millis(250);

impl Runner {
    /// Takes jobs back from dead processes, has reactions read, and starts the runs and jobs that are due.
    pub(super) async fn keep_jobs_moving(&self) {
        let reaction_sweep =
            Duration::from_secs(self.settings.service.reaction_sweep_seconds.get().into());
        loop {
            let rescue = async {
                for claim in self.bus.store.jobs.expired_claims().await? {
                    self.settle(
                        &claim,
                        Failure::Retry("the process that ran the job went away".into()),
                    )
                    .await?;
                }
                if self.handler.needs_reactions_read() {
                    self.bus.store.pulls.sync_overdue(reaction_sweep).await?;
                }
                self.bus.admit().await
            };
            rescue.await.unwrap_or_else(|error| warn("cannot sweep", &error));
            self.bus.announce().await;
            sleep((self.policy.first_retry * 2).clamp(SHORTEST_POLL, SWEEP_INTERVAL)).await;
        }
    }

    pub(super) async fn sweep(&self) {
        loop {
            let swept = sweeps::sweep(&self.bus, &*self.handler, &self.settings).await;
            swept.unwrap_or_else(|error| warn("cannot sweep", &error));
            sleep((self.policy.first_retry * 20).min(self.bus.lease).max(SWEEP_INTERVAL)).await;
        }
    }
}
