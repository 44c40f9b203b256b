//! What the service does unprompted, beside handing out jobs.

use std::time::Duration;

use anyhow::Result;
use reticent_domain::job::{Role, Task};
use reticent_domain::settings::Settings;

use crate::bus::Bus;
use crate::gauges;
use crate::handler::Handler;

const REGROUP_INTERVAL: Duration = Duration::from_secs(60);
const PRUNE_INTERVAL: Duration = Duration::from_secs(3600);
/// Makes up for a webhook about an installation that was lost for good.
const SURVEY_INTERVAL: Duration = Duration::from_secs(24 * 3600);

/// Every process may run this at once. The publishers do what concerns the whole fleet, as there
/// are few of them.
pub async fn sweep(bus: &Bus, handler: &dyn Handler, settings: &Settings) -> Result<()> {
    let (store, service) = (&bus.store, &settings.service);
    let seconds = |seconds: std::num::NonZeroU32| Duration::from_secs(seconds.get().into());
    // Readings that cannot be renewed must not go on looking current.
    store
        .accounts
        .settle_abandoned()
        .await
        .inspect_err(|_| reticent_telemetry::report(Vec::new()))?;
    handler.tidy().await?;
    if handler.role() == Role::Worker {
        return Ok(());
    }
    store.pauses.stop_paused_runs().await?;
    store.runs.end_overdue_runs(seconds(service.run_deadline_seconds)).await?;
    let mut readings = gauges::of_fleet(bus, settings).await?;
    readings.extend(handler.readings());
    reticent_telemetry::report(readings);

    // Marks where the list of deliveries starts to concern this database.
    store.deliveries.deliveries_read_until().await?;
    if store.chores.is_due("redeliver", seconds(service.redelivery_sweep_seconds)).await? {
        store.jobs.schedule(&Task::Redeliver).await?;
    }
    if store.chores.is_due("survey", SURVEY_INTERVAL).await? {
        for installation in store.repositories.installations().await? {
            store.jobs.schedule(&Task::Survey { installation }).await?;
        }
    }
    if store.chores.is_due("regroup", REGROUP_INTERVAL).await? {
        store.ledgers.regroup_ledgers(&settings.review.ledger).await?;
    }
    if store.chores.is_due("prune", PRUNE_INTERVAL).await? {
        store.chores.prune(settings.retention).await?;
    }
    Ok(())
}
