//! Lays what is remembered over a new head: which files were renamed, and where findings are now.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Coverage, Known, Lines, Memory, Positions};
use crate::anchor::locate;
use crate::diff::{FileDiff, Side};
use crate::finding::{Assertion, Finding};
use crate::ids::Sha;

/// What the planner worked out from the memory, for the publisher to take in.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Recall {
    /// From old names to new ones.
    pub renames: BTreeMap<String, String>,
    /// The lines of this head, with what earlier runs have covered.
    pub coverage: Coverage,
    /// The lines that each chunk shows.
    pub chunk_lines: Vec<Lines>,
    /// By the id of each known finding.
    pub sightings: BTreeMap<String, Sighting>,
    /// The ids of the findings that a model is to recheck.
    pub rechecks: Vec<String>,
    /// The ids of the findings that were silenced, or are high and in view.
    #[serde(default)]
    pub settled: BTreeSet<String>,
    pub positions: Positions,
    /// The pull request's commits, as far as they are known.
    pub commits: Vec<Sha>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sighting {
    /// Its code is here. Only a recheck can say whether the problem is.
    At(Finding),
    /// Its parser reports it here.
    Reported(Finding),
    /// Its parser no longer reports it.
    Fixed,
    Waived(String),
    Lost,
}

impl Sighting {
    pub fn finding(&self) -> Option<&Finding> {
        match self {
            Self::At(finding) | Self::Reported(finding) => Some(finding),
            _ => None,
        }
    }
}

impl Memory {
    /// Git cannot say this: against the base, a new file that is renamed is just another new file.
    /// So a file that has left the change is paired with a newcomer that has most of its lines.
    pub fn renames(&self, diffs: &[FileDiff], lines: &Lines) -> BTreeMap<String, String> {
        let mut before = self.coverage.lines();
        for known in &self.findings {
            before.entry(known.finding.file.clone()).or_default();
        }
        let mut newcomers: Vec<_> = diffs
            .iter()
            .map(|diff| &diff.file)
            .filter(|file| !before.contains_key(&file.path))
            .collect();
        let mut renames = BTreeMap::new();
        for (old, old_lines) in before.iter().filter(|(old, _)| !lines.contains_key(*old)) {
            let likeness = |index: &usize| match newcomers[*index] {
                file if file.path_at(Side::Base) == Some(old) => usize::MAX,
                file => lines.get(&file.path).map_or(0, |new| new.intersection(old_lines).count()),
            };
            if let Some(best) = (0..newcomers.len())
                .max_by_key(likeness)
                .filter(|best| likeness(best) > old_lines.len() / 2)
            {
                renames.insert(old.clone(), newcomers.remove(best).path.clone());
            }
        }
        renames
    }
}

impl Known {
    /// The finding at its quoted code in this file, under its old id.
    pub fn found_in(&self, diff: &FileDiff, text: &str) -> Option<Finding> {
        let old = &self.finding;
        // A long quote was cut short.
        self.moved_to(diff, old.side, text, old.quote.trim_end_matches('…'), old.start_line)
    }

    /// The finding at other code, under its old id. Its fix only fits the code that it was made for.
    pub fn moved_to(
        &self,
        diff: &FileDiff,
        side: Side,
        text: &str,
        quote: &str,
        line: u32,
    ) -> Option<Finding> {
        let old = self.finding.clone();
        let span = locate(text, quote, line)?.span;
        let fix = old.fix.filter(|_| span.of(text) == old.quote);
        let claim = Assertion {
            source: old.source,
            rule: old.rule,
            severity: old.severity,
            title: old.title,
            message: old.message,
            fix,
        };
        let Finding { id, also_at, raised_by, rank, twin, .. } = old;
        let moved = Finding::new(claim, diff, side, text, span)?.as_twin(twin);
        Some(Finding { id, also_at, raised_by, rank, ..moved })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::diff_of;
    use crate::memory::fingerprints;

    #[test]
    fn a_new_file_is_followed_through_a_rename_but_not_into_an_unrelated_file() {
        let code: String = (1..=20).map(|n| format!("line {n}\n")).collect();
        let lines = |diffs: &[FileDiff]| -> Lines {
            diffs
                .iter()
                .map(|diff| {
                    (diff.file.path.clone(), fingerprints(diff).into_iter().flatten().collect())
                })
                .collect()
        };
        let before = lines(&[diff_of("old", "", &code), diff_of("gone", "", "x\n")]);
        let memory = Memory {
            coverage: Coverage::default().carried_to(&before, &BTreeMap::new()),
            ..Memory::default()
        };
        let after =
            [diff_of("other", "", "y\n"), diff_of("new", "", &code.replace("line 9\n", "nine\n"))];
        assert_eq!(
            memory.renames(&after, &lines(&after)),
            BTreeMap::from([("old".into(), "new".into())])
        );
    }
}
