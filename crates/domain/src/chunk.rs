//! Cuts a change into pieces that one pass can hold: related files together, riskiest first.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use crate::diff::{FileDiff, Hunk, Line, NumberedLine};
use crate::text::split_path;

const SENSITIVE_WORDS: &[&str] = &[
    "auth",
    "login",
    "session",
    "token",
    "secret",
    "password",
    "crypt",
    "permission",
    "payment",
    "billing",
    "migration",
    "admin",
    "security",
    "workflows",
    "webhook",
];
const PROSE_ENDINGS: &[&str] = &[".md", ".mdx", ".rst", ".txt", ".adoc"];
const DATA_ENDINGS: &[&str] = &[".json", ".csv", ".tsv", ".svg", ".po", ".css", ".scss", ".ipynb"];

/// Neither prose, nor data, nor a test.
pub fn is_code(path: &str) -> bool {
    risk(path) >= 3
}

/// The files, or parts of files, that one pass reads.
pub type Chunk = Vec<FileDiff>;

/// Every line of `files` is in exactly one chunk, and the first chunk holds the riskiest file.
pub fn cut(files: Vec<FileDiff>, chunk_bytes: usize) -> Vec<Chunk> {
    let mut chunks: Vec<(usize, Chunk)> = Vec::new();
    for piece in directories(files).into_iter().flat_map(|group| pieces(group, chunk_bytes)) {
        let size = size(&piece);
        // Looking back further would tuck harmless files in ahead of risky ones.
        match chunks.last_mut() {
            Some((used, chunk)) if *used + size <= chunk_bytes => {
                *used += size;
                chunk.extend(piece);
            }
            _ => chunks.push((size, piece)),
        }
    }
    chunks.into_iter().map(|(_, chunk)| chunk).collect()
}

/// How much harm a fault in this file is likely to do, going by its path.
pub fn risk(path: &str) -> u8 {
    let lower = path.to_lowercase();
    let ends = |endings: &[&str]| endings.iter().any(|ending| lower.ends_with(ending));
    if ends(PROSE_ENDINGS) {
        0
    } else if ends(DATA_ENDINGS) {
        1
    } else if looks_like_a_test(path) {
        2
    } else if SENSITIVE_WORDS.iter().any(|word| lower.contains(word)) {
        4
    } else {
        3
    }
}

/// Looser than the packs' test for tests, since a wrong guess here only changes the order.
fn looks_like_a_test(path: &str) -> bool {
    let (directory, name) = split_path(path);
    let is_marker = |word: &str| {
        matches!(word.to_lowercase().as_str(), "test" | "tests" | "spec" | "specs" | "e2e")
    };
    directory.split(['/', '.', '_']).any(is_marker)
        || name
            .split(['.', '_', '-'])
            .any(|w| is_marker(w) || w.ends_with("Test") || w.ends_with("Tests"))
}

/// The name that a file and its tests share: `cart` for `cart.ts`, `test_cart.py` and `CartTest.java`.
fn subject(path: &str) -> String {
    let stem = split_path(path).1.split('.').next().unwrap_or_default();
    let suffixes = ["_test", "_spec", "Tests", "Test"];
    let stem = suffixes.iter().find_map(|suffix| stem.strip_suffix(suffix)).unwrap_or(stem);
    stem.trim_start_matches("test_").to_lowercase()
}

/// A file with its tests.
type Family = Vec<FileDiff>;

/// Families grouped by directory, riskiest first at every level.
fn directories(files: Vec<FileDiff>) -> Vec<Vec<Family>> {
    let paths = files.iter().map(|diff| diff.file.path.as_str());
    let homes: HashMap<String, String> = paths
        .filter(|path| risk(path) > 2)
        .map(|path| (subject(path), split_path(path).0.to_owned()))
        .collect();
    let mut tree: BTreeMap<String, BTreeMap<String, Family>> = BTreeMap::new();
    for diff in files {
        let path = &diff.file.path;
        let subject = subject(path);
        let home = homes.get(&subject).filter(|_| looks_like_a_test(path));
        let directory = home.map_or(split_path(path).0, String::as_str).to_owned();
        tree.entry(directory).or_default().entry(subject).or_default().push(diff);
    }
    let rank = |diff: &FileDiff| Reverse(risk(&diff.file.path));
    let mut directories: Vec<Vec<Family>> =
        tree.into_values().map(|families| families.into_values().collect()).collect();
    for families in &mut directories {
        families.iter_mut().for_each(|family| family.sort_by_cached_key(rank));
        families.sort_by_cached_key(|family| rank(&family[0]));
    }
    directories.sort_by_cached_key(|families| rank(&families[0][0]));
    directories
}

/// The largest units that fit: the directory, else each family, else each file, else its parts.
fn pieces(families: Vec<Family>, limit: usize) -> Vec<Chunk> {
    if families.iter().map(|family| size(family)).sum::<usize>() <= limit {
        return vec![families.concat()];
    }
    let split_family = |family: Family| {
        if size(&family) <= limit {
            return vec![family];
        }
        family.iter().flat_map(|diff| split_file(diff, limit)).map(|part| vec![part]).collect()
    };
    families.into_iter().flat_map(split_family).collect()
}

fn split_file(diff: &FileDiff, limit: usize) -> Vec<FileDiff> {
    let mut parts: Vec<FileDiff> = Vec::new();
    let mut used = limit;
    for hunk in &diff.hunks {
        for (index, line) in hunk.numbered().enumerate() {
            let full = parts.is_empty() || used + line_size(&line) > limit;
            if full {
                parts.push(FileDiff { file: diff.file.clone(), hunks: Vec::new() });
                used = heading_size(diff);
            }
            let hunks = &mut parts.last_mut().expect("the first line starts a part").hunks;
            if full || index == 0 {
                hunks.push(Hunk {
                    base_start: line.base,
                    head_start: line.head,
                    lines: Vec::new(),
                });
            }
            hunks.last_mut().expect("just pushed").lines.push(Line(line.edit, line.text.into()));
            used += line_size(&line);
        }
    }
    parts
}

fn size(files: &[FileDiff]) -> usize {
    let lines = |diff: &FileDiff| diff.lines().map(|line| line_size(&line)).sum::<usize>();
    files.iter().map(|diff| heading_size(diff) + lines(diff)).sum()
}

fn heading_size(diff: &FileDiff) -> usize {
    diff.file.heading().len() + "## \n".len()
}

fn line_size(line: &NumberedLine<'_>) -> usize {
    line.shown().len() + "+1234|\n".len()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::fixtures::{diff_of, seeded};

    #[test]
    fn risky_code_comes_first_and_tests_stay_with_their_subject() {
        let paths = ["README.md", "src/cart.py", "tests/test_cart.py", "src/auth/login.py"];
        let files = paths.map(|path| diff_of(path, "", &"some code\n".repeat(10)));
        let chunks = cut(files.to_vec(), 400);
        let names: Vec<Vec<_>> = chunks
            .iter()
            .map(|chunk| chunk.iter().map(|d| d.file.path.as_str()).collect())
            .collect();
        assert_eq!(
            names,
            [
                vec!["src/auth/login.py"],
                vec!["src/cart.py", "tests/test_cart.py"],
                vec!["README.md"]
            ]
        );
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn every_line_keeps_its_number_and_no_chunk_is_too_large(
            sides in prop::collection::vec(("([a-f]\n){0,50}", "([g-k]\n){1,50}"), 1..6),
            limit in 60..600usize,
        ) {
            let files: Vec<_> = sides.iter().enumerate()
                .map(|(n, (base, head))| diff_of(&format!("d{}/f{n}.rs", n % 2), base, head))
                .collect();
            let lines = |files: &[FileDiff]| {
                let mut lines: Vec<_> = files.iter()
                    .flat_map(|diff| diff.lines().map(|line| format!("{} {line:?}", diff.file.path)))
                    .collect();
                lines.sort();
                lines
            };
            let chunks = cut(files.clone(), limit);
            prop_assert_eq!(lines(&chunks.concat()), lines(&files));
            prop_assert!(chunks.iter().all(|chunk| size(chunk) <= limit));
        }
    }
}
