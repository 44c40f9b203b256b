//! Which changed lines each lens has reviewed, by their content alone.
//!
//! A line's fingerprint is its text and that of the line on either side. It has no line number and
//! no path, so a rebase leaves it as it was, and a move does not. Lines, not hunks, are the unit,
//! since a new file is a single hunk.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::diff::{Edit, FileDiff, Hunk, Line, NumberedLine};
use crate::identity::digest;
use crate::ids::Sha;
use crate::pass::Lens;

/// Lines shown on either side of a new one.
const CONTEXT: usize = 3;

/// Fingerprints, by file.
pub type Lines = BTreeMap<String, BTreeSet<u64>>;

/// The fingerprint of each line of a diff, in order. Unchanged lines have none.
pub fn fingerprints(diff: &FileDiff) -> Vec<Option<u64>> {
    let mut seen: HashMap<String, u64> = HashMap::new();
    let mut all = Vec::new();
    for hunk in &diff.hunks {
        let line_at = |index: Option<usize>| match index.and_then(|index| hunk.lines.get(index)) {
            Some(Line(Edit::Added, text)) => ["+", text],
            Some(Line(Edit::Removed, text)) => ["-", text],
            Some(Line(Edit::Kept, text)) => [" ", text],
            None => ["", ""],
        };
        all.extend(hunk.lines.iter().enumerate().map(|(index, line)| {
            (line.0 != Edit::Kept).then(|| {
                let content = digest(
                    [index.checked_sub(1), Some(index), Some(index + 1)]
                        .into_iter()
                        .flat_map(line_at),
                );
                let hash =
                    u64::from_str_radix(&content[..11], 16).expect("a digest is hexadecimal");
                // A second copy of the same lines is new too.
                hash + *seen.entry(content).and_modify(|copies| *copies += 1).or_default()
            })
        }));
    }
    all
}

/// The part of a diff around the wanted lines. `None` when no line is wanted.
pub fn only(diff: &FileDiff, is_wanted: &[bool]) -> Option<FileDiff> {
    let mut hunks: Vec<Hunk> = Vec::new();
    let mut rest = is_wanted;
    for hunk in &diff.hunks {
        let wanted = rest.split_off(..hunk.lines.len())?;
        let is_near = |index: usize| {
            wanted[index.saturating_sub(CONTEXT)..wanted.len().min(index + CONTEXT + 1)]
                .contains(&true)
        };
        let lines: Vec<(bool, NumberedLine<'_>)> =
            hunk.numbered().enumerate().map(|(index, line)| (is_near(index), line)).collect();
        hunks.extend(lines.chunk_by(|a, b| a.0 == b.0).filter(|run| run[0].0).map(|run| Hunk {
            base_start: run[0].1.base,
            head_start: run[0].1.head,
            lines: run.iter().map(|(_, line)| Line(line.edit, line.text.to_owned())).collect(),
        }));
    }
    (!hunks.is_empty()).then(|| FileDiff { file: diff.file.clone(), hunks })
}

/// Where each changed line sits in the base. A line that is moved between the same neighbours keeps
/// its fingerprint, and this tells it from one that a rebase has shifted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Positions {
    pub(super) base: Option<Sha>,
    lines: BTreeSet<(u64, u32)>,
}

impl Positions {
    /// Each line is a fingerprint and a line number in the base.
    pub fn new(base: &Sha, lines: BTreeSet<(u64, u32)>) -> Self {
        Self { base: Some(base.clone()), lines }
    }

    /// The lines that are not where they were, as far as that can be told.
    pub fn moved_since(&self, before: &Self) -> BTreeSet<u64> {
        self.lines
            .difference(&before.lines)
            .filter(|_| self.base == before.base && !before.lines.is_empty())
            .map(|(line, _)| *line)
            .collect()
    }
}

/// Every changed line of the latest reviewed head, by file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Coverage(BTreeMap<String, Vec<Group>>);

/// Lines that the same lenses and packs have reviewed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Group {
    passes: BTreeSet<Lens>,
    lines: BTreeSet<u64>,
}

impl Coverage {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn passes(&self, file: &str, line: u64) -> impl Iterator<Item = &Lens> {
        self.0
            .get(file)
            .into_iter()
            .flatten()
            .filter(move |group| group.lines.contains(&line))
            .flat_map(|group| &group.passes)
    }

    pub fn covers(&self, file: &str, line: u64, pass: &Lens) -> bool {
        self.passes(file, line).any(|done| done == pass)
    }

    /// The files of which some line has been reviewed.
    pub fn begun(&self) -> BTreeSet<String> {
        self.0
            .iter()
            .filter(|(_, groups)| groups.iter().any(|group| !group.passes.is_empty()))
            .map(|(file, _)| file.clone())
            .collect()
    }

    /// For each file, the passes that have reviewed all its lines, if any have.
    pub fn readers(&self) -> BTreeMap<String, BTreeSet<Lens>> {
        let of_file = |(file, groups): (&String, &Vec<Group>)| {
            let passes = groups.iter().map(|group| group.passes.clone()).reduce(|a, b| &a & &b)?;
            (!passes.is_empty()).then(|| (file.clone(), passes))
        };
        self.0.iter().filter_map(of_file).collect()
    }

    pub fn lines(&self) -> Lines {
        let lines =
            |groups: &[Group]| groups.iter().flat_map(|group| &group.lines).copied().collect();
        self.0.iter().map(|(file, groups)| (file.clone(), lines(groups))).collect()
    }

    fn build(lines: &Lines, passes_of: impl Fn(&str, u64) -> BTreeSet<Lens>) -> Self {
        let groups = |file: &str, lines: &BTreeSet<u64>| {
            let mut groups: BTreeMap<_, BTreeSet<u64>> = BTreeMap::new();
            for &line in lines {
                groups.entry(passes_of(file, line)).or_default().insert(line);
            }
            groups.into_iter().map(|(passes, lines)| Group { passes, lines }).collect()
        };
        Self(lines.iter().map(|(file, lines)| (file.clone(), groups(file, lines))).collect())
    }

    /// These lines, with what is known of them. `renames` leads from old names to new ones.
    pub fn carried_to(&self, lines: &Lines, renames: &BTreeMap<String, String>) -> Self {
        let old_names: HashMap<&str, &str> =
            renames.iter().map(|(old, new)| (new.as_str(), old.as_str())).collect();
        Self::build(lines, |file, line| {
            self.passes(old_names.get(file).unwrap_or(&file), line).cloned().collect()
        })
    }

    pub fn without(&self, moved: &BTreeSet<u64>) -> Self {
        Self::build(&self.lines(), |file, line| {
            self.passes(file, line).filter(|_| !moved.contains(&line)).cloned().collect()
        })
    }

    pub fn has_file(&self, file: &str) -> bool {
        self.0.contains_key(file)
    }

    /// With these passes having reviewed these lines as well.
    pub fn with(&self, reviewed: &[(&Lens, &Lines)]) -> Self {
        let by_file = reviewed
            .iter()
            .flat_map(|(pass, files)| {
                files.iter().map(move |(file, lines)| (file.as_str(), (pass, lines)))
            })
            .into_group_map();
        Self::build(&self.lines(), |file, line| {
            let here =
                by_file.get(file).into_iter().flatten().filter(|(_, lines)| lines.contains(&line));
            here.map(|(pass, _)| (**pass).to_owned())
                .chain(self.passes(file, line).cloned())
                .collect()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::diff_of;

    fn new_part(before: (&str, &str), after: (&str, &str)) -> Option<String> {
        let known = fingerprints(&diff_of("a", before.0, before.1));
        let diff = diff_of("a", after.0, after.1);
        let is_new: Vec<_> = fingerprints(&diff)
            .iter()
            .map(|line| line.is_some() && !known.contains(line))
            .collect();
        only(&diff, &is_new).map(|part| part.render())
    }

    #[test]
    fn a_rebase_that_moves_a_change_and_its_context_leaves_nothing_new() {
        assert_eq!(new_part(("a\nb\n", "a\nnew\nb\n"), ("top\na\nb\n", "top\na\nnew\nb\n")), None);
    }

    #[test]
    fn an_edit_inside_a_long_new_file_shows_only_its_surroundings() {
        let file: String = (1..=100).map(|n| format!("line {n}\n")).collect();
        let part = new_part(("", &file), ("", &file.replace("line 50\n", ""))).unwrap();
        assert!(
            part.contains("+49|line 49\n+50|line 51\n") && part.lines().count() == 2 + 8,
            "{part}"
        );
    }

    #[test]
    fn a_second_copy_of_reviewed_lines_is_new() {
        let base = "1\n2\n3\n4\n5\n6\n7\n8\n9\n";
        let once = base.replace("1\n", "1\nrun()\n");
        assert!(
            new_part((base, &once), (base, &once.replace("9\n", "9\nrun()\n")))
                .unwrap()
                .contains("+11|run()")
        );
    }
}
