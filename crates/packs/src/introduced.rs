//! Keeps the faults that a change brings in, and turns them into findings.

use std::collections::HashMap;
use std::hash::Hash;
use std::ops::Range;

use itertools::Itertools;
use reticent_domain::anchor::Span;
use reticent_domain::diff::Side;
use reticent_domain::finding::{Assertion, Finding, Severity, Source};
use reticent_domain::text::line_at;
use reticent_syntax::SourceFile;

use crate::Checked;

const MAX_FINDINGS_PER_FILE: usize = 200;

/// Something that a rule objects to, on one side of a file.
pub struct Fault {
    pub claim: Assertion,
    /// In bytes.
    pub range: Range<usize>,
    /// What the fault is about, in words that survive an edit of its code: a table, a handler.
    pub subject: String,
}

impl Fault {
    pub fn new(
        rule: &str,
        severity: Severity,
        range: Range<usize>,
        subject: impl Into<String>,
    ) -> Self {
        let claim = Assertion {
            source: Source::Parser,
            rule: rule.into(),
            severity,
            title: String::new(),
            message: String::new(),
            fix: None,
        };
        Self { claim, range, subject: subject.into() }
    }

    pub fn saying(mut self, title: impl Into<String>, message: impl Into<String>) -> Self {
        (self.claim.title, self.claim.message) = (title.into(), message.into());
        self
    }
}

/// A file's faults before and after the change.
pub struct Sides<'a> {
    pub source: &'a SourceFile,
    pub base: Vec<Fault>,
    pub head: Vec<Fault>,
}

/// A fault at head is old when base has one with the same code in its file; else one with the same
/// subject in its file; else one with the same code that has left another file.
pub fn report(files: Vec<Sides<'_>>, checked: &mut Checked) {
    let (mut sources, mut base, mut head) = (Vec::new(), Vec::new(), Vec::new());
    for (file, sides) in files.into_iter().enumerate() {
        let with_code = |text: &str, fault: Fault| {
            let code: String = text[fault.range.clone()].split_whitespace().collect();
            (file, code.to_lowercase(), fault)
        };
        base.extend(sides.base.into_iter().map(|fault| with_code(&sides.source.base, fault)));
        head.extend(sides.head.into_iter().map(|fault| with_code(&sides.source.head, fault)));
        sources.push(sides.source);
    }
    cancel(&mut base, &mut head, |(file, code, fault)| {
        (*file, fault.claim.rule.clone(), code.clone(), fault.subject.clone())
    });
    cancel(&mut base, &mut head, |(file, _, fault)| {
        (*file, fault.claim.rule.clone(), fault.subject.clone())
    });
    cancel(&mut base, &mut head, |(_, code, fault)| {
        (fault.claim.rule.clone(), code.clone(), fault.subject.clone())
    });

    add(head.into_iter().map(|(file, _, fault)| (sources[file], Side::Head, fault)), checked);
}

/// Adds the faults as findings, up to a limit for each file.
pub fn add<'a>(faults: impl Iterator<Item = (&'a SourceFile, Side, Fault)>, checked: &mut Checked) {
    let mut counts = HashMap::new();
    for (source, side, fault) in faults {
        let path = source.path();
        let count = *counts.entry(path).and_modify(|count| *count += 1).or_insert(1);
        if count <= MAX_FINDINGS_PER_FILE {
            checked.findings.extend(finding(source, side, fault));
        } else if count == MAX_FINDINGS_PER_FILE + 1 {
            checked.cut_short(
                source,
                format!("only its first {MAX_FINDINGS_PER_FILE} findings are shown"),
            );
        }
    }
}

/// Removes pairs of entries, one from each side, that have the same key.
fn cancel<T, K: Hash + Eq>(base: &mut Vec<T>, head: &mut Vec<T>, key: impl Fn(&T) -> K) {
    let mut unpaired = base.drain(..).into_group_map_by(&key);
    head.retain(|entry| unpaired.get_mut(&key(entry)).and_then(Vec::pop).is_none());
    base.extend(unpaired.into_values().flatten());
}

fn finding(source: &SourceFile, side: Side, fault: Fault) -> Option<Finding> {
    let text = if side == Side::Base { &source.base } else { &source.head };
    let last_byte = fault.range.start + text[fault.range.clone()].trim_end().len();
    let span = Span { start: line_at(text, fault.range.start), end: line_at(text, last_byte) };
    Finding::new(fault.claim, &source.diff, side, text, span)
}
