//! Writes a graph as a Mermaid flowchart. No label can end its quotes or be read as markup.

use std::fmt::Write;

use itertools::Itertools;

use super::graph::{Edge, Graph, Mark, Node, Shape};
use super::render::{BREAK, without_references};
use crate::identity::digest;
use crate::text::one_line;

/// Dark text on a light fill, which reads the same on GitHub's light and dark pages.
const STYLES: [(Mark, &str, &str); 4] = [
    (Mark::Unchanged, "same", "fill:#f0f2f4,stroke:#8c959f,color:#1f2328"),
    (Mark::Added, "added", "fill:#c9f2d4,stroke:#2da44e,stroke-width:2px,color:#1f2328"),
    (
        Mark::Removed,
        "removed",
        "fill:#ffdcd9,stroke:#e5484d,stroke-width:2px,stroke-dasharray:5 4,color:#1f2328",
    ),
    (Mark::Changed, "changed", "fill:#ffe2b8,stroke:#e16f24,stroke-width:2px,color:#1f2328"),
];
const EDGE_COLOURS: [(Mark, &str); 3] =
    [(Mark::Added, "#2da44e"), (Mark::Removed, "#e5484d"), (Mark::Changed, "#e16f24")];

impl Graph {
    pub fn to_mermaid(&self) -> String {
        let mut out = String::from("flowchart TD");
        for node in &self.nodes {
            let _ = write!(out, "\n  {}", declaration(node));
        }
        for Edge { from, to, label, mark } in &self.edges {
            let arrow = if *mark == Mark::Removed { "-.->" } else { "-->" };
            let label =
                label.as_ref().map(|label| format!("|\"{}\"|", escaped(label))).unwrap_or_default();
            let _ = write!(out, "\n  {} {arrow}{label} {}", name(from), name(to));
        }
        for (_, class, style) in
            STYLES.iter().filter(|(mark, ..)| self.nodes.iter().any(|node| node.mark == *mark))
        {
            let _ = write!(out, "\n  classDef {class} {style}");
        }
        for (mark, colour) in EDGE_COLOURS {
            let numbers = self.edges.iter().positions(|edge| edge.mark == mark).join(",");
            if !numbers.is_empty() {
                let _ = write!(out, "\n  linkStyle {numbers} stroke:{colour},stroke-width:2px");
            }
        }
        out
    }
}

/// Never a keyword, and the same in every version.
fn name(id: &str) -> String {
    format!("n{}", &digest([id])[..6])
}

fn declaration(node: &Node) -> String {
    let (open, close, prefix) = match node.shape {
        Shape::Start | Shape::Outcome => ("([", "])", ""),
        Shape::Step => ("[", "]", ""),
        // A diamond grows far too large around a long condition.
        Shape::Decision => ("{{", "}}", ""),
        Shape::Assumption => (">", "]", "Assumes: "),
        Shape::Fold => ("[[", "]]", ""),
    };
    let was = node.was.as_ref().filter(|_| node.mark == Mark::Changed);
    let was = was.map(|was| format!("<br>was: {}", escaped(was))).unwrap_or_default();
    let class = STYLES[node.mark as usize].1;
    format!("{}{open}\"{prefix}{}{was}\"{close}:::{class}", name(&node.id), escaped(&node.label))
}

/// Entities go by name, since GitHub would take `#35;` in a commit message for an issue.
fn escaped(label: &str) -> String {
    // Mermaid finds this statement even between quotes, and the others by their colons.
    let label = without_references(&one_line(label))
        .replace("direction ", &format!("direction{BREAK} "))
        .replace('~', &format!("~{BREAK}"));
    let hides_colons = ["style", "classDef", ":fa-"].iter().any(|word| label.contains(word));
    let chars: Vec<char> = label.chars().collect();
    let is_in_a_word = |index: usize| {
        index > 0
            && chars[index - 1].is_alphanumeric()
            && chars.get(index + 1).is_some_and(|next| next.is_alphanumeric())
    };
    // Otherwise it could be empty, or start a list or a heading.
    let mut out = String::from_iter(
        chars.first().is_none_or(|first| !first.is_alphabetic()).then_some(BREAK),
    );
    for (index, &c) in chars.iter().enumerate() {
        let entity = match c {
            '"' => "quot",
            '#' => "num",
            ':' if hides_colons => "colon",
            '&' => "amp",
            '<' => "lt",
            '>' => "gt",
            '`' => "grave",
            '%' => "percnt",
            '$' => "dollar",
            '\\' => "bsol",
            '*' => "ast",
            '[' => "lsqb",
            '_' if !is_in_a_word(index) => "lowbar",
            // Mermaid's own stand-ins for entities are made of these.
            'ﬂ' => "fllig",
            '¶' => "para",
            _ => {
                out.push(c);
                continue;
            }
        };
        let _ = write!(out, "#{entity};");
    }
    out
}
