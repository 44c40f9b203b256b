//! Reads the roles and the text of a syntax tree's nodes.

use std::ops::Range;

use reticent_domain::text::one_line;
use reticent_syntax::Walk;
use tree_sitter::Node;

use crate::languages::{Language, NodeRole};

const MAX_TEXT_BYTES: usize = 2000;

pub struct Reader<'a> {
    pub language: &'a Language,
    pub text: &'a str,
}

impl Reader<'_> {
    pub fn role(&self, node: Node<'_>) -> Option<NodeRole> {
        let role = self.language.role(node.kind()).filter(|_| node.is_named());
        role.filter(|role| *role != NodeRole::Guard || node.field("alternative").is_some())
    }

    /// On one line, and the same however it was wrapped.
    pub fn words(&self, range: Range<usize>) -> String {
        let text = &self.text[range.start..range.end.max(range.start)];
        let text = one_line(&text[..text.floor_char_boundary(MAX_TEXT_BYTES)]);
        let joints = [
            ("( ", "("),
            (", )", ")"),
            (" )", ")"),
            (" .", "."),
            ("[ ", "["),
            (", ]", "]"),
            (" ]", "]"),
            (", }", " }"),
        ];
        let text =
            joints.iter().fold(text, |text, (wrapped, joined)| text.replace(wrapped, joined));
        text.trim_end_matches([';', ':', '{', ',', ' ']).to_owned()
    }

    /// A statement without the bodies of the functions in it, which have pictures of their own.
    pub fn label(&self, statement: Node<'_>) -> String {
        let near = statement
            .below()
            .take_while(|node| node.start_byte() < statement.start_byte() + MAX_TEXT_BYTES);
        let bodies = near
            .filter(|node| self.role(*node) == Some(NodeRole::Function))
            .filter_map(|function| function.field("body"));
        let (mut label, mut from) = (String::new(), statement.start_byte());
        for body in bodies.filter(|body| self.role(*body) == Some(NodeRole::Block)) {
            if body.start_byte() >= from {
                label += &format!("{} {{…}}", self.words(from..body.start_byte()));
                from = body.end_byte();
            }
        }
        label + &self.words(from..statement.end_byte())
    }

    pub fn header(&self, node: Node<'_>, body: Node<'_>) -> String {
        let comment =
            node.children(&mut node.walk()).find(|child| child.kind().ends_with("comment"));
        self.words(
            node.start_byte()
                ..body.start_byte().min(comment.map_or(usize::MAX, |it| it.start_byte())),
        )
    }
}
