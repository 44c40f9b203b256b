//! Which changed files belong together.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::Chunk;
use crate::diff::FileDiff;
use crate::file_kind::{FileKind, is_code};
use crate::text::split_path;

/// A name that more pieces than this have, such as `index`, ties nothing together.
const MAX_NAMESAKES: usize = 3;

/// A file with its tests.
pub type Family = Vec<FileDiff>;

/// The name that a file and its tests share: `cart` for `cart.ts`, `test_cart.py` and `CartTest.java`.
fn subject(path: &str) -> String {
    let stem = split_path(path).1.split('.').next().unwrap_or_default();
    let suffixes = ["_test", "_spec", "Tests", "Test"];
    let stem = suffixes.iter().find_map(|suffix| stem.strip_suffix(suffix)).unwrap_or(stem);
    stem.trim_start_matches("test_").to_lowercase()
}

/// Families grouped by directory, riskiest first at every level.
pub fn directories(files: Vec<FileDiff>) -> Vec<Vec<Family>> {
    let paths = files.iter().map(|diff| diff.file.path.as_str());
    let homes: HashMap<String, String> = paths
        .filter(|path| is_code(path))
        .map(|path| (subject(path), split_path(path).0.to_owned()))
        .collect();
    let mut tree: BTreeMap<String, BTreeMap<String, Family>> = BTreeMap::new();
    for diff in files {
        let path = &diff.file.path;
        let subject = subject(path);
        let home = homes.get(&subject).filter(|_| FileKind::of(path) == FileKind::Test);
        let directory = home.map_or(split_path(path).0, String::as_str).to_owned();
        tree.entry(directory).or_default().entry(subject).or_default().push(diff);
    }
    let rank = |diff: &FileDiff| Reverse(FileKind::of(&diff.file.path));
    let mut directories: Vec<Vec<Family>> =
        tree.into_values().map(|families| families.into_values().collect()).collect();
    for families in &mut directories {
        families.iter_mut().for_each(|family| family.sort_by_cached_key(rank));
        families.sort_by_cached_key(|family| rank(&family[0]));
    }
    directories.sort_by_cached_key(|families| rank(&families[0][0]));
    directories
}

/// For each piece, those whose code it names, or whose code names it, as an import does.
pub fn between(pieces: &[Chunk]) -> Vec<BTreeSet<usize>> {
    let code = || {
        let files = pieces
            .iter()
            .enumerate()
            .flat_map(|(n, piece)| piece.iter().zip([n].into_iter().cycle()));
        files.filter(|(diff, _)| is_code(&diff.file.path))
    };
    let mut named: HashMap<String, BTreeSet<usize>> = HashMap::new();
    for (diff, piece) in code() {
        named.entry(subject(&diff.file.path)).or_default().insert(piece);
    }
    named.retain(|name, pieces| !name.is_empty() && pieces.len() <= MAX_NAMESAKES);

    let mut kin = vec![BTreeSet::new(); pieces.len()];
    for (diff, piece) in code() {
        for line in diff.lines().map(|line| line.text.to_lowercase()) {
            let words = line.split(|c: char| !c.is_alphanumeric() && !matches!(c, '_' | '-'));
            for &other in words.filter_map(|word| named.get(word)).flatten() {
                kin[piece].insert(other);
                kin[other].insert(piece);
            }
        }
    }
    kin
}
