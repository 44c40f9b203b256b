//! The packs, their rules, and the files that each reads.

use anyhow::Result;
use reticent_domain::glob::{Pattern, Patterns};
use reticent_domain::settings::Settings;
use reticent_domain::text::split_path;

pub const RULES: &[&str] = &[
    "sql/index-not-concurrent",
    "sql/missing-if-not-exists",
    "sql/drops-referenced-column",
    "prisma/missing-inverse-relation",
    "prisma/unique-on-existing-data",
    "route/unvalidated-body",
    "route/missing-auth",
    "route/admin-auth-first",
    "route/write-outside-transaction",
    "job/missing-idempotency-key",
    "job/missing-retry-budget",
    "job/call-without-timeout",
];

const SQL_PATHS: &[&str] = &[
    "**/{migrations,migration,migrate,*-migrations,*_migrations,*.migrations}/**/*.sql",
    "**/drizzle/*.sql",
    "migration.sql",
    "up.sql",
    "*.up.sql",
];
const ROUTE_PATHS: &[&str] = &["**/app/**/route.{ts,tsx,js,jsx}", "**/pages/api/**/*.{ts,js}"];
const JOB_PATHS: &[&str] = &[
    "**/{jobs,cron,crons,queues,workers,inngest,trigger}/**/*.{ts,mts,js,mjs}",
    "*.{job,cron,worker,processor}.{ts,js}",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pack {
    Sql,
    Prisma,
    Route,
    Job,
}

impl Pack {
    pub const ALL: [Self; 4] = [Self::Sql, Self::Prisma, Self::Route, Self::Job];

    pub fn name(self) -> &'static str {
        ["sql", "prisma", "route", "job"][self as usize]
    }

    /// The rules that need a model's judgement on this file, as the settings do not decide them.
    pub fn open_rules(self, path: &str, settings: &Settings) -> Vec<&'static str> {
        let route = &settings.packs.route;
        let rules = match self {
            Self::Sql | Self::Prisma => Vec::new(),
            Self::Route => vec![
                ("route/missing-auth", !route.decides_auth()),
                (
                    "route/admin-auth-first",
                    route.admin_helpers.is_empty() && crate::route::is_admin(path),
                ),
                ("route/write-outside-transaction", route.transactional_tables.is_empty()),
            ],
            Self::Job => vec![("job/missing-retry-budget", true)],
        };
        rules
            .into_iter()
            .filter(|(rule, is_open)| *is_open && settings.is_enabled(rule))
            .map(|(rule, _)| rule)
            .collect()
    }
}

/// Which files belong to which pack.
pub struct Packs([(Patterns, bool); 4]);

impl Packs {
    pub fn new(settings: &Settings) -> Result<Self> {
        let patterns = |own: &Option<Vec<Pattern>>, defaults: &[&str]| {
            let defaults = defaults
                .iter()
                .map(|&glob| glob.to_owned().try_into().expect("a valid built-in pattern"));
            Patterns::new(&own.clone().unwrap_or_else(|| defaults.collect()))
                .map(|patterns| (patterns, own.is_some()))
        };
        let packs = &settings.packs;
        Ok(Self([
            patterns(&packs.sql.paths, SQL_PATHS)?,
            patterns(&packs.prisma.paths, &["*.prisma"])?,
            patterns(&packs.route.paths, ROUTE_PATHS)?,
            patterns(&packs.job.paths, JOB_PATHS)?,
        ]))
    }

    pub fn covers(&self, pack: Pack, path: &str) -> bool {
        let (patterns, are_chosen) = &self.0[pack as usize];
        let lower = path.to_lowercase();
        let is_its_kind = match pack {
            Pack::Sql => lower.ends_with(".sql"),
            Pack::Prisma => lower.ends_with(".prisma"),
            Pack::Route | Pack::Job => {
                crate::syntax::is_script(&lower) && !lower.ends_with(".d.ts")
            }
        };
        // An application may well have a route called `test`.
        let is_test = if pack == Pack::Route { has_test_name(&lower) } else { is_test(&lower) };
        is_its_kind && patterns.matches(path) && (*are_chosen || !is_test)
    }

    pub fn any_covers(&self, path: &str) -> bool {
        Pack::ALL.iter().any(|&pack| self.covers(pack, path))
    }
}

/// Tests and their fixtures break rules on purpose.
pub(crate) fn is_test(path: &str) -> bool {
    let directories = ["test", "tests", "__tests__", "__mocks__", "fixtures", "testdata", "e2e"];
    split_path(path).0.split('/').any(|directory| directories.contains(&directory))
        || has_test_name(path)
}

fn has_test_name(path: &str) -> bool {
    let name = split_path(path).1;
    [".test.", ".spec.", "_test."].iter().any(|mark| name.contains(mark))
        || (name.starts_with("test_") && name.ends_with(".py"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_paths_fit_real_layouts() {
        let packs = Packs::new(&Settings::default()).unwrap();
        let cases: [(&str, &[Pack]); 10] = [
            ("db/migrations/001.SQL", &[Pack::Sql]),
            ("packages/shared/prisma/migrations/2024_x/migration.sql", &[Pack::Sql]),
            ("src/main/resources/db/migration/V1__x.sql", &[Pack::Sql]),
            ("apps/web/prisma/schema/user.prisma", &[Pack::Prisma]),
            ("apps/web/src/app/(shop)/api/test/[id]/route.ts", &[Pack::Route]),
            ("apps/web/app/(ee)/api/cron/payouts/route.ts", &[Pack::Route, Pack::Job]),
            ("app/jobs/send.ts", &[Pack::Job]),
            ("app/jobs/send.test.ts", &[]),
            ("app/jobs/page.tsx", &[]),
            ("tests/fixtures/migrations/001.sql", &[]),
        ];
        for (path, expected) in cases {
            assert_eq!(
                Vec::from_iter(Pack::ALL.into_iter().filter(|&pack| packs.covers(pack, path))),
                expected,
                "{path}"
            );
        }
    }
}
