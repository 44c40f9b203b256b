//! What is reviewed, how findings are checked, and what happens when a model lets us down.

mod account;
mod failures;
mod passes;
mod providers;
mod routing;
mod secrets;
