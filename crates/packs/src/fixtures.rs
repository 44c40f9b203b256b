//! Runs the packs on a change between two sets of files held in memory.

use std::collections::BTreeMap;

use anyhow::Result;
use reticent_domain::diff::{self, Side};
use reticent_domain::finding::Finding;
use reticent_syntax::SourceFile;

use crate::{Checked, Tree};

type Files = BTreeMap<String, String>;

#[derive(Clone, Default)]
pub struct Fixture {
    base: Files,
    head: Files,
    settings: String,
}

impl Tree for Fixture {
    fn read(&self, side: Side, paths: &[String]) -> Result<Vec<Option<String>>> {
        Ok(paths.iter().map(|path| self.side(side).get(path).cloned()).collect())
    }

    fn files(&self, side: Side, directory: &str) -> Result<Vec<String>> {
        Ok(self.side(side).keys().filter(|path| path.starts_with(directory)).cloned().collect())
    }

    fn containing(&self, texts: &[&str], endings: &[&str]) -> Result<Vec<String>> {
        let found = self.head.iter().filter(|(path, content)| {
            endings.iter().any(|ending| path.ends_with(ending))
                && texts.iter().all(|text| content.to_lowercase().contains(&text.to_lowercase()))
        });
        Ok(found.map(|(path, _)| path.clone()).collect())
    }
}

impl Fixture {
    fn side(&self, side: Side) -> &Files {
        if side == Side::Base { &self.base } else { &self.head }
    }

    /// A file that was there before.
    pub fn beside(mut self, path: &str, text: &str) -> Self {
        self.base.insert(path.into(), text.into());
        self.writes(path, text)
    }

    pub fn writes(mut self, path: &str, text: &str) -> Self {
        self.head.insert(path.into(), text.into());
        self
    }

    pub fn with_settings(self, settings: &str) -> Self {
        Self { settings: settings.into(), ..self }
    }

    pub fn sources(&self) -> Vec<SourceFile> {
        let source = |(path, head): (&String, &String)| {
            let base = self.base.get(path).cloned().unwrap_or_default();
            let patch = diffy::create_patch(&base, head).to_string();
            let old =
                if self.base.contains_key(path) { format!("a/{path}") } else { "/dev/null".into() };
            let patch = format!("--- {old}\n+++ b/{path}\n{}", &patch[patch.find("@@")?..]);
            Some(SourceFile {
                diff: diff::parse(patch.as_bytes()).unwrap().remove(0),
                base,
                head: head.clone(),
            })
        };
        self.head.iter().filter_map(source).collect()
    }

    pub fn check(&self) -> Checked {
        crate::check(&self.sources(), self, &toml::from_str(&self.settings).unwrap()).unwrap()
    }

    /// One rule's findings. Every file must parse, and Windows line endings must change nothing.
    #[track_caller]
    pub fn findings(&self, rule: &str) -> Vec<Finding> {
        let checked = self.check();
        assert!(
            checked.skipped.iter().all(|file| !file.kind.leaves_a_gap()),
            "{:?}",
            checked.skipped
        );
        let with_crlf = |files: &Files| {
            files.iter().map(|(path, text)| (path.clone(), text.replace('\n', "\r\n"))).collect()
        };
        let on_windows =
            Self { base: with_crlf(&self.base), head: with_crlf(&self.head), ..self.clone() };
        assert_eq!(on_windows.check().findings, checked.findings);
        checked.findings.into_iter().filter(|finding| finding.rule.as_str() == rule).collect()
    }

    #[track_caller]
    pub fn lines(&self, rule: &str) -> Vec<u32> {
        self.findings(rule).iter().map(|finding| finding.start_line).collect()
    }
}
