//! Reticent's decisions, as pure functions over plain data. Nothing here does I/O.

pub mod account;
pub mod admission;
pub mod advance;
pub mod anchor;
pub mod app;
pub mod attributes;
pub mod breaker;
pub mod budget;
pub mod chunk;
pub mod command;
pub mod conversation;
pub mod describe;
pub mod diff;
pub mod event;
pub mod finding;
pub mod funnel;
pub mod glob;
pub mod identity;
pub mod ids;
pub mod intake;
pub mod job;
pub mod label;
pub mod ledger;
pub mod memory;
pub mod notebook;
pub mod outputs;
pub mod pacing;
pub mod pause;
pub mod produced;
pub mod publish;
pub mod redact;
pub mod report;
pub mod rollout;
pub mod route;
pub mod settings;
pub mod spending;
pub mod text;
pub mod ticket;
pub mod trend;
pub mod trial;
pub mod usage;
pub mod waiver;
pub mod withheld;

#[cfg(test)]
mod fixtures;
