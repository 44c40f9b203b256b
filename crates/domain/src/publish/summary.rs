//! A report in Markdown: on the check, at the top of a review, and as a document.

use std::fmt::Write;

use super::markdown::{code, prose};
use super::marker::{Covered, Marker, slim};
use super::{NewComment, by_file, comment};
use crate::memory::{Known, Memory};
use crate::report::{Report, Status};
use crate::text::{clip, count};

/// With each entry clipped, these keep a summary under GitHub's 65,535 bytes.
const MAX_LIST_BYTES: usize = 15_000;
const MAX_ENTRY_CHARS: usize = 1000;
/// With the coverage and in base64, these keep a review's body under the same limit.
const MAX_RECORD_BYTES: usize = 30_000;
const MAX_QUOTE_CHARS: usize = 400;

/// The body of the review that carries these comments.
pub fn review_body(report: &Report, comments: &[NewComment], memory: &Memory, now: i64) -> String {
    // Enough to know a finding again after its comment has been deleted.
    let outline = |known: &Known| {
        let mut known = slim(known);
        (known.finding.message, known.finding.fix) = (String::new(), None);
        known.finding.also_at.clear();
        known.finding.quote =
            clip(&known.finding.quote, MAX_QUOTE_CHARS).trim_end_matches('…').to_owned();
        known
    };
    let mut findings: Vec<_> =
        comments.iter().flat_map(|comment| &comment.findings).map(outline).collect();
    while serde_json::to_vec(&findings).is_ok_and(|json| json.len() > MAX_RECORD_BYTES) {
        findings.pop();
    }
    let mut text = format!(
        "{}\n{}",
        Marker::Review { findings, covered: Covered::of(memory, now) }.write(),
        verdict(report)
    );
    if report.status == Status::Incomplete {
        text.push_str("\n\nThis review is incomplete. The check says what was left out.");
    }
    text
}

/// What was concluded, what was left out and what it cost.
pub fn overview(report: &Report) -> String {
    let mut text = verdict(report);
    let entry = |text: &String| prose(&clip(text, MAX_ENTRY_CHARS));
    list(&mut text, "Why this review is incomplete", report.reasons.iter().map(entry));
    list(&mut text, "Notes", [report.withheld(), report.notes.clone()].concat().iter().map(entry));
    let skipped = report.skipped.iter().map(|file| {
        format!("{}: {}", code(&clip(&file.file, MAX_ENTRY_CHARS)), entry(&file.reason))
    });
    list(&mut text, "Left out", skipped);
    text.extend(report.readers().map(|readers| format!("\n\n{}", entry(&readers))));
    let dropped = count(report.dropped.len(), "candidate");
    let _ =
        write!(text, "\n\n<sub>{} · {dropped} dropped · {}</sub>", report.coverage(), report.usage);
    text
}

/// The whole report.
pub fn document(report: &Report) -> String {
    let mut text = format!("## Reticent: {}\n\n", report.headline());
    for bundle in by_file(&report.findings) {
        let _ = write!(text, "### {}\n\n", code(&bundle[0].file));
        for finding in &bundle {
            let _ = write!(
                text,
                "{}\n\n",
                comment::section(
                    finding,
                    false,
                    &format!(
                        "{} · {} · {}",
                        finding.place(),
                        code(&finding.rule),
                        code(&finding.id)
                    )
                )
            );
        }
    }
    format!("{text}{}\n", overview(report))
}

fn verdict(report: &Report) -> String {
    let summary = report.summary.as_deref().map(prose).unwrap_or_default();
    format!("**Advisory verdict: {}.** {summary}", report.verdict).trim_end().to_owned()
}

fn list(text: &mut String, heading: &str, mut entries: impl ExactSizeIterator<Item = String>) {
    if entries.len() == 0 {
        return;
    }
    let _ = write!(text, "\n\n**{heading}**\n");
    let limit = text.len() + MAX_LIST_BYTES;
    while let Some(entry) = entries.next() {
        if text.len() + entry.len() > limit {
            let _ = write!(text, "\n- and {} more", entries.len() + 1);
            break;
        }
        let _ = write!(text, "\n- {entry}");
    }
}
