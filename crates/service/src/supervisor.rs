//! Ties each model call of a job to its run: the breaker, the record and the shared waits.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use reticent_domain::ids::RunId;
use reticent_domain::job::Task;
use reticent_domain::settings::ModelName;
use reticent_limits::Cooldowns;
use reticent_model::{Call, PassError, Supervisor, Worth};
use reticent_store::Claim;

use crate::bus::Bus;

pub struct RunSupervisor<'a> {
    pub bus: &'a Bus,
    pub cooldowns: &'a Cooldowns,
    pub claim: &'a Claim,
    pub run: RunId,
    pub is_warm: AtomicBool,
}

fn unavailable(error: anyhow::Error) -> PassError {
    PassError::Unavailable { reason: format!("the database failed: {error:#}"), wait: None }
}

#[async_trait]
impl Supervisor for RunSupervisor<'_> {
    async fn admit(&self, model: &ModelName) -> Result<Duration, PassError> {
        match self.bus.store.run(self.run).await.map_err(unavailable)?.halt {
            // An answer to a person is not part of the run, and has only its own limits.
            Some(halt) if self.claim.task.calls_a_model() => {
                Err(PassError::Stopped(halt.to_string()))
            }
            _ => Ok(self.cooldowns.remaining(&model.to_string()).await),
        }
    }

    async fn record(&self, call: Call<'_>) -> Result<(), PassError> {
        let store = &self.bus.store;
        store
            .record_call(
                self.claim,
                &call.model.to_string(),
                call.usage,
                call.worth != Worth::Unusable,
            )
            .await
            .map_err(unavailable)?;
        if call.worth == Worth::Useful
            && matches!(self.claim.task, Task::Lens(_))
            && !self.is_warm.swap(true, Ordering::Relaxed)
        {
            store.mark_warm(self.claim).await.map_err(unavailable)?;
            self.bus.announce().await;
        }
        Ok(())
    }

    async fn slow_down(&self, model: &ModelName, wait: Duration) {
        self.cooldowns.start(&model.to_string(), wait).await;
    }
}
