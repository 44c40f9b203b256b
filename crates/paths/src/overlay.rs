//! Lays the old flow of a function over the new one.

use std::collections::HashMap;

use itertools::Itertools;
use reticent_domain::describe::{Edge, Graph, Mark, Node, Shape};
use reticent_domain::text::clip;

use crate::flow::{Flow, Link, Point};

const MAX_LABEL_CHARS: usize = 70;
const MAX_EDGE_CHARS: usize = 40;
/// From this likeness on, a point has changed, and is not one removed and another added.
const ALIKE: f64 = 0.55;
/// Past this many pairs, only equal points are matched.
const MAX_FUZZY_PAIRS: usize = 20_000;
/// Past this many, the changed stretch is shown as replaced.
const MAX_PAIRS: usize = 1_000_000;

pub struct Overlay {
    /// Its nodes are in the order of the code.
    pub graph: Graph,
    /// For each node, the decision that it is directly under.
    pub under: Vec<Option<usize>>,
}

type Pair = (Option<usize>, Option<usize>);

pub fn overlay(old: &Flow, new: &Flow) -> Overlay {
    let pairs = align(&old.points, &new.points);
    let of_old: Vec<_> = pairs.iter().positions(|pair| pair.0.is_some()).collect();
    let of_new: Vec<_> = pairs.iter().positions(|pair| pair.1.is_some()).collect();
    let (mut nodes, mut under, mut seen) = (Vec::new(), Vec::new(), HashMap::<&str, usize>::new());
    for &(before, after) in &pairs {
        let (before, after) =
            (before.map(|index| &old.points[index]), after.map(|index| &new.points[index]));
        let Some(point) = after.or(before) else { continue };
        let (mark, label, was) = match (before, after) {
            (Some(before), Some(after)) if before.text != after.text => {
                let [was, now] = contrasted(&before.text, &after.text);
                (Mark::Changed, now, Some(was))
            }
            (Some(_), Some(_)) => (Mark::Unchanged, short(&point.text), None),
            (Some(_), None) => (Mark::Removed, short(&point.text), None),
            (None, _) => (Mark::Added, short(&point.text), None),
        };
        // By its text, so that a later push leaves the node's line of Mermaid as it is.
        let id = format!(
            "{} {}",
            seen.entry(&point.text).and_modify(|times| *times += 1).or_default(),
            point.text
        );
        nodes.push(Node { id, label, was, shape: point.shape, mark });
        under.push(
            point
                .under
                .map(|decision| if after.is_some() { of_new[decision] } else { of_old[decision] }),
        );
    }

    let placed = |flow: &Flow, places: &[usize]| -> Vec<Link> {
        flow.links
            .iter()
            .map(|link| Link {
                from: places[link.from],
                to: places[link.to],
                label: link.label.clone(),
            })
            .collect()
    };
    let (before, after) = (placed(old, &of_old), placed(new, &of_new));
    let edge = |link: &Link, mark| Edge {
        from: nodes[link.from].id.clone(),
        to: nodes[link.to].id.clone(),
        label: (!link.label.is_empty()).then(|| clip(&link.label, MAX_EDGE_CHARS).into_owned()),
        mark,
    };
    let now = after
        .iter()
        .map(|link| edge(link, if before.contains(link) { Mark::Unchanged } else { Mark::Added }));
    let gone = before
        .iter()
        .filter(|link| !after.contains(link) && !is_only_detoured(link, &after, &nodes));
    let edges = now.chain(gone.map(|link| edge(link, Mark::Removed))).collect();
    Overlay { graph: Graph { title: String::new(), nodes, edges }, under }
}

/// An old link that now leads through added nodes is not worth a red arrow beside them.
fn is_only_detoured(link: &Link, after: &[Link], nodes: &[Node]) -> bool {
    let first_hops = after.iter().filter(|new| new.from == link.from && new.label == link.label);
    let mut reached: Vec<usize> = first_hops.map(|new| new.to).collect();
    let mut next = 0;
    while let Some(&node) = reached.get(next).filter(|_| !reached.contains(&link.to)) {
        let onward = after.iter().filter(|new| new.from == node && nodes[node].mark == Mark::Added);
        let onward: Vec<_> = onward.map(|new| new.to).filter(|to| !reached.contains(to)).collect();
        reached.extend(onward);
        next += 1;
    }
    reached.contains(&link.to)
}

fn is_part_of_either(a: &str, b: &str) -> bool {
    let is_clause_of = |part: &str, whole: &str| {
        whole.starts_with(&format!("{part} ")) || whole.ends_with(&format!(" {part}"))
    };
    is_clause_of(a, b) || is_clause_of(b, a)
}

fn short(text: &str) -> String {
    clip(text, MAX_LABEL_CHARS).into_owned()
}

/// Two long texts are cut so that the place where they differ shows.
fn contrasted(a: &str, b: &str) -> [String; 2] {
    let common = a.chars().zip(b.chars()).take_while(|(a, b)| a == b).count();
    let (head, lead_in) = (20, 12);
    [a, b].map(|text| {
        match common + lead_in > MAX_LABEL_CHARS - lead_in && text.chars().count() > MAX_LABEL_CHARS
        {
            true => short(
                &text
                    .chars()
                    .take(head)
                    .chain(['…'])
                    .chain(text.chars().skip(common - lead_in))
                    .collect::<String>(),
            ),
            false => short(text),
        }
    })
}

/// Pairs up the points that are the same or alike, in order, so as to match the most.
fn align(old: &[Point], new: &[Point]) -> Vec<Pair> {
    let is_same = |(a, b): &(&Point, &Point)| a.shape == b.shape && a.text == b.text;
    let head = old.iter().zip(new).take_while(is_same).count();
    let tail = old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(is_same).count();
    let (rows, columns) = (old.len() - head - tail, new.len() - head - tail);
    let likeness = |row: usize, column: usize| match (&old[head + row], &new[head + column]) {
        // Of a decision and two calls that have changed places, it is the calls that have moved.
        pair if is_same(&pair) && pair.0.shape == Shape::Decision => 5.0,
        pair if is_same(&pair) => 2.0,
        (a, b) if a.shape != b.shape || rows * columns > MAX_FUZZY_PAIRS => 0.0,
        (a, _) if a.shape == Shape::Start => 2.0,
        // A condition that has gained or lost a clause is still the same one.
        (a, b) if a.shape == Shape::Decision && is_part_of_either(&a.text, &b.text) => ALIKE,
        (a, b) => Some(strsim::sorensen_dice(&a.text, &b.text))
            .filter(|&likeness| likeness >= ALIKE)
            .unwrap_or(0.0),
    };
    let is_feasible = rows * columns <= MAX_PAIRS;
    // `best[row][column]` is the most that can be matched from there on.
    let mut best = vec![vec![0.0_f64; columns + 1]; if is_feasible { rows + 1 } else { 0 }];
    for (row, column) in
        (0..rows).filter(|_| is_feasible).rev().cartesian_product((0..columns).rev())
    {
        best[row][column] = (best[row + 1][column + 1] + likeness(row, column))
            .max(best[row + 1][column])
            .max(best[row][column + 1]);
    }

    let mut pairs: Vec<Pair> = (0..head).map(|index| (Some(index), Some(index))).collect();
    let (mut row, mut column) = (0, 0);
    while row < rows || column < columns {
        let (takes_old, takes_new) = match (row < rows, column < columns) {
            (true, true) if !is_feasible || best[row][column] == best[row + 1][column] => {
                (true, false)
            }
            (true, true) if best[row][column] == best[row][column + 1] => (false, true),
            left => left,
        };
        pairs.push((takes_old.then_some(head + row), takes_new.then_some(head + column)));
        (row, column) = (row + usize::from(takes_old), column + usize::from(takes_new));
    }
    pairs.extend((0..tail).map(|index| (Some(head + rows + index), Some(head + columns + index))));
    pairs
}
