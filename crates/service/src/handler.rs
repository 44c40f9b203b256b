//! What a runner asks of a worker or a publisher.

use anyhow::Result;
use async_trait::async_trait;
use reticent_domain::job::Role;
use reticent_store::Claim;
use reticent_telemetry::Reading;

use crate::failure::Failure;

/// Does the jobs of one role.
#[async_trait]
pub trait Handler: Send + Sync + 'static {
    fn role(&self) -> Role;

    /// Ends the job in the store when it succeeds. Running it again must do no harm.
    async fn handle(&self, claim: &Claim) -> Result<(), Failure>;

    /// The job has failed for the last time.
    async fn give_up(&self, _claim: &Claim, _reason: &str) {}

    /// Is called with each sweep.
    async fn tidy(&self) -> Result<()> {
        Ok(())
    }

    /// Whether reactions must be read at intervals, as no webhook tells of them.
    fn needs_reactions_read(&self) -> bool {
        false
    }

    /// The gauges that only this handler can read.
    fn readings(&self) -> Vec<Reading> {
        Vec::new()
    }

    /// Called for a job that was taken from us, and so may have an effect that nobody has seen.
    async fn mind_late_writes(&self, _claim: &Claim) -> anyhow::Result<()> {
        Ok(())
    }
}
