//! TypeScript and JavaScript files, as the route and job packs read them.

pub mod data;
mod modules;

use std::iter::successors;
use std::time::Instant;

use anyhow::Result;
pub use modules::{Modules, import_of};
use reticent_domain::diff::Side;
use reticent_syntax::{self as syntax, Walk};
use reticent_syntax::{SourceFile, Unparsable};
use tree_sitter::Node;

use crate::introduced::{self, Fault, Sides};
use crate::{Checked, Context};

/// About 4,000 lines. Some rules look at the whole file for each call in it.
const MAX_NODES: usize = 50_000;

const FUNCTIONS: &[&str] =
    &["function_declaration", "function_expression", "arrow_function", "method_definition"];
/// Expressions whose value is that of their first part.
const TRANSPARENT: &[&str] = &[
    "await_expression",
    "parenthesized_expression",
    "as_expression",
    "satisfies_expression",
    "non_null_expression",
];

/// Runs a pack's rules on both sides of each file.
pub fn check(
    sources: &[&SourceFile],
    context: Context<'_>,
    rules: fn(&Script, &Modules<'_>) -> Result<Vec<Fault>>,
    checked: &mut Checked,
) -> Result<()> {
    let (base_modules, head_modules) =
        (Modules::new(context, Side::Base), Modules::new(context, Side::Head));
    let mut sides = Vec::new();
    for source in sources {
        if Instant::now() > context.deadline {
            checked.cut_short(source, crate::OUT_OF_TIME);
            continue;
        }
        let old_path = source.diff.file.path_at(Side::Base).unwrap_or(source.path());
        match Script::parse(source.path(), &source.head)
            .and_then(|head| Ok((Script::parse(old_path, &source.base)?, head)))
        {
            Ok((base, head)) => sides.push(Sides {
                source,
                base: rules(&base, &base_modules)?,
                head: rules(&head, &head_modules)?,
            }),
            Err(error) => checked.skipped.push(error.skip(source.path())),
        }
    }
    introduced::report(sides, checked);
    Ok(())
}

pub struct Script {
    pub path: String,
    pub text: String,
    tree: tree_sitter::Tree,
}

/// A call, with the names that lead to its function: `["db", "user", "create"]`.
#[derive(Clone)]
pub struct CallSite<'t> {
    pub node: Node<'t>,
    pub callee: Node<'t>,
    pub names: Vec<&'t str>,
    pub arguments: Vec<Node<'t>>,
}

impl<'t> CallSite<'t> {
    pub fn name(&self) -> &'t str {
        self.names.last().copied().unwrap_or_default()
    }

    pub fn path(&self) -> String {
        self.names.join(".")
    }

    /// The function's name, when it is not a method.
    pub fn bare_name(&self) -> Option<&'t str> {
        (inner(self.callee).kind() == "identifier").then(|| self.name())
    }

    pub fn checks_a_signature(&self) -> bool {
        self.name().to_lowercase().contains("signature")
            || self.name().starts_with("constructEvent")
    }

    /// Whether one of these names, such as `requireUser` or `auth.protect`, ends its path.
    pub fn is_any(&self, names: &[impl AsRef<str>]) -> bool {
        names.iter().any(|name| {
            self.names
                .ends_with(&name.as_ref().trim_end_matches("()").split('.').collect::<Vec<_>>())
        })
    }
}

impl Script {
    pub(crate) fn parse(path: &str, text: &str) -> Result<Self, Unparsable> {
        let tree = syntax::parse(path, text)?;
        if tree.root_node().descendant_count() > MAX_NODES {
            return Err(Unparsable("it is too long".into()));
        }
        Ok(Self { path: path.to_owned(), text: text.to_owned(), tree })
    }

    pub fn root(&self) -> Node<'_> {
        self.tree.root_node()
    }

    pub fn code(&self, node: Node<'_>) -> &str {
        &self.text[node.byte_range()]
    }

    /// The value of a string, or the name of an identifier.
    pub fn word(&self, node: Node<'_>) -> &str {
        self.code(node).trim_matches(['"', '\'', '`'])
    }

    pub fn call<'t>(&'t self, node: Node<'t>) -> Option<CallSite<'t>> {
        let callee = node.field("function").filter(|_| node.kind() == "call_expression")?;
        let chain = successors(Some(inner(callee)), |part| {
            part.field("object").or(part.field("function")).map(inner)
        });
        let names = chain.filter_map(|part| {
            part.field("property").or((part.kind() == "identifier").then_some(part))
        });
        let mut names: Vec<_> = names.map(|name| self.code(name)).collect();
        names.reverse();
        let arguments = node.field("arguments")?;
        Some(CallSite {
            node,
            callee,
            names,
            arguments: if arguments.kind() == "arguments" {
                arguments.parts()
            } else {
                vec![arguments]
            },
        })
    }

    /// In the order of the text.
    pub fn calls<'t>(&'t self, within: Node<'t>) -> impl Iterator<Item = CallSite<'t>> {
        within.below().filter_map(|node| self.call(node))
    }

    /// What a name is declared as at the top of the file: a function, or a variable's value.
    pub fn declared(&self, name: &str) -> Option<Node<'_>> {
        self.declarations().find(|(found, _)| self.code(*found) == name).map(|(_, value)| value)
    }

    /// The name and value of each declaration at the top of the file.
    pub fn declarations(&self) -> impl Iterator<Item = (Node<'_>, Node<'_>)> {
        let statements = self
            .root()
            .parts()
            .into_iter()
            .map(|statement| statement.field("declaration").unwrap_or(statement));
        let declared = statements.flat_map(|statement| {
            if is_function(statement) { vec![statement] } else { statement.parts() }
        });
        declared.filter_map(|node| match node.kind() {
            "variable_declarator" => Some((node.field("name")?, inner(node.field("value")?))),
            _ => Some((node.field("name").filter(|_| is_function(node))?, node)),
        })
    }

    /// The key and value of each entry of an object literal. A spread has the key `...`.
    pub fn entries<'t>(&'t self, object: Node<'t>) -> Option<Vec<(&'t str, Node<'t>)>> {
        let object = Some(inner(object)).filter(|object| object.kind() == "object")?;
        let entry = |entry: Node<'t>| match entry.kind() {
            "spread_element" => ("...", entry),
            _ => (
                self.word(entry.field("key").or(entry.field("name")).unwrap_or(entry)),
                entry.field("value").unwrap_or(entry),
            ),
        };
        Some(object.parts().into_iter().map(entry).collect())
    }

    /// The names that a pattern or a parameter binds.
    pub fn bound<'t>(&'t self, pattern: Node<'t>) -> Vec<&'t str> {
        let pattern = pattern.field("pattern").unwrap_or(pattern);
        let names = pattern.below().filter(|node| {
            matches!(node.kind(), "identifier" | "shorthand_property_identifier_pattern")
        });
        names
            .filter(|name| name.parent().and_then(|parent| parent.field("right")) != Some(*name))
            .map(|name| self.code(name))
            .collect()
    }

    /// Whether an identifier or a property below a node has a name with this in it, in any case.
    pub fn mentions(&self, node: Node<'_>, part: &str) -> bool {
        let mut words = node
            .below()
            .filter(|node| node.kind().contains("identifier") || node.kind() == "string_fragment");
        words.any(|word| self.code(word).to_lowercase().contains(part))
    }
}

pub fn is_function(node: Node<'_>) -> bool {
    FUNCTIONS.contains(&node.kind())
}

pub fn parameters(function: Node<'_>) -> Vec<Node<'_>> {
    function
        .field("parameters")
        .map_or_else(|| function.field("parameter").into_iter().collect(), Walk::parts)
}

/// An expression without the `await`s, casts and parentheses around it.
pub fn inner(mut node: Node<'_>) -> Node<'_> {
    while let Some(part) = node.parts().first().filter(|_| TRANSPARENT.contains(&node.kind())) {
        node = *part;
    }
    node
}

/// An expression with all of those around it.
pub fn outer(node: Node<'_>) -> Node<'_> {
    node.above().take_while(|parent| TRANSPARENT.contains(&parent.kind())).last().unwrap_or(node)
}
