//! What a change does to the data model, as far as the parsers can see.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use itertools::Itertools;
use reticent_domain::publish::markdown::code;
use reticent_domain::settings::ReviewSettings;
use reticent_syntax::SourceFile;

use crate::sql::migration::{Operation, operations};
use crate::sql::{Migrations, goes_up};
use crate::{Packs, prisma};

/// A sentence for each change. Prisma's are in the names of the database, so that a change which a
/// schema and its migration both make is said once.
pub fn schema_changes(sources: &[SourceFile], settings: &ReviewSettings) -> Result<Vec<String>> {
    let packs = Packs::new(settings)?;
    let of = |pack| {
        sources.iter().filter(|source| packs.covers(pack, source.path())).collect::<Vec<_>>()
    };
    let migrations = of(&Migrations).into_iter().filter(|source| goes_up(source.path()));
    let changes = migrations.flat_map(of_migration).chain(of_prisma(&of(&prisma::Schemas)));
    Ok(changes.unique().collect())
}

fn added_table(table: &str) -> String {
    format!("Adds the table {}.", code(table))
}

fn dropped_table(table: &str) -> String {
    format!("Drops the table {}.", code(table))
}

fn added_column(table: &str, column: &str) -> String {
    format!("Adds {} to {}.", code(column), code(table))
}

fn dropped_column(table: &str, column: &str) -> String {
    format!("Drops {} from {}.", code(column), code(table))
}

fn of_migration(source: &SourceFile) -> Vec<String> {
    let Some((before, after)) = operations(&source.base).zip(operations(&source.head)) else {
        return Vec::new();
    };
    let before: HashSet<_> = before.into_iter().collect();
    let created: HashSet<_> = after.iter().filter_map(Operation::created_table).collect();
    let sentence = |step: &Operation| {
        Some(match step {
            Operation::CreateTable { table, .. } => added_table(table),
            Operation::CreateView { table } => {
                format!("Adds or replaces the view {}.", code(table))
            }
            Operation::DropTable { table, .. } => dropped_table(table),
            Operation::RenameTable { table, to } => {
                format!("Renames the table {} to {}.", code(table), code(to))
            }
            Operation::AddColumn { table, .. } | Operation::CreateIndex { table, .. }
                if created.contains(table.as_str()) =>
            {
                return None;
            }
            Operation::AddColumn { table, column, .. } => added_column(table, column),
            Operation::DropColumn { table, column, .. } => dropped_column(table, column),
            Operation::RenameColumn { table, column, to } => {
                format!("Renames {} to {} in {}.", code(column), code(to), code(table))
            }
            Operation::CreateIndex { index: Some(index), table, .. } => {
                format!("Adds the index {} on {}.", code(index), code(table))
            }
            Operation::CreateIndex { table, .. } => format!("Adds an index on {}.", code(table)),
            Operation::DropIndex { index, .. } => format!("Drops the index {}.", code(index)),
        })
    };
    after.iter().filter(|step| !before.contains(*step)).filter_map(sentence).collect()
}

/// All changed files together, since a model can move between them.
fn of_prisma(sources: &[&SourceFile]) -> Vec<String> {
    let models = |text: fn(&SourceFile) -> &str| {
        let files = sources.iter().map(|source| prisma::File::parse(source.path(), text(source)));
        files.map_ok(|file| file.models).flatten_ok().collect::<Result<Vec<_>, _>>().ok()
    };
    let Some((before, after)) = models(|source| &source.base).zip(models(|source| &source.head))
    else {
        return Vec::new();
    };
    let names: HashSet<_> = before.iter().chain(&after).map(|model| &model.name).collect();
    let is_column =
        |field: &&prisma::Field| field.relation.is_empty() && !names.contains(&field.kind);
    let [old_tables, new_tables] = [&before, &after]
        .map(|models| HashMap::<_, _>::from_iter(models.iter().rev().map(|one| (&one.table, one))));
    let kind = |field: &prisma::Field| {
        code(&format!("{}{}", field.kind, if field.is_optional { "?" } else { "" }))
    };
    let gone = before.iter().filter(|old| !new_tables.contains_key(&old.table));
    let mut changes: Vec<_> = gone.map(|model| dropped_table(&model.table)).collect();
    for new in &after {
        let table = &new.table;
        let Some(old) = old_tables.get(table) else {
            changes.push(added_table(table));
            continue;
        };
        let [old_columns, new_columns] = [*old, new].map(|model| {
            HashMap::<_, _>::from_iter(model.fields.iter().map(|field| (&field.column, field)))
        });
        for field in new.fields.iter().filter(is_column) {
            match old_columns.get(&field.column) {
                None => changes.push(added_column(table, &field.column)),
                Some(was) if kind(was) != kind(field) => {
                    changes.push(format!(
                        "Changes {} in {} from {} to {}.",
                        code(&field.column),
                        code(table),
                        kind(was),
                        kind(field)
                    ));
                }
                Some(_) => {}
            }
        }
        let dropped = old
            .fields
            .iter()
            .filter(is_column)
            .filter(|field| !new_columns.contains_key(&field.column));
        changes.extend(dropped.map(|field| dropped_column(table, &field.column)));
        let new_keys =
            new.keys.iter().filter(|key| old.keys.iter().all(|was| was.fields != key.fields));
        changes.extend(new_keys.map(|key| {
            format!("Makes {} unique in {}.", code(&key.fields.join(", ")), code(table))
        }));
    }
    changes
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::Fixture;

    #[test]
    fn a_field_that_the_client_ignores_is_no_new_column() {
        let schema =
            |more: &str| format!("model User {{\n  id Int @id\n  old Int @ignore\n{more}}}\n");
        let change = Fixture::default()
            .beside("schema.prisma", &schema(""))
            .writes("schema.prisma", &schema("  age Int\n"));
        assert_eq!(
            schema_changes(&change.sources(), &ReviewSettings::default()).unwrap(),
            ["Adds `age` to `User`."]
        );
    }
}
