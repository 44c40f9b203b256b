//! The counters and histograms.

use std::sync::LazyLock;
use std::time::Duration;

use opentelemetry::global::meter;
use opentelemetry::metrics as otel;

use crate::labels::bounded;

pub type Labels<'a> = [(&'static str, &'a str)];

pub struct Counter(LazyLock<otel::Counter<f64>>);

impl Counter {
    pub fn add(&self, amount: f64, labels: &Labels<'_>) {
        self.0.add(amount, &bounded(labels));
    }

    pub fn count(&self, labels: &Labels<'_>) {
        self.add(1.0, labels);
    }
}

pub struct Histogram(LazyLock<otel::Histogram<f64>>);

impl Histogram {
    pub fn record(&self, value: f64, labels: &Labels<'_>) {
        self.0.record(value, &bounded(labels));
    }

    pub fn time(&self, duration: Duration, labels: &Labels<'_>) {
        self.record(duration.as_secs_f64(), labels);
    }
}

macro_rules! counters {
    ($($id:ident $name:literal $help:literal;)*) => {$(
        #[doc = $help]
        pub static $id: Counter = Counter(LazyLock::new(|| {
            meter("reticent").f64_counter($name).with_description($help).build()
        }));
    )*};
}

macro_rules! histograms {
    ($($id:ident $name:literal $unit:literal $bounds:tt $help:literal;)*) => {$(
        #[doc = $help]
        pub static $id: Histogram = Histogram(LazyLock::new(|| {
            let meter = meter("reticent");
            let histogram = meter.f64_histogram($name).with_description($help);
            histogram.with_unit($unit).with_boundaries($bounds.to_vec()).build()
        }));
    )*};
}

counters! {
    TOKENS "reticent.model.tokens" "Tokens as providers reported them, of four kinds that do not overlap.";
    COST "reticent.model.cost_usd" "What the reported tokens cost, in US dollars.";
    UNPRICED_CALLS "reticent.model.unpriced_calls" "Calls whose cost is unknown, for want of a price or of reported usage.";
    CALLS "reticent.model.calls" "Calls to models, by how they ended.";
    FINDINGS "reticent.findings" "Findings raised, and of those the refuted, withheld, suppressed and posted.";
    RUNS "reticent.runs" "Runs that were published, by their status.";
    INCOMPLETE_RUNS "reticent.incomplete_runs" "Incomplete runs, by their first cause.";
    JOBS "reticent.jobs" "Attempts at jobs, by how they ended.";
    WEBHOOKS "reticent.webhooks" "Webhooks received, by the status of the answer.";
    REDELIVERIES "reticent.redeliveries" "Webhooks that GitHub was asked to send again.";
    GITHUB_REQUESTS "reticent.github.requests" "Requests to GitHub, by how they ended.";
    REDIS_FAILURES "reticent.redis.failures" "Times that a worker had to do without Redis.";
}

histograms! {
    REVIEW_TIME "reticent.review.duration" "s"
        [5., 15., 30., 60., 120., 180., 300., 600., 1200., 1800., 3600., 7200.]
        "Time from the first sight of a commit to its published review.";
    CACHE_SHARE "reticent.model.cache_share" "" [0., 0.25, 0.5, 0.75, 0.9, 1.]
        "The share of each call's input that was read from the provider's cache.";
    CALL_TIME "gen_ai.client.operation.duration" "s"
        [0.01, 0.02, 0.04, 0.08, 0.16, 0.32, 0.64, 1.28, 2.56, 5.12, 10.24, 20.48, 40.96, 81.92, 163.84, 327.68]
        "How long a call to a model took.";
    CALL_TOKENS "gen_ai.client.token.usage" "{token}"
        [1., 4., 16., 64., 256., 1024., 4096., 16384., 65536., 262144., 1048576.]
        "The input and output tokens of each call.";
}

/// A series that begins with its first increment shows no increase. Only those without labels can
/// be known beforehand.
pub(crate) fn start_at_zero() {
    REDELIVERIES.add(0.0, &[]);
    REDIS_FAILURES.add(0.0, &[]);
}
