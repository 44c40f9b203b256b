//! Where a review's passes are recorded and paid for.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use reticent_domain::books::{CallRecord, Charge, Reservation, Settlement};
use reticent_domain::budget::{Denial, Rank};
use reticent_domain::ids::{PullRef, RunId};
use reticent_domain::job::Output;
use reticent_domain::pass::{Attempt, Pass};
use reticent_domain::settings::ModelName;
use reticent_model::{Entry, PassError};

pub type Checkpoint = Attempt<Vec<Entry>>;

/// What is only noted is kept with the next reservation or checkpoint, at the latest.
#[async_trait]
pub trait Journal: Sync {
    /// Whose budgets the calls are charged to.
    fn payer(&self) -> (RunId, Option<&PullRef>);

    /// The output of a pass that has ended already.
    fn recall(&self, pass: &Pass) -> Option<Output>;

    /// Whether a pass whose model is away, or has asked for a wait, gets another attempt.
    fn tries_again(&self, pass: &Pass, wait: Option<Duration>) -> bool;

    /// Whether a call may start, by what the journal last heard.
    fn admit(&self, model: &ModelName) -> Result<(), PassError>;

    /// Hears of any reason to stop. So do a reservation and a checkpoint.
    async fn heartbeat(&self) -> Result<()> {
        Ok(())
    }

    async fn reserve(&self, charge: Charge, rank: Rank) -> Result<Result<Reservation, Denial>>;

    fn note_settlement(&self, reservation: Reservation, settlement: Settlement);

    fn note_call(&self, call: CallRecord);

    async fn checkpoint(&self, attempt: Checkpoint) -> Result<()>;

    /// The ids and fingerprints of the findings that people have silenced.
    async fn suppressed(&self) -> Result<BTreeSet<String>>;
}
