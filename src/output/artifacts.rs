//! The files of `--artifacts`: all that is needed to see why a review came out as it did.

use std::fs;
use std::path::Path;

use anyhow::Result;
use reticent_domain::report::Report;
use reticent_engine::{Brief, Chronicle};
use serde_json::{Value, json};

pub fn write(
    directory: &Path,
    brief: Option<&Brief>,
    chronicle: &Chronicle,
    report: &Report,
) -> Result<()> {
    let mut files = vec![
        ("report.json".to_owned(), serde_json::to_string_pretty(report)?),
        ("candidates.json".to_owned(), format!("{:#}", candidates(report)?)),
    ];
    if let Some(brief) = brief.filter(|brief| !brief.chunks.is_empty()) {
        files.push(("system.md".into(), brief.prompts.get("system").into()));
        files.push(("system-pack.md".into(), brief.prompts.get("pack").into()));
        files.push(("context-merge.md".into(), brief.shared(None)));
        files.extend(
            (0..brief.chunks.len())
                .map(|chunk| (format!("context-{chunk}.md"), brief.shared(Some(chunk)))),
        );
    }
    for (pass, attempts) in &chronicle.transcripts {
        files.push((format!("{pass}.json"), serde_json::to_string_pretty(&attempts.concat())?));
    }
    files
        .iter()
        .try_for_each(|(name, text)| fs::write(directory.join(name), format!("{text}\n")))?;
    Ok(())
}

/// Every candidate with its fate.
fn candidates(report: &Report) -> serde_json::Result<Value> {
    let reported = report.findings.iter().map(|finding| {
        Ok(json!({
            "rule": finding.rule, "file": finding.file, "title": finding.title, "quote": finding.quote,
            "fate": "reported", "id": finding.id, "reasoning": finding.source.confirmation(),
        }))
    });
    reported.chain(report.dropped.iter().map(serde_json::to_value)).collect()
}
