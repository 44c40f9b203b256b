//! What a pack is, and which files each one reads.

use std::collections::BTreeMap;

use anyhow::Result;
use reticent_domain::glob::{Pattern, Patterns};
use reticent_domain::settings::{PackSettings, ReviewSettings};
use reticent_domain::text::split_path;
use reticent_syntax::SourceFile;

use crate::{Checked, Context, contains_any, job, prisma, route, sql};

pub const PACKS: [&dyn Pack; 4] =
    [&sql::Migrations, &prisma::Schemas, &route::Routes, &job::BackgroundJobs];

/// Rules for one kind of file.
pub trait Pack: Sync {
    /// What its rules' ids start with.
    fn name(&self) -> &'static str;

    fn rules(&self) -> &'static [&'static str];

    fn usual_paths(&self) -> &'static [&'static str];

    /// Those that the settings put in place of the usual ones.
    fn chosen_paths<'a>(&self, settings: &'a PackSettings) -> Option<&'a [Pattern]>;

    /// Whether it has a parser for the file. The path is in lower case, here and in `is_a_test`.
    fn parses(&self, path: &str) -> bool;

    fn is_a_test(&self, path: &str) -> bool {
        is_test(path)
    }

    /// The rules that need a model's judgement on this file, as the settings do not decide them.
    fn open_rules(&self, _path: &str, _settings: &PackSettings) -> Vec<&'static str> {
        Vec::new()
    }

    fn check(
        &self,
        sources: &[&SourceFile],
        context: Context<'_>,
        checked: &mut Checked,
    ) -> Result<()>;
}

/// Of all the packs.
pub fn rules() -> impl Iterator<Item = &'static str> {
    PACKS.into_iter().flat_map(|pack| pack.rules()).copied()
}

/// By each pack's name, its paths, and whether the settings chose them.
pub struct Packs(BTreeMap<&'static str, (Patterns, bool)>);

impl Packs {
    pub fn new(settings: &ReviewSettings) -> Result<Self> {
        let paths = |pack: &dyn Pack| {
            let usual = pack
                .usual_paths()
                .iter()
                .map(|&glob| glob.to_owned().try_into().expect("a valid built-in pattern"));
            let chosen = pack.chosen_paths(&settings.packs);
            let patterns = Patterns::new(&chosen.map_or_else(|| usual.collect(), <[_]>::to_vec))?;
            Ok((pack.name(), (patterns, chosen.is_some())))
        };
        PACKS.into_iter().map(paths).collect::<Result<_>>().map(Self)
    }

    pub fn covers(&self, pack: &dyn Pack, path: &str) -> bool {
        let ((patterns, are_chosen), lower) = (&self.0[pack.name()], path.to_lowercase());
        pack.parses(&lower) && patterns.matches(path) && (*are_chosen || !pack.is_a_test(&lower))
    }

    pub fn any_covers(&self, path: &str) -> bool {
        PACKS.iter().any(|&pack| self.covers(pack, path))
    }
}

/// Tests and their fixtures break rules on purpose.
pub(crate) fn is_test(path: &str) -> bool {
    let directories = ["test", "tests", "__tests__", "__mocks__", "fixtures", "testdata", "e2e"];
    split_path(path).0.split('/').any(|directory| directories.contains(&directory))
        || has_test_name(path)
}

pub(crate) fn has_test_name(path: &str) -> bool {
    let name = split_path(path).1;
    contains_any(name, &[".test.", ".spec.", "_test."])
        || (name.starts_with("test_") && name.ends_with(".py"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_paths_fit_real_layouts() {
        let packs = Packs::new(&ReviewSettings::default()).unwrap();
        let cases: [(&str, &[&str]); 10] = [
            ("db/migrations/001.SQL", &["sql"]),
            ("packages/shared/prisma/migrations/2024_x/migration.sql", &["sql"]),
            ("src/main/resources/db/migration/V1__x.sql", &["sql"]),
            ("apps/web/prisma/schema/user.prisma", &["prisma"]),
            ("apps/web/src/app/(shop)/api/test/[id]/route.ts", &["route"]),
            ("apps/web/app/(ee)/api/cron/payouts/route.ts", &["route", "job"]),
            ("app/jobs/send.ts", &["job"]),
            ("app/jobs/send.test.ts", &[]),
            ("app/jobs/page.tsx", &[]),
            ("tests/fixtures/migrations/001.sql", &[]),
        ];
        for (path, expected) in cases {
            assert_eq!(
                Vec::from_iter(
                    PACKS.into_iter().filter(|&pack| packs.covers(pack, path)).map(Pack::name)
                ),
                expected,
                "{path}"
            );
        }
    }
}
