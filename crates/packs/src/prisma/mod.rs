//! The pack for Prisma schemas, which may be split over many files.

mod file;
mod relation;
mod unique;

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use file::Model;
pub use file::{Field, File};
use itertools::Itertools;
use reticent_domain::diff::Side;
use reticent_domain::glob::Pattern;
use reticent_domain::settings::PackSettings;
use reticent_domain::text::{ancestors, split_path};
use reticent_syntax::SourceFile;

use crate::{Checked, Context, Pack, introduced, sql};

/// The files that Prisma reads together, on one side of the change.
struct Schema<'a>(Vec<&'a File>);

impl<'a> Schema<'a> {
    fn models(&self) -> impl Iterator<Item = (&'a File, &'a Model)> {
        self.0.iter().flat_map(|file| file.models.iter().map(move |model| (*file, model)))
    }

    /// `None` also when the name is declared twice.
    fn model(&self, name: &str) -> Option<(&'a File, &'a Model)> {
        self.models().filter(|(_, model)| model.name == name).exactly_one().ok()
    }

    fn provider(&self) -> &'a str {
        self.0.iter().find_map(|file| file.provider.as_deref()).unwrap_or("postgresql")
    }
}

pub struct Schemas;

impl Pack for Schemas {
    fn name(&self) -> &'static str {
        "prisma"
    }

    fn rules(&self) -> &'static [&'static str] {
        &[relation::RULE, unique::RULE]
    }

    fn usual_paths(&self) -> &'static [&'static str] {
        &["*.prisma"]
    }

    fn chosen_paths<'a>(&self, settings: &'a PackSettings) -> Option<&'a [Pattern]> {
        settings.prisma.paths.as_deref()
    }

    fn parses(&self, path: &str) -> bool {
        path.ends_with(".prisma")
    }

    fn check(
        &self,
        sources: &[&SourceFile],
        context: Context<'_>,
        checked: &mut Checked,
    ) -> Result<()> {
        let migrations = context
            .changed
            .iter()
            .filter(|source| context.packs.covers(&sql::Migrations, source.path()));
        // `empty_tables` are created by migrations that the change adds or edits.
        let empty_tables = Vec::from_iter(migrations.flat_map(sql::tables_created_in));
        let mut paths = context.tree.containing(&["{"], &[".prisma"])?;
        paths.retain(|path| sources.iter().all(|source| source.path() != path));
        let unchanged = context.tree.texts(Side::Head, paths)?;
        let unchanged: Vec<_> =
            unchanged.iter().filter_map(|(path, text)| File::parse(path, text).ok()).collect();
        let (mut base, mut head) = (Vec::new(), Vec::new());
        for source in sources {
            let path = source.path();
            match File::parse(path, &source.head)
                .and_then(|after| Ok((File::parse(path, &source.base)?, after)))
            {
                Ok((before, after)) => {
                    base.push(before);
                    head.push(after);
                }
                Err(error) => checked.skipped.push(error.skip(path)),
            }
        }

        let data_sources = head
            .iter()
            .chain(&unchanged)
            .filter(|file| file.provider.is_some())
            .counts_by(|file| ancestors(&file.path).last().unwrap_or_default());
        let by_path: HashMap<_, _> =
            sources.iter().map(|source| (source.path(), *source)).collect();
        let source = |file: &File| by_path.get(file.path.as_str()).copied();
        let homes: BTreeSet<_> = head.iter().map(|file| home(&file.path, &data_sources)).collect();
        for this_home in homes {
            let is_at_home = |file: &&File| home(&file.path, &data_sources) == this_home;
            let [base, head] = [&base, &head].map(|changed| {
                Schema(changed.iter().chain(&unchanged).filter(is_at_home).collect())
            });
            let faults = relation::faults(&base, &head, |file| source(file).is_some());
            let faults = faults
                .into_iter()
                .chain(unique::faults(&base, &head, &empty_tables))
                .filter_map(|(file, side, fault)| Some((source(file)?, side, fault)));
            introduced::add(faults, checked);
        }
        Ok(())
    }
}

/// Names the schema that a file is part of: the nearest folder above it that has a data source.
/// Where a folder has several, as for several databases, each file stands alone.
fn home<'a>(path: &'a str, data_sources: &HashMap<&str, usize>) -> &'a str {
    match ancestors(path).filter_map(|folder| Some((folder, data_sources.get(folder)?))).last() {
        Some((folder, 1)) => folder,
        Some(_) => path,
        None => split_path(path).0,
    }
}
