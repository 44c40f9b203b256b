//! Reads a statement as steps, in any language.

use reticent_syntax::Walk;
use tree_sitter::Node;

use crate::languages::{LOGGERS, NodeRole, TRIVIAL_CALLS};
use crate::reader::Reader;
use crate::steps::{Alternative, Step, arm, put_before_leaving};

const MAX_DEPTH: usize = 80;

impl Reader<'_> {
    /// Whether there is anything in it but plain expressions.
    pub fn branches(&self, node: Node<'_>, depth: usize) -> bool {
        match self.role(node) {
            Some(NodeRole::Function | NodeRole::Container) => false,
            None | Some(NodeRole::Call) => {
                depth < MAX_DEPTH
                    && node.parts().into_iter().any(|part| self.branches(part, depth + 1))
            }
            Some(_) => true,
        }
    }

    fn statements<'t>(&self, nodes: impl IntoIterator<Item = Node<'t>>, depth: usize) -> Vec<Step> {
        nodes.into_iter().flat_map(|node| self.statement(node, depth + 1)).collect()
    }

    /// A branch shows at least its first statement, or it would seem to do nothing.
    fn branch(&self, nodes: &[Node<'_>], depth: usize) -> Vec<Step> {
        let steps = self.statements(nodes.iter().copied(), depth);
        let is_wrapper = |node: &Node<'_>| {
            self.role(*node) == Some(NodeRole::Block) || node.kind().ends_with("_clause")
        };
        let mut first = nodes.first().copied();
        while let Some(wrapper) = first.filter(is_wrapper) {
            first = wrapper.parts().first().copied();
        }
        match first {
            Some(first) if steps.is_empty() => vec![Step::Do(self.label(first))],
            _ => steps,
        }
    }

    pub fn statement(&self, node: Node<'_>, depth: usize) -> Vec<Step> {
        let whole = || self.label(node);
        match self.role(node) {
            _ if depth > MAX_DEPTH => Vec::new(),
            Some(NodeRole::Function | NodeRole::Container) => Vec::new(),
            Some(NodeRole::If) => Vec::from_iter(self.condition(node, &[], depth)),
            Some(NodeRole::Guard) => Vec::from_iter(self.guard(node, depth)),
            Some(NodeRole::Loop) => self.repetition(node, depth).unwrap_or_default(),
            Some(NodeRole::Match | NodeRole::Select) => Vec::from_iter(self.choice(node, depth)),
            Some(NodeRole::Try) => self.attempt(node, depth).unwrap_or_default(),
            Some(NodeRole::Return)
                if node.parts().into_iter().any(|part| self.branches(part, depth)) =>
            {
                [self.statements(node.parts(), depth), vec![Step::Leave("return".into())]].concat()
            }
            Some(NodeRole::Return | NodeRole::Throw) => vec![Step::Leave(whole())],
            Some(NodeRole::Break) => vec![Step::Break { label: self.target(node) }],
            Some(NodeRole::Continue) => vec![Step::Continue { label: self.target(node) }],
            _ if self.branches(node, depth) => self.statements(node.parts(), depth),
            _ => match self.main_call(node, depth).as_deref() {
                Some(callee) if self.language.exits.contains(&callee) => vec![Step::Leave(whole())],
                Some(callee) if self.language.checks.contains(&callee) => {
                    vec![yes_or_no(&whole(), Vec::new(), vec![Step::Leave("error".into())])]
                }
                Some(callee) if is_significant(callee) => vec![Step::Do(whole())],
                _ => Vec::new(),
            },
        }
    }

    /// The label that a jump names.
    fn target(&self, jump: Node<'_>) -> Option<String> {
        let is_label = |part: &Node<'_>| {
            ["label", "label_name", "statement_identifier", "identifier"].contains(&part.kind())
        };
        // In an expression, a bare name is the value that is broken out with.
        let is_a_value = |part: &Node<'_>| {
            part.kind() == "identifier"
                && !matches!(jump.kind(), "break_statement" | "continue_statement")
        };
        jump.parts()
            .first()
            .filter(|part| is_label(part) && !is_a_value(part))
            .map(|label| self.words(label.byte_range()))
    }

    /// What the outermost call in a plain statement calls.
    fn main_call(&self, node: Node<'_>, depth: usize) -> Option<String> {
        match self.role(node) {
            _ if depth > MAX_DEPTH => None,
            Some(NodeRole::Function) => None,
            Some(NodeRole::Call) => Some(
                self.words(node.start_byte()..node.parts().last()?.start_byte())
                    .trim_end_matches('!')
                    .to_owned(),
            ),
            _ => node.parts().into_iter().find_map(|part| self.main_call(part, depth + 1)),
        }
    }

    /// `later` are the alternatives of the `if` that this `elif` belongs to, after it.
    fn condition(&self, node: Node<'_>, later: &[Node<'_>], depth: usize) -> Option<Step> {
        let then = node.field("consequence")?;
        let mut others: Vec<_> = node
            .children_by_field_name("alternative", &mut node.walk())
            .filter(Node::is_named)
            .collect();
        others.extend(later);
        let otherwise = match &others[..] {
            [next, later @ ..] if self.role(*next) == Some(NodeRole::If) && depth < MAX_DEPTH => {
                Vec::from_iter(self.condition(*next, later, depth + 1))
            }
            others => self.branch(others, depth),
        };
        let header = self.header(node, then);
        let question = header.split_once("if").map_or(&*header, |(_, rest)| rest.trim());
        let is_bracketed =
            node.field("condition").is_some_and(|it| it.kind() == "parenthesized_expression")
                || node.child(1).is_some_and(|it| it.kind() == "(");
        let question = question
            .strip_prefix('(')
            .and_then(|inner| inner.strip_suffix(')'))
            .filter(|_| is_bracketed)
            .unwrap_or(question);
        Some(yes_or_no(question, self.branch(&[then], depth), otherwise))
    }

    fn guard(&self, node: Node<'_>, depth: usize) -> Option<Step> {
        let otherwise = node.field("alternative")?;
        let header = self.header(node, otherwise);
        Some(yes_or_no(
            header.trim_end_matches(" else"),
            Vec::new(),
            self.branch(&[otherwise], depth),
        ))
    }

    fn repetition(&self, node: Node<'_>, depth: usize) -> Option<Vec<Step>> {
        let body = node.field("body")?;
        let mut header = self.header(node, body);
        if header == "do" {
            header = format!("do … {}", self.words(body.end_byte()..node.end_byte()));
        }
        let repeat = Step::Repeat { header, body: self.branch(&[body], depth) };
        Some([vec![repeat], self.statements(node.field("alternative"), depth)].concat())
    }

    fn choice(&self, node: Node<'_>, depth: usize) -> Option<Step> {
        let near = node.parts().into_iter().flat_map(|part| [vec![part], part.parts()].concat());
        let cases: Vec<_> = near.filter(|part| self.role(*part) == Some(NodeRole::Arm)).collect();
        let (mut arms, mut labels, mut is_exhaustive) =
            (Vec::new(), Vec::new(), self.role(node) == Some(NodeRole::Select));
        for (index, case) in cases.iter().enumerate() {
            let separator = case
                .children(&mut case.walk())
                .filter(|child| matches!(child.kind(), ":" | "=>" | "->"))
                .last()?;
            let label = self
                .header(*case, separator)
                .replace(": case ", ", ")
                .trim_start_matches("case ")
                .to_owned();
            is_exhaustive |= separator.kind() != ":" || label == "_" || label.ends_with("default");
            labels.push(label);
            let body: Vec<_> = case
                .parts()
                .into_iter()
                .filter(|part| part.start_byte() > separator.start_byte())
                .collect();
            let mut falls_through = self.language.falls_through && separator.kind() == ":";
            if body.is_empty() && falls_through && index + 1 < cases.len() {
                continue;
            }
            let mut steps = self.branch(&body, depth);
            if steps
                .pop_if(|last| {
                    self.language.breaks_out_of_match && *last == Step::Break { label: None }
                })
                .is_some()
            {
                falls_through = false;
                if steps.is_empty() && body.len() > 1 {
                    steps = self.branch(&body[..body.len() - 1], depth);
                }
            }
            arms.push(Alternative {
                label: std::mem::take(&mut labels).join(", "),
                steps,
                falls_through,
            });
        }
        arms.extend((!is_exhaustive).then(|| arm("otherwise", Vec::new())));
        let first = node.field("body").or(cases.first().copied())?;
        Some(Step::Choose {
            question: self.header(node, first),
            arms,
            takes_breaks: self.language.breaks_out_of_match,
        })
    }

    fn attempt(&self, node: Node<'_>, depth: usize) -> Option<Vec<Step>> {
        let body = node.field("body")?;
        let (mut arms, mut after) = (vec![arm("", self.branch(&[body], depth))], Vec::new());
        for clause in node.parts().into_iter().filter(|part| part.start_byte() > body.start_byte())
        {
            let block = clause.parts().pop()?;
            match self.role(clause) {
                Some(NodeRole::Catch) => {
                    arms.push(arm(&self.header(clause, block), self.branch(&[block], depth)))
                }
                Some(NodeRole::Finally) => {
                    after = self.branch(&[block], depth);
                    arms.iter_mut().for_each(|arm| {
                        put_before_leaving(&mut arm.steps, &Step::Do(self.label(clause)))
                    });
                }
                _ => arms[0].steps.extend(self.statement(block, depth + 1)),
            }
        }
        let attempt = if arms.len() == 1 {
            arms.remove(0).steps
        } else {
            vec![Step::Choose { question: self.header(node, body), arms, takes_breaks: false }]
        };
        Some([attempt, after].concat())
    }
}

fn yes_or_no(question: &str, yes: Vec<Step>, no: Vec<Step>) -> Step {
    Step::Choose {
        question: question.into(),
        arms: vec![arm("yes", yes), arm("no", no)],
        takes_breaks: false,
    }
}

fn is_significant(callee: &str) -> bool {
    let callee = callee.to_lowercase();
    let names: Vec<_> =
        callee.split(['.', ':']).map(|name| name.trim_matches(['_', '?'])).collect();
    let is_trivial =
        names.last().is_some_and(|last| TRIVIAL_CALLS.contains(last)) && !callee.contains('(');
    !is_trivial && !names.iter().any(|name| LOGGERS.contains(name))
}
