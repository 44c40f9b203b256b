//! Recovers a file's two sides from a patch.

use super::{FileDiff, Side};

impl FileDiff {
    /// Given the whole file on `side`, the whole file on the other. `None` when the hunks do not
    /// match at the lines that they name.
    pub fn other_side(&self, side: Side, text: &str) -> Option<String> {
        let known: Vec<&str> = text.lines().collect();
        let mut other = Vec::new();
        let mut next = 0;
        for hunk in &self.hunks {
            let (start, opposite) = match side {
                Side::Base => (hunk.base_start, Side::Head),
                Side::Head => (hunk.head_start, Side::Base),
            };
            other.extend(known.get(next..start as usize - 1)?);
            next = start as usize - 1;
            for line in hunk.numbered() {
                if line.number(side).is_some() {
                    known.get(next).filter(|known| **known == line.text)?;
                    next += 1;
                }
                other.extend(line.number(opposite).map(|_| line.text));
            }
        }
        other.extend(&known[next..]);
        Some(other.iter().flat_map(|line| [line, "\n"]).collect())
    }

    /// What the hunks show of one side, with blank lines standing for the rest.
    pub fn sketch(&self, side: Side) -> String {
        let mut text = String::new();
        let mut next = 1;
        for line in self.lines() {
            let Some(number) = line.number(side) else { continue };
            text.extend((next..number).map(|_| '\n'));
            text.extend([line.text, "\n"]);
            next = number + 1;
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::fixtures::{diff_of, seeded};

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn either_side_gives_the_other(base in "([a-c]\n){0,30}", head in "([a-c]\n){0,30}") {
            let diff = diff_of("a.txt", &base, &head);
            prop_assert_eq!(diff.other_side(Side::Base, &base), Some(head.clone()));
            prop_assert_eq!(diff.other_side(Side::Head, &head), Some(base));
        }
    }

    #[test]
    fn a_patch_for_another_file_only_gives_a_sketch() {
        let diff = diff_of("a.txt", "1\n2\n3\n4\n5\n", "1\n2\n3\n4\nfive\n");
        assert_eq!(diff.other_side(Side::Base, "something else\n"), None);
        assert_eq!(diff.sketch(Side::Head), "\n2\n3\n4\nfive\n");
    }
}
