//! `sql/drops-referenced-column`

use std::collections::HashSet;
use std::time::Instant;

use anyhow::Result;
use itertools::Itertools;
use reticent_domain::finding::Severity;

use super::Changed;
use super::migration::{Operation, steps_of};
use super::query::words;
use super::uses::Uses;
use crate::introduced::Fault;
use crate::{Checked, Context, OUT_OF_TIME};

pub const RULE: &str = "sql/drops-referenced-column";
/// In one change.
const MAX_SEARCHES: usize = 200;

/// A table, or one of its columns.
type Name<'a> = (&'a str, Option<&'a str>);

fn removes(step: &Operation) -> Option<Name<'_>> {
    match step {
        Operation::DropTable { table, .. } | Operation::RenameTable { table, .. } => {
            Some((table, None))
        }
        Operation::DropColumn { table, column, .. }
        | Operation::RenameColumn { table, column, .. } => Some((table, Some(column))),
        _ => None,
    }
}

fn provides(step: &Operation, (wanted_table, wanted_column): Name<'_>) -> bool {
    match step {
        // A table that is made anew may have any columns.
        Operation::CreateTable { table, .. }
        | Operation::CreateView { table }
        | Operation::RenameTable { to: table, .. } => table == wanted_table,
        Operation::AddColumn { table, column, .. }
        | Operation::RenameColumn { table, to: column, .. } => {
            (table.as_str(), Some(column.as_str())) == (wanted_table, wanted_column)
        }
        _ => false,
    }
}

/// Code that names a table without its schema means the one in `public`.
fn is_in_another_schema(statement: &str, table: &str) -> bool {
    words(statement).iter().tuple_windows().any(|(schema, dot, name)| {
        dot == "." && name.trim_matches('"') == table && schema.trim_matches('"') != "public"
    })
}

/// Looks for the uses of what one change removes. Each look is a search of the repository.
pub struct UseSearch<'a> {
    context: Context<'a>,
    uses: Uses,
    removals: usize,
}

impl<'a> UseSearch<'a> {
    pub fn new(context: Context<'a>) -> Self {
        Self { context, uses: Uses::default(), removals: 0 }
    }

    /// Of the new steps of `file`. `all` are the changed migrations of its folder.
    pub fn faults(
        &mut self,
        file: &Changed<'_>,
        all: &[Changed<'_>],
        checked: &mut Checked,
    ) -> Result<Vec<Fault>> {
        let mut faults = Vec::new();
        if !self.context.settings.is_enabled(RULE) {
            return Ok(faults);
        }
        let old: HashSet<_> = steps_of(&file.base).collect();
        for statement in &file.head {
            let mut sentences = Vec::new();
            let mut names = Vec::new();
            for step in statement.steps.iter().filter(|step| !old.contains(step)) {
                let Some((table, column)) = removes(step) else { continue };
                self.removals += 1;
                if self.removals > MAX_SEARCHES {
                    checked.cut_short(file.source, format!("only the first {MAX_SEARCHES} drops and renames were looked for in the code"));
                } else if Instant::now() > self.context.deadline {
                    checked.cut_short(file.source, OUT_OF_TIME);
                } else if is_lasting(step, (table, column), all)
                    && !is_in_another_schema(&file.source.head[statement.range.clone()], table)
                    && let Some(evidence) = self.uses.find(table, column, self.context)?
                {
                    let name =
                        column.map_or(format!("`{table}`"), |column| format!("`{table}.{column}`"));
                    sentences.push(format!("{name} is gone after this migration, but {evidence}."));
                    names.push(name);
                }
                if self.context.is_search_cut.take() && names.is_empty() {
                    checked.cut_short(
                        file.source,
                        format!("too many files name `{table}` to search them all for its uses"),
                    );
                }
            }
            if let Some(first) = names.first() {
                faults
                    .push(Fault::new(RULE, Severity::High, statement.range.clone(), first).saying(
                    format!("Code still uses {}", names.join(" and ")),
                    format!(
                        "{} Those queries fail once it has run. Remove the uses first, and drop or \
                         rename in a later release.",
                        sentences.join(" ")
                    ),
                ));
            }
        }
        Ok(faults)
    }
}

/// The name does not come back later in the change, and is not of a table that the change made.
fn is_lasting(removal: &Operation, name: Name<'_>, all: &[Changed<'_>]) -> bool {
    let steps = || all.iter().flat_map(|file| steps_of(&file.head));
    let mut later = steps().skip_while(|step| !std::ptr::eq(*step, removal)).skip(1);
    !later.any(|step| provides(step, name))
        && steps().all(|step| step.created_table() != Some(name.0))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::Fixture;

    const DROP: &str = "ALTER TABLE users DROP COLUMN nick_name;";
    const SCHEMA: &str =
        "model User {\n  id Int @id\n  nick String @map(\"nick_name\")\n  @@map(\"users\")\n}\n";

    fn message(change: Fixture, migration: &str) -> Option<String> {
        change
            .writes("db/migrations/2.sql", migration)
            .findings(RULE)
            .pop()
            .map(|finding| finding.message)
    }

    fn beside(path: &str, code: &str) -> Fixture {
        Fixture::default().beside(path, code)
    }

    #[test]
    fn a_use_in_raw_sql_is_cited_in_any_language() {
        let uses = [
            (
                "a.ts",
                "\ndb.query(`SELECT u.nick_name FROM ${x} o JOIN public.users u ON u.id = ${id}`)",
            ),
            ("a.py", "\nrun(f\"\"\"UPDATE users SET nick_name = %s WHERE id = {id}\"\"\")"),
            (
                "a.go",
                "package a\nvar q = \"SELECT id, \\\"nick_name\\\" FROM users\\nWHERE id = $1\"",
            ),
            ("a.rs", "\nconst Q: &str = r#\"insert into users (id, NICK_NAME) values ($1, $2)\"#;"),
            ("A.java", "class A {\n String q = \"SELECT nick_name FROM users WHERE id = ?\"; }"),
            ("A.cs", "class A {\n string q = @\"SELECT nick_name FROM users WHERE id = @id\"; }"),
            ("queries/user.sql", "SELECT 1 FROM teams;\nSELECT nick_name FROM users;"),
        ];
        for (path, code) in uses {
            let message = message(beside(path, code), DROP).unwrap_or_default();
            assert!(message.contains(&format!("`{path}:2`")), "{path}: {message}");
        }
    }

    #[test]
    fn the_limit_on_searches_counts_the_new_drops_of_all_folders() {
        let drops = String::from_iter((0..MAX_SEARCHES).map(|n| format!("DROP TABLE t{n};\n")));
        let code = || beside("a.ts", "q('SELECT nick_name FROM users')");
        let appended = code().beside("db/migrations/2.sql", &drops);
        assert!(message(appended, &format!("{drops}{DROP}")).is_some());

        let two = code().writes("a/migrations/1.sql", &drops).writes("b/migrations/1.sql", DROP);
        let checked = two.check();
        assert_eq!((checked.findings.len(), checked.skipped.len()), (0, 1));
    }

    #[test]
    fn a_namesake_is_no_use() {
        let namesakes = [
            ("a.ts", "const nick_name = users[0].nick_name; // SELECT nick_name FROM users"),
            ("a.ts", "q('SELECT nick_name FROM teams'); q('SELECT id FROM users')"),
            ("a.ts", "q('SELECT t.nick_name FROM teams t JOIN users u ON true')"),
            ("a.ts", "q('SELECT nick_name FROM teams, users')"),
            (
                "a.ts",
                "q(\"SELECT name AS nick_name FROM users WHERE a = 'nick_name' ORDER BY nick_name\")",
            ),
            ("a.ts", "q(`SELECT id FROM users WHERE name = ${nick_name} OR name = :nick_name`)"),
            ("a.ts", "q('WITH users AS (SELECT 1) SELECT users.nick_name FROM users')"),
            ("a.ts", "function viaClickhouse() { q('SELECT nick_name FROM users') }"),
            ("a.ts", "alert('Select the nick_name that you want from users of this list')"),
            ("a.ts", "import 'clickhouse'; function seed() { q('SELECT nick_name FROM users') }"),
            ("a.test.ts", "q('SELECT nick_name FROM users')"),
            ("db/migrations/1.sql", "UPDATE users SET nick_name = '';"),
        ];
        for (path, code) in namesakes {
            assert_eq!(message(beside(path, code), DROP), None, "{code}");
        }
    }

    #[test]
    fn renames_and_tables_count_unless_the_name_comes_back() {
        let code = || beside("a.ts", "q('SELECT nick_name FROM users')");
        for migration in [
            "ALTER TABLE users RENAME nick_name TO handle;",
            "DROP TABLE users;",
            "ALTER TABLE users RENAME TO people;",
        ] {
            assert!(message(code(), migration).is_some(), "{migration}");
        }
        for migration in [
            "DROP TABLE legacy.users;",
            "CREATE TEMP TABLE users (a int);\nDROP TABLE users;",
            "ALTER TABLE users DROP nick_name, ADD nick_name text;",
            "ALTER TABLE users RENAME TO people;\nCREATE VIEW users AS TABLE people;",
        ] {
            assert_eq!(message(code(), migration), None, "{migration}");
        }
    }

    #[test]
    fn a_prisma_schema_that_keeps_the_field_is_a_use() {
        assert!(
            message(beside("schema.prisma", SCHEMA), DROP).unwrap().contains("`schema.prisma:3`")
        );
        assert_eq!(
            message(beside("schema.prisma", &SCHEMA.replace("name\")", "name\") @ignore")), DROP),
            None
        );
    }

    #[test]
    fn a_prisma_call_that_names_a_removed_field_is_a_use() {
        let after = |code| {
            beside("schema.prisma", SCHEMA)
                .writes("schema.prisma", "model User {\n  id Int @id\n  @@map(\"users\")\n}\n")
                .beside("a.ts", code)
        };
        assert!(
            message(after("prisma.user.findMany({\n  where: { OR: [{ nick }] } })"), DROP)
                .unwrap()
                .contains("`a.ts:2`")
        );
        assert_eq!(
            message(
                after(
                    "prisma.user.findMany({ where: { id: nick, team: { nick: 1 } } }); prisma.team.create({ data: { nick } })"
                ),
                DROP
            ),
            None
        );
    }
}
