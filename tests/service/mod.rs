//! From a webhook to a posted review, on one node and on the fleet.

mod faults;
mod fleet;
mod lifecycle;
mod posting;
mod webhooks;
