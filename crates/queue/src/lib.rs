//! RabbitMQ carries events and the ids of jobs. The database holds everything else, so the broker
//! can lose a job's message without harm.

mod broker;
mod dead;
mod message;
mod spans;
mod topology;

pub use broker::{Broker, Received};
pub use dead::Disposal;
pub use message::Message;
pub use topology::Queue;
