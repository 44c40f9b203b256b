//! A judge that goes by the letter.

use serde_json::{Value, json};

use super::{Reply, text};

/// A candidate matches the golden findings that start with its first four words.
pub fn matches(candidates: &[Value], golden: &[Value]) -> Reply {
    let start = |finding: &Value| {
        Vec::from_iter(
            text(&finding["message"])
                .split_whitespace()
                .take(4)
                .map(|word| word.trim_end_matches(['.', ',']).to_owned()),
        )
    };
    let entry = |candidate: &Value| {
        let alike = golden
            .iter()
            .filter(|finding| start(finding) == start(candidate))
            .map(|finding| finding["number"].clone());
        json!({"number": candidate["number"], "evidence": "I compared them.", "golden": Value::from_iter(alike)})
    };
    Reply::call(
        "report_matches",
        json!({"candidates": Value::from_iter(candidates.iter().map(entry))}),
    )
}

/// All are true, but those that repeat another.
pub fn labels(findings: &[Value]) -> Reply {
    let label = |finding: &Value| {
        let is_true = finding["said_before"].is_null();
        json!({"number": finding["number"], "evidence": "I read the code.", "is_true": is_true, "severity": "low", "category": "other"})
    };
    Reply::call("report_labels", json!({"labels": Value::from_iter(findings.iter().map(label))}))
}

/// Leads on the same lines are one problem, and it believes every one.
pub fn problems(leads: &[Value]) -> Reply {
    let problem = |lead: &Value| {
        let numbers = leads
            .iter()
            .filter(|other| other["lines"] == lead["lines"])
            .map(|other| other["number"].clone());
        let numbers =
            Some(Vec::from_iter(numbers)).filter(|numbers| numbers[0] == lead["number"])?;
        Some(
            json!({"leads": numbers, "evidence": "I read them.", "message": lead["text"], "tp_fp": "tp", "severity": "medium", "category": "correctness"}),
        )
    };
    Reply::call(
        "report_problems",
        json!({"problems": Value::from_iter(leads.iter().filter_map(problem))}),
    )
}
