//! Runs one review, or one description, from start to end, with the service's own handlers.

use anyhow::{Context, Result, anyhow, bail};
use reticent_domain::event::PullTarget;
use reticent_domain::ids::{JobId, RunId};
use reticent_domain::job::{Output, Role, Task};
use reticent_domain::report::Report;
use reticent_domain::settings::Rollout;
use reticent_domain::usage::Usage;
use reticent_model::Entry;
use reticent_repo::Objects;
use reticent_review::{Brief, Reviewer};
use reticent_store::{Claim, JobStatus, RunState, Store};
use tokio_util::sync::CancellationToken;

use crate::bus::Bus;
use crate::describing::Described;
use crate::failure::Failure;
use crate::publisher::Publisher;
use crate::runner::Runner;
use crate::supervisor::RunSupervisor;
use crate::worker::Worker;

/// The call was right, and may well succeed later.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unavailable(String);

/// `on_progress` sees the run's jobs whenever one may have changed. A wrong setting is an error.
pub async fn review(
    worker: Worker,
    mut publisher: Publisher,
    target: Option<&PullTarget>,
    mut on_progress: impl FnMut(&[JobStatus]),
) -> Result<(RunId, Report)> {
    let (bus, operator) = (worker.bus.clone(), worker.operator.clone());
    // Whoever runs the command has chosen the repository.
    publisher.settings.rollout = Rollout::default();
    // No dashboard knows the run.
    publisher.settings.dashboard.url = None;
    let run = bus.store.start_run(target).await?;
    let stop = CancellationToken::new();
    let watch = async {
        let _stop = stop.drop_guard_ref();
        loop {
            let changed = bus.changed.notified();
            let jobs = bus.store.jobs(run).await?;
            on_progress(&jobs);
            if jobs.iter().any(|job| job.task == Task::Publish && job.progress.has_ended()) {
                return anyhow::Ok(());
            }
            changed.await;
        }
    };
    let workers = Runner::new(bus.clone(), worker, &operator).attended().run(stop.clone());
    let publishers = Runner::new(bus.clone(), publisher, &operator).attended().run(stop.clone());
    tokio::join!(watch, workers, publishers).0?;
    Ok((run, report(&bus.store, run).await?))
}

/// With `even_if_current`, a description that the body has already is looked over again.
pub async fn describe(
    worker: &Worker,
    target: Option<&PullTarget>,
    even_if_current: bool,
) -> Result<Described> {
    let Bus { store, lease, .. } = &worker.bus;
    store
        .schedule(&Task::Describe {
            pull: target.map(|target| target.pull.clone()),
            asked_in: None,
        })
        .await?;
    let claim = store.claim_next(Role::Worker, *lease).await?.context("the job is gone")?;
    worker.describe(&claim, target, even_if_current, false).await.map_err(|failure| match failure {
        Failure::Retry(why) | Failure::Outage(why) | Failure::Wait(_, why) => {
            Unavailable(why).into()
        }
        Failure::Permanent(why) | Failure::NotThereYet(why) => anyhow!(why),
        Failure::OutOfBudget(shortfall) => shortfall.into(),
    })
}

/// Runs passes that belong to no review, under the same budgets and rate limits. Gives their usage too.
pub async fn consult<T>(
    worker: &Worker,
    brief: &Brief,
    objects: &Objects,
    passes: impl AsyncFnOnce(&mut Reviewer<'_>) -> T,
) -> Result<(T, Usage)> {
    // Like a merge, they are about findings that have been paid for, and so may use all of a budget.
    let claim =
        Claim { job: JobId(1), run: None, task: Task::Merge, number: 1, failures: 0, trace: None };
    let supervisor = RunSupervisor::new(worker, &claim, None);
    let mut reviewer =
        Reviewer::new(brief, objects, &worker.operator.redactor, &worker.models, &supervisor)?;
    let (answer, mut total) = (passes(&mut reviewer).await, Usage::default());
    for entry in reviewer.transcript {
        if let Entry::Reply { usage, .. } = entry {
            total += usage;
        }
    }
    Ok((answer, total))
}

/// The findings are shown even when they could not be posted.
async fn report(store: &Store, id: RunId) -> Result<Report> {
    let outputs = store.outputs(id).await?;
    if let Some(Output::Misconfigured(problem)) = outputs.get(&Task::Plan) {
        bail!("{problem}");
    }
    if let Some(report) = store.report(id).await? {
        return Ok(report);
    }
    let run = store.run(id).await?;
    let why = match outputs.get(&Task::Publish) {
        Some(Output::Failed(why) | Output::Unavailable(why))
            if run.state != RunState::Superseded =>
        {
            why
        }
        _ => "the pull request changed meanwhile",
    };
    let mut report = outputs.report(run.halt, store.usage(id).await?);
    report.mark_incomplete(format!("The review was not posted: {why}"));
    Ok(report)
}
