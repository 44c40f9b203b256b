//! The files of `--artifacts`: all that is needed to see why a review came out as it did.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::Result;
use reticent_domain::ids::RunId;
use reticent_domain::report::Report;
use reticent_model::Entry;
use reticent_review::Brief;
use reticent_store::Store;
use serde_json::{Value, json};

pub async fn write(directory: &Path, store: &Store, run: RunId, report: &Report) -> Result<()> {
    let mut files = vec![
        ("report.json".to_owned(), serde_json::to_string_pretty(report)?),
        ("candidates.json".to_owned(), format!("{:#}", candidates(report)?)),
    ];
    if let Some(brief) = store.brief::<Brief>(run).await?.filter(|brief| !brief.chunks.is_empty()) {
        files.push(("system.md".into(), brief.prompts.get("system").into()));
        files.push(("system-pack.md".into(), brief.prompts.get("pack").into()));
        files.push(("context-merge.md".into(), brief.shared(None)));
        files.extend(
            (0..brief.chunks.len())
                .map(|chunk| (format!("context-{chunk}.md"), brief.shared(Some(chunk)))),
        );
    }
    let mut passes: BTreeMap<String, Vec<Entry>> = BTreeMap::new();
    for (key, entries) in store.transcripts::<Vec<Entry>>(run).await? {
        passes.entry(key).or_default().extend(entries);
    }
    for (key, entries) in passes {
        files.push((format!("{key}.json"), serde_json::to_string_pretty(&entries)?));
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
            "fate": "reported", "id": finding.id, "reasoning": finding.confirmation,
        }))
    });
    reported.chain(report.dropped.iter().map(serde_json::to_value)).collect()
}
