//! The gauges. They show the last readings as a whole, so that what has gone leaves no stale series.

use std::sync::Mutex;

use opentelemetry::KeyValue;

use crate::metrics::Labels;

#[derive(Clone, Copy, PartialEq)]
pub enum Gauge {
    QueuedJobs,
    QueueAge,
    WaitingRuns,
    DeadLetters,
    BudgetUsed,
    BudgetLeft,
    GitHubQuotaLeft,
    Pauses,
}

const GAUGES: [(Gauge, &str, &str, &str); 8] = [
    (Gauge::QueuedJobs, "reticent.queue.jobs", "", "Jobs that are due, delayed or running."),
    (Gauge::QueueAge, "reticent.queue.age", "s", "How long the oldest due job has waited."),
    (Gauge::WaitingRuns, "reticent.queue.waiting_runs", "", "Runs that have not been admitted."),
    (Gauge::DeadLetters, "reticent.dead_letters", "", "Messages and jobs that were given up."),
    (Gauge::BudgetUsed, "reticent.budget.used_ratio", "", "The share of a budget that is spent."),
    (Gauge::BudgetLeft, "reticent.budget.left", "", "What is left of a budget."),
    (
        Gauge::GitHubQuotaLeft,
        "reticent.github.quota_left",
        "",
        "Requests or writes left this hour.",
    ),
    (Gauge::Pauses, "reticent.pauses", "", "The operator's pauses that are in force."),
];

pub struct Reading {
    gauge: Gauge,
    value: f64,
    labels: Vec<KeyValue>,
}

impl Gauge {
    /// The caller keeps the number of readings small.
    pub fn reads(self, value: f64, labels: &Labels<'_>) -> Reading {
        let labels = labels.iter().map(|&(label, value)| KeyValue::new(label, value.to_owned()));
        Reading { gauge: self, value, labels: labels.collect() }
    }
}

static READINGS: Mutex<Vec<Reading>> = Mutex::new(Vec::new());

/// Replaces all earlier readings.
pub fn report(readings: Vec<Reading>) {
    *READINGS.lock().expect("no panic while locked") = readings;
}

pub(crate) fn register() {
    for (gauge, name, unit, help) in GAUGES {
        opentelemetry::global::meter("reticent")
            .f64_observable_gauge(name)
            .with_unit(unit)
            .with_description(help)
            .with_callback(move |observer| {
                let readings = READINGS.lock().expect("no panic while locked");
                for reading in readings.iter().filter(|reading| reading.gauge == gauge) {
                    observer.observe(reading.value, &reading.labels);
                }
            })
            .build();
    }
}
