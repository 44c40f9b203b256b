//! Rules for narrow kinds of file, decided by a parser. They cost no tokens and need no key.

mod sql;

use reticent_domain::diff::FileDiff;
use reticent_domain::finding::Finding;
use reticent_domain::route::Skipped;
use reticent_domain::settings::Settings;

/// A changed file and its text at head.
pub struct Source<'a> {
    pub diff: &'a FileDiff,
    pub text: &'a str,
}

#[derive(Debug, Default)]
pub struct Checked {
    pub findings: Vec<Finding>,
    pub skipped: Vec<Skipped>,
}

/// Whether any rule reads this file.
pub fn covers(path: &str) -> bool {
    sql::is_migration(path)
}

pub fn check(sources: &[Source<'_>], settings: &Settings) -> Checked {
    sql::check(sources.iter().filter(|source| covers(&source.diff.file.path)), settings)
}
