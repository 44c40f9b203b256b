//! Comments that waive one rule in one place: `-- reticent-ignore RULE: reason`.

use crate::anchor::Span;
use crate::diff::{Edit, FileDiff};
use crate::settings::names_rule;
use crate::text::{clip, one_line};

const KEYWORD: &str = "reticent-ignore";
const COMMENT_OPENERS: &[&str] = &["--", "//", "#", "/*", "*", "<!--"];
const MAX_REASON_CHARS: usize = 200;

struct Waiver<'a> {
    rule: &'a str,
    /// Without one, the waiver has no effect.
    reason: String,
}

fn waiver(line: &str) -> Option<Waiver<'_>> {
    let start = line.to_ascii_lowercase().find(KEYWORD)?;
    COMMENT_OPENERS.iter().find(|opener| line[..start].trim_end().ends_with(**opener))?;
    let rest = line[start + KEYWORD.len()..].trim_start_matches([' ', '\t', ':']);
    let (rule, reason) = rest.split_once([':', ' ', '\t']).unwrap_or((rest, ""));
    let reason =
        reason.trim().trim_end_matches("*/").trim_end_matches("-->").trim_start_matches(['-', ':']);
    Some(Waiver {
        rule: rule.trim(),
        reason: clip(&one_line(reason), MAX_REASON_CHARS).into_owned(),
    })
}

/// The reason, if the rule is waived on these lines or in the comments just above them.
pub fn reason(text: &str, span: Span, rule: &str) -> Option<String> {
    let lines: Vec<&str> = text.lines().take(span.end as usize).collect();
    let (above, within) = lines.split_at_checked(span.start as usize - 1)?;
    let is_comment =
        |line: &&&str| COMMENT_OPENERS.iter().any(|opener| line.trim_start().starts_with(opener));
    let mut waivers = within
        .iter()
        .chain(above.iter().rev().take_while(is_comment))
        .filter_map(|line| waiver(line));
    waivers
        .find(|waiver| names_rule(waiver.rule, rule) && !waiver.reason.is_empty())
        .map(|waiver| waiver.reason)
}

/// A note for each waiver that a change adds, so that none is added unseen.
pub fn notes(diff: &FileDiff, is_by_an_outsider: bool) -> Vec<String> {
    let added = diff.lines().filter(|line| line.edit == Edit::Added);
    let notes = added.filter_map(|line| {
        let Waiver { rule, reason } =
            waiver(line.text).filter(|waiver| waiver.rule.contains('/'))?;
        let (rule, place) = (clip(rule, 80), format!("`{}:{}`", diff.file.path, line.head));
        Some(match reason.as_str() {
            "" => {
                format!("The waiver of `{rule}` at {place} gives no reason, so it has no effect.")
            }
            _ if is_by_an_outsider => {
                format!("The waiver of `{rule}` at {place} has no effect, as its author has no write access.")
            }
            _ => format!("This change waives `{rule}` at {place}: {reason}"),
        })
    });
    notes.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn waived(text: &str, line: u32) -> Option<String> {
        reason(text, Span { start: line, end: line }, "sql/a")
    }

    #[test]
    fn a_waiver_stands_on_its_line_or_in_the_comments_above() {
        assert_eq!(
            waived("-- Reticent-Ignore SQL/A: tiny table\r\n-- More\r\nCREATE;", 3).unwrap(),
            "tiny table"
        );
        assert_eq!(waived("run(); /* reticent-ignore sql/* -- ours */", 1).unwrap(), "ours");
    }

    #[test]
    fn it_needs_a_reason_the_right_rule_and_the_right_place() {
        for above in [
            "-- reticent-ignore sql/a",
            "-- reticent-ignore sql/b: x",
            "other(); -- reticent-ignore sql/a: x",
            "'reticent-ignore sql/a: x'",
        ] {
            assert_eq!(waived(&format!("{above}\nCREATE;"), 2), None, "{above}");
        }
    }
}
