//! Decides what to write on a pull request, given a report and what is there now.

pub mod check;
pub mod comment;
pub mod markdown;
pub mod marker;
pub mod summary;

use comment::Links;
use marker::Marker;

use crate::anchor::Anchor;
use crate::finding::{self, Finding, Severity};
use crate::ids::Sha;
use crate::settings::{Delivery, Settings};

/// The first comment of a review thread that we started.
#[derive(Clone, Debug)]
pub struct Posted {
    /// Ids grow with time.
    pub id: i64,
    pub path: String,
    pub body: String,
    /// The commit on which it was first posted.
    pub commit: Option<Sha>,
    pub has_replies: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct NewComment {
    pub path: String,
    pub anchor: Anchor,
    pub body: String,
    /// The body for a comment on the whole file, which cannot hold a suggestion.
    pub unanchored_body: String,
    pub findings: Vec<Finding>,
}

#[derive(Debug, Default, PartialEq)]
pub struct Writes {
    /// Posted together, as one review.
    pub create: Vec<NewComment>,
    pub edit: Vec<(i64, String)>,
    /// Comments that a late write doubled.
    pub delete: Vec<i64>,
    /// The findings that no comment shows.
    pub annotate: Vec<Finding>,
}

/// Once these writes are made, planning again gives the same annotations and nothing else.
/// `findings` come most severe first.
pub fn plan(findings: &[Finding], settings: &Settings, posted: &[Posted], links: &Links) -> Writes {
    let mut writes = Writes::default();
    let mut ours: Vec<_> =
        posted.iter().filter_map(|p| Some((p, Marker::read(&p.body)?))).collect();
    ours.sort_by_key(|(comment, _)| (&comment.path, comment.id));
    ours.dedup_by(|(later, _), (oldest, _)| {
        let doubled = later.path == oldest.path;
        // Deleting a comment that people have answered would orphan what they said.
        writes.delete.extend((doubled && !later.has_replies).then_some(later.id));
        doubled
    });
    // A repeated attempt must not get a fresh allowance.
    let opened =
        ours.iter().filter(|(comment, _)| comment.commit.as_ref() == Some(&links.head)).count();

    let (loud, quiet): (Vec<_>, Vec<_>) = findings.iter().cloned().partition(|finding| {
        settings.delivery == Delivery::Comments && finding.severity > Severity::Low
    });
    for mut bundle in by_file(&loud) {
        writes.annotate.extend(bundle.split_off(comment::how_many_fit(&bundle, links)));
        match ours.iter().find(|(comment, _)| comment.path == bundle[0].file) {
            Some((_, marker)) if marker.shows(&bundle) => {}
            Some((comment, _)) => {
                writes.edit.push((comment.id, comment::render(&bundle, None, links)))
            }
            None if opened + writes.create.len() < settings.max_comments => {
                let anchor = bundle[0].anchor;
                writes.create.push(NewComment {
                    path: bundle[0].file.clone(),
                    anchor,
                    body: comment::render(&bundle, Some(anchor), links),
                    unanchored_body: comment::render(&bundle, None, links),
                    findings: bundle,
                });
            }
            None => writes.annotate.extend(bundle),
        }
    }
    writes.annotate.extend(quiet);
    finding::sort(&mut writes.annotate);
    writes
}

/// Each file's findings, in the order in which the files first appear.
pub(crate) fn by_file(findings: &[Finding]) -> Vec<Vec<Finding>> {
    let mut bundles: Vec<Vec<Finding>> = Vec::new();
    for finding in findings {
        match bundles.iter_mut().find(|bundle| bundle[0].file == finding.file) {
            Some(bundle) => bundle.push(finding.clone()),
            None => bundles.push(vec![finding.clone()]),
        }
    }
    bundles
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::finding::Severity::{High, Low, Medium};
    use crate::fixtures::finding;

    fn links() -> Links {
        let sha = |digit: &str| digit.repeat(40).parse().unwrap();
        Links { repository: "https://github.com/acme/shop".into(), base: sha("a"), head: sha("b") }
    }

    fn post(comments: &[NewComment]) -> Vec<Posted> {
        let posted = |(comment, id): (&NewComment, i64)| Posted {
            id,
            path: comment.path.clone(),
            body: comment.body.clone(),
            commit: Some(links().head),
            has_replies: false,
        };
        comments.iter().zip(1..).map(posted).collect()
    }

    #[test]
    fn the_most_severe_files_get_the_comments_and_a_second_attempt_adds_none() {
        let findings = [
            finding("z", 1, High),
            finding("b", 1, Medium),
            finding("z", 9, Medium),
            finding("z", 5, Low),
        ];
        let settings = Settings { max_comments: 1, ..Settings::default() };
        let first = plan(&findings, &settings, &[], &links());
        assert_eq!(first.create.len(), 1);
        assert_eq!(first.create[0].findings, [findings[0].clone(), findings[2].clone()]);
        assert_eq!(first.annotate, [findings[1].clone(), findings[3].clone()]);

        let second = plan(&findings, &settings, &post(&first.create), &links());
        assert_eq!(second, Writes { annotate: first.annotate, ..Writes::default() });
    }

    #[test]
    fn news_edits_the_oldest_comment_and_its_double_is_deleted() {
        let first = plan(&[finding("a", 1, High)], &Settings::default(), &[], &links()).create;
        let posted = post(&[first[0].clone(), first[0].clone()]);
        let writes = plan(&[finding("a", 2, High)], &Settings::default(), &posted, &links());
        assert_eq!((writes.create.len(), writes.edit[0].0, writes.delete), (0, 1, vec![2]));
    }

    #[test]
    fn findings_that_would_overflow_a_comment_become_annotations() {
        let wordy = |line| Finding { message: "<".repeat(1500), ..finding("a", line, High) };
        let findings: Vec<_> = (1..=30).map(wordy).collect();
        let writes = plan(&findings, &Settings::default(), &[], &links());
        assert!(writes.create[0].body.chars().count() <= 65_536);
        assert_eq!(writes.create[0].findings.len() + writes.annotate.len(), 30);
    }

    #[test]
    fn only_the_fix_for_the_anchored_lines_is_a_suggestion() {
        let fixed = |line, severity| Finding {
            fix: Some("let total = 0;".into()),
            ..finding("src/a b.rs", line, severity)
        };
        let writes = plan(&[fixed(3, High), fixed(8, Medium)], &Settings::default(), &[], &links());
        insta::assert_snapshot!(writes.create[0].body);
    }
}
