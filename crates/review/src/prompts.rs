//! The instructions to the model: built in, and replaceable file by file.

use std::collections::BTreeMap;

use reticent_domain::settings::SettingsError;
use reticent_domain::text::nearest;
use serde::{Deserialize, Serialize};

pub const PROMPTS_DIRECTORY: &str = ".reticent/prompts/";
pub(crate) const MAX_PROMPT_BYTES: u64 = 32_000;
const MAX_LENSES: usize = 16;
/// Passes are chosen by name in the settings, so a lens cannot take the name of another pass.
const OTHER_PASSES: &[&str] = &["refute", "merge"];

macro_rules! built_in {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../prompts/", $name, ".md")))),*]
    };
}

/// Lenses run in this order.
const BUILT_IN: &[(&str, &str)] = built_in![
    "lenses/correctness",
    "lenses/security",
    "lenses/libraries",
    "lenses/performance",
    "lenses/tests",
    "lenses/comments",
    "lenses/simplicity",
    "system",
    "lens",
    "refute",
    "merge",
    "repair",
    "last-turn",
    "tools/read_file",
    "tools/search",
    "tools/list_files",
    "tools/report_findings",
    "tools/report_verdicts",
    "tools/report_merge",
];

/// Texts by their path below the prompts folder, without `.md`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Prompts(BTreeMap<String, String>);

impl Default for Prompts {
    fn default() -> Self {
        Self(BUILT_IN.iter().map(|&(name, text)| (name.to_owned(), text.to_owned())).collect())
    }
}

impl Prompts {
    /// Whether a file in a prompts folder is meant as a prompt.
    pub fn is_prompt(path: &str) -> bool {
        let path = path.to_lowercase();
        path.ends_with(".md") && path.rsplit('/').next() != Some("readme.md")
    }

    /// Replaces a prompt, or adds a lens. `path` is relative to `folder`, which is only for errors.
    pub fn set(&mut self, folder: &str, path: &str, text: &str) -> Result<(), SettingsError> {
        let path_in_lower_case = path.to_lowercase();
        let name = path_in_lower_case.trim_end_matches(".md");
        let text = text.replace("\r\n", "\n");
        let problem = match name.strip_prefix("lenses/") {
            _ if text.contains('\0') => Some("it is not UTF-8 text; save it as UTF-8".into()),
            _ if text.trim().is_empty() => Some("it is empty".into()),
            _ if text.len() as u64 > MAX_PROMPT_BYTES => {
                Some(format!("it is over {MAX_PROMPT_BYTES} bytes"))
            }
            _ if self.0.contains_key(name) => None,
            Some(lens) if !is_id(lens) || OTHER_PASSES.contains(&lens) => Some(
                "a lens is named with letters, digits and hyphens, and not `refute` or `merge`"
                    .into(),
            ),
            Some(_) => (self.lenses().len() >= MAX_LENSES)
                .then(|| format!("there can be at most {MAX_LENSES} lenses")),
            None => Some(format!(
                "no prompt has this name; the nearest is `{}.md`, and a new lens belongs in `lenses/`",
                nearest(name, self.0.keys().map(String::as_str)).unwrap_or_default()
            )),
        };
        if let Some(problem) = problem {
            return Err(SettingsError::new(&format!("{folder}{path}"), problem));
        }
        self.0.insert(name.to_owned(), text);
        Ok(())
    }

    /// A run planned by an older release may lack a prompt that this one uses.
    pub fn get(&self, name: &str) -> &str {
        let built_in = || BUILT_IN.iter().find(|(known, _)| *known == name).map(|(_, text)| *text);
        self.0.get(name).map(String::as_str).or_else(built_in).unwrap_or_default().trim()
    }

    pub fn lens(&self, lens: &str) -> &str {
        self.get(&format!("lenses/{lens}"))
    }

    /// The built-in lenses in their order, then the added ones by name.
    pub fn lenses(&self) -> Vec<String> {
        let mut names: Vec<_> = self.0.keys().collect();
        names.sort_by_key(|name| {
            BUILT_IN.iter().position(|(known, _)| known == name).unwrap_or(usize::MAX)
        });
        names.iter().filter_map(|name| name.strip_prefix("lenses/")).map(str::to_owned).collect()
    }

    pub(crate) fn passes(&self) -> Vec<String> {
        self.lenses().into_iter().chain(OTHER_PASSES.iter().map(|&pass| pass.to_owned())).collect()
    }

    /// The full id of one of a lens's rules. Anything that its brief does not list is `other`.
    pub(crate) fn rule_id(&self, lens: &str, reported: &str) -> String {
        let reported = reported.rsplit('/').next().unwrap_or_default().trim().to_lowercase();
        let rule = rules(self.lens(lens)).find(|rule| *rule == reported).unwrap_or("other");
        format!("{lens}/{rule}")
    }
}

/// The first word of each list item below the heading "Rules".
fn rules(brief: &str) -> impl Iterator<Item = &str> {
    let is_heading = |line: &str| line.starts_with('#');
    let is_rules = move |line: &str| {
        is_heading(line) && line.trim_matches(['#', ' ', ':']).eq_ignore_ascii_case("rules")
    };
    let section = brief
        .lines()
        .skip_while(move |line| !is_rules(line))
        .skip(1)
        .take_while(move |line| !is_heading(line));
    let items = section.filter_map(|line| {
        line.trim_start().strip_prefix(['-', '*', '+'])?.split_whitespace().next()
    });
    items
        .filter_map(|word| word.trim_matches(['`', ':', '*']).rsplit('/').next())
        .filter(|id| is_id(id))
}

fn is_id(word: &str) -> bool {
    (1..=40).contains(&word.len())
        && word.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b == b'-')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_of_the_seven_lenses_lists_its_rules_and_ends_with_other() {
        let prompts = Prompts::default();
        assert_eq!(prompts.lenses().len(), 7);
        for lens in prompts.lenses() {
            let rules: Vec<_> = rules(prompts.lens(&lens)).collect();
            assert!(rules.len() > 5 && rules.ends_with(&["other"]), "{lens}: {rules:?}");
        }
    }

    #[test]
    fn a_markdown_file_adds_a_lens_with_a_closed_list_of_rules() {
        let mut prompts = Prompts::default();
        prompts
            .set("", "Lenses/A11y.MD", "- not-a-rule\r\n## Rules\r\n* **no-alt**: No alt text.\r\n")
            .unwrap();
        assert_eq!(prompts.lenses().last().unwrap(), "a11y");
        assert_eq!(prompts.rule_id("a11y", "a11y/No-Alt"), "a11y/no-alt");
        assert_eq!(prompts.rule_id("a11y", "not-a-rule"), "a11y/other");
    }

    #[test]
    fn a_misplaced_prompt_is_an_error() {
        let error =
            Prompts::default().set(PROMPTS_DIRECTORY, "refuter.md", "x").unwrap_err().to_string();
        assert!(error.starts_with(
            ".reticent/prompts/refuter.md: no prompt has this name; the nearest is `refute.md`"
        ));
    }
}
