//! Builders shared by this crate's tests.

use proptest::test_runner::{Config, RngSeed};

use crate::anchor::{Anchor, Span};
use crate::diff::{self, FileDiff, Side};
use crate::finding::{Finding, Severity};

pub fn seeded() -> Config {
    Config {
        cases: 200,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    }
}

pub fn diff_of(path: &str, base: &str, head: &str) -> FileDiff {
    let patch = diffy::create_patch(base, head).to_string();
    let hunks = patch.find("@@").map_or("", |start| &patch[start..]);
    let text = format!("--- a/{path}\n+++ b/{path}\n{hunks}");
    diff::parse(text.as_bytes()).unwrap().remove(0)
}

pub fn finding(file: &str, line: u32, severity: Severity) -> Finding {
    let span = Span { start: line, end: line };
    Finding {
        id: format!("{file}:{line}"),
        fingerprint: format!("{file}:{line}"),
        rule: "correctness/logic-error".into(),
        file: file.into(),
        base_file: None,
        side: Side::Head,
        start_line: line,
        end_line: line,
        severity,
        title: "Total can overflow".into(),
        message: "A large `quantity` wraps the total.".into(),
        quote: "let total = price * quantity;".into(),
        fix: None,
        anchor: Anchor { side: Side::Head, span, head_line: line },
        also_at: Vec::new(),
        raised_by: Default::default(),
        rank: None,
        twin: None,
        source: crate::finding::Source::Parser,
    }
}
