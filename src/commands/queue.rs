//! `reticent queue`.

use std::sync::Arc;

use anyhow::{Result, bail};
use reticent_domain::event::Event;
use reticent_domain::job::{Role, Task};
use reticent_domain::text::count;
use reticent_queue::{Broker, Disposal, Message, Queue};
use reticent_store::{Actor, Backlog, Store};

use crate::args::QueueCommand;
use crate::environment::AMQP_URL;
use crate::output::{Table, print, time};
use crate::process::Process;

const MAX_LISTED_REPOSITORIES: usize = 5;

pub async fn run(command: QueueCommand, process: &Process) -> Result<()> {
    let store = process.existing_store().await?;
    let broker = match process.secrets.get(AMQP_URL) {
        Some(_) => process.broker().await.map(Some),
        None => Ok(None),
    };
    print(&match command {
        QueueCommand::Status => status(&store, broker).await?,
        QueueCommand::Dead => dead(&store, broker?).await?,
        QueueCommand::Retry { jobs, discard_unreadable, actor } => {
            retry(&store, broker?, &jobs, discard_unreadable, &actor.into()).await?
        }
    })
}

/// The database's side is shown even when the broker is away.
async fn status(store: &Store, broker: Result<Option<Arc<Broker>>>) -> Result<String> {
    let mut table = Table::new(["jobs", "running", "due", "delayed", "oldest due"]);
    for role in [Role::Worker, Role::Publisher] {
        let Backlog { running, due, delayed, age } = store.jobs.backlog(role).await?;
        table.push_mixed(&[
            &role.name(),
            &running,
            &due,
            &delayed,
            &format!("{} s", age.as_secs()),
        ]);
    }
    let waiting = store.jobs.waiting_runs().await?;
    let mut lines = vec![format!(
        "Runs waiting to start: {}",
        waiting.iter().map(|(_, runs)| runs).sum::<i64>()
    )];
    lines.extend(
        waiting
            .iter()
            .take(MAX_LISTED_REPOSITORIES)
            .map(|(repo, runs)| format!("  {repo}: {runs}")),
    );
    lines.push(format!("Dead jobs: {}", store.jobs.count_dead_jobs().await?));
    match broker {
        Ok(Some(broker)) => {
            lines.push(format!("Events on the broker: {}", broker.depth(Queue::Events).await?));
            lines.push(format!("Dead letters: {}", broker.depth(Queue::Dead).await?));
        }
        Ok(None) => {}
        Err(error) => lines.push(format!("The broker: {error:#}")),
    }
    lines.extend(store.pauses.pauses().await?.iter().map(|pause| format!("Paused: {pause}")));
    Ok(format!("{}\n{}\n", table.aligned(), lines.join("\n")))
}

async fn dead(store: &Store, broker: Option<Arc<Broker>>) -> Result<String> {
    let mut table = Table::new(["job", "ended", "task", "of", "reason"]);
    for job in store.jobs.newest_dead_jobs(u32::MAX).await?.iter().rev() {
        table.push_mixed(&[&job.id.0, &time(job.ended_at), &job.task, &job.subject(), &job.reason]);
    }
    if let Some(broker) = broker {
        let list = |letter: serde_json::Result<Message>| {
            let [task, of, reason] = match letter {
                Ok(Message::Event(Event { hint, .. })) => {
                    ["event".into(), Task::from(hint).subject(), "delivered too often".into()]
                }
                Ok(Message::Job(job)) => {
                    ["job".into(), job.0.to_string(), "delivered too often".into()]
                }
                Err(error) => ["unreadable".into(), String::new(), error.to_string()],
            };
            table.push(["letter".into(), String::new(), task, of, reason]);
            Disposal::Keep
        };
        broker.sift_dead_letters(list).await?;
    }
    Ok(table.aligned_or("Nothing has been given up.\n"))
}

/// Without `chosen` jobs, everything.
async fn retry(
    store: &Store,
    broker: Option<Arc<Broker>>,
    chosen: &[i64],
    discard_unreadable: bool,
    actor: &Actor,
) -> Result<String> {
    let mut jobs = Vec::from_iter(store.jobs.newest_dead_jobs(u32::MAX).await?.into_iter().rev());
    if let Some(id) = chosen.iter().find(|id| jobs.iter().all(|job| job.id.0 != **id)) {
        bail!("job {id} is not among those that `reticent queue dead` lists");
    }
    jobs.retain(|job| chosen.is_empty() || chosen.contains(&job.id.0));
    if !jobs.is_empty() {
        store.jobs.retry(&jobs, actor).await?;
    }
    let mut done = format!("Retrying {}.\n", count(jobs.len(), "job"));
    let Some(broker) = broker.filter(|_| chosen.is_empty()) else { return Ok(done) };
    let (mut readable, mut unreadable) = (0, 0);
    let decide = |letter: serde_json::Result<Message>| {
        if letter.is_ok() {
            readable += 1;
            return Disposal::Retry;
        }
        unreadable += 1;
        if discard_unreadable { Disposal::Discard } else { Disposal::Keep }
    };
    broker.sift_dead_letters(decide).await?;
    let verb = if discard_unreadable { "discarded" } else { "kept" };
    let letters =
        format!("{} sent again, {unreadable} unreadable {verb}", count(readable, "dead letter"));
    if readable + unreadable > 0 {
        store.pauses.audit(actor, &format!("retry: {letters}")).await?;
        done.push_str(&format!("{letters}.\n"));
    }
    Ok(done)
}
