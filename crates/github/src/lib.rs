//! The parts of GitHub that Reticent uses, on github.com and on Enterprise Server.

mod auth;
mod checks;
mod client;
mod conversation;
mod error;
mod host;
mod pulls;
mod reviews;
pub mod webhook;

pub use auth::Credentials;
pub use client::GitHub;
pub use error::{Error, Result};
pub use host::Host;
pub use pulls::{Comparison, Pull, Repository};
