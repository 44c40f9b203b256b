//! A worker reviews a pull request under its arm's settings, and a publisher notes what came of it.

use std::borrow::Cow;

use anyhow::Result;
use reticent_domain::ids::PullRef;
use reticent_domain::ledger::PullState;
use reticent_domain::memory::Memory;
use reticent_domain::trial::{Reception, Trial};
use reticent_engine::Operator;
use reticent_forge::Pull;
use reticent_store::Enrolment;

use crate::failure::Failure;
use crate::publisher::Publisher;
use crate::worker::Worker;

impl Worker {
    pub(crate) async fn operator_for(&self, pull: &PullRef) -> Result<Cow<'_, Operator>> {
        let operator = &self.engine.operator;
        if let Some(experiment) = &operator.settings.experiment
            && let Some(arm) =
                self.bus.store.trials.enrol(&experiment.name, pull, experiment.draw(pull)).await?
        {
            return Ok(Cow::Owned(operator.in_arm(arm)?));
        }
        Ok(Cow::Borrowed(operator))
    }
}

impl Publisher {
    /// Only while its experiment runs: afterwards its pushes are no longer reviewed by its arm.
    pub(crate) async fn conclude_trial(
        &self,
        now: &Pull,
        memory: &Memory,
        state: PullState<'_>,
    ) -> Result<(), Failure> {
        let (pull, Some(experiment)) = (&now.target.pull, &self.settings.experiment) else {
            return Ok(());
        };
        let Some(Enrolment { began_at, reviewed_at, cost_usd }) =
            self.store.trials.enrolment(&experiment.name, pull).await?
        else {
            return Ok(());
        };
        if now.is_open {
            return Ok(self.store.trials.conclude_trial(pull, None).await?);
        }
        let (threads, approvals) = self.forge.reviews_by_people(pull).await?;
        let reception =
            Reception { author: &now.provenance.author, threads, approvals, began_at, reviewed_at };
        Ok(self
            .store
            .trials
            .conclude_trial(pull, Some(&Trial::new(memory, state, &reception, cost_usd)))
            .await?)
    }
}
