//! `prisma/unique-on-existing-data`

use itertools::Itertools;
use reticent_domain::diff::Side;
use reticent_domain::finding::Severity;

use super::Schema;
use super::file::{Field, File, Key, Model};
use crate::introduced::Fault;

pub const RULE: &str = "prisma/unique-on-existing-data";

fn fields<'a>(model: &'a Model, key: &Key) -> Option<Vec<&'a Field>> {
    key.fields.iter().map(|name| model.fields.iter().find(|field| field.name == *name)).collect()
}

pub fn faults<'a>(
    base: &Schema<'_>,
    head: &Schema<'a>,
    empty_tables: &[String],
) -> Vec<(&'a File, Side, Fault)> {
    let provider = head.provider();
    let fault = |model: &Model, key: &Key| {
        let (_, old) = base
            .models()
            .find(|(_, old)| old.table == model.table && !empty_tables.contains(&old.table))?;
        let columns = fields(model, key)
            .filter(|_| !key.is_primary && !key.is_partial && provider != "mongodb")?;
        // A new column is null or distinct in every row, unless its default is a constant.
        let (existing, added): (Vec<&Field>, Vec<&Field>) = columns
            .iter()
            .partition(|field| old.fields.iter().any(|was| was.column == field.column));
        let is_implied = |old_key: &Key| {
            let is_among_them =
                |was: &&Field| existing.iter().any(|field| field.column == was.column);
            !old_key.is_partial
                && fields(old, old_key).is_some_and(|fields| fields.iter().all(is_among_them))
        };
        if existing.is_empty()
            || !added.iter().all(|field| field.has_constant_default)
            || old.keys.iter().any(is_implied)
        {
            return None;
        }
        let names = key.fields.iter().map(|name| format!("`{name}`")).join(" and ");
        Some(Fault::new(RULE, Severity::Medium, key.range.clone(), "").saying(
            format!("Existing `{}` rows may break this unique constraint", model.name),
            format!(
                "Nothing has kept {names} unique so far, and the migration fails if two rows already agree. \
                 Look for duplicates before it is deployed: `{}`",
                duplicates_query(&model.table, &existing, provider)
            ),
        ))
    };
    head.models()
        .flat_map(|(file, model)| {
            model.keys.iter().filter_map(move |key| Some((file, Side::Head, fault(model, key)?)))
        })
        .collect()
}

fn duplicates_query(table: &str, fields: &[&Field], provider: &str) -> String {
    // MySQL's quotes would end the code span, and it takes even a reserved word after a dot.
    let is_mysql = provider == "mysql";
    let column = |field: &&Field| {
        if is_mysql { format!("t.{}", field.column) } else { format!("\"{}\"", field.column) }
    };
    let table = if is_mysql { format!("{table} t") } else { format!("\"{table}\"") };
    let columns = fields.iter().map(column).join(", ");
    // Nulls never collide.
    let filled = fields
        .iter()
        .filter(|field| field.is_optional)
        .map(|field| format!("{} IS NOT NULL", column(field)))
        .join(" AND ");
    let filter = if filled.is_empty() { String::new() } else { format!(" WHERE {filled}") };
    format!(
        "SELECT {columns}, count(*) FROM {table}{filter} GROUP BY {columns} HAVING count(*) > 1;"
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::Fixture;

    const USER: &str = "model User {\n  id Int @id\n  team Int\n  email String? @map(\"mail\")\n  slug String @unique\n  @@map(\"users\")\n}\n";

    fn edit(from: &str, to: &str) -> Fixture {
        Fixture::default()
            .beside("schema.prisma", USER)
            .writes("schema.prisma", &USER.replace(from, to))
    }

    #[test]
    fn the_finding_carries_the_query_for_duplicates() {
        let message = edit("}", "  @@unique(fields: [team, email(sort: Desc)], name: \"x\")\n}")
            .findings(RULE)
            .remove(0)
            .message;
        let query = r#"`SELECT "team", "mail", count(*) FROM "users" WHERE "mail" IS NOT NULL GROUP BY "team", "mail" HAVING count(*) > 1;`"#;
        assert!(message.ends_with(query), "{message}");
        assert_eq!(edit("team Int", "team Int @unique").lines(RULE), [3]);
        assert_eq!(
            edit("}", "  kind Int @default(1)\n  @@unique([team, kind])\n}").lines(RULE),
            [8]
        );
    }

    #[test]
    fn a_constraint_that_existing_rows_cannot_break_is_not_reported() {
        let additions = [
            "code String? @unique\n}",
            "code String @unique @default(cuid())\n}",
            "code String?\n@@unique([team, code])\n}",
            "@@unique([team, slug])\n}",
            "@@unique([id, team])\n}",
            "}\nmodel Team {\nname String @unique\n}",
        ];
        for addition in additions {
            assert_eq!(edit("}", addition).lines(RULE), [0; 0], "{addition}");
        }
        let made_anew = edit("team Int", "team Int @unique")
            .writes("migrations/1.sql", "CREATE TABLE users (team int UNIQUE);");
        assert_eq!(made_anew.lines(RULE), [0; 0]);
        assert_eq!(edit("slug String", "handle String @map(\"slug\")").lines(RULE), [0; 0]);
    }
}
