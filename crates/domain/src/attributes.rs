//! What `.gitattributes` files say about generated, vendored and binary files.

use globset::GlobMatcher;

use crate::glob;

#[derive(Default)]
pub struct Attributes(Vec<Rule>);

struct Rule {
    directory: String,
    pattern: GlobMatcher,
    attribute: String,
    set: bool,
}

impl Attributes {
    /// Adds the file of one directory. Deeper directories must be added later, as they win.
    pub fn add(&mut self, directory: &str, text: &str) {
        for line in text.lines().filter(|line| !line.trim_start().starts_with('#')) {
            let mut words = line.split_whitespace();
            let Some(pattern) = words.next() else { continue };
            for (attribute, set) in words.filter_map(relevant) {
                // Git ignores a pattern that it cannot read, too.
                let Ok(pattern) = glob::compile(&glob::rooted(pattern)) else { break };
                self.0.push(Rule {
                    directory: directory.to_owned(),
                    pattern: pattern.compile_matcher(),
                    attribute: attribute.to_owned(),
                    set,
                });
            }
        }
    }

    /// `None` when no rule speaks of the attribute for this path.
    pub fn get(&self, path: &str, attribute: &str) -> Option<bool> {
        let applies = |rule: &&Rule| {
            rule.attribute == attribute
                && path
                    .strip_prefix(&rule.directory)
                    .is_some_and(|rest| rule.pattern.is_match(rest))
        };
        self.0.iter().rev().find(applies).map(|rule| rule.set)
    }
}

fn relevant(word: &str) -> Option<(&str, bool)> {
    let (name, set) = match word.split_once('=') {
        Some((name, value)) => (name, value != "false"),
        None => word.strip_prefix(['-', '!']).map_or((word, true), |name| (name, false)),
    };
    matches!(name, "linguist-generated" | "linguist-vendored" | "binary").then_some((name, set))
}
