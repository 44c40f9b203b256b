//! What the ledger means for a plan: which passes are worth paying for on which file.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use reticent_domain::account::{self, SkipKind, Skipped};
use reticent_domain::file_kind::FileKind;
use reticent_domain::ledger::{Example, Judge, Policy, Voice};
use reticent_domain::pass::Lens;
use reticent_domain::settings::LedgerSettings;

use crate::questions::Questions;

/// What the ledger has to say on one change.
#[derive(Default)]
pub struct Voices {
    pub policy: Policy,
    pub examples: Vec<Example>,
    /// On how many files cohorts that are off may run in shadow.
    pub sample_files: usize,
}

#[async_trait]
pub trait VoiceLedger: Sync {
    /// `settings` are the repository's, and `paths` the changed files.
    async fn voices(&self, settings: &LedgerSettings, paths: &[&str]) -> anyhow::Result<Voices>;
}

impl Voices {
    /// For a change with no record behind it.
    pub(crate) fn by_default(settings: &LedgerSettings) -> Self {
        Self {
            policy: Policy { settings: settings.clone(), ..Policy::default() },
            ..Self::default()
        }
    }
}

/// The lenses and packs that read each file, and the files on which nothing can be said.
pub struct Audience {
    passes: BTreeMap<String, Vec<String>>,
    pub voiceless: BTreeSet<String>,
}

impl Audience {
    /// Draws the files of the shadow sample, too.
    pub fn new(
        ledger_says: &mut Voices,
        paths: &[&str],
        lenses: &[String],
        questions: &Questions<'_>,
    ) -> Self {
        let of_lenses: Vec<_> =
            lenses.iter().map(|lens| (lens.clone(), questions.lens_rules(lens))).collect();
        let rules_by_pass = |path: &str| {
            let of_packs = questions.packs(path).into_iter().map(|pack| {
                let rules = questions.rules(&pack, path);
                (pack, rules)
            });
            let of_lenses = of_lenses.iter().filter(|(lens, _)| questions.lens_reads(lens, path));
            of_lenses.cloned().chain(of_packs).collect::<Vec<_>>()
        };
        let loudest = |judge: &Judge<'_>, path: &str, rules: &[String]| {
            // Most cohorts speak, so the first that does ends the search.
            let mut voices = rules.iter().map(|rule| judge.voice(path, rule));
            let first = voices.find(|voice| *voice != Voice::Off)?;
            Some(if first.speaks() {
                first
            } else {
                voices.find(|voice| voice.speaks()).unwrap_or(first)
            })
        };

        let mut riskiest = paths.to_vec();
        riskiest.sort_by_cached_key(|path| Reverse(FileKind::of(path)));
        ledger_says.policy.sampled =
            riskiest.into_iter().take(ledger_says.sample_files).map(str::to_owned).collect();

        let judge = ledger_says.policy.judge();
        let mut audience = Self { passes: BTreeMap::new(), voiceless: BTreeSet::new() };
        for &path in paths {
            let by_pass = rules_by_pass(path);
            let all: Vec<_> = by_pass
                .iter()
                .flat_map(|(_, rules)| rules.clone())
                .chain(questions.parser_rules(path))
                .collect();
            if !all.is_empty() && !loudest(&judge, path, &all).is_some_and(Voice::speaks) {
                audience.voiceless.insert(path.to_owned());
            }
            let heard =
                by_pass.into_iter().filter(|(_, rules)| loudest(&judge, path, rules).is_some());
            audience.passes.insert(path.to_owned(), heard.map(|(pass, _)| pass).collect());
        }
        audience
    }

    /// Those of `passes` that read this file.
    pub fn among(&self, path: &str, passes: &[Lens]) -> Vec<Lens> {
        let heard = self.passes.get(path).map_or(&[][..], Vec::as_slice);
        passes.iter().filter(|pass| heard.contains(&pass.name)).cloned().collect()
    }

    /// Whatever else kept those files from being read, nothing would have been said on them.
    pub fn with_the_voiceless(&self, mut skipped: Vec<Skipped>) -> Vec<Skipped> {
        skipped.retain(|file| !self.voiceless.contains(&file.file));
        skipped.extend(self.voiceless.iter().map(|path| Skipped::new(path, SkipKind::Voiceless)));
        account::sort(&mut skipped);
        skipped
    }

    pub fn reads(&self, path: &str) -> bool {
        self.passes.get(path).is_some_and(|passes| !passes.is_empty())
    }
}
