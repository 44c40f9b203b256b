//! The text of a file's comment.

use std::fmt::Write;

use super::markdown::{code, fenced, prose};
use super::marker::Marker;
use crate::anchor::Anchor;
use crate::diff::Side;
use crate::finding::{Finding, Severity};
use crate::ids::Sha;

/// GitHub refuses bodies over 65,536 characters; the rest is room for the marker.
const MAX_SECTIONS_BYTES: usize = 55_000;
const MAX_FINDINGS: usize = 50;

/// Where the reviewed code can be seen.
#[derive(Clone, Debug)]
pub struct Links {
    /// The repository's web address.
    pub repository: String,
    pub base: Sha,
    pub head: Sha,
}

impl Links {
    fn permalink(&self, finding: &Finding) -> String {
        let commit = if finding.side == Side::Base { &self.base } else { &self.head };
        let path = url_path(finding.base_file.as_ref().unwrap_or(&finding.file));
        format!(
            "{}/blob/{commit}/{path}#L{}-L{}",
            self.repository, finding.start_line, finding.end_line
        )
    }
}

/// A file's path as part of a URL.
pub fn url_path(path: &str) -> String {
    let encode =
        |part: &str| url::form_urlencoded::byte_serialize(part.as_bytes()).collect::<String>();
    path.split('/').map(encode).collect::<Vec<_>>().join("/").replace('+', "%20")
}

/// `anchor` is where the comment will sit, when that is known.
pub fn render(findings: &[Finding], anchor: Option<Anchor>, links: &Links) -> String {
    let sections: Vec<_> = findings.iter().map(|f| section(f, anchor, Some(links))).collect();
    format!("{}\n{}\n", Marker::write(findings), sections.join("\n\n---\n\n"))
}

/// How many of the findings, from the first, one comment can hold.
pub fn how_many_fit(findings: &[Finding], links: &Links) -> usize {
    let mut used = 0;
    let fits = |finding: &&Finding| {
        used += section(finding, None, Some(links)).len();
        used <= MAX_SECTIONS_BYTES
    };
    findings.iter().take(MAX_FINDINGS).take_while(fits).count().max(1)
}

pub(super) fn section(finding: &Finding, anchor: Option<Anchor>, links: Option<&Links>) -> String {
    let severity = match finding.severity {
        Severity::High => "High",
        Severity::Medium => "Medium",
        Severity::Low => "Low",
    };
    let place = match links {
        Some(links) => format!("[{}]({})", finding.place(), links.permalink(finding)),
        None => finding.place(),
    };
    let mut text =
        format!("#### {severity}: {}\n\n{}\n\n", prose(&finding.title), prose(&finding.message));
    if let Some(fix) = &finding.fix {
        // A suggestion replaces the lines that the comment sits on, whichever they are.
        let exact =
            anchor.is_some_and(|anchor| anchor.side == Side::Head && anchor.span == finding.span());
        let block = if exact {
            fenced("suggestion", fix)
        } else {
            fenced("diff", &as_diff(&finding.quote, fix))
        };
        let _ = write!(text, "{block}\n\n");
    }
    let _ = write!(text, "<sub>{place} · {} · {}</sub>", code(&finding.rule), code(&finding.id));
    text
}

fn as_diff(old: &str, new: &str) -> String {
    let removed = old.lines().map(|line| format!("-{line}"));
    removed.chain(new.lines().map(|line| format!("+{line}"))).collect::<Vec<_>>().join("\n")
}
