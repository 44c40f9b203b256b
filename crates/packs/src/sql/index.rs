//! `sql/index-not-concurrent`

use std::collections::{HashMap, HashSet};

use reticent_domain::finding::Severity;
use reticent_domain::settings::ReviewSettings;

use super::Changed;
use super::folder::Folder;
use super::migration::{Guard, Locking, Operation, Statement, steps_of};
use crate::introduced::Fault;

pub const RULE: &str = "sql/index-not-concurrent";
const ADVICE: &str = "It cannot run inside a transaction, so give it a migration of its own with \
    the transaction switched off.";
/// A folder with fewer may not be where the schema is kept.
const MIN_INDEXES_ON_RECORD: usize = 10;

/// What is known of the tables that indexes are on.
pub struct Tables<'a> {
    /// Created or dropped by this change, so that nobody waits for them.
    idle: HashSet<&'a str>,
    changed_indexes: HashMap<&'a str, &'a str>,
    folder: &'a Folder,
}

impl<'a> Tables<'a> {
    pub fn new(changed: &'a [Changed<'_>], folder: &'a Folder) -> Self {
        let (mut idle, mut changed_indexes) = (HashSet::new(), HashMap::new());
        for step in changed.iter().flat_map(|file| steps_of(&file.head)) {
            idle.extend(match step {
                Operation::CreateTable { table, .. } | Operation::DropTable { table, .. } => {
                    Some(table.as_str())
                }
                Operation::RenameTable { table, to } if idle.contains(table.as_str()) => {
                    Some(to.as_str())
                }
                _ => None,
            });
            if let Operation::CreateIndex { index: Some(index), table, .. } = step {
                changed_indexes.insert(index.as_str(), table.as_str());
            }
        }
        Self { idle, changed_indexes, folder }
    }

    /// A partitioned table cannot be indexed concurrently, and nobody writes to a materialised view.
    fn can_avoid_blocking(&self, name: &str) -> bool {
        let is_plain = |step: &Operation| match step {
            Operation::CreateTable { table, is_plain, .. } if table == name => Some(*is_plain),
            _ => None,
        };
        !self.idle.contains(name)
            && self.folder.history().iter().rev().find_map(is_plain) != Some(false)
    }

    /// Whether the earlier migrations leave this index in place. `None` when they are too few to say.
    fn has_index(&self, name: &str) -> Option<bool> {
        let history = self.folder.history();
        let last = history.iter().rev().find_map(|step| match step {
            Operation::CreateIndex { index: Some(index), .. } if index == name => Some(true),
            Operation::DropIndex { index, .. } if index == name => Some(false),
            _ => None,
        });
        let indexes =
            history.iter().filter(|step| matches!(step, Operation::CreateIndex { .. })).count();
        last.or((indexes >= MIN_INDEXES_ON_RECORD).then_some(false))
    }

    fn table_of(&self, name: &str) -> Option<&str> {
        let in_history = || {
            self.folder.history().iter().rev().find_map(|step| match step {
                Operation::CreateIndex { index: Some(index), table, .. } if index == name => {
                    Some(table.as_str())
                }
                _ => None,
            })
        };
        self.changed_indexes.get(name).copied().or_else(in_history)
    }
}

pub fn faults(
    statements: &[Statement],
    tables: &Tables<'_>,
    settings: &ReviewSettings,
) -> Vec<Fault> {
    let severity = |table: Option<&str>| {
        let is_named = |large: &String| {
            table.is_some_and(|table| {
                large.rsplit('.').next().is_some_and(|large| large.eq_ignore_ascii_case(table))
            })
        };
        if settings.large_tables.iter().any(is_named) { Severity::High } else { Severity::Medium }
    };
    // Dropping a column takes the same lock as dropping an index, and cannot do without it.
    let loses_a_column = |name: &str| {
        steps_of(statements)
            .any(|step| matches!(step, Operation::DropColumn { table, .. } if table == name))
    };
    let is_dropped_here = |name: &str| {
        steps_of(statements)
            .any(|step| matches!(step, Operation::DropIndex { index, .. } if index == name))
    };
    let fault = |statement: &Statement, step: &Operation| match step {
        // These two do nothing.
        Operation::CreateIndex {
            index: Some(index),
            lock: Locking::Blocking,
            guard: Guard::Present,
            ..
        } if !is_dropped_here(index) && tables.has_index(index) == Some(true) => None,
        Operation::DropIndex { index, lock: Locking::Blocking, guard: Guard::Present }
            if tables.has_index(index) == Some(false) =>
        {
            None
        }

        Operation::CreateIndex { table, lock: Locking::Blocking, .. }
            if tables.can_avoid_blocking(table) =>
        {
            Some(Fault::new(RULE, severity(Some(table)), statement.range.clone(), table).saying(
                format!("Building this index blocks writes to `{table}`"),
                format!(
                    "Every insert, update and delete on `{table}` waits until the index is built. \
                     Build it with `CONCURRENTLY`. {ADVICE}"
                ),
            ))
        }
        Operation::DropIndex { index, lock: Locking::Blocking, .. } => {
            let table = tables.table_of(index);
            let name = table.map_or("its table".into(), |table| format!("`{table}`"));
            table
                .is_none_or(|table| tables.can_avoid_blocking(table) && !loses_a_column(table))
                .then(|| {
                    Fault::new(RULE, severity(table), statement.range.clone(), index).saying(
                    format!("Dropping this index locks {name}"),
                    format!(
                        "The drop waits for every running query on {name}, and all later reads and \
                         writes queue behind it. Drop it with `CONCURRENTLY`. {ADVICE}"
                    ),
                )
                })
        }
        _ => None,
    };
    statements
        .iter()
        .filter_map(|statement| statement.steps.iter().find_map(|step| fault(statement, step)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::Fixture;

    const INDEX: &str = "CREATE INDEX a ON orders (a);\n";

    fn shop() -> Fixture {
        let start = "CREATE TABLE orders (a int);\nCREATE INDEX old ON orders (a);\n\
            CREATE TABLE events (a int) PARTITION BY RANGE (a);\n\
            CREATE MATERIALIZED VIEW totals AS TABLE orders;";
        Fixture::default().beside("db/migrations/1.sql", start)
    }

    fn lines(migration: &str) -> Vec<u32> {
        shop().writes("db/migrations/2.sql", migration).lines(RULE)
    }

    #[test]
    fn building_or_dropping_an_index_on_an_existing_table_is_reported() {
        assert_eq!(
            lines(
                "-- Why\ncreate unique index\n  on public.ORDERS (a);\nDROP INDEX IF EXISTS old;\n"
            ),
            [2, 4]
        );
    }

    #[test]
    fn a_large_table_is_more_severe_also_when_only_its_index_is_named() {
        let change = shop().writes("db/migrations/2.sql", "DROP INDEX old;\nDROP INDEX unknown;\n");
        let findings = change.with_settings("large_tables = ['public.Orders']").findings(RULE);
        assert_eq!(
            Vec::from_iter(findings.iter().map(|finding| finding.severity)),
            [Severity::High, Severity::Medium]
        );
        assert!(findings[0].message.contains("a migration of its own"));
    }

    #[test]
    fn an_index_that_blocks_nobody_or_has_no_other_way_is_not() {
        let harmless = [
            "CREATE INDEX CONCURRENTLY a ON orders (a);\nDROP INDEX CONCURRENTLY old;",
            "CREATE TABLE \"New\" (a int);\nCREATE INDEX a ON \"New\" (a);\nDROP INDEX a;",
            "CREATE TABLE draft (a int);\nALTER TABLE draft RENAME TO carts;\nCREATE INDEX a ON carts (a);",
            "DO $x$ BEGIN CREATE TABLE IF NOT EXISTS app.carts (a int); END $x$;\nCREATE INDEX a ON app.carts (a);",
            "DROP INDEX old;\nDROP TABLE orders;",
            "DROP INDEX old;\nALTER TABLE orders DROP COLUMN a;",
            "CREATE INDEX IF NOT EXISTS old ON orders (a);",
            "CREATE INDEX a ON totals (a);",
            "CREATE INDEX a ON events (a);\nCREATE INDEX b ON ONLY orders (a);",
            "-- CREATE INDEX a ON orders (a);\nSELECT 'CREATE INDEX a ON orders (a)';",
            "-- +goose Up\nSELECT 1;\n-- +goose Down\nDROP INDEX old;",
        ];
        for migration in harmless {
            assert_eq!(lines(migration), [0; 0], "{migration}");
        }
        let in_two_files = shop()
            .writes("db/migrations/9.sql", "CREATE TABLE carts (a int);")
            .writes("db/migrations/10.sql", "CREATE INDEX a ON carts (a);");
        assert_eq!(in_two_files.lines(RULE), [0; 0]);
    }

    #[test]
    fn dropping_an_index_that_a_long_history_never_made_does_nothing() {
        let history: String =
            (0..10).map(|n| format!("CREATE INDEX i{n} ON orders (a);")).collect();
        let migration = "DROP INDEX IF EXISTS stray;\nDROP INDEX IF EXISTS i3;";
        assert_eq!(
            shop()
                .beside("db/migrations/2.sql", &history)
                .writes("db/migrations/3.sql", migration)
                .lines(RULE),
            [2]
        );
    }

    #[test]
    fn only_what_an_edit_adds_is_reported() {
        let edited = "create index if not exists a on orders (a);\nCREATE INDEX b ON users (b);\n";
        assert_eq!(
            shop()
                .beside("db/migrations/2.sql", INDEX)
                .writes("db/migrations/2.sql", edited)
                .lines(RULE),
            [2]
        );
    }

    #[test]
    fn other_databases_and_down_migrations_are_left_alone() {
        for path in [
            "db/mysql/migrations/2.sql",
            "db/migrations/2.sqlite.sql",
            "migrations/2/down.sql",
            "migrations/2_a.down.sql",
            "db/migration/U2__a.sql",
        ] {
            assert_eq!(Fixture::default().writes(path, INDEX).lines(RULE), [0; 0], "{path}");
        }
        let signs = [
            ("prisma/migrations/migration_lock.toml", "provider = \"mysql\""),
            ("prisma/migrations/meta/_journal.json", "{\"dialect\": \"sqlite\"}"),
            ("prisma/schema.prisma", "datasource db {\n provider = \"sqlite\"\n}"),
            ("prisma/migrations/1/migration.sql", "CREATE TABLE `orders` (a int);"),
        ];
        for (path, text) in signs {
            assert_eq!(
                Fixture::default()
                    .beside(path, text)
                    .writes("prisma/migrations/2/migration.sql", INDEX)
                    .lines(RULE),
                [0; 0],
                "{path}"
            );
        }
        assert_eq!(
            Fixture::default()
                .writes(
                    "migrations/2_mysql_scale_down.sql",
                    &format!("-- Down migration had `tinyint`\n{INDEX}")
                )
                .lines(RULE),
            [2]
        );
    }
}
