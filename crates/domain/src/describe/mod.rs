//! A pull request's description: what it holds, how a push amends it, and how it is shown.

pub mod block;
mod graph;
mod mermaid;
mod render;
mod written;

use std::collections::BTreeMap;

pub use graph::{Edge, Graph, MAX_NODES, Mark, Node, Shape};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
pub use written::{Diagram, DiagramEdit, DiagramKind, Edits, Section, Sentence, Written};

use crate::diff::{Edit, FileDiff};
use crate::identity::digest;
use crate::text::{count, split_path};

/// Past this, only the change as a whole is remembered.
const MAX_REMEMBERED_FILES: usize = 60;
const MAX_NAMED_FILES: usize = 3;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Description {
    /// What the parsers saw change in the data model.
    pub schema_changes: Vec<String>,
    /// The code paths that were worked out from syntax trees.
    pub paths: Vec<Graph>,
    pub notes: Vec<String>,
    /// What has changed since the last version.
    pub since: Option<String>,
    pub state: State,
}

/// What the next version builds on. It lives in the block, where anyone who can edit the pull
/// request can forge it, so it is only ever treated as text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    pub written: Written,
    /// Digests of the code that was described, and of its context. It is empty when the model did not finish.
    pub source: String,
    /// For each file, by a digest of its path, a digest of its changed lines.
    pub files: BTreeMap<String, String>,
}

fn short_digest<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    digest(parts)[..8].to_owned()
}

/// Without line numbers, which a rebase changes. The line before each edit says where it is.
fn print_of(diff: &FileDiff) -> (String, String) {
    let lines: Vec<_> = diff.lines().collect();
    let is_edit = |index: usize| lines.get(index).is_some_and(|line| line.edit != Edit::Kept);
    let telling =
        lines.iter().enumerate().filter(|(index, _)| is_edit(*index) || is_edit(index + 1));
    let parts = telling.flat_map(|(_, line)| [[" ", "+", "-"][line.edit as usize], line.text]);
    (short_digest([diff.file.path.as_str()]), short_digest(parts))
}

impl State {
    /// `context` is whatever else, beside the diff, would make for another description.
    pub fn of(diffs: &[FileDiff], context: &[&str]) -> Self {
        let mut files: BTreeMap<_, _> = diffs.iter().map(print_of).collect();
        let prints = files.iter().flat_map(|(path, lines)| [path.as_str(), lines.as_str()]);
        let source = format!("{} {}", &digest(prints)[..16], short_digest(context.iter().copied()));
        if files.len() > MAX_REMEMBERED_FILES {
            files.clear();
        }
        Self { written: Written::default(), source, files }
    }

    pub fn has_same_code(&self, other: &Self) -> bool {
        self.source.split(' ').next() == other.source.split(' ').next()
    }

    /// The files whose changes are not what they were. `None` when that was not remembered.
    pub fn touched<'a>(&self, diffs: &'a [FileDiff]) -> Option<Vec<&'a str>> {
        let differs = |diff: &&FileDiff| {
            let (path, lines) = print_of(diff);
            self.files.get(&path) != Some(&lines)
        };
        (!self.files.is_empty())
            .then(|| diffs.iter().filter(differs).map(|diff| &*diff.file.path).collect())
    }

    /// What can be said of a push without a model.
    pub fn since(&self, diffs: &[FileDiff]) -> String {
        let name = |path: &&str| format!("`{}`", split_path(path).1);
        match self.touched(diffs).as_deref() {
            None => "The change was revised.".into(),
            Some([]) if self.files.len() > diffs.len() => {
                "Part of the change was taken back.".into()
            }
            Some([]) => "The code is the same.".into(),
            Some(files) if files.len() > MAX_NAMED_FILES => {
                format!("{} changed.", count(files.len(), "file"))
            }
            Some(files) => {
                format!("{} changed.", files.iter().map(name).join(", "))
            }
        }
    }
}

impl Description {
    pub fn is_empty(&self) -> bool {
        self.state.written == Written::default()
            && self.schema_changes.is_empty()
            && self.paths.is_empty()
    }

    /// What the parsers saw comes first.
    pub fn section(&self, section: Section) -> Vec<&str> {
        let parsed = self.schema_changes.iter().filter(|_| section == Section::DataModel);
        let written =
            self.state.written.sentences.iter().filter(|sentence| sentence.section == section);
        parsed.chain(written.map(|sentence| &sentence.text)).map(String::as_str).collect()
    }

    pub fn diagrams(&self, kind: DiagramKind) -> Vec<&Graph> {
        let parsed = self.paths.iter().filter(|_| kind == DiagramKind::Path);
        let drawn = self.state.written.diagrams.iter().filter(|diagram| diagram.kind == kind);
        parsed.chain(drawn.map(|diagram| &diagram.graph)).collect()
    }
}
