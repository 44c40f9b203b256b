//! Rules for narrow kinds of file, decided by a parser. They cost no tokens and need no key.
//!
//! Each rule runs on both sides of a change, and only what is new at head is reported. In doubt,
//! a rule stays silent.

mod catalogue;

mod introduced;
mod job;
mod prisma;
mod route;
mod schema;
mod script;
mod sql;

mod tree;

#[cfg(test)]
mod fixtures;

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use anyhow::Result;
pub use catalogue::{PACKS, Pack, Packs, rules};
use reticent_domain::account::{SkipKind, Skipped};
use reticent_domain::finding::Finding;
use reticent_domain::settings::ReviewSettings;
use reticent_syntax::SourceFile;
pub use schema::schema_changes;
pub use tree::Tree;

/// The parsers recurse as deeply as their input nests, so [`check`] needs a thread with this stack.
pub const STACK_BYTES: usize = 512 << 20;

/// Real changes take under a second. Scripts that are made to be slow can take ten each.
const MAX_TIME: Duration = Duration::from_secs(60);

#[derive(Debug, Default)]
pub struct Checked {
    pub findings: Vec<Finding>,
    pub skipped: Vec<Skipped>,
    /// For each file, the packs that have checked it.
    pub read: BTreeMap<String, BTreeSet<String>>,
}

/// What every rule may look at.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// Every changed file that some pack reads.
    changed: &'a [SourceFile],
    tree: &'a dyn Tree,
    settings: &'a ReviewSettings,
    packs: &'a Packs,
    /// No script or search is begun after this.
    deadline: Instant,
    /// Set by a search that had more files to read than it may.
    is_search_cut: &'a Cell<bool>,
}

const OUT_OF_TIME: &str = "the parsers' time had run out";

pub fn check(
    sources: &[SourceFile],
    tree: &dyn Tree,
    settings: &ReviewSettings,
) -> Result<Checked> {
    let context = Context {
        changed: sources,
        tree,
        settings,
        packs: &Packs::new(settings)?,
        deadline: Instant::now() + MAX_TIME,
        is_search_cut: &Cell::new(false),
    };
    let mut checked = Checked::default();
    for pack in PACKS {
        let own: Vec<_> =
            sources.iter().filter(|source| context.packs.covers(pack, source.path())).collect();
        if own.is_empty() {
            continue;
        }
        let skipped_before = checked.skipped.len();
        pack.check(&own, context, &mut checked)?;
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

fn contains_any(text: &str, parts: &[&str]) -> bool {
    parts.iter().any(|part| text.contains(part))
}

impl Checked {
    /// A rule has met a limit, and may have missed something in this file.
    fn cut_short(&mut self, source: &SourceFile, why: impl std::fmt::Display) {
        self.skipped.push(Skipped::because(source.path(), SkipKind::OverLimit, why));
    }
}

#[cfg(test)]
mod tests {
    use crate::prisma::File;
    use crate::script::{Script, data};

    #[test]
    fn a_schema_with_every_kind_of_comment_and_a_mapped_enum_parses() {
        let schema = "/** Roles */\nenum Role {\n  A\n  @@map(\"roles\")\n}\nmodel A {\n  ///\n  url String @default(\"a://b\") // é\n  @@map(\"as\")\n}";
        let file = File::parse("a.prisma", schema).unwrap();
        assert_eq!((file.models[0].table.as_str(), file.models[0].fields.len()), ("as", 1));
    }

    #[test]
    fn a_typed_raw_query_is_read() {
        let script = Script::parse(
            "a.ts",
            "export type * from 'b';\nprisma.$queryRaw<Array<{\n id: 1 }>>`SELECT 1 FROM users`",
        )
        .unwrap();
        assert_eq!(data::accesses(&script, script.root())[0].table, "users");
    }
}
