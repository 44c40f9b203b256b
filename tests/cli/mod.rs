//! The command line: what it takes, and what it prints.

mod inputs;
mod outputs;
mod pull_requests;
mod settings;
mod work_trees;
