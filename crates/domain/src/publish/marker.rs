//! The hidden first line by which a comment is recognised later.

use serde::{Deserialize, Serialize};

use crate::finding::Finding;

const OPENING: &str = "<!-- reticent:v1 ";
const CLOSING: &str = " -->";

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Marker {
    findings: Vec<Shown>,
}

/// Both are hexadecimal, so nothing in a marker can close it early.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Shown {
    id: String,
    fingerprint: String,
}

impl Marker {
    pub fn write(findings: &[Finding]) -> String {
        let shown = |f: &Finding| Shown { id: f.id.clone(), fingerprint: f.fingerprint.clone() };
        let marker = Self { findings: findings.iter().map(shown).collect() };
        format!("{OPENING}{}{CLOSING}", serde_json::to_string(&marker).expect("plain data"))
    }

    /// Only the first line counts: quoted code further down may look like a marker.
    pub fn read(body: &str) -> Option<Self> {
        let line = body.lines().next()?;
        serde_json::from_str(line.strip_prefix(OPENING)?.strip_suffix(CLOSING)?).ok()
    }

    pub fn shows(&self, findings: &[Finding]) -> bool {
        findings
            .iter()
            .all(|f| self.findings.iter().any(|shown| shown.fingerprint == f.fingerprint))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::finding::Severity;
    use crate::fixtures::finding;

    #[test]
    fn version_one_is_read_from_the_first_line_only() {
        let marker = r#"<!-- reticent:v1 {"findings":[{"id":"a:1","fingerprint":"a:1"}]} -->"#;
        let findings = [finding("a", 1, Severity::High)];
        assert!(Marker::read(&format!("{marker}\r\ntext")).unwrap().shows(&findings));
        assert_eq!(Marker::read(&format!("text\n{marker}")), None);
    }
}
