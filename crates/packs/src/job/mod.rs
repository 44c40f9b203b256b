//! The pack for background jobs.

mod idempotency;
mod timeout;

use anyhow::Result;

use crate::introduced::Fault;
use crate::script::{Modules, Script};

pub fn faults(script: &Script, modules: &Modules<'_>) -> Result<Vec<Fault>> {
    let mut faults = Vec::new();
    // A job board's pages and actions also live in a folder called `jobs`.
    if script.root().named_child(0).is_some_and(|first| {
        ["use client", "use server"].iter().any(|directive| script.code(first).contains(directive))
    }) {
        return Ok(faults);
    }
    for call in script.calls(script.root()) {
        faults.extend(idempotency::fault(script, &call, modules)?);
        faults.extend(timeout::fault(script, &call, modules)?);
    }
    Ok(faults)
}
