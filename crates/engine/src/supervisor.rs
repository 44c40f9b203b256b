//! Ties each model call of a pass to its budgets, its rate limits and the journal.

use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use reticent_domain::books::{CallRecord, Charge, Reservation, Settlement};
use reticent_domain::budget::{self, Denial};
use reticent_domain::pass::Pass;
use reticent_domain::settings::ModelName;
use reticent_limits::{Admission, Busy, Permit};
use reticent_model::{Call, Demand, Ending, MAX_WAIT_IN_PLACE, PassError, Supervisor, Worth};
use tokio::time::sleep;

use crate::engine::Engine;
use crate::journal::Journal;
use crate::metering;
use crate::warmth::{Warming, Warmth};
use crate::work::Postponed;

/// For a wait that is worth a slot, as postponing the pass would waste its earlier calls.
const LONG_PATIENCE: Duration = Duration::from_secs(300);
const MAX_BUDGET_POLL: Duration = Duration::from_secs(2);

pub(crate) struct PassSupervisor<'a> {
    pub engine: &'a Engine,
    pub journal: &'a dyn Journal,
    pub pass: Pass,
    warming: Mutex<Option<Warming>>,
    in_flight: Mutex<Option<(Reserved<'a>, Permit, Instant)>>,
}

/// Is settled when it is dropped, and so also when a push or a shutdown ends the pass.
struct Reserved<'a> {
    journal: &'a dyn Journal,
    reservation: Reservation,
    settlement: Settlement,
}

impl Drop for Reserved<'_> {
    fn drop(&mut self) {
        self.journal.note_settlement(self.reservation, self.settlement);
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no panic while locked")
}

fn unavailable(error: anyhow::Error) -> PassError {
    PassError::Unavailable { reason: format!("{error:#}"), wait: None }
}

fn later(wait: Duration, reason: impl ToString) -> PassError {
    PassError::Unavailable { reason: reason.to_string(), wait: Some(wait) }
}

impl<'a> PassSupervisor<'a> {
    pub fn new(engine: &'a Engine, journal: &'a dyn Journal, pass: Pass) -> Self {
        Self { engine, journal, pass, warming: Mutex::default(), in_flight: Mutex::default() }
    }

    /// It is let go with the first useful reply.
    pub fn warm(&self, warming: Option<Warming>) {
        *locked(&self.warming) = warming;
    }

    pub fn give_up_warming(&self, why: &Postponed) {
        self.end_warming(Warmth::Unreachable(why.clone()));
    }

    fn end_warming(&self, warmth: Warmth) {
        if let Some(mut warming) = locked(&self.warming).take() {
            *warming = warmth;
        }
    }

    fn retry_unit(&self) -> Duration {
        self.engine.operator.settings.service.first_retry()
    }

    async fn reserve_budget(&self, demand: &Demand<'_>) -> Result<Reserved<'a>, PassError> {
        let (journal, (run, pull)) = (self.journal, self.journal.payer());
        let (since, mut poll) = (Instant::now(), self.retry_unit() / 4);
        loop {
            let charge = Charge {
                accounts: budget::accounts(
                    &self.engine.operator.settings,
                    Some(run),
                    pull,
                    jiff::Timestamp::now(),
                ),
                worst: demand.worst,
                repository: pull.map(|pull| pull.repo.name.to_string()).unwrap_or_default(),
                model: demand.model.to_string(),
            };
            let granted = journal
                .reserve(charge, self.pass.rank(demand.has_begun))
                .await
                .map_err(unavailable)?;
            let granted = granted.map(|reservation| Reserved {
                journal,
                reservation,
                settlement: Settlement::Unused,
            });
            // With the answer, the journal may have heard of a reason to stop.
            journal.admit(demand.model)?;
            match granted {
                Ok(reserved) => return Ok(reserved),
                Err(Denial::Spent(shortfall)) => return Err(PassError::OutOfBudget(shortfall)),
                Err(denial) if since.elapsed() > LONG_PATIENCE => {
                    return Err(later(Busy::for_a_while().0, denial));
                }
                Err(Denial::Crowded) => sleep(poll.mul_f64(0.5 + fastrand::f64())).await,
            }
            poll = MAX_BUDGET_POLL.min(poll * 2);
        }
    }

    async fn wait_for_turn(&self, demand: &Demand<'_>) -> Result<Permit, Busy> {
        let (settings, cooldowns) = (&self.engine.operator.settings, &self.engine.cooldowns);
        let turn = Admission {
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
impl Supervisor for PassSupervisor<'_> {
    async fn admit(&self, model: &ModelName) -> Result<Duration, PassError> {
        self.journal.admit(model)?;
        Ok(self.engine.cooldowns.remaining(&model.to_string()).await)
    }

    /// The budget comes first: a wait for it after the rate limit would bunch the calls up again.
    async fn reserve(&self, demand: Demand<'_>) -> Result<(), PassError> {
        let mut reserved = self.reserve_budget(&demand).await?;
        let since = Instant::now();
        let at_limit = |Busy(wait)| later(wait, format!("{} is at its rate limit", demand.model));
        let permit = self.wait_for_turn(&demand).await.map_err(at_limit)?;
        if since.elapsed() > self.retry_unit() {
            // A pause may have begun while the call stood in line.
            self.journal.heartbeat().await.map_err(unavailable)?;
        }
        self.journal.admit(demand.model)?;
        reserved.settlement = Settlement::Unknown;
        *locked(&self.in_flight) = Some((reserved, permit, Instant::now()));
        Ok(())
    }

    async fn settle(&self, model: &ModelName, ending: Ending) {
        let Some((mut reserved, permit, started)) = locked(&self.in_flight).take() else { return };
        metering::call(self.journal.payer().1, &self.pass, model, ending, started.elapsed());
        let tokens;
        (reserved.settlement, tokens) = match ending {
            Ending::Reported(usage) => (Settlement::Reported(usage), usage.tokens.total()),
            Ending::Refused | Ending::Outage => (Settlement::Unused, 0),
            Ending::Unreported | Ending::Lost => (Settlement::Unknown, 0),
        };
        permit.used(tokens);
        let (cooldowns, name) = (&self.engine.cooldowns, model.to_string());
        match ending {
            Ending::Reported(_) | Ending::Unreported => cooldowns.note_success(&name),
            Ending::Outage | Ending::Lost => cooldowns.note_failure(&name).await,
            Ending::Refused => {}
        }
    }

    fn record(&self, Call { model, usage, worth }: Call<'_>) {
        self.journal.note_call(CallRecord {
            pass: self.pass.clone(),
            model: model.to_string(),
            usage,
            is_usable: worth != Worth::Unusable,
        });
        if worth == Worth::Useful {
            self.end_warming(Warmth::Warm);
        }
    }

    async fn slow_down(&self, model: &ModelName, wait: Duration) {
        self.engine.cooldowns.start(&model.to_string(), wait).await;
    }

    async fn is_down(&self, model: &ModelName) -> bool {
        self.engine.cooldowns.is_down(&model.to_string()).await
    }
}
