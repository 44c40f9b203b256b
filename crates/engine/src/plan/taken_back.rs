//! Compares a change with what it was at its last review, for what the pushes since have taken back.

use std::collections::BTreeSet;

use reticent_domain::account::Skipped;
use reticent_domain::diff::FileDiff;
use reticent_domain::memory::{Memory, Recall, TakenBack};
use reticent_domain::redact::Redactor;
use reticent_domain::text::clip;

use super::PlanError;
use super::briefing::Briefing;
use crate::change::Change;
use crate::select::select;

const MAX_CHARS: usize = 16_000;

/// The change as it is now. Its diffs are redacted.
pub struct Now<'a> {
    pub change: &'a Change,
    pub diffs: &'a [FileDiff],
    pub skipped: &'a [Skipped],
    pub recall: &'a Recall,
}

pub async fn find(
    memory: &Memory,
    now: Now<'_>,
    briefing: &Briefing<'_>,
    redactor: &Redactor,
) -> Result<TakenBack, PlanError> {
    let Now { change, diffs, skipped, recall } = now;
    let name_now = |path: &str| recall.renames.get(path).map_or(path, String::as_str).to_owned();
    let lines = recall.coverage.lines();
    // A file that is still in the change, and is no longer read, has its own entry in the account.
    let unread = skipped.iter().filter(|file| file.kind.keeps_from_green()).map(|file| &file.file);
    let unread = BTreeSet::from_iter(unread.filter(|file| !lines.contains_key(*file)));
    let has_lost_lines = |(path, before): &(String, BTreeSet<u64>)| {
        let path = name_now(path);
        !unread.contains(&path) && lines.get(&path).is_none_or(|now| !before.is_subset(now))
    };
    let paths = memory.coverage.lines().into_iter().filter(has_lost_lines).map(|(path, _)| path);
    let paths = BTreeSet::from_iter(paths);

    let mut before = match change.last_reviewed.clone().filter(|_| !paths.is_empty()) {
        Some((base, head)) => {
            let last = Change { base, head, ..change.clone() };
            select(&last, &briefing.brief.settings, |path| paths.contains(path), |_| false)
                .await?
                .diffs
        }
        None => Vec::new(),
    };
    before.iter_mut().for_each(|diff| redactor.diff(diff));
    let (mut shown, mut withheld) = (TakenBack::default(), TakenBack::default());
    for path in &paths {
        let (path_now, before) =
            (name_now(path), before.iter().find(|diff| diff.file.path == *path));
        let mut names =
            before.into_iter().flat_map(|diff| diff.file.paths()).chain([path.as_str(), &path_now]);
        let may_send = names.all(|name| briefing.may_send(name));
        let taken_back = if may_send { &mut shown } else { &mut withheld };
        match before {
            Some(before) => {
                taken_back.compare(before, diffs.iter().find(|diff| diff.file.path == path_now))
            }
            None => taken_back.name(path),
        }
    }
    if withheld.is_lost {
        shown.name("(a withheld file)");
    }
    Ok(TakenBack { text: clip(&shown.text, MAX_CHARS).into_owned(), ..shown })
}
