//! Works out how a change alters the branches of each function, from its old and new syntax trees.
//!
//! Each version of a function becomes a graph of its control flow. The two are laid over each
//! other, and what has not changed is folded away.

mod flow;
mod fold;
mod functions;
mod languages;
mod lineage;
mod overlay;
mod reader;
mod statements;
mod steps;

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use reticent_domain::describe::{Edge, Graph, Mark, Node, Shape};
use reticent_domain::diff::FileStatus;
use reticent_domain::publish::markdown::code;
use reticent_syntax::SourceFile;

use crate::flow::Flow;
use crate::functions::functions;
use crate::languages::Language;
use crate::lineage::Lineage;

const MAX_DIAGRAMS: usize = 3;
/// A new function with fewer decisions is quicker to read than its picture.
const MIN_DECISIONS_OF_A_NEW_FUNCTION: usize = 2;

pub fn has_parser(path: &str) -> bool {
    Language::of(path).is_some()
}

/// The few functions whose branching has changed most, that one first.
pub fn diagrams(sources: &[SourceFile]) -> Vec<Graph> {
    let (old, new): (Vec<_>, Vec<_>) = sources
        .iter()
        .map(|source| {
            (functions(source.path(), &source.base), functions(source.path(), &source.head))
        })
        .unzip();
    let lineage = Lineage::new(&old, &new);
    let mut scored = Vec::new();
    for (index, source) in sources
        .iter()
        .enumerate()
        .filter(|(_, source)| source.diff.file.status != FileStatus::Deleted)
    {
        for (function, before) in lineage.of_file(index, &new[index]) {
            if !function.is_whole
                || before.is_some_and(|before| !before.is_whole || before.steps == function.steps)
            {
                continue;
            }
            let (old_flow, new_flow) =
                (before.map(Flow::of).unwrap_or_default(), Flow::of(function));
            let overlay = overlay::overlay(&old_flow, &new_flow);
            let score = score(&overlay.graph, before.is_none(), new_flow.cases_unlike(&old_flow));
            if score > 0 {
                scored.push((
                    score,
                    format!("{} in {}", code(&function.name), code(source.path())),
                    overlay,
                ));
            }
        }
    }
    scored.sort_by_key(|(score, ..)| Reverse(*score));
    let folded =
        scored.into_iter().map(|(_, title, overlay)| Graph { title, ..fold::fold(&overlay) });
    folded.filter(shows_a_decision).take(MAX_DIAGRAMS).collect()
}

fn shows_a_decision(graph: &Graph) -> bool {
    graph.nodes.iter().any(|node| node.shape == Shape::Decision)
}

/// 0 when the branching is as it was, or there is too little of it to draw.
fn score(graph: &Graph, is_new: bool, changed_cases: usize) -> usize {
    let count = |shape: Shape, marks: &[Mark]| {
        graph.nodes.iter().filter(|node| node.shape == shape && marks.contains(&node.mark)).count()
    };
    let (came_or_went, any) =
        ([Mark::Added, Mark::Removed], [Mark::Added, Mark::Removed, Mark::Changed]);
    let decisions = count(Shape::Decision, &any);
    if is_new {
        // It is all green, so it says less than a change of the same size.
        return if decisions < MIN_DECISIONS_OF_A_NEW_FUNCTION { 0 } else { decisions.min(6) };
    }
    let nodes: HashMap<&str, &Node> = graph.nodes.iter().map(|node| (&*node.id, node)).collect();
    let is_rerouted = |edge: &&Edge| {
        edge.mark == Mark::Removed
            && nodes[&*edge.from].shape == Shape::Decision
            && nodes[&*edge.to].mark != Mark::Removed
    };
    let labels = |mark| -> HashSet<_> {
        graph.nodes.iter().filter(|node| node.mark == mark).map(|node| &node.label).collect()
    };
    let moved = labels(Mark::Added).intersection(&labels(Mark::Removed)).count();
    let lesser = changed_cases
        + moved
        + count(Shape::Outcome, &came_or_went)
        + graph.edges.iter().filter(is_rerouted).count();
    match usize::from(shows_a_decision(graph)) * (4 * decisions + 2 * lesser) {
        0 => 0,
        branching => branching + count(Shape::Step, &any).min(3),
    }
}

#[cfg(test)]
mod tests;
