//! One module for each command.

pub mod config;
pub mod describe;
pub mod doctor;
pub mod eval;
mod input;
pub mod ledger;
pub mod migrate;
pub mod pause;
pub mod queue;
pub mod repositories;
pub mod review;
pub mod service;
pub mod setup;
mod spelling;
pub mod usage;
pub mod why;
