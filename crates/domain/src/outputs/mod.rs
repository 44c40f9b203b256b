//! The outputs of a run's jobs, and what they say of the run as a whole.

mod reading;
mod report;

use std::collections::BTreeMap;

use crate::breaker::Halt;
use crate::finding::{Fate, Finding};
use crate::job::{Outline, Output, Task};
use crate::memory::Recheck;
use crate::report::Verdict;
use crate::settings::names_rule;

/// The outputs of a run's ended jobs.
#[derive(Debug, Default)]
pub struct Outputs(BTreeMap<String, Output>);

impl FromIterator<(Task, Output)> for Outputs {
    fn from_iter<T: IntoIterator<Item = (Task, Output)>>(jobs: T) -> Self {
        Self(jobs.into_iter().map(|(task, output)| (task.to_string(), output)).collect())
    }
}

impl Outputs {
    pub fn get(&self, task: &Task) -> Option<&Output> {
        self.0.get(&task.to_string())
    }

    pub fn outline(&self) -> Option<&Outline> {
        match self.get(&Task::Plan) {
            Some(Output::Planned(outline)) => Some(outline),
            _ => None,
        }
    }

    pub fn rechecks(&self) -> &[Recheck] {
        match self.get(&Task::Recheck) {
            Some(Output::Rechecked(rechecks)) => rechecks,
            _ => &[],
        }
    }

    /// Takes out the verified findings of paused rules, and what the merge pass made of them.
    pub fn withhold_rules(&mut self, names: &[&str]) {
        let is_paused =
            |finding: &mut Finding| names.iter().any(|name| names_rule(name, &finding.rule));
        let mut any = false;
        for (task, output) in &mut self.0 {
            let sifted = match output {
                Output::Planned(outline) => &mut outline.parsed,
                Output::Sifted(sifted) if task.starts_with("refute") => sifted,
                _ => continue,
            };
            for finding in sifted.kept.extract_if(.., is_paused) {
                sifted.dropped.push(finding.dropped(Fate::Paused));
                any = true;
            }
        }
        if let Some(Output::Merged(merged)) =
            self.0.get_mut(&Task::Merge.to_string()).filter(|_| any)
        {
            (merged.verdict, merged.summary) = (Verdict::LooksGood, String::new());
        }
    }

    /// When the last of the budgets that cut this run short is renewed.
    pub fn budget_returns_at(&self) -> Option<i64> {
        let returns_at = |output: &Output| match output {
            Output::OutOfBudget(shortfall) => shortfall.returns_at,
            _ => None,
        };
        self.0.values().filter_map(returns_at).max()
    }

    /// One word for why the run is incomplete, from a short, fixed list.
    pub fn cause(&self, halt: Option<Halt>) -> &'static str {
        let any = |is_it: fn(&Output) -> bool| self.0.values().any(is_it);
        let causes = [
            (any(|output| matches!(output, Output::Misconfigured(_))), "settings"),
            (halt == Some(Halt::Overdue), "deadline"),
            (self.outline().is_none(), "plan"),
            (any(|output| matches!(output, Output::OutOfBudget(_))), "budget"),
            (halt == Some(Halt::OutOfTokens), "budget"),
            (halt.is_some() || self.met_an_outage(), "model"),
            (any(|output| matches!(output, Output::Failed(_))), "model"),
            (
                any(
                    |output| matches!(output, Output::Sifted(raised) if raised.is_over_the_limit()),
                ),
                "model",
            ),
            (
                self.outline()
                    .is_some_and(|o| o.skipped.iter().any(|file| file.kind.leaves_a_gap())),
                "files",
            ),
        ];
        causes
            .into_iter()
            .find_map(|(applies, cause)| applies.then_some(cause))
            .unwrap_or("posting")
    }

    /// Whether a step gave up on something that was away, and may be back later.
    pub fn met_an_outage(&self) -> bool {
        self.0.values().any(|output| matches!(output, Output::Unavailable(_)))
    }

    /// What a lens raised, and its refuter did not confirm.
    pub fn refuted(&self) -> Vec<Finding> {
        let mut refuted = Vec::new();
        for (key, output) in &self.0 {
            let raised =
                key.strip_prefix("refute-").and_then(|focus| self.0.get(&format!("lens-{focus}")));
            let (Some(Output::Sifted(raised)), Output::Sifted(checked)) = (raised, output) else {
                continue;
            };
            let was_refuted = |finding: &&Finding| {
                let mut dropped = checked.dropped.iter().filter(|dropped| {
                    (&dropped.id, &dropped.title) == (&finding.id, &finding.title)
                });
                dropped.any(|dropped| {
                    matches!(dropped.fate, Fate::Refuted { .. } | Fate::Unconfirmed { .. })
                })
            };
            refuted.extend(raised.kept.iter().filter(was_refuted).cloned());
        }
        refuted
    }
}
