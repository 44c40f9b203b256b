//! What came of one pull request in an experiment.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::finding::Severity;
use crate::ledger::{PullState, Resolution, WHOLE, reactions};
use crate::memory::Memory;

/// What a person did on a pull request, and when, in milliseconds since the epoch.
pub struct Act {
    pub login: String,
    pub at: i64,
}

pub struct Reception<'a> {
    pub author: &'a str,
    /// The first comments of people's own threads.
    pub threads: Vec<Act>,
    pub approvals: Vec<Act>,
    /// When its first review began, and when that was published.
    pub began_at: i64,
    pub reviewed_at: Option<i64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Trial {
    pub is_merged: bool,
    pub comments: usize,
    pub findings: usize,
    pub severe: usize,
    pub accepted: usize,
    pub rejected: f64,
    pub ignored: usize,
    /// Threads that others than the author opened after the first review.
    pub raised_by_people: usize,
    pub seconds_to_approval: Option<f64>,
    /// Of all its reviews. `None` when a price is unknown.
    pub cost_usd: Option<f64>,
}

impl Trial {
    pub fn new(
        memory: &Memory,
        state: PullState<'_>,
        reception: &Reception<'_>,
        cost_usd: Option<f64>,
    ) -> Self {
        let mut posted = reactions(memory, state);
        posted.retain(|reaction| reaction.shown_as.speaks());
        let with = |resolution| {
            posted.iter().filter(move |reaction| reaction.resolution == Some(resolution))
        };
        let Reception { author, threads, approvals, began_at, reviewed_at } = reception;
        let is_later = |act: &&Act| {
            act.login != *author && reviewed_at.is_some_and(|time| act.at >= time / 1000 * 1000)
        };
        // One that was approved before its first review says nothing about either arm.
        let approved_at =
            approvals.iter().map(|act| act.at).min().filter(|at| *at >= began_at / 1000 * 1000);
        Self {
            is_merged: matches!(state, PullState::Merged { .. }),
            comments: BTreeSet::from_iter(memory.findings.iter().filter_map(|known| known.comment))
                .len(),
            findings: posted.len(),
            severe: posted
                .iter()
                .filter(|reaction| reaction.finding.severity == Severity::High)
                .count(),
            accepted: with(Resolution::Accepted).count(),
            rejected: f64::from(
                with(Resolution::Rejected).map(|reaction| reaction.weight).sum::<u32>(),
            ) / f64::from(WHOLE),
            ignored: with(Resolution::Ignored).count(),
            raised_by_people: threads.iter().filter(is_later).count(),
            seconds_to_approval: approved_at.map(|at| (at - began_at).max(0) as f64 / 1000.0),
            cost_usd,
        }
    }
}
