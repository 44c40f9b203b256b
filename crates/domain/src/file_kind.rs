//! What sort of file a path names.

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
const DATA_ENDINGS: &[&str] = &[".json", ".csv", ".tsv", ".svg", ".po", ".css", ".scss"];

/// In the order of the harm that a fault in such a file is likely to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FileKind {
    Prose,
    Data,
    Test,
    Code,
    Sensitive,
}

impl FileKind {
    pub fn of(path: &str) -> Self {
        let lower = path.to_lowercase();
        let ends = |endings: &[&str]| endings.iter().any(|ending| lower.ends_with(ending));
        if ends(PROSE_ENDINGS) {
            Self::Prose
        } else if ends(DATA_ENDINGS) {
            Self::Data
        } else if looks_like_a_test(path) {
            Self::Test
        } else if SENSITIVE_WORDS.iter().any(|word| lower.contains(word)) {
            Self::Sensitive
        } else {
            Self::Code
        }
    }
}

/// Neither prose, nor data, nor a test.
pub fn is_code(path: &str) -> bool {
    FileKind::of(path) >= FileKind::Code
}

/// Looser than the packs' test for tests, since a file is read whatever the guess.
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
