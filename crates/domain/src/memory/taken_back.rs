//! What a push has taken out of a change. It is in no diff against the base, and what remains of the
//! change may have relied on it.

use std::fmt::Write;

use itertools::Itertools;

use crate::diff::{Edit, FileDiff, NumberedLine};
use crate::text::clip;

/// How alike a new line must be to an old one, from 0 to 1, to count as an edit of it.
const MIN_LIKENESS: f64 = 0.6;
/// A larger rewrite is not searched for edits.
const MAX_COMPARISONS: usize = 10_000;
const MAX_COMPARED_CHARS: usize = 300;

#[derive(Debug, Default)]
pub struct TakenBack {
    /// For a model to read.
    pub text: String,
    /// Some line is gone with nothing like it in its place, so what remains must be read again.
    pub is_lost: bool,
}

impl TakenBack {
    /// `before` and `now` are one file's diff against the base, at the last review and at this one.
    pub fn compare(&mut self, before: &FileDiff, now: Option<&FileDiff>) {
        let gone = only_in(Some(before), now);
        if gone.is_empty() {
            return;
        }
        let _ = writeln!(self.text, "## {}", before.file.path);
        for line in &gone {
            let what =
                if line.edit == Edit::Added { "no longer added" } else { "no longer removed" };
            let _ = writeln!(self.text, "{what}|{}", line.text);
        }
        self.is_lost |= !are_all_edited(&gone, only_in(now, Some(before)));
    }

    /// For a file that has lost lines whose text cannot be had.
    pub fn name(&mut self, path: &str) {
        let _ = writeln!(self.text, "## {path}\n(The lines cannot be shown.)");
        self.is_lost = true;
    }
}

/// The changed lines of one diff that the other lacks. Lines of nothing but punctuation say nothing.
fn only_in<'a>(one: Option<&'a FileDiff>, other: Option<&FileDiff>) -> Vec<NumberedLine<'a>> {
    let mut unpaired = other
        .into_iter()
        .flat_map(FileDiff::changed_lines)
        .counts_by(|line| (line.edit, line.text.trim()));
    let mut lines: Vec<_> = one.into_iter().flat_map(FileDiff::changed_lines).collect();
    lines.retain(|line| match unpaired.get_mut(&(line.edit, line.text.trim())) {
        Some(left @ 1..) => {
            *left -= 1;
            false
        }
        _ => line.text.contains(char::is_alphanumeric),
    });
    lines
}

fn are_all_edited(gone: &[NumberedLine<'_>], mut new: Vec<NumberedLine<'_>>) -> bool {
    gone.len() * new.len() <= MAX_COMPARISONS
        && gone.iter().all(|old| {
            let is_its_edit = |new: &NumberedLine<'_>| {
                let [a, b] = [old, new].map(|line| clip(line.text.trim(), MAX_COMPARED_CHARS));
                old.edit == new.edit && strsim::sorensen_dice(&a, &b) >= MIN_LIKENESS
            };
            new.iter().position(is_its_edit).map(|index| new.remove(index)).is_some()
        })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::diff_of;

    const BASE: &str = "def wipe(user):\n    log(user)\n";

    fn after_a_push(before: &str, now: &str) -> TakenBack {
        let mut taken_back = TakenBack::default();
        let now = (now != BASE).then(|| diff_of("a.py", BASE, now));
        taken_back.compare(&diff_of("a.py", BASE, before), now.as_ref());
        taken_back
    }

    #[test]
    fn a_line_that_goes_or_comes_back_with_nothing_like_it_is_lost() {
        let guarded = format!("{BASE}    require_admin(user)\n");
        for (before, now, shown) in [
            (&*guarded, BASE, "no longer added|    require_admin(user)"),
            (
                &guarded,
                &format!("{BASE}    total = 0\n"),
                "no longer added|    require_admin(user)",
            ),
            ("def wipe(user):\n", BASE, "no longer removed|    log(user)"),
        ] {
            let TakenBack { text, is_lost } = after_a_push(before, now);
            assert_eq!((text, is_lost), (format!("## a.py\n{shown}\n"), true));
        }
    }

    #[test]
    fn an_edited_line_is_shown_and_a_reindented_one_is_not() {
        let before = format!("{BASE}    require_admin(user)\n");
        let edited = after_a_push(&before, &before.replace("admin(user", "admin(user, strict"));
        assert!(!edited.is_lost && edited.text.contains("require_admin(user)"));
        let indented = after_a_push(&before, &before.replace("    require", "\trequire"));
        assert_eq!((&*indented.text, indented.is_lost), ("", false));
    }
}
