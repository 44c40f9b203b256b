//! The journal of one job, in the store. Its passes run at once, so their writes go in batches.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use reticent_domain::books::{CallRecord, Charge, Reservation, Settlement};
use reticent_domain::breaker::Halt;
use reticent_domain::budget::{Denial, Rank};
use reticent_domain::ids::{PullRef, RepoName, RunId};
use reticent_domain::job::Output;
use reticent_domain::pass::Pass;
use reticent_domain::pause::Pause;
use reticent_domain::settings::ModelName;
use reticent_engine::{Checkpoint, Journal};
use reticent_model::{Entry, PassError};
use reticent_store::{Batch, Claim};
use tokio::sync::{mpsc, oneshot, watch};

use crate::bus::Bus;
use crate::failure::RetryPolicy;
use crate::worker::Worker;

/// Nothing beside a model call, and enough for passes that start or end together to share a write.
const GATHERING_TIME: Duration = Duration::from_millis(3);

pub struct StoredJournal<'a> {
    worker: &'a Worker,
    claim: &'a Claim,
    pull: &'a PullRef,
    pub names: Vec<RepoName>,
    pub ended: BTreeMap<Pass, Output>,
    notes: mpsc::UnboundedSender<Note>,
    reasons_to_stop: watch::Receiver<(Option<Halt>, Vec<Pause>)>,
}

/// A sender that is dropped says that the write has failed.
enum Note {
    Call(CallRecord),
    Settlement(Reservation, Settlement),
    Request(Charge, Rank, oneshot::Sender<Result<Reservation, Denial>>),
    Write(Option<Checkpoint>, oneshot::Sender<()>),
}

impl<'a> StoredJournal<'a> {
    /// `billed` is the run on whose bill the calls go.
    pub async fn open(
        worker: &'a Worker,
        claim: &'a Claim,
        pull: &'a PullRef,
        billed: Option<RunId>,
    ) -> Result<Self> {
        let names = worker.locked_names(pull).await?;
        let ((notes, inbox), (news, reasons_to_stop)) =
            (mpsc::unbounded_channel(), watch::channel(Default::default()));
        // A task of its own, so that a job that is cancelled still settles what it has reserved.
        tokio::spawn(
            Scribe { bus: worker.bus.clone(), claim: claim.clone(), billed, news }.write_all(inbox),
        );
        Ok(Self { worker, claim, pull, names, ended: BTreeMap::new(), notes, reasons_to_stop })
    }

    fn note(&self, note: Note) {
        // Only fails while the process ends, and the sweep then counts the call at its worst.
        let _ = self.notes.send(note);
    }

    async fn ask<T>(&self, note: impl FnOnce(oneshot::Sender<T>) -> Note) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        self.note(note(reply));
        answer.await.ok().context("the database failed")
    }
}

#[async_trait]
impl Journal for StoredJournal<'_> {
    /// A job outside any run has a run's budget of its own, under an id that no run has.
    fn payer(&self) -> (RunId, Option<&PullRef>) {
        (self.claim.run.unwrap_or(RunId(-self.claim.job.0)), Some(self.pull))
    }

    fn recall(&self, pass: &Pass) -> Option<Output> {
        self.ended.get(pass).cloned()
    }

    fn tries_again(&self, _: &Pass, wait: Option<Duration>) -> bool {
        let policy = RetryPolicy::of(self.worker.settings());
        wait.is_some() || policy.retry_in(&self.claim.task, self.claim.failures).is_some()
    }

    fn admit(&self, model: &ModelName) -> Result<(), PassError> {
        let ((halt, pauses), settings) = (&*self.reasons_to_stop.borrow(), self.worker.settings());
        if let Some(halt) = halt {
            return Err(PassError::Stopped(halt.to_string()));
        }
        // The plan has checked this too, but perhaps under earlier settings.
        if let Some(why) = settings.forbids(&self.names, model) {
            return Err(PassError::Failed(why));
        }
        let stops_it = |pause: &&Pause| {
            pause.stops_model(model) || pause.stops_repository(&self.pull.repo.name)
        };
        pauses.iter().find(stops_it).map_or(Ok(()), |pause| {
            Err(PassError::Unavailable {
                reason: format!("the operator has paused {pause}"),
                wait: Some(settings.service.first_retry() * 40),
            })
        })
    }

    async fn heartbeat(&self) -> Result<()> {
        self.ask(|reply| Note::Write(None, reply)).await
    }

    async fn reserve(&self, charge: Charge, rank: Rank) -> Result<Result<Reservation, Denial>> {
        self.ask(|reply| Note::Request(charge, rank, reply)).await
    }

    fn note_settlement(&self, reservation: Reservation, settlement: Settlement) {
        self.note(Note::Settlement(reservation, settlement));
    }

    fn note_call(&self, call: CallRecord) {
        self.note(Note::Call(call));
    }

    async fn checkpoint(&self, attempt: Checkpoint) -> Result<()> {
        self.ask(|reply| Note::Write(Some(attempt), reply)).await
    }

    async fn suppressed(&self) -> Result<BTreeSet<String>> {
        let pulls = &self.worker.bus.store.pulls;
        let load = async { Ok(pulls.memory(self.pull).await?.suppressed()) };
        self.worker
            .suppressions
            .get(&self.pull.to_string(), pulls.memory_version(self.pull).await?, load)
            .await
    }
}

struct Scribe {
    bus: Bus,
    claim: Claim,
    billed: Option<RunId>,
    news: watch::Sender<(Option<Halt>, Vec<Pause>)>,
}

impl Scribe {
    async fn write_all(self, mut inbox: mpsc::UnboundedReceiver<Note>) {
        let (mut notes, mut is_open) = (Vec::new(), true);
        while is_open || !notes.is_empty() {
            is_open = inbox.recv_many(&mut notes, usize::MAX).await > 0;
            let is_awaited =
                notes.iter().any(|note| matches!(note, Note::Request(..) | Note::Write(..)));
            if is_awaited || (!is_open && !notes.is_empty()) {
                tokio::time::sleep(GATHERING_TIME).await;
                notes.extend(std::iter::from_fn(|| inbox.try_recv().ok()));
                let left = self.write(notes).await;
                notes = match left {
                    Ok(left) => left,
                    Err(left) if is_open => left,
                    Err(_) => return,
                };
            }
        }
    }

    /// Gives the settlements and calls that are still to be written, as an error if the write has failed.
    async fn write(&self, notes: Vec<Note>) -> Result<Vec<Note>, Vec<Note>> {
        let (mut batch, mut askers, mut writers) =
            (Batch::<Vec<Entry>>::default(), Vec::new(), Vec::new());
        for note in notes {
            match note {
                Note::Call(call) => batch.calls.push(call),
                Note::Settlement(reservation, settlement) => {
                    batch.settlements.push((reservation, settlement))
                }
                Note::Request(charge, rank, reply) => {
                    batch.requests.push((charge, rank));
                    askers.push(reply);
                }
                Note::Write(attempt, reply) => {
                    batch.attempts.extend(attempt);
                    writers.push(reply);
                }
            }
        }
        let receipt =
            self.bus.store.runs.write(&self.claim, self.billed, &batch).await.map_err(|error| {
                tracing::warn!(error = format!("{error:#}"), "cannot write the journal");
                let settled =
                    batch.settlements.iter().map(|&(held, how)| Note::Settlement(held, how));
                Vec::from_iter(settled.chain(batch.calls.iter().cloned().map(Note::Call)))
            })?;
        self.news.send_replace((receipt.halt, receipt.pauses));
        writers.into_iter().for_each(|writer| writer.send(()).unwrap_or_default());
        let unheard = askers
            .into_iter()
            .zip(receipt.grants)
            .filter_map(|(asker, grant)| asker.send(grant).err()?.ok());
        let unused =
            unheard.map(|reservation| Note::Settlement(reservation, Settlement::Unused)).collect();
        if receipt.has_new_jobs {
            self.bus.announce().await;
        }
        Ok(unused)
    }
}
