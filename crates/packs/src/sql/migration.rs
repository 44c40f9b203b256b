//! Reads a migration as the few kinds of step that the rules care about.

use std::hash::{Hash, Hasher};
use std::ops::Range;

use itertools::Itertools;
use reticent_domain::text::line_at;
use reticent_syntax::Unparsable;
use squawk_syntax::ast::{self, AlterTableAction, AstNode, Stmt};
use squawk_syntax::{SourceFile, SyntaxKind, SyntaxNode, SyntaxToken};

use super::query::words;

/// How goose, dbmate, sql-migrate, Play, tern and node-pg-migrate begin the way down.
const DOWN_MARKERS: &[&str] = &[
    "+goosedown",
    "migrate:down",
    "+migratedown",
    "!downs",
    "createabove/dropbelow",
    "downmigration",
];

pub struct Statement {
    pub range: Range<usize>,
    pub steps: Vec<Operation>,
}

/// Names are unqualified, and folded as PostgreSQL folds them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    /// One that is not plain is partitioned, or a materialised view.
    CreateTable {
        table: String,
        is_plain: bool,
        guard: Guard,
    },
    CreateView {
        table: String,
    },
    DropTable {
        table: String,
        guard: Guard,
    },
    RenameTable {
        table: String,
        to: String,
    },
    AddColumn {
        table: String,
        column: String,
        guard: Guard,
    },
    DropColumn {
        table: String,
        column: String,
        guard: Guard,
    },
    RenameColumn {
        table: String,
        column: String,
        to: String,
    },
    CreateIndex {
        index: Option<String>,
        table: String,
        lock: Locking,
        guard: Guard,
    },
    DropIndex {
        index: String,
        lock: Locking,
        guard: Guard,
    },
}

impl Operation {
    pub fn created_table(&self) -> Option<&str> {
        if let Self::CreateTable { table, .. } = self { Some(table) } else { None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Locking {
    Blocking,
    Concurrent,
    /// This form cannot take `CONCURRENTLY`.
    Unavoidable,
}

/// Whether a step says `IF EXISTS` or `IF NOT EXISTS`.
#[derive(Clone, Copy, Debug)]
pub enum Guard {
    Present,
    /// With the byte at which it would go.
    Absent(usize),
    Inapplicable,
}

/// A step stays the same step when it moves or gains a guard.
impl PartialEq for Guard {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Guard {}

impl Hash for Guard {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

/// The statements on the way up.
pub fn parse(text: &str) -> Result<Vec<Statement>, Unparsable> {
    let text = way_up(text);
    Unparsable::catch(|| {
        super::depth::check(text)?;
        let parsed = SourceFile::parse(text);
        if let Some(error) = parsed.errors().first() {
            let line = line_at(text, error.range().start().into());
            return Err(Unparsable(format!("as PostgreSQL, at line {line}: {}", error.message())));
        }
        let statement = |statement: Stmt| {
            let steps = steps(&statement).filter(|steps| !steps.is_empty())?;
            let range = start_of(statement.syntax())..statement.syntax().text_range().end().into();
            Some(Statement { range, steps })
        };
        Ok(parsed.tree().stmts().filter_map(statement).collect())
    })
}

/// Those of all the statements, if the text parses.
pub fn operations(text: &str) -> Option<Vec<Operation>> {
    Some(parse(text).ok()?.into_iter().flat_map(|statement| statement.steps).collect())
}

pub fn steps_of(statements: &[Statement]) -> impl Iterator<Item = &Operation> {
    statements.iter().flat_map(|statement| &statement.steps)
}

fn way_up(text: &str) -> &str {
    let is_marker = |line: &&str| {
        line.trim_start().strip_prefix("--").is_some_and(|comment| {
            let comment: String =
                comment.trim_matches(['-', ' ', '\r', '\n']).split_whitespace().collect();
            DOWN_MARKERS.iter().any(|marker| {
                comment
                    .to_lowercase()
                    .trim_end_matches("transaction:false")
                    .trim_end_matches("notransaction")
                    == *marker
            })
        })
    };
    &text[..text.split_inclusive('\n').take_while(|line| !is_marker(line)).map(str::len).sum()]
}

fn steps(statement: &Stmt) -> Option<Vec<Operation>> {
    let step = match statement {
        Stmt::CreateTable(create) => Operation::CreateTable {
            table: name(&create.table_name()?),
            is_plain: create.partition_by().is_none(),
            // A temporary table is gone before the migration could run again.
            guard: match create.persistence() {
                Some(_) => Guard::Inapplicable,
                None => guard(create.if_not_exists(), &create.table_name()?),
            },
        },
        Stmt::CreateTableAs(create) => new_table(name(&create.table_name()?)),
        Stmt::CreateMaterializedView(create) => Operation::CreateTable {
            table: name(&create.view()?),
            is_plain: false,
            guard: Guard::Inapplicable,
        },
        Stmt::CreateView(create) => Operation::CreateView { table: name(&create.view()?) },
        Stmt::CreateIndex(create) => {
            let table = create.table_relation_name()?;
            Operation::CreateIndex {
                index: create.index().as_ref().map(name),
                table: name(&table.table_name_ref()?),
                lock: lock(create.concurrently_token(), table.only_token().is_some()),
                guard: create
                    .index()
                    .map_or(Guard::Inapplicable, |index| guard(create.if_not_exists(), &index)),
            }
        }
        Stmt::DropIndex(drop) => {
            let cascades =
                drop.drop_behavior().is_some_and(|behaviour| name(&behaviour) == "cascade");
            let (lock, guard) = (
                lock(drop.concurrently_token(), cascades),
                guard(drop.if_exists(), &drop.index_refs().next()?),
            );
            return Some(
                drop.index_refs()
                    .map(|index| Operation::DropIndex { index: name(&index), lock, guard })
                    .collect(),
            );
        }
        Stmt::DropTable(drop) => {
            let guard = guard(drop.if_exists(), &drop.table_name_refs().next()?);
            return Some(
                drop.table_name_refs()
                    .map(|table| Operation::DropTable { table: name(&table), guard })
                    .collect(),
            );
        }
        Stmt::AlterTable(alter) => {
            let table = name(&alter.table_relation_name()?.table_name_ref()?);
            return Some(
                alter.actions().filter_map(|action| alteration(table.clone(), action)).collect(),
            );
        }
        Stmt::Do(block) => return Some(tables_created_in(block)),
        _ => return None,
    };
    Some(vec![step])
}

fn alteration(table: String, action: AlterTableAction) -> Option<Operation> {
    Some(match action {
        AlterTableAction::AddColumn(add) => {
            let column = add.column_name()?;
            Operation::AddColumn {
                table,
                column: name(&column),
                guard: guard(add.if_not_exists(), &column),
            }
        }
        AlterTableAction::DropColumn(drop) => {
            let column = drop.column_name_ref()?;
            Operation::DropColumn {
                table,
                column: name(&column),
                guard: guard(drop.if_exists(), &column),
            }
        }
        AlterTableAction::RenameColumn(rename) => Operation::RenameColumn {
            table,
            column: name(&rename.column_name_ref()?),
            to: name(&rename.column_name()?),
        },
        AlterTableAction::TableRenameTo(rename) => {
            Operation::RenameTable { table, to: name(&rename.table_name()?) }
        }
        _ => return None,
    })
}

/// A `DO` block is not checked, but the tables that it creates are new all the same.
fn tables_created_in(block: &ast::Do) -> Vec<Operation> {
    let body = block.body().map(|body| body.syntax().text().to_string()).unwrap_or_default();
    let words = words(body.trim_start_matches('$').split_once('$').map_or("", |(_, rest)| rest));
    let is_noise = |word: &&String| matches!(word.as_str(), "if" | "not" | "exists");
    let table_at = |start: usize| {
        let rest: Vec<_> = words[start + 2..].iter().skip_while(is_noise).take(3).collect();
        let table =
            if rest.get(1).is_some_and(|word| *word == ".") { rest.get(2) } else { rest.first() };
        table.map(|table| new_table(table.trim_matches('"').to_owned()))
    };
    words.windows(2).positions(|pair| pair == ["create", "table"]).filter_map(table_at).collect()
}

fn new_table(table: String) -> Operation {
    Operation::CreateTable { table, is_plain: true, guard: Guard::Inapplicable }
}

fn lock(concurrently: Option<SyntaxToken>, is_unavoidable: bool) -> Locking {
    match concurrently {
        Some(_) => Locking::Concurrent,
        None if is_unavoidable => Locking::Unavoidable,
        None => Locking::Blocking,
    }
}

fn guard<T>(clause: Option<T>, name: &impl AstNode) -> Guard {
    clause.map_or_else(|| Guard::Absent(start_of(name.syntax())), |_| Guard::Present)
}

pub fn tokens(node: &SyntaxNode) -> impl Iterator<Item = SyntaxToken> {
    let tokens = node.descendants_with_tokens().filter_map(|element| element.into_token());
    tokens.filter(|token| !matches!(token.kind(), SyntaxKind::WHITESPACE | SyntaxKind::COMMENT))
}

/// Where a node begins, without the comments that lead it.
fn start_of(node: &SyntaxNode) -> usize {
    tokens(node).next().map_or(node.text_range(), |token| token.text_range()).start().into()
}

fn name(node: &impl AstNode) -> String {
    let last =
        tokens(node.syntax()).last().map(|token| token.text().to_owned()).unwrap_or_default();
    last.strip_prefix('"')
        .map_or_else(|| last.to_lowercase(), |quoted| quoted.trim_end_matches('"').to_owned())
}
