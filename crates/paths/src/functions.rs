//! Finds and names the functions of a file.

use reticent_domain::text::clip;
use reticent_syntax::{Walk, parse_loosely};
use tree_sitter::Node;

use crate::languages::{Language, NodeRole};
use crate::reader::Reader;
use crate::steps::{Function, Step};

/// About 800 lines. Laying two flows over each other takes time by the product of their sizes.
const MAX_NODES: usize = 10_000;

/// Tests are left out.
pub fn functions(path: &str, text: &str) -> Vec<Function> {
    let Some((language, tree)) = Language::of(path).zip(parse_loosely(path, text)) else {
        return Vec::new();
    };
    let reader = Reader { language, text };
    let all =
        tree.root_node().below().filter(|node| reader.role(*node) == Some(NodeRole::Function));
    all.filter_map(|node| reader.function(node))
        .filter(|function| function.name.split(['.', ' ']).next() != Some("tests"))
        .collect()
}

impl Reader<'_> {
    fn function(&self, node: Node<'_>) -> Option<Function> {
        let body = node.field("body")?;
        let is_too_long = node.descendant_count() > MAX_NODES;
        let mut steps = if is_too_long { Vec::new() } else { self.statement(body, 0) };
        let last = body.parts().pop().filter(|last| {
            !is_too_long && self.language.returns_its_tail && last.kind().ends_with("_expression")
        });
        if let Some(last) = last.filter(|last| !self.branches(*last, 0)) {
            let tail = self.label(last);
            steps.pop_if(|step| *step == Step::Do(tail.clone()));
            steps.push(Step::Leave(tail));
        }
        let outer_name = |outer: Node<'_>| match self.role(outer)? {
            NodeRole::Container => {
                Some(self.words(outer.field("name").or(outer.field("type"))?.byte_range()))
            }
            NodeRole::Function => self.name(outer),
            _ => None,
        };
        let mut names: Vec<_> = node.above().filter_map(outer_name).collect();
        let is_nested = node.above().any(|outer| self.role(outer) == Some(NodeRole::Function));
        names.reverse();
        names.push(self.name(node)?);
        let parameters = ["receiver", "parameters"].map(|field| {
            node.field(field).map(|it| self.words(it.byte_range())).unwrap_or_default()
        });
        Some(Function {
            name: names.join(if is_nested { " › " } else { "." }),
            parameters: parameters.concat(),
            steps,
            is_whole: !node.has_error() && !is_too_long,
        })
    }

    /// A function with no name goes by what it is assigned to, or else by the call that takes it.
    fn name<'t>(&self, function: Node<'t>) -> Option<String> {
        let mut holders = std::iter::once(function).chain(
            function.above().take(3).take_while(|outer| self.role(*outer) != Some(NodeRole::Block)),
        );
        let named = |node: Node<'t>| {
            ["name", "key", "left", "pattern"]
                .iter()
                .find_map(|field| node.field(field))
                .filter(|_| self.role(node) != Some(NodeRole::Call))
        };
        if let Some(name) = holders.find_map(named) {
            return Some(self.words(name.byte_range()));
        }
        let call =
            function.above().take(3).find(|outer| self.role(*outer) == Some(NodeRole::Call))?;
        let start = self.words(call.start_byte()..function.start_byte());
        Some(format!("{}{}…)", clip(&start, 60), if start.ends_with('(') { "" } else { ", " }))
    }
}
