//! Talks to language models: the providers, their three wire protocols, and the bounded tool loop.

mod caller;
mod client;
mod conversation;
mod endpoint;
mod failure;
mod pass;
mod pi;
mod prices;
mod probe;
mod supervision;
mod truncation;
mod wire;

pub use caller::{MAX_WAIT_IN_PLACE, conventional_name};
pub use client::Models;
pub use conversation::{Prompt, Tool, ToolCall};
pub use endpoint::{Environment, SECRET_VARIABLES};
pub use failure::CallError;
pub use pass::{Dialogue, Entry, Toolbox};
pub use prices::{BYTES_PER_TOKEN, Prices};
pub use supervision::{Call, Demand, Ending, PassError, Supervisor, Worth};
