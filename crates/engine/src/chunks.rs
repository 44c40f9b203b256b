//! Divides what has yet to be reviewed among the lenses and the packs, within the limits.

use std::collections::{BTreeMap, BTreeSet};

use reticent_domain::account::{SkipKind, Skipped};
use reticent_domain::chunk::{self, Chunk};
use reticent_domain::diff::{FileDiff, FileStatus};
use reticent_domain::effort::{ACROSS, BROAD, Choice};
use reticent_domain::file_kind::is_code;
use reticent_domain::memory::Coverage;
use reticent_domain::pass::Lens;
use reticent_domain::settings::{Depth, ReviewSettings};

use crate::questions::Questions;
use crate::recall::{Due, Prints};
use crate::voices::Audience;

/// A chunk, and the lenses or packs that read it.
pub type Assignment = (Chunk, Vec<Lens>);

pub struct Divider<'a> {
    pub prints: &'a Prints,
    pub coverage: &'a Coverage,
    pub due: Due,
    pub audience: &'a Audience,
    pub settings: &'a ReviewSettings,
}

fn as_lenses(names: &[String]) -> Vec<Lens> {
    names.iter().cloned().map(Lens::from).collect()
}

fn paths_in(work: &[Assignment]) -> BTreeSet<&str> {
    work.iter().flat_map(|(chunk, _)| chunk).map(|diff| diff.file.path.as_str()).collect()
}

/// The pass that sees what all the chunks declare, where no lens sees the whole of the code.
pub fn across(work: &[Assignment], settings: &ReviewSettings) -> Option<(Choice, Assignment)> {
    let is_broad = |lens: &Lens| lens.name == BROAD && lens.member.is_none();
    let chunks =
        work.iter().filter(|(_, lenses)| lenses.iter().any(is_broad)).map(|(chunk, _)| chunk);
    let chunks = chunks.filter(|chunk| chunk.iter().any(|diff| is_code(&diff.file.path)));
    let number = chunks.clone().count();
    if number < 2 || settings.depth == Depth::Quick || settings.lenses.is_some() {
        return None;
    }
    let skeleton =
        chunk::skeleton(chunks.flatten(), settings.limits.chunk_bytes.get() as usize / 2);
    let choice = Choice::new(ACROSS, format!("code in {number} chunks"));
    (!skeleton.is_empty()).then(|| (choice.clone(), (skeleton, vec![choice.lens])))
}

impl Divider<'_> {
    /// What is over a limit is added to `skipped`.
    pub fn divide(
        &self,
        diffs: &[FileDiff],
        lenses: &[Choice],
        questions: &Questions<'_>,
        skipped: &mut Vec<Skipped>,
    ) -> Vec<Assignment> {
        // A lens that names its paths has chunks of its own, so as not to tear the others' apart.
        let (confined, general): (Vec<_>, Vec<_>) =
            lenses.iter().cloned().partition(|choice| questions.is_confined(&choice.lens.name));
        let groups = Vec::from_iter([&general[..]].into_iter().chain(confined.chunks(1)));
        let mut work = Vec::new();
        for group in &groups {
            work.extend(self.for_lenses(diffs, group, None, skipped));
        }
        // So has each model, since one call must warm each model's cache.
        for member in self.settings.members() {
            for group in &groups {
                work.extend(self.for_lenses(diffs, group, Some(member), &mut Vec::new()));
            }
        }
        work.extend(self.for_packs(diffs, questions, skipped));
        work
    }

    fn cut(
        &self,
        (passes, diffs): (Vec<Lens>, Vec<FileDiff>),
    ) -> impl Iterator<Item = Assignment> + use<> {
        chunk::cut(diffs, self.settings.limits.chunk_bytes.get() as usize)
            .into_iter()
            .map(move |chunk| (chunk, passes.clone()))
    }

    fn due_in(&self, diff: &FileDiff, passes: &[Lens]) -> Vec<(Vec<Lens>, FileDiff)> {
        self.prints.due(
            diff,
            &self.audience.among(&diff.file.path, passes),
            (self.coverage, self.due),
        )
    }

    fn for_lenses(
        &self,
        diffs: &[FileDiff],
        chosen: &[Choice],
        member: Option<usize>,
        skipped: &mut Vec<Skipped>,
    ) -> Vec<Assignment> {
        let of_member = |choice: &Choice| Lens { member, ..choice.lens.clone() };
        let lenses = &Vec::from_iter(chosen.iter().map(of_member));
        // The sets of lenses differ after a run in which some failed, and where the ledger has some off.
        let mut parts: BTreeMap<Vec<Lens>, Vec<FileDiff>> = BTreeMap::new();
        for (lenses, part) in diffs.iter().flat_map(|diff| self.due_in(diff, lenses)) {
            parts.entry(lenses).or_default().push(part);
        }
        let mut work: Vec<_> = parts.into_iter().flat_map(|parts| self.cut(parts)).collect();

        let over = work.split_off(work.len().min(self.settings.limits.max_chunks.get() as usize));
        let begun = paths_in(&work);
        skipped.extend(paths_in(&over).into_iter().map(|path| {
            let part = if begun.contains(path) { "its later lines; " } else { "" };
            Skipped::because(
                path,
                SkipKind::OverLimit,
                format!("{part}limits.max_chunks is {}", self.settings.limits.max_chunks),
            )
        }));
        work
    }

    /// Each file that a pack asks a model about is a chunk of its own.
    fn for_packs(
        &self,
        diffs: &[FileDiff],
        questions: &Questions<'_>,
        skipped: &mut Vec<Skipped>,
    ) -> Vec<Assignment> {
        let remaining = diffs.iter().filter(|diff| diff.file.status != FileStatus::Deleted);
        let mut parts: Vec<_> = remaining
            .flat_map(|diff| self.due_in(diff, &as_lenses(&questions.packs(&diff.file.path))))
            .collect();
        let over =
            parts.split_off(parts.len().min(self.settings.limits.max_pack_files.get() as usize));
        let limit = format!(
            "for the packs; limits.max_pack_files is {}",
            self.settings.limits.max_pack_files
        );
        skipped.extend(
            over.iter()
                .map(|(_, diff)| Skipped::because(&diff.file.path, SkipKind::OverLimit, &limit)),
        );
        parts.into_iter().flat_map(|(packs, part)| self.cut((packs, vec![part]))).collect()
    }
}
