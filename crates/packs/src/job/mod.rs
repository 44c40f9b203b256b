//! The pack for background jobs.

mod idempotency;
mod timeout;

use anyhow::Result;
use reticent_domain::glob::Pattern;
use reticent_domain::settings::PackSettings;
use reticent_syntax::SourceFile;

use crate::introduced::Fault;
use crate::script::{self, Modules, Script};
use crate::{Checked, Context, Pack, contains_any};

pub struct BackgroundJobs;

impl Pack for BackgroundJobs {
    fn name(&self) -> &'static str {
        "job"
    }

    fn rules(&self) -> &'static [&'static str] {
        &[idempotency::RULE, "job/missing-retry-budget", timeout::RULE]
    }

    fn usual_paths(&self) -> &'static [&'static str] {
        &[
            "**/{jobs,cron,crons,queues,workers,inngest,trigger}/**/*.{ts,mts,js,mjs}",
            "*.{job,cron,worker,processor}.{ts,js}",
        ]
    }

    fn chosen_paths<'a>(&self, settings: &'a PackSettings) -> Option<&'a [Pattern]> {
        settings.job.paths.as_deref()
    }

    fn parses(&self, path: &str) -> bool {
        reticent_syntax::is_script(path) && !path.ends_with(".d.ts")
    }

    fn open_rules(&self, _: &str, _: &PackSettings) -> Vec<&'static str> {
        vec!["job/missing-retry-budget"]
    }

    fn check(
        &self,
        sources: &[&SourceFile],
        context: Context<'_>,
        checked: &mut Checked,
    ) -> Result<()> {
        script::check(sources, context, faults, checked)
    }
}

fn faults(script: &Script, modules: &Modules<'_>) -> Result<Vec<Fault>> {
    let mut faults = Vec::new();
    // A job board's pages and actions also live in a folder called `jobs`.
    if script
        .root()
        .named_child(0)
        .is_some_and(|first| contains_any(script.code(first), &["use client", "use server"]))
    {
        return Ok(faults);
    }
    for call in script.calls(script.root()) {
        faults.extend(idempotency::fault(script, &call, modules)?);
        faults.extend(timeout::fault(script, &call, modules)?);
    }
    Ok(faults)
}
