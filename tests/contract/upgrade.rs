//! What the last release stored, queued and posted is taken over whole.

use std::time::Duration;

use reticent_domain::ids::RunId;
use reticent_domain::job::{Role, Task};
use reticent_engine::{Brief, Prompts};
use reticent_model::Entry;
use reticent_store::{RunState, Store};
use reticent_testkit::servers;
use sqlx::migrate::Migrator;
use sqlx::{AnyConnection, Connection};

use crate::world::Mode;

on_both_back_ends!(a_store_at_migration_6_keeps_its_history_and_starts_its_unfinished_run_again);

async fn a_store_at_migration_6_keeps_its_history_and_starts_its_unfinished_run_again(mode: Mode) {
    let folder = tempfile::tempdir().unwrap();
    let (url, migrations) = match mode {
        Mode::OneNode => (format!("sqlite:{}/old.db?mode=rwc", folder.path().display()), "sqlite"),
        Mode::Fleet => (servers::new_database().await, "postgres"),
    };
    sqlx::any::install_default_drivers();
    let mut old = AnyConnection::connect(&url).await.unwrap();
    let migrations =
        std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("migrations").join(migrations);
    Migrator::new(migrations).await.unwrap().run_to(6, &mut old).await.unwrap();
    sqlx::raw_sql(include_str!("store-6.sql")).execute(&mut old).await.unwrap();

    let store = Store::open(&url).await.unwrap();

    let (first, second) =
        (store.runs.run(RunId(1)).await.unwrap(), store.runs.run(RunId(2)).await.unwrap());
    let pull = second.target.pull;
    assert_eq!((first.state, second.state), (RunState::Complete, RunState::Running));
    let (memory, report) = (
        store.pulls.memory(&pull).await.unwrap(),
        store.runs.report(first.id).await.unwrap().unwrap(),
    );
    assert_eq!((memory.findings.len(), memory.suppressed().len()), (2, 2));
    let mut own = store.history.own_report(&first).await.unwrap().1.findings;
    // That release did not rank.
    own.iter_mut().for_each(|finding| finding.rank = None);
    assert_eq!(own, report.findings);
    assert_eq!(store.history.runs_about(&report.findings[0].id).await.unwrap(), [first.id]);
    let transcripts: Vec<Vec<Entry>> =
        store.history.transcripts(first.id, "refute-0-security").await.unwrap();
    assert_eq!(transcripts.len(), 1);
    assert_eq!(
        store.runs.brief::<Brief, Prompts>(first.id).await.unwrap().unwrap().0.chunks.len(),
        1
    );
    assert_eq!(store.repositories.repositories_of(1).await.unwrap(), [pull.repo]);
    let day = "2026-12-30".parse().unwrap();
    let usage = store.accounts.daily_usage(day, day).await.unwrap();
    assert_eq!((usage[0].repository.as_str(), usage[0].spending.calls), ("acme/shop", 5));
    assert_eq!(usage[0].spending.cost_usd(), store.runs.usage(first.id).await.unwrap().cost_usd);

    store.runs.end_overdue_runs(Duration::from_secs(600)).await.unwrap();
    let next = store.jobs.claim_next(Role::Worker, Duration::ZERO).await.unwrap().unwrap();
    assert_eq!((next.run, next.task), (Some(second.id), Task::Plan));
}
