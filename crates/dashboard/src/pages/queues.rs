//! What is waiting, and what has been given up.

use std::time::Duration;

use axum::Extension;
use maud::html;
use reticent_domain::job::Role;
use reticent_domain::pause::Pause;
use reticent_queue::Queue;
use reticent_store::{Backlog, DeadJob};

use crate::format::{self, number};
use crate::layout::{self, HtmlPage, Tab, card};
use crate::problem::Result;
use crate::viewer::{Viewer, Viewing};

const MAX_ROWS: usize = 50;
const BROKER_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Queues {
    pub backlogs: Vec<(Role, Backlog)>,
    pub waiting_runs: Vec<(String, i64)>,
    pub dead_count: i64,
    /// The newest.
    pub dead_jobs: Vec<DeadJob>,
    /// The events and the dead letters on the broker. `None` when there is none, or it does not answer.
    pub depths: Option<(u32, u32)>,
    pub pauses: Vec<Pause>,
}

pub async fn load(viewer: &Viewer) -> Result<Queues> {
    viewer.require_operator()?;
    let store = &viewer.dashboard.store;
    let mut backlogs = Vec::new();
    for role in [Role::Worker, Role::Publisher] {
        backlogs.push((role, store.jobs.backlog(role).await?));
    }
    let depths = async {
        let broker = viewer.dashboard.broker.as_ref()?;
        Some((broker.depth(Queue::Events).await.ok()?, broker.depth(Queue::Dead).await.ok()?))
    };
    Ok(Queues {
        backlogs,
        waiting_runs: store.jobs.waiting_runs().await?,
        dead_count: store.jobs.count_dead_jobs().await?,
        dead_jobs: store.jobs.newest_dead_jobs(MAX_ROWS as u32).await?,
        depths: tokio::time::timeout(BROKER_TIMEOUT, depths).await.ok().flatten(),
        pauses: store.pauses.pauses().await?,
    })
}

pub async fn page(Extension(viewer): Viewing) -> Result<HtmlPage> {
    let Queues { backlogs, waiting_runs, dead_count, dead_jobs, depths, pauses } =
        load(&viewer).await?;
    let backlog = |(role, backlog): &(Role, Backlog)| {
        html! {
            td { (role.name()) }
            @for count in [backlog.running, backlog.due, backlog.delayed] { td.number { (number(count as u64)) } }
            td.number { (format::duration(backlog.age.as_secs_f64())) }
        }
    };
    let waiting = waiting_runs
        .iter()
        .take(MAX_ROWS)
        .map(|(name, runs)| html! { td { (name) } td.number { (runs) } });
    let dead = |job: &DeadJob| {
        html! {
            td { (job.id.0) }
            td.whole { (format::time(job.ended_at)) }
            td.whole { (job.task) }
            td { (job.subject()) }
            td.prose { (job.reason) }
        }
    };
    let body = html! {
        h1 { "Queues" }
        p.muted { code { "reticent queue dead" } " lists the dead letters too, and " code { "reticent queue retry" } " tries them again." }
        @for pause in &pauses { p.notice { "Paused: " (pause) } }
        div.cards {
            section.card { h2 { "Runs waiting to start" } p.figure { (number(waiting_runs.iter().map(|(_, runs)| *runs as u64).sum())) } }
            section.card { h2 { "Jobs given up" } p.figure { (number(dead_count as u64)) } }
            section.card {
                h2 { "Dead letters" }
                p.figure { (depths.map_or(format::UNKNOWN.into(), |(_, letters)| number(letters.into()))) }
                p.muted.small {
                    @match (depths, &viewer.dashboard.broker) {
                        (Some((events, _)), _) => { "and " (number(events.into())) " events waiting on the broker" }
                        (None, Some(_)) => "the broker does not answer",
                        (None, None) => "this process has no broker",
                    }
                }
            }
        }
        div.halves {
            (card("Jobs", layout::table(&["Role", "Running#", "Due#", "Delayed#", "Oldest due#"], backlogs.iter().map(backlog), "")))
            (card("Waiting runs", layout::table(&["Repository", "Runs#"], waiting, "No run is waiting.")))
        }
        (card("The last jobs that were given up", layout::table(&["Job", "Ended (UTC)", "Task", "Of", "Reason"], dead_jobs.iter().map(dead), "Nothing has been given up.")))
    };
    Ok(layout::page(&viewer, Tab::Queues, "Queues", body))
}
