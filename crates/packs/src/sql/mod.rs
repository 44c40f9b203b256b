//! The pack for PostgreSQL migrations.

mod depth;
mod drops;
mod folder;
mod index;
pub(crate) mod migration;
mod query;
mod rerun;
mod uses;

use std::collections::BTreeMap;

use anyhow::Result;
use folder::Folder;
pub use folder::goes_up;
use migration::Statement;
pub use query::queries_in;
use reticent_domain::account::{SkipKind, Skipped};
use reticent_domain::glob::Pattern;
use reticent_domain::settings::PackSettings;
use reticent_syntax::SourceFile;

use crate::introduced::{self, Sides};
use crate::{Checked, Context, Pack};

/// A changed migration, with the statements on its way up.
struct Changed<'a> {
    source: &'a SourceFile,
    base: Vec<Statement>,
    head: Vec<Statement>,
}

pub struct Migrations;

impl Pack for Migrations {
    fn name(&self) -> &'static str {
        "sql"
    }

    fn rules(&self) -> &'static [&'static str] {
        &[index::RULE, rerun::RULE, drops::RULE]
    }

    fn usual_paths(&self) -> &'static [&'static str] {
        &[
            "**/{migrations,migration,migrate,*-migrations,*_migrations,*.migrations}/**/*.sql",
            "**/drizzle/*.sql",
            "migration.sql",
            "up.sql",
            "*.up.sql",
        ]
    }

    fn chosen_paths<'a>(&self, settings: &'a PackSettings) -> Option<&'a [Pattern]> {
        settings.sql.paths.as_deref()
    }

    fn parses(&self, path: &str) -> bool {
        path.ends_with(".sql")
    }

    fn check(
        &self,
        sources: &[&SourceFile],
        context: Context<'_>,
        checked: &mut Checked,
    ) -> Result<()> {
        let mut folders: BTreeMap<&str, Vec<&SourceFile>> = BTreeMap::new();
        for source in sources {
            if folder::is_for_postgres(source.path()) {
                folders.entry(folder::root_of(source.path())).or_default().push(source);
            } else {
                checked.skipped.push(not_ours(source));
            }
        }
        let mut drops = drops::UseSearch::new(context);
        for (root, mut sources) in folders {
            sources.sort_by_cached_key(|source| folder::order(source.path()));
            let folder = Folder::read(root, &sources, context)?;
            if folder.is_foreign {
                checked.skipped.extend(sources.into_iter().map(not_ours));
                continue;
            }
            let mut changed = Vec::new();
            for source in sources {
                // What a file that did not parse did before is unknown, so nothing in it is known to be new.
                match migration::parse(&source.head)
                    .and_then(|head| Ok((migration::parse(&source.base)?, head)))
                {
                    Ok((base, head)) => changed.push(Changed { source, base, head }),
                    Err(error) => checked.skipped.push(error.skip(source.path())),
                }
            }
            let tables = index::Tables::new(&changed, &folder);
            let habits = rerun::Habits::new(&folder, context.settings);
            let mut sides = Vec::new();
            for file in &changed {
                let faults = |statements: &[Statement], text: &str| {
                    let mut faults = index::faults(statements, &tables, context.settings);
                    faults.extend(rerun::faults(statements, text, &habits));
                    faults
                };
                let (base, mut head) =
                    (faults(&file.base, &file.source.base), faults(&file.head, &file.source.head));
                head.extend(drops.faults(file, &changed, checked)?);
                sides.push(Sides { source: file.source, base, head });
            }
            introduced::report(sides, checked);
        }
        Ok(())
    }
}

fn not_ours(source: &SourceFile) -> Skipped {
    Skipped::because(
        source.path(),
        SkipKind::NoReader,
        "the sql pack reads PostgreSQL's migrations, on their way up",
    )
}

/// The tables that a migration creates.
pub fn tables_created_in(source: &SourceFile) -> Vec<String> {
    let steps = migration::operations(&source.head).unwrap_or_default();
    steps.iter().filter_map(|step| step.created_table().map(str::to_owned)).collect()
}
