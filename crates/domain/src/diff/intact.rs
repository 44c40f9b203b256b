//! Finds the damage that the patch parser would pass over, dropping code as it did.

use super::{FileDiff, Side};

/// Git ends none of these in a space, even after a name that ends in one.
const HEADERS: &[&str] =
    &["+++ ", "similarity index ", "new file mode ", "new mode ", "deleted file mode "];

/// The first damaged line, counted from 1, and what is wrong there.
pub fn first_damage(patch: &str) -> Option<(usize, &'static str)> {
    let mut lines = patch.lines().zip(1..).peekable();
    while let Some((line, number)) = lines.next() {
        if line.starts_with("diff --cc ") || line.starts_with("diff --combined ") {
            return Some((
                number,
                "this is the diff of a merge in progress; finish the merge first",
            ));
        }
        if line.ends_with([' ', '\u{a0}']) && HEADERS.iter().any(|header| line.starts_with(header))
        {
            return Some((
                number,
                "this line ends in a space, so the names and the code may have been altered too; \
                 save the patch again with `git diff --output=FILE`",
            ));
        }
        if line.starts_with("+++ ")
            && !lines.peek().is_some_and(|(next, _)| next.starts_with("@@ -"))
        {
            return Some((number + 1, "expected a hunk that starts with `@@ -`"));
        }
        let Some((mut old, mut new)) = lengths(line) else { continue };
        while old + new > 0 {
            let marker = lines.next().map(|(line, _)| line.chars().next().unwrap_or(' '));
            match (marker, old, new) {
                (Some(' '), 1.., 1..) => (old, new) = (old - 1, new - 1),
                (Some('-'), 1.., _) => old -= 1,
                (Some('+'), _, 1..) => new -= 1,
                (Some('\\'), ..) => {}
                _ => {
                    return Some((
                        number,
                        "this hunk does not have the lines that its header counts",
                    ));
                }
            }
        }
        // A line of dashes is the next file's header, or the signature of a mail.
        let is_surplus = |line: &str| {
            line.starts_with(['+', '-']) && !line.starts_with("--- ") && line.trim_end() != "--"
        };
        if lines.peek().is_some_and(|(next, _)| is_surplus(next)) {
            return Some((number, "this hunk has more lines than its header counts"));
        }
    }
    None
}

/// The line of the first hunk that `parsed` lacks.
pub fn first_lost_hunk(patch: &str, parsed: &[FileDiff]) -> Option<usize> {
    let mut hunks = parsed.iter().flat_map(|diff| &diff.hunks).map(|hunk| {
        let length =
            |side| hunk.numbered().filter(|line| line.number(side).is_some()).count() as u64;
        (length(Side::Base), length(Side::Head))
    });
    let mut headers = patch.lines().zip(1..).filter(|(line, _)| line.starts_with("@@ -"));
    headers
        .find(|(line, _)| hunks.next().is_none_or(|hunk| lengths(line) != Some(hunk)))
        .map(|(_, number)| number)
}

/// From `@@ -1,2 +1,3 @@`.
fn lengths(line: &str) -> Option<(u64, u64)> {
    let (old, rest) = line.strip_prefix("@@ -")?.split_once(" +")?;
    let length = |range: &str| {
        range
            .split_once(',')
            .map_or(Some(1), |(_, length)| length.parse::<u32>().ok().map(u64::from))
    };
    Some((length(old)?, length(rest.split_once(" @@")?.0)?))
}
