//! Read-only access to git objects. Nothing is checked out, and nothing from a change is run.

mod blobs;
mod git;
mod history;
mod local;
mod merge_base;
mod mirror;
mod objects;
mod patch;
mod recent;
mod search;

pub use git::TooMuchOutput;
pub use history::Commit;
pub use local::{Comparison, LocalRepo};
pub use mirror::{Mirrors, Remote};
pub use objects::{Blob, ChangedFile, Objects, TooManyFiles};
pub use patch::Patched;
pub use search::Match;
