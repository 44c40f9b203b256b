//! `sql/index-not-concurrent`, for PostgreSQL migrations.

use std::collections::HashSet;

use reticent_domain::anchor::Span;
use reticent_domain::diff::{Edit, Side};
use reticent_domain::finding::{Claim, Finding, Severity};
use reticent_domain::route::{SkipKind, Skipped};
use reticent_domain::settings::Settings;
use reticent_domain::text::line_at;
use squawk_syntax::ast::{self, AstNode, Stmt};
use squawk_syntax::{SourceFile, SyntaxNode};

use crate::{Checked, Source};

const NOT_FOR_US: &[&str] = &["mysql", "mariadb", "sqlite", "clickhouse", "mssql", "down"];

pub fn is_migration(path: &str) -> bool {
    let path = path.to_lowercase();
    let mut words = path.split(['/', '.']);
    path.ends_with(".sql")
        && path.contains("migrat")
        && !words.any(|word| NOT_FOR_US.contains(&word))
}

pub fn check<'a>(sources: impl Iterator<Item = &'a Source<'a>>, settings: &Settings) -> Checked {
    let mut checked = Checked::default();
    let mut added = Vec::new();
    for source in sources {
        let parsed = SourceFile::parse(source.text);
        if let Some(error) = parsed.errors().first() {
            let line = line_at(source.text, error.range().start().into());
            let detail = format!("as PostgreSQL, at line {line}: {}", error.message());
            checked.skipped.push(Skipped::because(
                &source.diff.file.path,
                SkipKind::Unparsable,
                detail,
            ));
            continue;
        }
        for statement in parsed.tree().stmts() {
            let span = lines_of(statement.syntax(), source.text);
            if source.diff.lines().any(|line| line.edit == Edit::Added && span.contains(line.head))
            {
                added.push((source, span, statement));
            }
        }
    }
    let new_tables: HashSet<String> =
        added.iter().filter_map(|(_, _, stmt)| created_table(stmt)).collect();
    for (source, span, statement) in added {
        let Stmt::CreateIndex(index) = statement else { continue };
        let table = index.table_relation_name().and_then(|name| name.table_name_ref());
        let Some(table) = table.map(|name| name_of(name.syntax())) else { continue };
        if index.concurrently_token().is_none() && !new_tables.contains(&table) {
            let claim = blocking_index(&table, settings);
            checked.findings.extend(Finding::new(
                claim,
                source.diff,
                Side::Head,
                source.text,
                span,
            ));
        }
    }
    checked
}

fn blocking_index(table: &str, settings: &Settings) -> Claim {
    let is_large = settings.large_tables.iter().any(|large| large.eq_ignore_ascii_case(table));
    Claim {
        rule: "sql/index-not-concurrent".into(),
        severity: if is_large { Severity::High } else { Severity::Medium },
        title: format!("Building this index blocks writes to `{table}`"),
        message: format!(
            "Without `CONCURRENTLY`, every insert, update and delete on `{table}` waits until the index \
             is built. Use `CREATE INDEX CONCURRENTLY`, in a migration of its own that runs outside a \
             transaction."
        ),
        fix: None,
    }
}

fn created_table(statement: &Stmt) -> Option<String> {
    match statement {
        Stmt::CreateTable(table) => Some(name_of(table.table_name()?.syntax())),
        Stmt::CreateTableAs(table) => Some(name_of(table.table_name()?.syntax())),
        Stmt::CreateMaterializedView(view) => {
            Some(name_of(ast::CreateMaterializedView::view(view)?.syntax()))
        }
        _ => None,
    }
}

/// The last part of a qualified name, folded as PostgreSQL folds it.
fn name_of(node: &SyntaxNode) -> String {
    let name = node.last_token().map(|token| token.text().to_owned()).unwrap_or_default();
    name.strip_prefix('"')
        .map_or_else(|| name.to_lowercase(), |name| name.trim_end_matches('"').to_owned())
}

/// The lines of a statement, without the comments that lead it.
fn lines_of(node: &SyntaxNode, text: &str) -> Span {
    let mut tokens = node.descendants_with_tokens().filter_map(|element| element.into_token());
    let start = tokens
        .find(|token| !token.kind().is_trivia())
        .map_or(node.text_range(), |t| t.text_range());
    Span {
        start: line_at(text, start.start().into()),
        end: line_at(text, node.text_range().end().into()),
    }
}
