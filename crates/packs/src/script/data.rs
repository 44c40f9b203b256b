//! Which tables a script reads and writes: through Prisma, a query builder or raw SQL.

use reticent_syntax::Walk;
use tree_sitter::Node;

use super::{CallSite, Script, inner};
use crate::sql::queries_in;

const PRISMA_READS: &[&str] = &[
    "findUnique",
    "findUniqueOrThrow",
    "findFirst",
    "findFirstOrThrow",
    "findMany",
    "count",
    "aggregate",
    "groupBy",
];
const PRISMA_WRITES: &[&str] = &[
    "create",
    "createMany",
    "createManyAndReturn",
    "update",
    "updateMany",
    "updateManyAndReturn",
    "upsert",
    "delete",
    "deleteMany",
];
const BUILDER_WRITES: &[&str] =
    &["insert", "insertInto", "update", "updateTable", "upsert", "delete", "deleteFrom"];
/// The options of a Prisma call whose keys are the model's own fields.
const FIELD_LISTS: &[&str] = &[
    "where", "select", "data", "create", "update", "orderBy", "cursor", "omit", "AND", "OR", "NOT",
];

pub struct TableAccess<'t> {
    pub table: String,
    pub is_write: bool,
    pub call: CallSite<'t>,
}

impl TableAccess<'_> {
    /// `payment_methods`, `PaymentMethod` and `paymentMethodsTable` are one table.
    pub fn is_among(&self, tables: &[String]) -> bool {
        let plain = |name: &str| {
            let name = name
                .rsplit('.')
                .next()
                .unwrap_or(name)
                .trim_end_matches("Table")
                .to_lowercase()
                .replace('_', "");
            name.strip_suffix("ies").map_or_else(
                || name.trim_end_matches(['s', 'e']).to_owned(),
                |stem| format!("{stem}y"),
            )
        };
        tables.iter().any(|table| plain(table) == plain(&self.table))
    }
}

/// Whether a name is one that database clients go by, unlike `stripe` in `stripe.subscriptions.update`.
fn is_client(name: &str) -> bool {
    let lower = name.to_lowercase();
    matches!(lower.as_str(), "db" | "tx" | "trx" | "database" | "transaction" | "knex")
        || name.ends_with("Db")
        || name.starts_with("db")
        || lower.contains("prisma")
        || lower.contains("supabase")
}

pub fn accesses<'t>(script: &'t Script, within: Node<'t>) -> Vec<TableAccess<'t>> {
    let mut found = Vec::new();
    for call in script.calls(within) {
        let first = call.arguments.first().map(|first| inner(*first));
        let named_table = first
            .filter(|first| matches!(first.kind(), "identifier" | "string" | "member_expression"))
            .map(|first| script.word(first));
        let has_client = call.names.iter().any(|name| is_client(name));
        let access = |table: &str, is_write| TableAccess {
            table: table.into(),
            is_write,
            call: call.clone(),
        };
        match call.names[..] {
            [.., client, method] if is_client(client) && BUILDER_WRITES.contains(&method) => {
                found.extend(named_table.map(|table| access(table, true)))
            }
            [.., "from" | "selectFrom" | "innerJoin" | "leftJoin"] if has_client => {
                let chained = call
                    .node
                    .parent()
                    .and_then(|member| member.field("property"))
                    .map(|next| script.code(next));
                let is_write = chained.is_some_and(|next| BUILDER_WRITES.contains(&next));
                found.extend(named_table.map(|table| access(table, is_write)));
            }
            [.., "from", _] => {}
            [_, .., model, method]
                if has_client
                    && (PRISMA_READS.contains(&method) || PRISMA_WRITES.contains(&method)) =>
            {
                found.push(access(model, PRISMA_WRITES.contains(&method)));
            }
            _ => {
                for query in first
                    .filter(|first| first.kind().ends_with("string"))
                    .map_or(Vec::new(), |sql| queries_in(sql, &script.text, ""))
                {
                    for (index, table) in query.tables().iter().enumerate() {
                        found.push(access(table, index == 0 && query.is_write()));
                    }
                }
            }
        }
    }
    found
}

/// The byte at which a Prisma call uses a model, or names one of its fields.
pub fn prisma_use(script: &Script, model: &str, field: Option<&str>) -> Option<usize> {
    let mut calls = accesses(script, script.root())
        .into_iter()
        .filter(|access| access.call.names.len() > 2 && access.table.eq_ignore_ascii_case(model));
    calls.find_map(|TableAccess { call, .. }| {
        let Some(field) = field else { return Some(call.node.start_byte()) };
        let mut pending: Vec<_> = script
            .entries(*call.arguments.first()?)?
            .into_iter()
            .filter(|(key, _)| FIELD_LISTS.contains(key))
            .collect();
        while let Some((key, value)) = pending.pop() {
            if key == field {
                return Some(value.start_byte());
            }
            let objects = if value.kind() == "array" { value.parts() } else { vec![value] };
            let entries = objects.into_iter().filter_map(|object| script.entries(object)).flatten();
            pending.extend(
                entries.filter(|(key, _)| *key == field || matches!(*key, "AND" | "OR" | "NOT")),
            );
        }
        None
    })
}
