//! Talks to language models: the providers, their three wire protocols, and the bounded tool loop.

mod client;
mod conversation;
mod endpoint;
mod pass;
mod prices;
mod wire;

pub use client::Models;
pub use conversation::{Prompt, Tool, ToolCall};
pub use endpoint::{Environment, SECRET_VARIABLES};
pub use pass::{Call, Entry, Pass, PassError, Supervisor, Toolbox, Worth};
