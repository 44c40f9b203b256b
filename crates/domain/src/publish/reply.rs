//! The text of replies, which carry only status and answers.

use itertools::Itertools;

use super::comment::{commit_link, link};
use super::markdown::{code, fenced, prose};
use super::marker::Marker;
use crate::memory::{Known, Notice};

/// One reply for all that a push changed in a thread.
pub fn status(announced: &[&Known], fixed: &[&Known], repository: &str) -> Option<String> {
    let title = |known: &Known| prose(&known.finding.title);
    let news = announced.iter().map(|known| {
        let what = if known.relapses > 0 { "Back again" } else { "New in the comment above" };
        (
            known.notice(Notice::Announced),
            format!("{what}: {} ({})", title(known), link(known, repository)),
        )
    });
    let fixes = fixed.iter().filter_map(|known| {
        Some((
            known.notice(Notice::Fixed),
            format!(
                "Fixed in {}: {}",
                commit_link(known.fixed_in.as_ref()?, repository),
                title(known)
            ),
        ))
    });
    let (notices, lines): (Vec<_>, Vec<_>) = news.chain(fixes).unzip();
    (!lines.is_empty())
        .then(|| format!("{}\n{}\n", Marker::Status { notices }.write(), lines.join("\n\n")))
}

/// `markdown` in answer to the comment with this id.
pub fn answer(to: i64, markdown: &str) -> String {
    format!("{}\n{markdown}\n", Marker::Answer { to }.write())
}

pub fn dismissed(findings: &[&Known]) -> String {
    let titles = findings.iter().map(|known| prose(&known.finding.title)).join("; ");
    format!("Dismissed, and not raised again on this pull request: {titles}")
}

pub fn unknown_finding(id: &str) -> String {
    format!(
        "This pull request has no finding {}. Each finding shows its id in its last line.",
        code(&crate::text::clip(id, 40))
    )
}

pub fn why(known: &Known) -> String {
    let finding = &known.finding;
    let check = match finding.source.confirmation() {
        None => "A parser found it; no model was involved.".to_owned(),
        Some("") => "A second pass tried to refute it, and confirmed it.".to_owned(),
        Some(reasoning) => {
            format!("A second pass tried to refute it, and confirmed it: {}", prose(reasoning))
        }
    };
    format!(
        "#### {}\n\nRaised by {} on {} of {}:\n\n{}\n\n{check}\n\nNow: {}.",
        prose(&finding.title),
        code(&finding.rule),
        finding.place(),
        code(&finding.file),
        fenced("", &finding.quote),
        prose(&known.status()),
    )
}
