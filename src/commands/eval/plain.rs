//! `reticent eval run --plain`: what the model finds with no pipeline round it.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use reticent_domain::finding::Severity;
use reticent_domain::usage::Usage;
use reticent_engine::{Change, PlainFinding, Plan};
use reticent_eval::corpus::Case;
use reticent_eval::files;
use reticent_eval::findings::{Candidate, Review, Spent};

use super::bench::{Bench, bill};

const AGENT: &str = "plain";

pub async fn review(
    bench: &Bench,
    change: &Change,
    case: &Case,
    transcripts: &Path,
) -> Result<(Review, Usage)> {
    let (start, Plan { brief, outline }) = (Instant::now(), bench.plan(change).await?);
    let brief = brief.for_a_plain_review();
    let (answer, chronicle) =
        bench.try_out(change, &brief, async |model| model.review_plainly().await).await?;
    std::fs::create_dir_all(transcripts)?;
    let entries = Vec::from_iter(chronicle.transcripts.values().flatten().flatten());
    files::write(&transcripts.join("plain.json"), &entries)?;
    let review = Review {
        pr: case.id(),
        agent: AGENT.into(),
        usage: Some(Spent::new(chronicle.usage.rounded(), start.elapsed())),
        reasons: Vec::from_iter(
            answer.as_ref().err().map(|error| bench.operator.redactor.text(&error.to_string())),
        ),
        findings: candidates(answer.unwrap_or_default(), outline.settings.max_comments),
        models: outline.settings.model.iter().map(ToString::to_string).collect(),
        bill: Some(bill(&chronicle)),
        ..Review::default()
    };
    Ok((review, chronicle.usage))
}

/// They get comments as a review's own would: one for each file, the most severe first.
fn candidates(mut findings: Vec<PlainFinding>, max_comments: usize) -> Vec<Candidate> {
    findings.sort_by_key(|finding| Reverse(finding.severity));
    let mut files = BTreeSet::new();
    let candidate = |PlainFinding { file, start_line, end_line, severity, message }| {
        if severity > Severity::Low && files.len() < max_comments {
            files.insert(file.clone());
        }
        Candidate {
            commented: Some(severity > Severity::Low && files.contains(&file)),
            file,
            start_line: Some(start_line),
            end_line: Some(end_line),
            message,
            producer: AGENT.into(),
            severity: Some(severity),
            ..Candidate::default()
        }
    };
    findings.into_iter().map(candidate).collect()
}
