//! Folds stretches of a graph into single nodes, until it is small enough to take in at a glance.

use std::collections::HashMap;

use itertools::Itertools;
use reticent_domain::describe::{Edge, Graph, MAX_NODES, Mark, Node, Shape};

use crate::overlay::Overlay;

/// A graph this small is shown whole.
const MAX_UNFOLDED: usize = 10;
/// Context is only shown while there are no more than this.
const COMFORTABLE_NODES: usize = 16;
/// Of a decision with more arms, neighbouring ones are folded together.
const MAX_ARMS_APART: usize = 4;

pub fn fold(overlay: &Overlay) -> Graph {
    let Graph { nodes, edges, .. } = &overlay.graph;
    if nodes.len() <= MAX_UNFOLDED {
        return overlay.graph.clone();
    }
    let places: HashMap<&str, usize> =
        nodes.iter().enumerate().map(|(place, node)| (&*node.id, place)).collect();
    let ends = |edge: &Edge| [places[&*edge.from], places[&*edge.to]];
    let changed: Vec<_> = nodes.iter().positions(|node| node.mark != Mark::Unchanged).collect();
    let rerouted: Vec<_> =
        edges.iter().filter(|edge| edge.mark != Mark::Unchanged).flat_map(ends).collect();
    let beside = edges
        .iter()
        .map(ends)
        .filter(|ends| ends.iter().any(|end| nodes[*end].mark != Mark::Unchanged));
    let beside: Vec<_> = beside.flatten().collect();
    let is_removed = |place: usize| nodes[place].mark == Mark::Removed;
    let those = |is_it: &dyn Fn(usize) -> bool| {
        Vec::from_iter(changed.iter().copied().filter(|&place| is_it(place)))
    };
    let outermost = those(&|place| !overlay.under[place].is_some_and(is_removed));
    let still_there = those(&|place| !is_removed(place));
    let mut branching = those(&|place| nodes[place].shape != Shape::Step);
    branching.retain(|&place| !is_removed(place) || still_there.is_empty());

    // Ever less is kept: first the neighbours go, then the insides of what was removed, then the
    // rest of it, then the changed calls, and then the last of the branches.
    let generous =
        [[&changed[..], &rerouted, &beside].concat(), [&changed[..], &rerouted].concat(), changed];
    let sparing =
        (0..=branching.len().min(MAX_NODES)).rev().map(|count| branching[..count].to_vec());
    let generous = generous.into_iter().map(|kept| (kept, COMFORTABLE_NODES));
    let mut attempts = generous
        .chain([outermost, still_there].into_iter().chain(sparing).map(|kept| (kept, MAX_NODES)));
    let attempt = |(kept, max_nodes): (Vec<usize>, usize)| {
        let mut is_kept = vec![false; nodes.len()];
        for place in kept.into_iter().chain([0]) {
            std::iter::successors(Some(place), |&place| overlay.under[place])
                .for_each(|place| is_kept[place] = true);
        }
        Some(folded(overlay, &places, &is_kept)).filter(|graph| graph.nodes.len() <= max_nodes)
    };
    attempts.find_map(attempt).unwrap_or_default()
}

/// A stretch ends where the code leaves a kept decision's branch, so that no fold joins two of them.
fn folded(overlay: &Overlay, places: &HashMap<&str, usize>, is_kept: &[bool]) -> Graph {
    let Graph { nodes, edges, .. } = &overlay.graph;
    let owner = |place: usize| {
        std::iter::successors(overlay.under[place], |&place| overlay.under[place])
            .find(|&above| is_kept[above])
    };
    let mut is_entered = vec![false; nodes.len()];
    let mut ways_out = vec![0; nodes.len()];
    edges
        .iter()
        .filter(|edge| edge.mark != Mark::Removed)
        .for_each(|edge| ways_out[places[&*edge.from]] += 1);
    let is_wide = |edge: &Edge| ways_out[places[&*edge.from]] > MAX_ARMS_APART;
    for edge in edges.iter().filter(|edge| is_kept[places[&*edge.from]] && !is_wide(edge)) {
        is_entered[places[&*edge.to]] = true;
    }
    let all: Vec<_> = (0..nodes.len()).collect();
    let stretches =
        all.chunk_by(|&a, &b| !is_kept[a] && !is_kept[b] && !is_entered[b] && owner(a) == owner(b));

    let (mut graph, mut new_place) = (Graph::default(), Vec::new());
    for stretch in stretches {
        new_place.extend(stretch.iter().map(|_| graph.nodes.len()));
        graph.nodes.push(match stretch {
            [only] => nodes[*only].clone(),
            _ => summary(&nodes[stretch[0]..=stretch[stretch.len() - 1]]),
        });
    }
    for edge in edges {
        let [from, to] = [&edge.from, &edge.to].map(|end| &graph.nodes[new_place[places[&**end]]]);
        let label = match (from.shape, to.shape) {
            (Shape::Fold, _) => None,
            (_, Shape::Fold) if is_wide(edge) => Some("other cases".into()),
            _ => edge.label.clone(),
        };
        let is_inside = from.id == to.id && from.shape == Shape::Fold;
        let edge = Edge { from: from.id.clone(), to: to.id.clone(), label, mark: edge.mark };
        if !is_inside
            && !graph.edges.iter().any(|other| {
                (&other.from, &other.to, &other.label) == (&edge.from, &edge.to, &edge.label)
            })
        {
            graph.edges.push(edge);
        }
    }
    graph
}

fn summary(nodes: &[Node]) -> Node {
    let (first, count) = (&nodes[0], nodes.len());
    let mark =
        if nodes.iter().all(|node| node.mark == first.mark) { first.mark } else { Mark::Changed };
    let different = nodes.iter().filter(|node| node.mark != Mark::Unchanged).count();
    let label = match mark {
        Mark::Unchanged => format!("{count} unchanged steps"),
        Mark::Added => format!("{count} added steps"),
        Mark::Removed => format!("{count} removed steps"),
        Mark::Changed if different == count => format!("{count} changed steps"),
        Mark::Changed => format!("{count} steps, {different} of them different"),
    };
    Node { id: format!("from {}", first.id), label, was: None, shape: Shape::Fold, mark }
}
