//! A review as SARIF 2.1.0, for code scanning and editors.

use std::collections::{BTreeMap, BTreeSet};

use reticent_domain::finding::{Finding, Severity};
use reticent_domain::publish::comment::url_path;
use reticent_domain::report::{Report, Status};
use serde_json::{Value, json};

pub fn render(report: &Report) -> Value {
    let rules: BTreeSet<_> = report.findings.iter().map(|finding| &finding.rule).collect();
    let notification = |level: &str, text: &str| json!({"level": level, "message": message(text)});
    let reasons = report.reasons.iter().map(|reason| notification("error", reason));
    let notes = [report.withheld(), report.notes.clone()].concat();
    let notes = notes.iter().map(|note| notification("note", note));
    let skipped = report
        .skipped
        .iter()
        .map(|file| notification("note", &format!("Skipped {}: {}", file.file, file.reason)));
    json!({
        "$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "Reticent",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": rules.iter().map(|rule| json!({"id": rule})).collect::<Value>(),
            }},
            "invocations": [{
                "executionSuccessful": report.status == Status::Complete,
                "toolExecutionNotifications": reasons.chain(notes).chain(skipped).collect::<Value>(),
            }],
            "results": report.findings.iter().map(result).collect::<Value>(),
        }],
    })
}

fn result(finding: &Finding) -> Value {
    let own = (&finding.file, finding.head_span(), &finding.fix);
    let others = finding.also_at.iter().map(|place| (&place.file, place.span(), &place.fix));
    let (mut locations, mut changes) = (Vec::new(), BTreeMap::<_, (Value, Vec<Value>)>::new());
    for (path, span, fix) in [own].into_iter().chain(others) {
        let file = json!({"uri": url_path(path), "uriBaseId": "%SRCROOT%"});
        let region = json!({"startLine": span.start, "endLine": span.end});
        locations.push(json!({"physicalLocation": {"artifactLocation": file, "region": region}}));
        if let Some(fix) = fix {
            let replacement = json!({"deletedRegion": region, "insertedContent": {"text": fix}});
            changes.entry(path).or_insert((file, Vec::new())).1.push(replacement);
        }
    }
    let mut result = json!({
        "ruleId": finding.rule,
        "level": match finding.severity {
            Severity::High => "error",
            Severity::Medium => "warning",
            Severity::Low => "note",
        },
        "message": message(&format!("{}. {}", finding.title.trim_end_matches('.'), finding.message)),
        "locations": [locations.remove(0)],
        "partialFingerprints": {"reticent/v1": finding.fingerprint},
        "properties": {"id": finding.id, "severity": finding.severity},
    });
    if !locations.is_empty() {
        result["relatedLocations"] = locations.into();
    }
    if !changes.is_empty() {
        let change = |(file, edits)| json!({"artifactLocation": file, "replacements": edits});
        result["fixes"] =
            json!([{"artifactChanges": Value::from_iter(changes.into_values().map(change))}]);
    }
    result
}

/// In SARIF's plain text, braces make placeholders and `[text](target)` makes a link.
fn message(text: &str) -> Value {
    json!({"text": text.replace('{', "{{").replace('}', "}}").replace("](", "] (")})
}
