//! Traces, metrics and logs. Spans and metrics carry names, ids and numbers, never a text from a
//! change or a model.

mod gauges;
mod labels;
pub mod metrics;
mod setup;
pub mod trace;

pub use gauges::{Gauge, Reading, report};
pub use setup::Telemetry;
