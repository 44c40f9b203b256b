//! One module for each command.

pub mod config;
mod input;
pub mod review;
pub mod service;
mod why;
