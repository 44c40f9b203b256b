//! `route/write-outside-transaction`, for teams that have named their tables.

use reticent_domain::finding::Severity;
use reticent_domain::settings::RouteSettings;
use reticent_syntax::Walk;
use tree_sitter::Node;

use super::handler::RouteHandler;
use crate::introduced::Fault;
use crate::script::data::{self, TableAccess};
use crate::script::{Script, is_function, outer};

pub const RULE: &str = "route/write-outside-transaction";

pub fn fault(handler: &RouteHandler<'_>, settings: &RouteSettings) -> Option<Fault> {
    let script = handler.script;
    let has_raw_transaction = script.calls(handler.function).any(|call| {
        let sql = call
            .arguments
            .first()
            .map_or(String::new(), |sql| script.word(*sql).trim().to_lowercase());
        sql.starts_with("begin")
            || sql.starts_with("start transaction")
            || matches!(call.name(), "beginTransaction" | "startTransaction")
    });
    if settings.transactional_tables.is_empty()
        || has_raw_transaction
        || handler.wrappers.iter().any(|wrapper| opens_one(wrapper.name()))
    {
        return None;
    }
    let mut writes = Vec::new();
    collect_bare_writes(script, handler.function, &mut Vec::new(), &mut writes);
    let write = writes.iter().find(|write| write.is_among(&settings.transactional_tables))?;
    let (severity, consequence) =
        match writes.iter().find(|other| may_both_run(write.call.node, other.call.node)) {
            Some(other) => (
                Severity::Medium,
                format!("If it or the write to `{}` fails, the other stays.", other.table),
            ),
            None => (
                Severity::Low,
                "It cannot be undone if a later step fails, and \
 what was read before it may have changed."
                    .into(),
            ),
        };
    Some(Fault::new(RULE, severity, write.call.callee.byte_range(), handler.name).saying(
        format!("`{}` is written outside a transaction", write.table),
        format!(
            "The settings ask that every write to `{}` is part of a transaction. {consequence}",
            write.table
        ),
    ))
}

fn may_both_run(first: Node<'_>, other: Node<'_>) -> bool {
    let alternatives = other.above().filter(|above| above.kind() == "else_clause");
    let mut excluded = alternatives.filter_map(|branch| branch.parent()?.field("consequence"));
    first != other && !excluded.any(|branch| branch.byte_range().contains(&first.start_byte()))
}

fn opens_one(name: &str) -> bool {
    name.to_lowercase().ends_with("transaction") || matches!(name, "begin" | "batch")
}

fn is_inside_one(script: &Script, node: Node<'_>) -> bool {
    node.above()
        .filter_map(|above| script.call(above))
        .any(|call| call.names.iter().any(|name| opens_one(name)))
}

/// Follows the calls to functions of the same file that are themselves outside a transaction.
fn collect_bare_writes<'t>(
    script: &'t Script,
    function: Node<'t>,
    seen: &mut Vec<Node<'t>>,
    writes: &mut Vec<TableAccess<'t>>,
) {
    seen.push(function);
    let batches = script.calls(function).any(|call| call.name() == "$transaction");
    writes.extend(data::accesses(script, function).into_iter().filter(|access| {
        let node = access.call.node;
        // Prisma only runs a query when it is awaited, so one that is kept may be for the batch.
        let is_deferred = batches && outer(node).kind() != "await_expression";
        access.is_write
            && !is_deferred
            && !matches!(access.call.names.first(), Some(&"tx" | &"trx"))
            && !is_inside_one(script, node)
    }));
    for call in script.calls(function).filter(|call| !is_inside_one(script, call.node)) {
        if let Some(called) = call
            .bare_name()
            .and_then(|name| script.declared(name))
            .filter(|called| is_function(*called) && !seen.contains(called))
        {
            collect_bare_writes(script, called, seen, writes);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::Fixture;

    fn severities(body: &str) -> Vec<Severity> {
        let change = Fixture::default()
            .with_settings("packs.route.transactional_tables = ['User', 'subscriptions']");
        let findings = change
            .writes("app/api/a/route.ts", &format!("export async function POST() {{ {body} }}"))
            .findings(RULE);
        findings.iter().map(|finding| finding.severity).collect()
    }

    #[test]
    fn a_bare_write_to_a_named_table_is_reported_and_more_loudly_beside_another() {
        assert_eq!(
            severities("if (a) await prisma.user.update(a); else await prisma.user.create(a);"),
            [Severity::Low]
        );
        assert_eq!(
            severities("await db.insert(logs).values(a); await db.update(subscriptions).set(b);"),
            [Severity::Medium]
        );
        assert_eq!(
            severities("await save(); } function save() { return pool.query('DELETE FROM users');"),
            [Severity::Low]
        );
    }

    #[test]
    fn transactions_reads_and_other_tables_are_not() {
        let bodies = [
            "await prisma.$transaction(async (t) => { await prisma.user.update(a); await save(t); }); } function save(db) { db.user.delete(a);",
            "const first = prisma.user.update(a); await prisma.$transaction([first, prisma.subscription.create(b)]);",
            "await db.batch([db.update(users).set(a), db.insert(logs).values(b)]);",
            "await pool.query('BEGIN'); await pool.query('UPDATE users SET a = 1');",
            "await prisma.user.findMany(); await prisma.post.create(a); await stripe.subscriptions.update(id);",
        ];
        for body in bodies {
            assert_eq!(severities(body), [], "{body}");
        }
    }
}
