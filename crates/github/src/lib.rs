//! The parts of GitHub that Reticent uses, on github.com and on Enterprise Server.

mod app;
mod auth;
mod body;
mod checks;
mod client;
mod connections;
mod conversation;
mod error;
mod etags;
mod history;
mod host;
mod issues;
mod paging;
mod people;
mod pulls;
mod quota;
mod registration;
mod reviews;
mod shapes;
mod webhook;

pub use auth::Credentials;
pub use client::GitHub;
pub use history::{ClosedPull, ReviewComment, Tip, User};
pub use host::Host;
pub use people::{Readable, SignIn};
pub use registration::{App, Installation, NewApp};
pub use webhook::WebhookReader;
