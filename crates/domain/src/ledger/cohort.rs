//! Which files share a record.

use serde::{Deserialize, Serialize};

use crate::glob::Patterns;
use crate::identity::digest;
use crate::settings::LedgerSettings;
use crate::text::split_path;

const MAX_DEPTH: u8 = 8;
/// Keeps a pattern within what a database can index.
const MAX_PART_BYTES: usize = 100;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Cohort {
    pub pattern: String,
    /// In lower case.
    pub rule: String,
}

pub struct Grouping {
    configured: Vec<(String, Patterns)>,
    depth: usize,
}

impl Grouping {
    pub fn new(settings: &LedgerSettings) -> Self {
        let configured =
            settings.patterns.iter().map(|glob| (glob.as_str().into(), glob.compile()));
        Self {
            configured: configured.collect(),
            depth: settings.directory_depth.min(MAX_DEPTH).into(),
        }
    }

    /// Differs whenever two groupings may, or two ways of counting.
    pub fn key(&self) -> String {
        let patterns = self.configured.iter().map(|(pattern, _)| pattern.as_str());
        format!("2:{}:{}", self.depth, &digest(patterns)[..16])
    }

    pub fn cohort(&self, path: &str, rule: &str) -> Cohort {
        Cohort { pattern: self.pattern(path), rule: rule.to_lowercase() }
    }

    /// A glob that matches the path, such as `src/api/**/*.ts`.
    pub fn pattern(&self, path: &str) -> String {
        if let Some((pattern, _)) = self.configured.iter().find(|(_, glob)| glob.matches(path)) {
            return pattern.clone();
        }
        let (directory, name) = split_path(path);
        let directories = directory.split('/').filter(|part| !part.is_empty()).take(self.depth);
        // A folder named after a date or a number holds one migration, and would never get a record.
        let general = |part| if is_numbered(part) { "*" } else { literal(part) };
        let mut parts: Vec<&str> = directories.map(general).collect();
        if parts.len() == self.depth {
            parts.push("**");
        }
        let files = match name.rsplit_once('.') {
            Some((stem, extension)) if !stem.is_empty() && !extension.is_empty() => {
                format!("*.{}", literal(extension).to_lowercase())
            }
            _ => literal(name).to_owned(),
        };
        format!("{}/{files}", parts.join("/"))
    }
}

fn is_numbered(directory: &str) -> bool {
    directory.starts_with(|c: char| c.is_ascii_digit())
}

/// A part of a path as it is, unless a glob would read it as something else.
fn literal(part: &str) -> &str {
    let is_special = part.contains(['[', ']', '{', '}', '*', '?', '!', '\\']);
    if is_special || part.len() > MAX_PART_BYTES { "*" } else { part }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::glob::Pattern;

    #[test]
    fn files_are_grouped_by_their_first_directories_and_their_extension() {
        let grouping = Grouping::new(&LedgerSettings::default());
        for (path, pattern) in [
            ("app/api/users/[id]/route.ts", "app/api/**/*.ts"),
            ("app/api/health.TS", "app/api/**/*.ts"),
            ("app/[locale]/page.tsx", "app/*/**/*.tsx"),
            ("migrations/20260101_users/migration.sql", "migrations/*/**/*.sql"),
            ("src/cart.py", "src/*.py"),
            ("main.go", "/*.go"),
            ("deploy/Dockerfile", "deploy/Dockerfile"),
            (".env", "/.env"),
        ] {
            assert_eq!(grouping.pattern(path), pattern);
        }
    }

    #[test]
    fn the_first_configured_pattern_that_matches_wins() {
        let patterns =
            ["**/migrations/**", "*.sql"].map(|glob| glob.to_owned().try_into().unwrap());
        let settings = LedgerSettings { patterns: patterns.into(), ..LedgerSettings::default() };
        let grouping = Grouping::new(&settings);
        assert_eq!(grouping.pattern("a/b/migrations/1.sql"), "**/migrations/**");
        assert_eq!(grouping.pattern("reports/daily.sql"), "*.sql");
        assert_eq!(grouping.pattern("src/cart.py"), "src/*.py");
        assert_ne!(grouping.key(), Grouping::new(&LedgerSettings::default()).key());
    }

    proptest! {
        #![proptest_config(crate::fixtures::seeded())]

        #[test]
        fn a_pattern_can_be_pinned_and_matches_its_files(
            parts in prop::collection::vec("[aB1\\[\\]{}*?!, ]{1,3}(\\.[aB1\\[*]{1,2})?", 1..5),
            directory_depth in 0..4u8,
        ) {
            let (path, settings) = (parts.join("/"), LedgerSettings { directory_depth, ..LedgerSettings::default() });
            let pattern = Pattern::try_from(Grouping::new(&settings).pattern(&path)).unwrap();
            prop_assert!(pattern.compile().matches(&path), "{pattern:?}");
        }
    }
}
