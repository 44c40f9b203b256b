//! Reads which tables and columns a query in application code names.
//!
//! Such queries are full of placeholders and spliced-in fragments, so this works on the SQL
//! lexer's tokens and not on a syntax tree.

use std::cell::LazyCell;
use std::collections::HashMap;

use itertools::Itertools;
use reticent_syntax::Walk;
use squawk_lexer::{TokenKind, tokenize};
use tree_sitter::Node;

use crate::contains_any;

const VERBS: &[&str] = &["select", "insert", "update", "delete", "with"];
const BEFORE_A_TABLE: &[&str] = &["from", "join", "into", "update", "using"];
/// The words that may follow a table. Any other is its alias.
const AFTER_A_TABLE: &[&str] = &[
    "where",
    "join",
    "inner",
    "left",
    "right",
    "full",
    "cross",
    "natural",
    "on",
    "using",
    "set",
    "group",
    "order",
    "having",
    "limit",
    "offset",
    "union",
    "except",
    "intersect",
    "returning",
    "values",
    "select",
    "for",
    "window",
    "default",
];
const STRINGS: &[&str] = &[
    "string",
    "template_string",
    "string_literal",
    "raw_string_literal",
    "interpreted_string_literal",
    "verbatim_string_literal",
    "interpolated_string_expression",
];
/// Code that mentions one of these may be asking another database for a table of the same name.
const OTHER_DATABASES: &[&str] =
    &["clickhouse", "mysql", "sqlite", "bigquery", "snowflake", "duckdb", "tinybird"];

#[derive(Clone)]
struct Token {
    /// Folded, and still in its quotes if it had any.
    text: String,
    at: usize,
}

impl Token {
    fn is(&self, word: &str) -> bool {
        self.text == word
    }

    fn name(&self) -> Option<&str> {
        self.text
            .starts_with(|c: char| c.is_alphabetic() || matches!(c, '_' | '"'))
            .then(|| self.text.trim_matches('"'))
    }
}

fn lex(sql: &str, offset: usize) -> Vec<Token> {
    let mut end = 0;
    let token = |token: squawk_lexer::Token| {
        let start = end;
        end += token.len as usize;
        let text = match token.kind {
            TokenKind::Whitespace | TokenKind::LineComment | TokenKind::BlockComment { .. } => {
                return None;
            }
            TokenKind::Literal { .. } => "0".into(),
            TokenKind::QuotedIdent { .. } => sql[start..end].into(),
            _ => sql[start..end].to_lowercase(),
        };
        Some(Token { text, at: offset + start })
    };
    tokenize(sql).filter_map(token).collect()
}

/// "Select a file from" starts a sentence; `SELECT` and `select` start a query.
fn is_verb(from_there: &str, token: &Token) -> bool {
    VERBS.contains(&token.text.as_str())
        && (from_there.starts_with(&token.text)
            || from_there.starts_with(&token.text.to_uppercase()))
}

/// The words and signs of some SQL, without its strings and comments.
pub fn words(sql: &str) -> Vec<String> {
    lex(sql, 0).into_iter().map(|token| token.text).collect()
}

pub struct Query(Vec<Token>);

struct TableUse<'a> {
    name: &'a str,
    alias: Option<&'a str>,
    at: usize,
}

impl Query {
    /// The statements that read or write rows. `offset` is where the text stands in its file.
    pub fn all(sql: &str, offset: usize) -> Vec<Self> {
        let tokens = lex(sql, offset);
        let statements = tokens.split(|token| token.is(";"));
        let queries = statements.filter(|tokens| {
            tokens.first().is_some_and(|verb| is_verb(&sql[verb.at - offset..], verb))
        });
        queries.map(|tokens| Self(tokens.to_vec())).collect()
    }

    pub fn is_write(&self) -> bool {
        ["insert", "update", "delete"].iter().any(|verb| self.0[0].is(verb))
    }

    /// The real tables that it names. For a write, the first is the one written.
    pub fn tables(&self) -> Vec<&str> {
        self.table_uses()
            .iter()
            .map(|table| table.name)
            .filter(|name| !self.defines(name))
            .collect()
    }

    fn table_uses(&self) -> Vec<TableUse<'_>> {
        let tokens = &self.0;
        let is = |index: usize, word: &str| tokens.get(index).is_some_and(|token| token.is(word));
        let mut uses = Vec::new();
        for (index, keyword) in tokens
            .iter()
            .enumerate()
            .filter(|(_, token)| BEFORE_A_TABLE.contains(&token.text.as_str()))
        {
            let before = |back: usize, word: &str| {
                index.checked_sub(back).is_some_and(|index| is(index, word))
            };
            // `FOR UPDATE`, `DO UPDATE`, `IS DISTINCT FROM x` and `extract(day FROM x)` name no table.
            if before(1, "for")
                || before(1, "do")
                || before(1, "distinct")
                || before(3, "extract")
                || (keyword.is("using") && is(index + 1, "("))
            {
                continue;
            }
            let mut next = index + 1;
            while let Some(first) = tokens.get(next) {
                next += if is(next + 1, ".") { 2 } else { 0 };
                // A subquery or a spliced-in name is a source of columns too.
                let name = tokens.get(next).and_then(Token::name).unwrap_or_default();
                next += 1 + usize::from(is(next + 1, "as"));
                let alias = tokens
                    .get(next)
                    .and_then(Token::name)
                    .filter(|word| !name.is_empty() && !AFTER_A_TABLE.contains(word));
                next += usize::from(alias.is_some());
                uses.push(TableUse { name, alias, at: first.at });
                if !(keyword.is("from") && is(next, ",")) {
                    break;
                }
                next += 1;
            }
        }
        uses
    }

    /// Whether the query itself gives this name to something, as in `WITH name AS (…)`.
    fn defines(&self, name: &str) -> bool {
        self.0.iter().tuple_windows().any(|(first, keyword, next)| {
            first.name() == Some(name)
                && keyword.is("as")
                && (next.is("(") || next.is("materialized"))
        })
    }

    /// The byte at which it uses the table, or a column that can only be that table's.
    pub fn use_of(&self, table: &str, column: Option<&str>) -> Option<usize> {
        let uses = self.table_uses();
        let ours = uses.iter().find(|used| used.name == table).filter(|_| !self.defines(table))?;
        let Some(column) = column else { return Some(ours.at) };
        let means_the_table = |qualifier: &str| {
            let mut meanings =
                uses.iter().filter(|used| used.alias.unwrap_or(used.name) == qualifier).peekable();
            meanings.peek().is_some() && meanings.all(|used| used.name == table)
        };
        let is_output_name =
            self.0.windows(2).any(|pair| pair[0].is("as") && pair[1].name() == Some(column));
        let may_be_bare = !is_output_name && uses.iter().all(|used| used.name == table);
        (1..self.0.len()).find_map(|index| {
            let token = self.0.get(index).filter(|token| token.name() == Some(column))?;
            let is_column = match self.0[index - 1].text.as_str() {
                "." => index
                    .checked_sub(2)
                    .and_then(|index| self.0[index].name())
                    .is_some_and(means_the_table),
                // Placeholders: `:name`, `@name`, `{name}`, `%(name)s`.
                ":" | "@" | "{" => false,
                "(" if index > 1 && self.0[index - 2].is("%") => false,
                _ => {
                    may_be_bare
                        && self.0.get(index + 1).is_none_or(|next| !next.is("(") && !next.is("."))
                }
            };
            is_column.then_some(token.at)
        })
    }
}

/// The queries in the string literals below a node that mention `word`.
pub fn queries_in(node: Node<'_>, text: &str, word: &str) -> Vec<Query> {
    let word = word.to_lowercase();
    let literals = node.below().filter(|node| node.is_named() && STRINGS.contains(&node.kind()));
    let (serves_others, mut verdicts) =
        (LazyCell::new(|| mentions_another_database(text)), HashMap::new());
    let mut is_for_another_database = |literal| {
        let around = outermost_function(literal).map_or(0..0, |function| function.byte_range());
        *verdicts.entry(around.clone()).or_insert_with(|| {
            let around = text[around].to_lowercase();
            // In a file that serves several databases, only a function that is plainly ours counts.
            let is_ours = contains_any(&around, &["postgres", "prisma", "relational"]);
            mentions_another_database(&around) || (!is_ours && *serves_others)
        })
    };
    let literals = literals.filter(|literal| {
        text[literal.byte_range()].to_lowercase().contains(&word)
            && !is_for_another_database(*literal)
    });
    literals.flat_map(|literal| Query::all(&content(literal, text), literal.start_byte())).collect()
}

fn outermost_function(node: Node<'_>) -> Option<Node<'_>> {
    let is_function = |node: &Node<'_>| contains_any(node.kind(), &["function", "method"]);
    node.above().filter(is_function).last()
}

pub fn mentions_another_database(text: &str) -> bool {
    contains_any(&text.to_lowercase(), OTHER_DATABASES)
}

/// A literal's SQL, at the same byte offsets: quotes and escapes become spaces, and splices `0`.
fn content(literal: Node<'_>, text: &str) -> String {
    let source = &text[literal.byte_range()];
    let Some(opening) = source.find(['"', '\'', '`']) else { return String::new() };
    let quotes = if source[opening..].starts_with("\"\"\"") || source[opening..].starts_with("'''")
    {
        3
    } else {
        1
    };
    let closing = source.trim_end_matches('#').len().saturating_sub(quotes);
    let mut bytes = source.as_bytes().to_vec();
    bytes[..opening + quotes].fill(b' ');
    bytes[closing..].fill(b' ');
    let mut is_quoted = false;
    for part in literal.below() {
        match (
            part.kind(),
            &mut bytes
                [part.start_byte() - literal.start_byte()..part.end_byte() - literal.start_byte()],
        ) {
            ("template_substitution" | "interpolation", splice) => splice.fill(b'0'),
            // The space that takes the backslash's place must stay outside the quotes.
            ("escape_sequence", escape @ [b'\\', b'"' | b'\'']) => {
                escape[0] = b' ';
                escape.rotate_left(usize::from(is_quoted));
                is_quoted = !is_quoted;
            }
            ("escape_sequence", escape @ [b'\\', b'n']) => escape.copy_from_slice(b" \n"),
            ("escape_sequence", escape) => escape.fill(b' '),
            _ => {}
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
