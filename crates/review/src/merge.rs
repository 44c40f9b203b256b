//! The last pass: it finds duplicates across lenses, and gives the advisory verdict.

use reticent_domain::finding::Finding;
use reticent_domain::job::{Duplicate, Merged};
use reticent_domain::report::Verdict;
use reticent_model::PassError;

use crate::answers::{Advice, Group, Merge};
use crate::reviewer::{Question, Reviewer};

/// The most severe ones. More would crowd out the answer.
const MAX_FINDINGS: usize = 120;
const MAX_SUMMARY_CHARS: usize = 800;

impl Reviewer<'_> {
    /// `findings` come most severe first.
    pub async fn merge(&mut self, mut findings: Vec<Finding>) -> Result<Merged, PassError> {
        // Parsers also report on files that no model may see.
        findings.retain(|finding| !self.reader.withholds(&finding.file));
        findings.truncate(MAX_FINDINGS);
        if findings.is_empty() {
            return Ok(Merged {
                duplicates: Vec::new(),
                verdict: Verdict::LooksGood,
                summary: String::new(),
            });
        }
        let question = Question {
            pass: "merge",
            system: "system",
            chunk: None,
            tail: self.tail_with("merge", "findings", &findings),
        };
        let answer =
            self.ask(question, |answer| names_known_findings(answer, findings.len())).await?;

        let id = |number: usize| findings[number - 1].id.clone();
        let pairs = |group: &Group| -> Vec<_> {
            group
                .drop
                .iter()
                .map(|&drop| Duplicate { keep: id(group.keep), drop: id(drop) })
                .collect()
        };
        Ok(Merged {
            duplicates: answer.duplicates.iter().flat_map(pairs).collect(),
            verdict: match answer.verdict {
                Advice::LooksGood => Verdict::LooksGood,
                Advice::MinorConcerns => Verdict::MinorConcerns,
                Advice::NeedsAttention => Verdict::NeedsAttention,
            },
            summary: self.remark(&answer.summary, MAX_SUMMARY_CHARS),
        })
    }
}

fn names_known_findings(answer: &Merge, findings: usize) -> Result<(), String> {
    let mut numbers =
        answer.duplicates.iter().flat_map(|group| group.drop.iter().chain([&group.keep]));
    match numbers.find(|number| !(1..=findings).contains(number)) {
        Some(number) => Err(format!("there is no finding number {number}")),
        None => Ok(()),
    }
}
