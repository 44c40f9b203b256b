//! Ingest, worker and publisher. The same handlers run as a fleet, in one process, and for one review.

mod bus;
mod failure;
pub mod ingest;
pub mod one_shot;
mod publisher;
mod reconciler;
mod respond;
mod runner;
mod source;
mod supervisor;
mod worker;

pub use bus::Bus;
pub use publisher::Publisher;
pub use runner::{Handler, Runner};
pub use source::Source;
pub use worker::Worker;
