//! What a run's passes have read, beside what earlier runs had.

use std::collections::{BTreeMap, BTreeSet};

use super::Outputs;
use crate::account::{Read, SkipKind, Skipped};
use crate::finding::Fate;
use crate::job::{Output, Sifted};
use crate::memory::Coverage;
use crate::pass::{Focus, Lens, Pass};

impl Outputs {
    /// What need not be reviewed again. A lens whose findings were withheld has covered nothing, so
    /// that the next run picks its lines up.
    pub fn coverage(&self) -> Coverage {
        let is_merged = matches!(self.passes.get(&Pass::Merge), Some(Output::Merged(_)));
        self.read_by(|checked| {
            (checked.kept.is_empty() || is_merged)
                && checked.dropped.iter().all(|dropped| dropped.fate != Fate::Paused)
        })
    }

    /// The files that were read, and those of the chunks that no pass got through.
    pub(super) fn read_and_unread(&self) -> (Vec<Read>, Vec<Skipped>) {
        let Some(outline) = self.outline() else { return Default::default() };
        let mut by_models = self.read_by(|_| true).readers();
        let mut named = BTreeSet::new();
        for Skipped { file, kind, .. } in &outline.skipped {
            if kind.leaves_a_gap() {
                named.insert(file);
            }
            if *kind == SkipKind::TooLarge {
                by_models.remove(file);
            }
        }
        let mut read = BTreeMap::new();
        let by_parsers = outline
            .parsed_by
            .iter()
            .map(|(file, packs)| (file.clone(), packs.iter().cloned().map(Lens::from).collect()));
        for (file, passes) in by_parsers.chain(by_models) {
            let Read { lenses, packs, .. } = read.entry(file.clone()).or_insert(Read {
                file,
                lenses: Vec::new(),
                packs: Vec::new(),
            });
            for pass in passes {
                let is_a_lens = outline.lenses.contains(&pass.name);
                let list = if is_a_lens { &mut *lenses } else { &mut *packs };
                let pass = pass.to_string();
                list.extend((!list.contains(&pass)).then_some(pass));
            }
        }

        let mut unread = BTreeMap::new();
        for (passes, lines) in outline.chunks.iter().zip(&outline.recall.chunk_lines) {
            // A chunk has no passes when the operator has paused them all.
            let kind = if passes.is_empty() { SkipKind::NoReader } else { SkipKind::Unfinished };
            let files =
                lines.keys().filter(|file| !read.contains_key(*file) && !named.contains(file));
            unread.extend(files.map(|file| (file, Skipped::new(file, kind))));
        }
        (read.into_values().collect(), unread.into_values().collect())
    }

    /// With the passes that ended, had their candidates checked, and whose result `counts`.
    fn read_by(&self, counts: impl Fn(&Sifted) -> bool) -> Coverage {
        let Some(outline) = self.outline() else { return Coverage::default() };

        let mut reviewed = Vec::new();
        for (chunk, (lenses, lines)) in
            outline.chunks.iter().zip(&outline.recall.chunk_lines).enumerate()
        {
            for lens in lenses {
                let focus = Focus { chunk, lens: lens.clone() };
                let has_read = match self.sifted(&Pass::Lens(focus.clone())) {
                    Some(raised) if !raised.is_over_the_limit() => {
                        raised.kept.is_empty()
                            || matches!(self.refutation(&focus), Some(Output::Sifted(checked)) if counts(checked))
                    }
                    _ => false,
                };
                reviewed.extend(has_read.then_some((lens, lines)));
            }
        }
        outline.recall.coverage.with(&reviewed)
    }
}
