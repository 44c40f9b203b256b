//! Ties each model call of a job to its run: pauses, budgets, rate limits, the breaker and the record.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use reticent_domain::budget::{self, Denial, Rank};
use reticent_domain::ids::{PullRef, RunId};
use reticent_domain::job::Task;
use reticent_domain::settings::ModelName;
use reticent_limits::{Busy, Permit, Turn};
use reticent_model::{Call, Demand, Ending, MAX_WAIT_IN_PLACE, PassError, Supervisor, Worth};
use reticent_store::{Charge, Claim, Reservation, Settlement, Store};
use tokio::time::sleep;

use crate::metering;
use crate::worker::Worker;

/// For a wait that is worth a worker's slot, as putting the job back would waste its earlier calls.
const LONG_PATIENCE: Duration = Duration::from_secs(300);
const MAX_BUDGET_POLL: Duration = Duration::from_secs(2);

pub struct RunSupervisor<'a> {
    worker: &'a Worker,
    claim: &'a Claim,
    pull: Option<&'a PullRef>,
    is_warm: AtomicBool,
    in_flight: Mutex<Option<(Reservation, Permit, Instant)>>,
}

/// Frees the reservation of a call that is dropped before it is sent, as by a push or a shutdown.
struct Unsent(Option<(Store, Reservation)>);

impl Unsent {
    fn send(mut self) {
        self.0 = None;
    }
}

impl Drop for Unsent {
    fn drop(&mut self) {
        if let Some((store, reservation)) = self.0.take() {
            // If this fails, the sweep counts the call as spent.
            tokio::spawn(async move { store.settle(reservation, Settlement::Unused).await });
        }
    }
}

fn unavailable(error: anyhow::Error) -> PassError {
    PassError::Unavailable { reason: format!("the database failed: {error:#}"), wait: None }
}

fn later(wait: Duration, reason: impl ToString) -> PassError {
    PassError::Unavailable { reason: reason.to_string(), wait: Some(wait) }
}

impl<'a> RunSupervisor<'a> {
    pub fn new(worker: &'a Worker, claim: &'a Claim, pull: Option<&'a PullRef>) -> Self {
        Self { worker, claim, pull, is_warm: false.into(), in_flight: Mutex::default() }
    }

    /// An answer to a person comes after the run, and is under neither its breaker nor its budget.
    fn run(&self) -> Option<RunId> {
        self.claim.run.filter(|_| self.claim.task.calls_a_model())
    }

    fn retry_unit(&self) -> Duration {
        self.worker.operator.settings.service.first_retry()
    }

    async fn reserve_budget(&self, demand: &Demand<'_>) -> Result<Reservation, PassError> {
        // A job outside any run has a run's budget of its own, under an id that no run has.
        let run = Some(self.run().unwrap_or(RunId(-self.claim.job.0)));
        let rank = Rank::of(&self.claim.task, demand.has_begun);
        let (since, mut poll) = (Instant::now(), self.retry_unit() / 4);
        loop {
            let settings = &self.worker.operator.settings;
            let mut accounts = budget::accounts(settings, run, self.pull, jiff::Timestamp::now());
            let shared = self.worker.bus.shared_budget.as_ref();
            shared.into_iter().for_each(|(budget, owner)| budget.join(&mut accounts, *owner));
            let charge = Charge {
                accounts,
                worst: demand.worst,
                repository: self.pull.map(|pull| pull.repo.name.to_string()).unwrap_or_default(),
                model: demand.model.to_string(),
            };
            match self
                .worker
                .bus
                .accounts()
                .reserve(self.claim, &charge, rank)
                .await
                .map_err(unavailable)?
            {
                Ok(reservation) => return Ok(reservation),
                Err(Denial::Spent(shortfall)) => {
                    shared.into_iter().for_each(|(budget, _)| budget.note(&shortfall));
                    return Err(PassError::OutOfBudget(shortfall));
                }
                Err(denial) if since.elapsed() > LONG_PATIENCE => {
                    return Err(later(Busy::for_a_while().0, denial));
                }
                Err(Denial::Crowded) => sleep(poll.mul_f64(0.5 + fastrand::f64())).await,
            }
            poll = MAX_BUDGET_POLL.min(poll * 2);
        }
    }

    async fn wait_for_turn(&self, demand: &Demand<'_>) -> Result<Permit, Busy> {
        let (settings, cooldowns) = (&self.worker.operator.settings, &self.worker.cooldowns);
        let turn = Turn {
            limits: &settings.rate_limits_of(demand.model),
            tokens: demand.likely_input_tokens,
            patience: if demand.has_begun { LONG_PATIENCE } else { MAX_WAIT_IN_PLACE },
            service: &settings.service,
        };
        loop {
            let permit = cooldowns.throttle.wait(&turn).await?;
            // The provider may have asked for a pause while this call stood in line.
            match cooldowns.remaining(&demand.model.to_string()).await {
                Duration::ZERO => return Ok(permit),
                wait if wait > turn.patience => return Err(Busy(wait)),
                wait => sleep(wait).await,
            }
        }
    }
}

#[async_trait]
impl Supervisor for RunSupervisor<'_> {
    async fn admit(&self, model: &ModelName) -> Result<Duration, PassError> {
        let store = &self.worker.bus.store;
        if let Some(run) = self.run()
            && let Some(halt) = store.run(run).await.map_err(unavailable)?.halt
        {
            return Err(PassError::Stopped(halt.to_string()));
        }
        // The plan has checked this too, but perhaps under earlier settings.
        let names = self.worker.locked_names(self.pull).await.map_err(unavailable)?;
        if let Some(why) = self.worker.operator.settings.forbids(&names, model) {
            return Err(PassError::Failed(why));
        }
        for pause in store.pauses().await.map_err(unavailable)? {
            if pause.stops_model(model)
                || self.pull.is_some_and(|pull| pause.stops_repository(&pull.repo.name))
            {
                return Err(later(
                    self.retry_unit() * 40,
                    format!("the operator has paused {pause}"),
                ));
            }
        }
        Ok(self.worker.cooldowns.remaining(&model.to_string()).await)
    }

    /// The budget comes first: a wait for it after the rate limit would bunch the calls up again.
    async fn reserve(&self, demand: Demand<'_>) -> Result<(), PassError> {
        let since = Instant::now();
        let reservation = self.reserve_budget(&demand).await?;
        let unsent = Unsent(Some((self.worker.bus.accounts().clone(), reservation)));
        let at_limit = |Busy(wait)| later(wait, format!("{} is at its rate limit", demand.model));
        let permit = self.wait_for_turn(&demand).await.map_err(at_limit)?;
        if since.elapsed() > self.retry_unit() {
            // A pause may have begun while the call stood in line.
            self.admit(demand.model).await?;
        }
        unsent.send();
        *self.in_flight.lock().expect("no panic while locked") =
            Some((reservation, permit, Instant::now()));
        Ok(())
    }

    async fn settle(&self, model: &ModelName, ending: Ending) -> Result<(), PassError> {
        let in_flight = self.in_flight.lock().expect("no panic while locked").take();
        let Some((reservation, permit, started)) = in_flight else { return Ok(()) };
        metering::call(self.pull, &self.claim.task, model, ending, started.elapsed());
        let (settlement, tokens) = match ending {
            Ending::Reported(usage) => (Settlement::Reported(usage), usage.tokens.total()),
            Ending::Refused | Ending::Outage => (Settlement::Unused, 0),
            Ending::Unreported | Ending::Lost => (Settlement::Unknown, 0),
        };
        permit.used(tokens);
        let (cooldowns, name) = (&self.worker.cooldowns, model.to_string());
        match ending {
            Ending::Reported(_) | Ending::Unreported => cooldowns.note_success(&name),
            Ending::Outage | Ending::Lost => cooldowns.note_failure(&name).await,
            Ending::Refused => {}
        }
        self.worker.bus.accounts().settle(reservation, settlement).await.map_err(unavailable)
    }

    async fn record(&self, call: Call<'_>) -> Result<(), PassError> {
        if self.claim.run.is_none() {
            return Ok(());
        }
        let bus = &self.worker.bus;
        let is_usable = call.worth != Worth::Unusable;
        bus.store
            .record_call(self.claim, &call.model.to_string(), call.usage, is_usable)
            .await
            .map_err(unavailable)?;
        if call.worth == Worth::Useful
            && matches!(self.claim.task, Task::Lens(_))
            && !self.is_warm.swap(true, Ordering::Relaxed)
        {
            bus.store.mark_warm(self.claim).await.map_err(unavailable)?;
            bus.announce().await;
        }
        Ok(())
    }

    async fn slow_down(&self, model: &ModelName, wait: Duration) {
        self.worker.cooldowns.start(&model.to_string(), wait).await;
    }

    async fn is_down(&self, model: &ModelName) -> bool {
        self.worker.cooldowns.is_down(&model.to_string()).await
    }
}
