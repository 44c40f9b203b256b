//! Reads the state of the whole fleet from the store and the broker.

use std::collections::BTreeMap;

use anyhow::Result;
use reticent_domain::budget::{Amount, BudgetKind};
use reticent_domain::job::Role;
use reticent_domain::settings::Settings;
use reticent_forge::Forge;
use reticent_queue::Queue;
use reticent_store::Standing;
use reticent_telemetry::{Gauge, Reading};

use crate::bus::Bus;

/// Of each kind of budget and quota, only those nearest to their end are shown.
const MAX_SERIES: usize = 20;

pub async fn of_fleet(bus: &Bus, settings: &Settings) -> Result<Vec<Reading>> {
    let store = &bus.store;
    let waiting: i64 = store.jobs.waiting_runs().await?.iter().map(|(_, runs)| runs).sum();
    let mut readings = vec![
        Gauge::WaitingRuns.reads(waiting as f64, &[]),
        Gauge::Pauses.reads(store.pauses.pauses().await?.len() as f64, &[]),
        Gauge::DeadLetters
            .reads(store.jobs.count_dead_jobs().await? as f64, &[("place", "database")]),
    ];
    for role in [Role::Worker, Role::Publisher] {
        let (backlog, role) = (store.jobs.backlog(role).await?, ("role", role.name()));
        readings.push(Gauge::QueueAge.reads(backlog.age.as_secs_f64(), &[role]));
        for (state, jobs) in
            [("due", backlog.due), ("delayed", backlog.delayed), ("running", backlog.running)]
        {
            readings.push(Gauge::QueuedJobs.reads(jobs as f64, &[role, ("state", state)]));
        }
    }
    // The rest is wanted most when the broker is away.
    if let Some(broker) = &bus.broker
        && let Ok(letters) = broker.depth(Queue::Dead).await
    {
        readings.push(Gauge::DeadLetters.reads(letters.into(), &[("place", "broker")]));
    }
    let per_hour = i64::from(settings.github.writes_per_hour);
    let writers = store.write_log.recent_writes().await?.into_iter().filter(|_| per_hour > 0);
    readings.extend(
        writers
            .take(MAX_SERIES)
            .map(|(installation, writes)| quota(installation, "writes", per_hour - writes)),
    );
    readings.extend(of_budgets(store.accounts.standings().await?, settings));
    Ok(readings)
}

/// As far as this process has seen them.
pub fn of_forge(forge: &dyn Forge) -> Vec<Reading> {
    let mut quotas = forge.quotas_left();
    quotas.sort_by_key(|(.., left)| *left);
    quotas
        .into_iter()
        .take(MAX_SERIES)
        .map(|(installation, resource, left)| quota(installation, resource, left))
        .collect()
}

fn quota(installation: i64, resource: &str, left: i64) -> Reading {
    let labels = [("installation", &*installation.to_string()), ("resource", resource)];
    Gauge::GitHubQuotaLeft.reads(left.max(0) as f64, &labels)
}

fn of_budgets(standings: Vec<Standing>, settings: &Settings) -> Vec<Reading> {
    let mut series: BTreeMap<_, Vec<(f64, f64, String)>> = BTreeMap::new();
    for Standing { kind, holder, spent } in standings {
        let ceiling = BudgetKind::ceiling(kind, &holder, settings);
        let units = [
            ("tokens", spent.tokens as f64, ceiling.tokens as f64, ceiling.tokens),
            ("usd", spent.dollars(), ceiling.dollars(), ceiling.nanodollars),
        ];
        for (unit, spent, ceiling, _) in
            units.into_iter().filter(|unit| unit.3 != Amount::UNLIMITED.tokens)
        {
            let used = if ceiling > 0.0 { spent / ceiling } else { 1.0 };
            series.entry((kind.name(), unit)).or_default().push((
                used,
                (ceiling - spent).max(0.0),
                holder.clone(),
            ));
        }
    }
    let mut readings = Vec::new();
    for ((budget, unit), mut holders) in series {
        holders.sort_by(|a, b| b.0.total_cmp(&a.0));
        for (used, left, holder) in holders.iter().take(MAX_SERIES) {
            let labels = [("budget", budget), ("holder", holder), ("unit", unit)];
            readings.extend([
                Gauge::BudgetUsed.reads(*used, &labels),
                Gauge::BudgetLeft.reads(*left, &labels),
            ]);
        }
    }
    readings
}
