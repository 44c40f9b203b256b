//! Rules for narrow kinds of file, decided by a parser. They cost no tokens and need no key.
//!
//! Each rule runs on both sides of a change, and only what is new at head is reported. In doubt,
//! a rule stays silent.

mod catalogue;
mod grammar_gaps;
mod introduced;
mod job;
mod prisma;
mod route;
mod schema;
mod script;
mod sql;
pub mod syntax;
mod tree;

#[cfg(test)]
mod fixtures;

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use anyhow::Result;
use reticent_domain::account::{SkipKind, Skipped};
use reticent_domain::diff::FileDiff;
use reticent_domain::finding::Finding;
use reticent_domain::settings::Settings;

pub use catalogue::{Pack, Packs, RULES};
pub use schema::schema_changes;
pub use tree::Tree;

/// The parsers recurse as deeply as their input nests, so [`check`] needs a thread with this stack.
pub const STACK_BYTES: usize = 512 << 20;

/// Real changes take under a second. Scripts that are made to be slow can take ten each.
const MAX_TIME: Duration = Duration::from_secs(60);

/// A changed file. A side on which it does not exist is empty.
pub struct Source {
    pub diff: FileDiff,
    pub base: String,
    pub head: String,
}

impl Source {
    fn path(&self) -> &str {
        &self.diff.file.path
    }
}

#[derive(Debug, Default)]
pub struct Checked {
    pub findings: Vec<Finding>,
    pub skipped: Vec<Skipped>,
    /// For each file, the packs that have checked it.
    pub read: BTreeMap<String, BTreeSet<String>>,
}

/// What every rule may look at.
#[derive(Clone, Copy)]
struct Context<'a> {
    tree: &'a dyn Tree,
    settings: &'a Settings,
    packs: &'a Packs,
    /// No script or search is begun after this.
    deadline: Instant,
    /// Set by a search that had more files to read than it may.
    is_search_cut: &'a Cell<bool>,
}

const OUT_OF_TIME: &str = "the parsers' time had run out";

pub fn check(sources: &[Source], tree: &dyn Tree, settings: &Settings) -> Result<Checked> {
    let context = Context {
        tree,
        settings,
        packs: &Packs::new(settings)?,
        deadline: Instant::now() + MAX_TIME,
        is_search_cut: &Cell::new(false),
    };
    let mut checked = Checked::default();
    for pack in Pack::ALL {
        let own: Vec<_> =
            sources.iter().filter(|source| context.packs.covers(pack, source.path())).collect();
        if own.is_empty() {
            continue;
        }
        let skipped_before = checked.skipped.len();
        match pack {
            Pack::Sql => sql::check(&own, context, &mut checked)?,
            Pack::Prisma => {
                let migrations =
                    sources.iter().filter(|source| context.packs.covers(Pack::Sql, source.path()));
                let empty_tables: Vec<_> = migrations.flat_map(sql::tables_created_in).collect();
                prisma::check(&own, &empty_tables, context, &mut checked)?;
            }
            Pack::Route => script::check(&own, context, route::faults, &mut checked)?,
            Pack::Job => script::check(&own, context, job::faults, &mut checked)?,
        }
        let skipped = BTreeSet::from_iter(
            checked.skipped[skipped_before..].iter().map(|file| file.file.as_str()),
        );
        for source in own.iter().filter(|source| !skipped.contains(source.path())) {
            checked.read.entry(source.path().into()).or_default().insert(pack.name().into());
        }
    }
    checked.findings.retain(|finding| settings.is_enabled(&finding.rule));
    // A cron route is read by two packs.
    checked.skipped.sort_by(|a, b| a.file.cmp(&b.file));
    checked.skipped.dedup();
    Ok(checked)
}

impl Checked {
    /// A rule has met a limit, and may have missed something in this file.
    fn cut_short(&mut self, source: &Source, why: impl std::fmt::Display) {
        self.skipped.push(Skipped::because(source.path(), SkipKind::OverLimit, why));
    }
}

/// Why a file does not parse.
#[derive(Debug)]
struct Unparsable(String);

impl Unparsable {
    fn too_deep() -> Self {
        Self("it nests too deeply".into())
    }

    fn skip(&self, path: &str) -> Skipped {
        Skipped::because(path, SkipKind::Unparsable, &self.0)
    }

    /// A parser that gives up on one file must not take the others with it.
    fn catch<T>(parse: impl FnOnce() -> Result<T, Self>) -> Result<T, Self> {
        catch_unwind(AssertUnwindSafe(parse))
            .unwrap_or_else(|_| Err(Self("the parser gave up".into())))
    }
}
