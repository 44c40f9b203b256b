//! Tells an import's new outcomes from those that the ledger has.

use std::collections::HashMap;

use itertools::Itertools;

use super::Outcome;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pairing {
    New,
    /// With the index of the outcome that it is.
    Known(usize),
    /// An earlier row of the file has the same id.
    Repeated,
}

/// Pairs each of one repository's `rows` with at most one `known` outcome on the same pull request
/// and rule: by id, or else by file and minute, since spreadsheets drop the seconds.
/// `stored_ids` are what `review_outcomes` calls the known ones.
pub fn pair(known: &[Outcome], stored_ids: &[i64], rows: &[Outcome]) -> Vec<Pairing> {
    let by_id = |one: &'_ Outcome| {
        Some((one.number, one.rule_id.to_lowercase(), one.file_path.clone(), one.id.clone()?))
    };
    let by_place = |one: &Outcome| {
        (one.number, one.rule_id.to_lowercase(), one.file_path.clone(), one.posted_at / 60_000)
    };

    let mut ids: HashMap<_, _> = known
        .iter()
        .enumerate()
        .filter_map(|(index, one)| Some((by_id(one)?, Pairing::Known(index))))
        .collect();
    let mut is_taken = vec![false; known.len()];
    let pair_by_id = |row| {
        let pairing =
            by_id(row).and_then(|id| ids.insert(id, Pairing::Repeated)).unwrap_or(Pairing::New);
        if let Pairing::Known(index) = pairing {
            is_taken[index] = true;
        }
        pairing
    };
    let mut pairings: Vec<_> = rows.iter().map(pair_by_id).collect();

    let mut places = is_taken
        .iter()
        .positions(|taken| !taken)
        .into_group_map_by(|&index| by_place(&known[index]));
    // Twins keep their own resolutions when the file has been sorted since.
    for must_agree in [true, false] {
        for (row, pairing) in
            rows.iter().zip(&mut pairings).filter(|(_, pairing)| **pairing == Pairing::New)
        {
            let fits = |&index: &usize| {
                (row.id.as_ref().is_none_or(|id| *id == stored_ids[index].to_string())
                    || known[index].id.is_none())
                    && (!must_agree || known[index].resolution == row.resolution)
            };
            if let Some(twins) = places.get_mut(&by_place(row))
                && let Some(position) = twins.iter().position(fits)
            {
                *pairing = Pairing::Known(twins.remove(position));
            }
        }
    }
    pairings
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ledger::Resolution;
    use crate::ledger::export::Export;

    const SHEET: &str = "pr_url,file_path,rule_id,posted_at,resolution\n\
        https://github.com/acme/shop/pull/7,db/1.sql,MIG001,2026-03-04T15:30:00Z,rejected\n";

    #[test]
    fn rows_are_known_again_with_or_without_ids_and_twins_stay_two() {
        let first = Export::from_csv(SHEET, None).unwrap().outcomes.remove(0);
        let twin = |id: Option<&str>, resolution| Outcome {
            id: id.map(Into::into),
            resolution,
            ..first.clone()
        };
        let known = [
            twin(Some("1"), Some(Resolution::Rejected)),
            twin(Some("2"), Some(Resolution::Accepted)),
        ];

        let resaved = Outcome {
            posted_at: first.posted_at + 59_000,
            ..twin(None, Some(Resolution::Accepted))
        };
        let rows = [resaved, twin(None, Some(Resolution::Rejected)), twin(None, None)];
        assert_eq!(
            pair(&known, &[51, 52], &rows),
            [Pairing::Known(1), Pairing::Known(0), Pairing::New]
        );

        assert_eq!(pair(&known, &[51, 52], &[twin(Some("52"), None)]), [Pairing::Known(1)]);
        let rows = [twin(Some("2"), None), twin(Some("3"), None), twin(Some("3"), None)];
        assert_eq!(
            pair(&known, &[51, 52], &rows),
            [Pairing::Known(1), Pairing::New, Pairing::Repeated]
        );
    }
}
