//! A description for a terminal, and for a program.

use reticent_domain::describe::{Description, DiagramKind, Graph, Node, Section, Shape};
use reticent_domain::text::one_line;
use reticent_domain::usage::Usage;
use reticent_model::Entry;
use serde_json::{Value, json};

const WIDTH: usize = 100;

pub fn text(description: &Description) -> String {
    let wrapped = |text: &str, first: &str, rest: &str| {
        textwrap::fill(
            &one_line(text),
            textwrap::Options::new(WIDTH).initial_indent(first).subsequent_indent(rest),
        )
    };
    let mut parts = vec![wrapped(&description.section(Section::Summary).join(" "), "", "")];
    parts.extend(
        description.since.as_ref().map(|since| wrapped(since, "Since the last version: ", "  ")),
    );
    for (section, heading) in Section::LISTS {
        let items: Vec<_> =
            description.section(section).iter().map(|item| wrapped(item, "- ", "  ")).collect();
        if !items.is_empty() {
            parts.push(format!("{heading}\n{}", items.join("\n")));
        }
    }
    let graphs =
        [description.diagrams(DiagramKind::Flow), description.diagrams(DiagramKind::Path)].concat();
    parts.extend(graphs.iter().map(|graph| outline(graph)));
    if !graphs.is_empty() {
        parts.push("+ added, - removed, ~ changed. `--format markdown` draws the diagrams.".into());
    }
    parts.extend(description.notes.iter().map(|note| wrapped(note, "note: ", "  ")));
    parts.retain(|part| !part.is_empty());
    parts.join("\n\n") + "\n"
}

/// Its nodes in order, each with the choices that lead to it.
fn outline(graph: &Graph) -> String {
    let line = |node: &Node| {
        let arriving: Vec<_> = graph
            .edges
            .iter()
            .filter(|edge| edge.to == node.id)
            .filter_map(|edge| edge.label.as_deref())
            .collect();
        let when =
            if arriving.is_empty() { String::new() } else { format!("{}: ", arriving.join(", ")) };
        let (before, after) = match node.shape {
            Shape::Assumption => ("assumes: ", ""),
            Shape::Decision if !node.label.ends_with('?') => ("", " ?"),
            _ => ("", ""),
        };
        let was = node.was.as_ref().map(|was| format!(" (was: {was})")).unwrap_or_default();
        let sign = [' ', '+', '-', '~'][node.mark as usize];
        format!("\n  {sign} {}", one_line(&format!("{when}{before}{}{after}{was}", node.label)))
    };
    one_line(&graph.title) + &graph.nodes.iter().map(line).collect::<String>()
}

pub fn json(description: &Description, failure: Option<&str>, transcript: &[Entry]) -> Value {
    let mut usage = Usage::default();
    for entry in transcript {
        if let Entry::Reply { usage: of_call, .. } = entry {
            usage += *of_call;
        }
    }
    let diagrams = |kind| -> Value {
        let diagram = |graph: &&Graph| json!({"title": graph.title, "nodes": graph.nodes, "edges": graph.edges, "mermaid": graph.to_mermaid()});
        description.diagrams(kind).iter().map(diagram).collect()
    };
    json!({
        "status": if failure.is_some() { "incomplete" } else { "complete" },
        "summary": description.section(Section::Summary),
        "since": description.since,
        "data_model": description.section(Section::DataModel),
        "permissions": description.section(Section::Permissions),
        "disagreements": description.section(Section::Disagreement),
        "flows": diagrams(DiagramKind::Flow),
        "paths": diagrams(DiagramKind::Path),
        "notes": description.notes,
        "usage": usage,
    })
}
