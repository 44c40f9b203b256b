//! From a webhook to a posted review, on one node and on the fleet.

#[cfg(target_os = "linux")]
mod disk;
mod faults;
mod fleet;
mod interruptions;
mod lifecycle;
mod posting;
mod webhooks;
