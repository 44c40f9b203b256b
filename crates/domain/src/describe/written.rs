//! The part of a description that a model writes. It only ever sends edits, so whatever it does
//! not name stays as it is, byte for byte.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::graph::{Edge, Graph, MAX_NODES, Node};
use crate::text::{clip, one_line};

const MAX_SENTENCES_OF_A_SECTION: usize = 6;
const MAX_DIAGRAMS_OF_A_KIND: usize = 2;
const MAX_EDGES: usize = 2 * MAX_NODES;
const MAX_SENTENCE_CHARS: usize = 500;
const MAX_LABEL_CHARS: usize = 120;
const MAX_ID_CHARS: usize = 40;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Written {
    pub sentences: Vec<Sentence>,
    pub diagrams: Vec<Diagram>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Sentence {
    pub id: String,
    pub section: Section,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Section {
    Summary,
    DataModel,
    Permissions,
    Disagreement,
}

impl Section {
    /// Those that are lists, with their headings.
    pub const LISTS: [(Self, &str); 3] = [
        (Self::DataModel, "Data model"),
        (Self::Permissions, "Roles and permissions"),
        (Self::Disagreement, "Where it differs from what was asked"),
    ];
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Diagram {
    pub id: String,
    pub kind: DiagramKind,
    #[serde(flatten)]
    pub graph: Graph,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DiagramKind {
    Flow,
    Path,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct Edits {
    #[serde(default)]
    pub sentences: Vec<Sentence>,
    #[serde(default)]
    pub diagrams: Vec<DiagramEdit>,
    /// Ids of sentences and diagrams, and of nodes as `diagram/node`.
    #[serde(default)]
    pub remove: Vec<String>,
    pub since: Option<String>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct DiagramEdit {
    pub id: String,
    pub kind: DiagramKind,
    pub title: String,
    pub nodes: Vec<Node>,
    /// All of them, or none to keep those that there are.
    pub edges: Vec<Edge>,
}

fn put<T>(items: &mut Vec<T>, item: T, id: impl Fn(&T) -> &str) {
    match items.iter().position(|other| id(other) == id(&item)) {
        Some(index) => items[index] = item,
        None => items.push(item),
    }
}

impl Written {
    /// `clean` takes secrets out of a text. The error is for the model to mend.
    pub fn amended(&self, edits: &Edits, clean: impl Fn(&str) -> String) -> Result<Self, String> {
        let fit = |text: &str, max: usize| clip(&one_line(&clean(text)), max).into_owned();
        let label = |text: &Option<String>| {
            text.as_ref().map(|text| fit(text, MAX_LABEL_CHARS)).filter(|text| !text.is_empty())
        };
        let id = |id: &str| fit(id, MAX_ID_CHARS);
        let is_removed = |id: &String| edits.remove.contains(id);

        let mut new = self.clone();
        new.sentences.retain(|sentence| !is_removed(&sentence.id));
        new.diagrams.retain(|diagram| !is_removed(&diagram.id));
        for Diagram { id, graph, .. } in &mut new.diagrams {
            let stays = |node: &str| !is_removed(&format!("{id}/{node}"));
            graph.nodes.retain(|node| stays(&node.id));
            graph.edges.retain(|edge| stays(&edge.from) && stays(&edge.to));
        }
        for sentence in &edits.sentences {
            let sentence = Sentence {
                id: id(&sentence.id),
                text: fit(&sentence.text, MAX_SENTENCE_CHARS),
                ..*sentence
            };
            put(&mut new.sentences, sentence, |sentence| &sentence.id);
        }
        for edit in &edits.diagrams {
            let old = new.diagrams.iter().find(|diagram| diagram.id == id(&edit.id));
            let mut graph = old.map(|diagram| diagram.graph.clone()).unwrap_or_default();
            graph.title = fit(&edit.title, MAX_LABEL_CHARS);
            for node in &edit.nodes {
                let node = Node {
                    id: id(&node.id),
                    label: fit(&node.label, MAX_LABEL_CHARS),
                    was: label(&node.was),
                    ..*node
                };
                put(&mut graph.nodes, node, |node| &node.id);
            }
            if !edit.edges.is_empty() {
                let edge = |edge: &Edge| Edge {
                    from: id(&edge.from),
                    to: id(&edge.to),
                    label: label(&edge.label),
                    ..*edge
                };
                graph.edges = edit.edges.iter().map(edge).collect();
            }
            put(
                &mut new.diagrams,
                Diagram { id: id(&edit.id), kind: edit.kind, graph },
                |diagram| &diagram.id,
            );
        }
        new.check().map(|()| new)
    }

    pub(super) fn check(&self) -> Result<(), String> {
        let in_section =
            |section| self.sentences.iter().filter(|sentence| sentence.section == section).count();
        let of_kind = |kind| self.diagrams.iter().filter(|diagram| diagram.kind == kind).count();
        if in_section(Section::Summary) == 0
            || self.sentences.iter().any(|sentence| sentence.text.is_empty())
        {
            return Err("the summary needs a sentence, and no sentence may be empty".into());
        }
        if self
            .sentences
            .iter()
            .any(|sentence| in_section(sentence.section) > MAX_SENTENCES_OF_A_SECTION)
        {
            return Err(format!("a section has at most {MAX_SENTENCES_OF_A_SECTION} sentences"));
        }
        for Diagram { id, kind, graph } in &self.diagrams {
            let is_known = |end: &&String| graph.nodes.iter().any(|node| node.id == **end);
            if of_kind(*kind) > MAX_DIAGRAMS_OF_A_KIND {
                return Err(format!(
                    "there are at most {MAX_DIAGRAMS_OF_A_KIND} diagrams of a kind"
                ));
            }
            if !(2..=MAX_NODES).contains(&graph.nodes.len())
                || !(1..=MAX_EDGES).contains(&graph.edges.len())
            {
                return Err(format!(
                    "`{id}` needs 2 to {MAX_NODES} nodes, and 1 to {MAX_EDGES} edges"
                ));
            }
            if let Some(end) = graph
                .edges
                .iter()
                .flat_map(|edge| [&edge.from, &edge.to])
                .find(|end| !is_known(end))
            {
                return Err(format!(
                    "an edge of `{id}` names `{end}`, which is not one of its nodes"
                ));
            }
        }
        Ok(())
    }
}
