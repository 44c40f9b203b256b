//! Finds quoted code in a file, and the place in the diff where a comment on it may sit.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::diff::{Edit, FileDiff, NumberedLine, Side};

/// Lines `start..=end`, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn contains(self, line: u32) -> bool {
        (self.start..=self.end).contains(&line)
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.start <= other.end && other.start <= self.end
    }

    fn distance(self, line: u32) -> u32 {
        self.start.saturating_sub(line).max(line.saturating_sub(self.end))
    }

    /// These lines of a text.
    pub fn of(self, text: &str) -> String {
        text.lines().take(self.end as usize).skip(self.start as usize - 1).join("\n")
    }
}

/// Lines inside one hunk, which is all that GitHub accepts for a comment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Anchor {
    pub side: Side,
    pub span: Span,
    /// The nearest line at head, for annotations, which cannot point at removed code.
    pub head_line: u32,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Located {
    pub span: Span,
    /// A fix replaces whole lines, so it is only exact when whole lines were quoted.
    pub whole_lines: bool,
}

/// Finds a quote, ignoring white space. Of several matches, the one nearest to `hint` wins.
pub fn locate(text: &str, quote: &str, hint: u32) -> Option<Located> {
    let squeeze = |text: &str| text.split_whitespace().collect::<String>();
    let wanted = squeeze(quote);
    if wanted.is_empty() {
        return None;
    }
    let mut squeezed = String::new();
    let mut line_ends = Vec::new();
    for line in text.lines() {
        squeezed.push_str(&squeeze(line));
        line_ends.push(squeezed.len());
    }
    let line_of = |offset: usize| line_ends.partition_point(|&end| end <= offset) as u32 + 1;
    let is_boundary = |offset: usize| offset == 0 || line_ends.binary_search(&offset).is_ok();
    let matches = squeezed.match_indices(&wanted).map(|(start, _)| {
        let end = start + wanted.len();
        Located {
            span: Span { start: line_of(start), end: line_of(end - 1) },
            whole_lines: is_boundary(start) && is_boundary(end),
        }
    });
    matches.min_by_key(|found| (found.span.distance(hint), !found.whole_lines))
}

/// The part of `span` that one hunk shows, or else the nearest changed line.
pub fn place(diff: &FileDiff, side: Side, span: Span) -> Option<Anchor> {
    // GitHub's left side holds removed lines only.
    let shown = |line: &NumberedLine<'_>| {
        line.number(side).is_some_and(|number| span.contains(number))
            && (side == Side::Head || line.edit == Edit::Removed)
    };
    let on_side = |line: &NumberedLine<'_>| line.number(side).is_some();
    let overlap = diff.hunks.iter().find_map(|hunk| {
        let mut lines = hunk.numbered().filter(on_side).skip_while(|l| !shown(l)).take_while(shown);
        let first = lines.next()?;
        Some((side, first, lines.last().unwrap_or(first)))
    });
    let (side, first, last) = overlap.or_else(|| {
        let position =
            |line: &NumberedLine<'_>| if side == Side::Base { line.base } else { line.head };
        let nearest = diff
            .changed_lines()
            .min_by_key(|line| (span.distance(position(line)), line.edit == Edit::Removed))?;
        Some((
            if nearest.edit == Edit::Removed { Side::Base } else { Side::Head },
            nearest,
            nearest,
        ))
    })?;
    let last_head_line = diff.lines().filter_map(|line| line.number(Side::Head)).max();
    Some(Anchor {
        side,
        span: Span { start: first.number(side)?, end: last.number(side)? },
        head_line: first.head.min(last_head_line.unwrap_or(1)),
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::fixtures::{diff_of, seeded};

    #[test]
    fn a_quote_is_found_whatever_its_indentation_and_line_endings() {
        let text = "fn a() {\r\n\r\n\tlet x = 1;\r\n\tuse(x);\r\n}\r\n";
        let found = locate(text, "let x = 1;\n  use(x);", 1).unwrap();
        assert_eq!(found, Located { span: Span { start: 3, end: 4 }, whole_lines: true });
        assert!(!locate(text, "x = 1", 1).unwrap().whole_lines);
        assert_eq!(locate(text, "let y = 1;", 3), None);
        assert_eq!(locate(text, " \n", 3), None);
    }

    #[test]
    fn the_hint_tells_repeats_apart() {
        assert_eq!(locate("a()\nb()\nb()\na()\n", "a()", 3).unwrap().span.start, 4);
    }

    #[test]
    fn code_outside_the_hunks_is_placed_on_the_nearest_changed_line() {
        let base: String = (1..=30).map(|n| format!("line {n}\n")).collect();
        let diff = diff_of("a.txt", &base, &base.replace("line 20\n", "twenty\n"));
        let anchor = place(&diff, Side::Head, Span { start: 2, end: 3 }).unwrap();
        assert_eq!((anchor.side, anchor.span), (Side::Head, Span { start: 20, end: 20 }));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn an_anchor_always_lies_inside_one_hunk(
            base in "([a-h]\n){0,60}", head in "([a-h]\n){1,60}",
            start in 1..60u32, length in 0..20u32, removed: bool,
        ) {
            prop_assume!(base != head);
            let diff = diff_of("a.txt", &base, &head);
            let side = if removed { Side::Base } else { Side::Head };
            let anchor = place(&diff, side, Span { start, end: start + length }).unwrap();
            let inside = diff.hunks.iter().any(|hunk| {
                (anchor.span.start..=anchor.span.end).all(|number| hunk.numbered().any(|line| {
                    line.number(anchor.side) == Some(number)
                        && (anchor.side == Side::Head || line.edit == Edit::Removed)
                }))
            });
            prop_assert!(inside);
            prop_assert!(anchor.head_line as usize <= head.lines().count());
        }
    }
}
