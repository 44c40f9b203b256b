//! Tree-sitter's grammars, and ways of walking a tree that need no recursion.

mod grammar_gaps;

use std::panic::{AssertUnwindSafe, catch_unwind};

use reticent_domain::account::{SkipKind, Skipped};
use reticent_domain::diff::FileDiff;
use reticent_domain::text::line_at;
use tree_sitter::{Language, Node, Parser, Tree};

pub const SCRIPT_ENDINGS: &[&str] = &[".ts", ".tsx", ".js", ".jsx", ".mts", ".mjs", ".cts", ".cjs"];
pub const OTHER_ENDINGS: &[&str] = &[".py", ".go", ".rs", ".java", ".cs"];
/// The rules take time by the square of a tree's depth.
const MAX_DEPTH: usize = 200;

/// A changed file. A side on which it does not exist is empty.
pub struct SourceFile {
    pub diff: FileDiff,
    pub base: String,
    pub head: String,
}

impl SourceFile {
    pub fn path(&self) -> &str {
        &self.diff.file.path
    }
}

/// Why a file does not parse.
#[derive(Debug)]
pub struct Unparsable(pub String);

impl Unparsable {
    pub fn too_deep() -> Self {
        Self("it nests too deeply".into())
    }

    pub fn skip(&self, path: &str) -> Skipped {
        Skipped::because(path, SkipKind::Unparsable, &self.0)
    }

    /// A parser that gives up on one file must not take the others with it.
    pub fn catch<T>(parse: impl FnOnce() -> Result<T, Self>) -> Result<T, Self> {
        catch_unwind(AssertUnwindSafe(parse))
            .unwrap_or_else(|_| Err(Self("the parser gave up".into())))
    }
}

pub fn is_script(path: &str) -> bool {
    SCRIPT_ENDINGS.iter().any(|ending| path.ends_with(ending))
}

fn language(path: &str) -> Option<Language> {
    let grammar = match path.rsplit('.').next()?.to_lowercase().as_str() {
        "ts" | "mts" | "cts" => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
        "tsx" | "js" | "jsx" | "mjs" | "cjs" => tree_sitter_typescript::LANGUAGE_TSX,
        "prisma" => tree_sitter_prisma_io::LANGUAGE,
        "py" => tree_sitter_python::LANGUAGE,
        "go" => tree_sitter_go::LANGUAGE,
        "rs" => tree_sitter_rust::LANGUAGE,
        "java" => tree_sitter_java::LANGUAGE,
        "cs" => tree_sitter_c_sharp::LANGUAGE,
        _ => return None,
    };
    Some(grammar.into())
}

/// A tree that may have errors in it.
pub fn parse_loosely(path: &str, text: &str) -> Option<Tree> {
    tree_of(path, text).filter(|tree| !is_too_deep(tree))
}

fn tree_of(path: &str, text: &str) -> Option<Tree> {
    let mut parser = Parser::new();
    parser.set_language(&language(path)?).ok()?;
    match path {
        _ if is_script(path) => parser.parse(grammar_gaps::typescript(text), None),
        _ if path.ends_with(".prisma") => parser.parse(grammar_gaps::prisma(text), None),
        _ => parser.parse(text, None),
    }
}

pub fn parse(path: &str, text: &str) -> Result<Tree, Unparsable> {
    let tree = tree_of(path, text).ok_or_else(|| Unparsable("there is no parser for it".into()))?;
    if is_too_deep(&tree) {
        return Err(Unparsable::too_deep());
    }
    if !tree.root_node().has_error() {
        return Ok(tree);
    }
    let error = tree.root_node().below().find(|node| node.is_error() || node.is_missing());
    Err(Unparsable(format!("at line {}", line_at(text, error.map_or(0, |node| node.start_byte())))))
}

fn is_too_deep(tree: &Tree) -> bool {
    let (mut cursor, mut depth) = (tree.walk(), 0);
    while depth <= MAX_DEPTH {
        if cursor.goto_first_child() {
            depth += 1;
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return false;
            }
            depth -= 1;
        }
    }
    true
}

pub trait Walk<'t>: Sized {
    /// This node and all below it, in the order of the text.
    fn below(self) -> impl Iterator<Item = Node<'t>>;
    /// The nodes above this one, nearest first.
    fn above(self) -> impl Iterator<Item = Node<'t>>;
    /// The named children that are not comments.
    fn parts(self) -> Vec<Node<'t>>;

    fn parts_of_kind(self, kind: &str) -> impl Iterator<Item = Node<'t>> {
        self.parts().into_iter().filter(move |part| part.kind() == kind)
    }
    fn field(self, name: &str) -> Option<Node<'t>>;
}

impl<'t> Walk<'t> for Node<'t> {
    fn below(self) -> impl Iterator<Item = Node<'t>> {
        let mut cursor = self.walk();
        std::iter::successors(Some(self), move |_| {
            if cursor.goto_first_child() {
                return Some(cursor.node());
            }
            while !cursor.goto_next_sibling() {
                cursor.goto_parent().then_some(())?;
            }
            Some(cursor.node())
        })
    }

    fn above(self) -> impl Iterator<Item = Node<'t>> {
        // Finding a parent takes a walk from the root, and real code does not nest this deeply.
        std::iter::successors(self.parent(), Node::parent).take(100)
    }

    fn parts(self) -> Vec<Node<'t>> {
        self.named_children(&mut self.walk())
            .filter(|child| !child.kind().ends_with("comment"))
            .collect()
    }

    fn field(self, name: &str) -> Option<Node<'t>> {
        self.child_by_field_name(name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nul_byte_hides_no_file_that_a_parser_reads() {
        for ending in [SCRIPT_ENDINGS, OTHER_ENDINGS].concat() {
            assert!(reticent_domain::route::is_source(ending), "{ending}");
        }
    }
}
