//! Makes one list of what several passes have verified.

use crate::finding::{self, Fate, Finding, Severity};
use crate::job::{Duplicate, Merged, Outline, Sifted};
use crate::memory::Sighting;
use crate::place::Place;

/// Two problems can share their code and their rule. Only the merge pass can tell them from one
/// problem in two wordings.
pub fn add(sifted: &mut Sifted, finding: Finding) {
    for twin in std::iter::once(None).chain((2..).map(Some)) {
        let finding = finding.clone().as_twin(twin);
        match sifted.kept.iter_mut().find(|kept| kept.id == finding.id) {
            None => return sifted.kept.push(finding),
            Some(kept) if kept.title == finding.title || finding.source.is_a_parser() => {
                if !kept.add_places(finding.also_at.clone()) {
                    continue;
                }
                kept.raised_by.extend(finding.raised_by.iter().cloned());
                return sifted
                    .dropped
                    .push(finding.dropped(Fate::Duplicate { of: kept.id.clone() }));
            }
            Some(_) => {}
        }
    }
}

/// A finding only yields to one that is still there, so a cycle cannot remove them all.
pub fn apply(sifted: &mut Sifted, merged: &Merged) {
    for finding in &mut sifted.kept {
        finding.rank = merged.ranking.iter().position(|id| *id == finding.id);
    }
    for pair in merged.duplicates.iter().filter(|pair| pair.is_repeat || pair.keep != pair.drop) {
        let position = |id: &str| sifted.kept.iter().position(|finding| finding.id == id);
        let (keep, of) = (position(&pair.keep), pair.keep.clone());
        let Some(drop) = position(&pair.drop) else { continue };
        let other = sifted.kept[drop].clone();
        if pair.is_repeat {
            sifted.dropped.push(sifted.kept.remove(drop).dropped(Fate::Repeat { of }));
        } else if keep.is_some_and(|keep| absorb(&mut sifted.kept[keep], other, pair)) {
            sifted.dropped.push(sifted.kept.remove(drop).dropped(Fate::Duplicate { of }));
        }
    }
    finding::sort(&mut sifted.kept);
    sifted.kept.iter_mut().zip(1..).for_each(|(finding, rank)| finding.rank = Some(rank));
}

/// The one that stays takes the higher severity and rank, so a merge cannot quieten a finding. It
/// is refused where a place would be lost.
fn absorb(kept: &mut Finding, other: Finding, pair: &Duplicate) -> bool {
    let place = Place::of(&other).filter(|_| pair.recurs);
    // A parser follows each of its findings for itself, on every push.
    let can_recur = place.is_some() && !kept.source.is_a_parser() && !other.source.is_a_parser();
    let would_lose_places = kept.source.is_a_parser() && !other.also_at.is_empty();
    let places = place.into_iter().chain(other.also_at);
    if (pair.recurs && !can_recur) || would_lose_places || !kept.add_places(places) {
        return false;
    }
    kept.severity = kept.severity.max(other.severity);
    kept.rank = kept.rank.into_iter().chain(other.rank).min();
    kept.raised_by.extend(other.raised_by);
    true
}

/// Without the merge pass, a finding may repeat any that it overlaps, and any earlier one whose
/// code has been rewritten. A high one only yields to a finding that was silenced, or is as high.
pub fn withhold_overlaps(sifted: &mut Sifted, outline: &Outline) {
    for finding in std::mem::take(&mut sifted.kept) {
        let may_repeat = |sighting: &Sighting| match sighting.finding() {
            Some(earlier) => earlier.overlaps(&finding),
            None => *sighting == Sighting::Lost && !finding.source.is_a_parser(),
        };
        let earlier = outline
            .recall
            .sightings
            .iter()
            .filter(|(id, _)| {
                finding.severity < Severity::High || outline.recall.settled.contains(*id)
            })
            .find(|(_, sighting)| may_repeat(sighting))
            .map(|(id, _)| id);
        match earlier
            .or(sifted.kept.iter().find(|kept| kept.overlaps(&finding)).map(|kept| &kept.id))
            .cloned()
        {
            Some(with) => sifted.dropped.push(finding.dropped(Fate::Uncompared { with })),
            None => sifted.kept.push(finding),
        }
    }
}
