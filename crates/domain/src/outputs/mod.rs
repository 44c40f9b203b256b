//! What a run's plan and passes have left, and what that says of the run as a whole.

mod merging;
mod reading;
mod report;

use std::collections::BTreeMap;

use crate::breaker::Halt;
use crate::finding::{Fate, Finding};
use crate::job::{Outline, Output, Sifted};
use crate::memory::Recheck;
use crate::pass::{Focus, Pass};
use crate::report::Verdict;
use crate::settings::names_rule;

#[derive(Clone, Debug, Default)]
pub struct Outputs {
    pub plan: Option<Output>,
    /// Of those that have ended.
    pub passes: BTreeMap<Pass, Output>,
    /// The failure of a job that was to run passes. It explains those that have no output.
    pub interruption: Option<Output>,
}

impl Outputs {
    pub fn of_plan(plan: Output) -> Self {
        Self { plan: Some(plan), ..Self::default() }
    }

    pub fn outline(&self) -> Option<&Outline> {
        match &self.plan {
            Some(Output::Planned(outline)) => Some(outline),
            _ => None,
        }
    }

    pub fn sifted(&self, pass: &Pass) -> Option<&Sifted> {
        match self.passes.get(pass) {
            Some(Output::Sifted(sifted)) => Some(sifted),
            _ => None,
        }
    }

    /// What became of this lens's candidates. A lens that ended too late for the shared refuter has its own.
    pub fn refutation(&self, focus: &Focus) -> Option<&Output> {
        let shared = self.passes.get(&Pass::Refute { chunk: focus.chunk, lens: None });
        let has_seen_it = |output: &&Output| match output {
            Output::Sifted(checked) => checked.lenses.contains(&focus.lens),
            _ => true,
        };
        self.passes.get(&focus.own_refuter()).or(shared.filter(has_seen_it))
    }

    /// Of all the refuters that have answered.
    fn checked(&self) -> impl Iterator<Item = &Sifted> {
        let refuters = self.passes.keys().filter(|pass| matches!(pass, Pass::Refute { .. }));
        refuters.filter_map(|pass| self.sifted(pass))
    }

    pub fn rechecks(&self) -> &[Recheck] {
        match self.passes.get(&Pass::Recheck) {
            Some(Output::Rechecked(rechecks)) => rechecks,
            _ => &[],
        }
    }

    fn all(&self) -> impl Iterator<Item = &Output> {
        self.plan.iter().chain(self.passes.values()).chain(&self.interruption)
    }

    /// Whether a model has read the change, and there are findings to compare.
    pub fn needs_merging(&self) -> bool {
        self.outline().is_some_and(|outline| {
            self.checked().any(|checked| !checked.kept.is_empty())
                || (!outline.parsed.kept.is_empty() && !outline.chunks.is_empty())
        })
    }

    /// Takes out the verified findings of paused rules, and what the merge pass made of them.
    pub fn withhold_rules(&mut self, names: &[&str]) {
        let is_paused =
            |finding: &mut Finding| names.iter().any(|name| names_rule(name, &finding.rule));
        let mut any = false;
        let checked =
            self.passes.iter_mut().filter(|(pass, _)| matches!(pass, Pass::Refute { .. }));
        for output in checked.map(|(_, output)| output).chain(&mut self.plan) {
            let sifted = match output {
                Output::Planned(outline) => &mut outline.parsed,
                Output::Sifted(sifted) => sifted,
                _ => continue,
            };
            for finding in sifted.kept.extract_if(.., is_paused) {
                sifted.dropped.push(finding.dropped(Fate::Paused));
                any = true;
            }
        }
        if let Some(Output::Merged(merged)) = self.passes.get_mut(&Pass::Merge).filter(|_| any) {
            (merged.verdict, merged.summary) = (Verdict::LooksGood, String::new());
        }
    }

    /// When the last of the budgets that cut this run short is renewed.
    pub fn budget_returns_at(&self) -> Option<i64> {
        let returns_at = |output: &Output| match output {
            Output::OutOfBudget(shortfall) => shortfall.returns_at,
            _ => None,
        };
        self.all().filter_map(returns_at).max()
    }

    /// One word for why the run is incomplete, from a short, fixed list.
    pub fn cause(&self, halt: Option<Halt>) -> &'static str {
        let any = |is_it: fn(&Output) -> bool| self.all().any(is_it);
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
        self.all().any(|output| matches!(output, Output::Unavailable(_)))
    }

    /// What a lens raised, and its refuter did not confirm.
    pub fn refuted(&self) -> Vec<Finding> {
        let mut refuted = Vec::new();
        for focus in self.outline().into_iter().flat_map(Outline::focuses) {
            let raised = self.sifted(&Pass::Lens(focus.clone()));
            let Some((raised, Output::Sifted(checked))) = raised.zip(self.refutation(&focus))
            else {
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
