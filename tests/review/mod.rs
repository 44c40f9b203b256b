//! What is reviewed, how findings are checked, and what happens when a model lets us down.

mod account;
mod effort;
mod failures;
mod passes;
mod providers;
mod ranking;
mod routing;
mod secrets;
