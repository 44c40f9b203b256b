//! What a look at a pull request calls for, given its latest run.

use std::time::Duration;

use crate::command::Reach;
use crate::job::Skip;

/// A pull request as it is now.
#[derive(Clone, Copy, Debug, Default)]
pub struct Situation {
    pub is_open: bool,
    pub is_draft: bool,
    /// By a command on the pull request.
    pub is_paused: bool,
    /// Why the operator's settings or pauses leave it out.
    pub skip: Option<Skip>,
    pub asked: Option<Reach>,
    pub latest: Option<Latest>,
}

/// The pull request's latest run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Latest {
    /// It is of the change as it is now, and is posted if a new run would be.
    pub stands_for_this_change: bool,
    pub is_running: bool,
    pub is_complete: bool,
    pub was_asked_for: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Followup {
    pub supersedes_latest: bool,
    pub next: Next,
    /// It is to be looked at again when the operator's pause ends.
    pub is_held: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Next {
    Nothing,
    Review { asked: Option<Reach> },
    MarkSkipped(Skip),
}

/// A review that is asked for starts whatever has been reviewed, drafted or skipped, unless by the
/// operator's pause.
pub fn decide(now: Situation) -> Followup {
    let latest = now.latest.unwrap_or_default();
    let is_held = now.skip == Some(Skip::PausedByOperator);
    let skip = if now.is_paused { Some(Skip::Paused) } else { now.skip.filter(|_| !now.is_draft) };
    let is_possible = now.is_open && !is_held;
    let is_wanted = is_possible && (now.asked.is_some() || (!now.is_draft && skip.is_none()));

    let is_same = now.asked.is_none() && latest.stands_for_this_change;
    // A request holds until this head has been reviewed in full.
    let is_still_asked_for = is_same && is_possible && latest.was_asked_for;
    let goes_on = latest.is_running && ((is_same && is_wanted) || is_still_asked_for);
    let is_covered = goes_on || (is_same && latest.is_complete);

    let next = if is_covered || !now.is_open {
        Next::Nothing
    } else if is_still_asked_for && !now.is_paused {
        Next::Review { asked: Some(Reach::New) }
    } else if is_wanted {
        Next::Review { asked: now.asked }
    } else {
        skip.map_or(Next::Nothing, Next::MarkSkipped)
    };
    Followup {
        supersedes_latest: latest.is_running && !goes_on,
        next,
        is_held: now.is_open && is_held && !is_covered,
    }
}

const FOLLOW_UP_DELAY: Duration = Duration::from_secs(300);

/// A run is most often overdue because it waited for a limit, so another takes over, unless
/// several have met the same end within a day.
pub fn follow_up_after_a_deadline(overdue_in_a_day: i64) -> Option<Duration> {
    (overdue_in_a_day <= 3).then_some(FOLLOW_UP_DELAY)
}

/// Each waits twice as long as the last, so together they outlast most of a day.
pub fn follow_up_after_an_outage(earlier_tries: i64) -> Option<Duration> {
    (earlier_tries < 8).then(|| FOLLOW_UP_DELAY * (1 << earlier_tries))
}

#[cfg(test)]
mod tests {
    use super::*;

    const REVIEW: Next = Next::Review { asked: None };

    fn open() -> Situation {
        Situation { is_open: true, ..Situation::default() }
    }

    fn running() -> Latest {
        Latest { stands_for_this_change: true, is_running: true, ..Latest::default() }
    }

    fn after(latest: Latest, now: Situation) -> (bool, Next) {
        let decision = decide(Situation { latest: Some(latest), ..now });
        (decision.supersedes_latest, decision.next)
    }

    #[test]
    fn a_change_is_reviewed_until_one_run_of_it_is_complete() {
        let incomplete = Latest { is_running: false, ..running() };
        assert_eq!(decide(open()).next, REVIEW);
        assert_eq!(after(running(), open()), (false, Next::Nothing));
        assert_eq!(after(incomplete, open()), (false, REVIEW));
        assert_eq!(
            after(Latest { is_complete: true, ..incomplete }, open()),
            (false, Next::Nothing)
        );
    }

    #[test]
    fn a_push_a_draft_or_closing_ends_the_run() {
        let outdated = Latest { stands_for_this_change: false, ..running() };
        assert_eq!(after(outdated, open()), (true, REVIEW));
        assert_eq!(after(running(), Situation { is_draft: true, ..open() }), (true, Next::Nothing));
        assert_eq!(after(running(), Situation::default()), (true, Next::Nothing));
    }

    #[test]
    fn a_request_outweighs_a_filter_until_its_review_is_complete() {
        let (filtered, asked) =
            (Situation { skip: Some(Skip::Label), ..open() }, Some(Reach::Full));
        let requested = Latest { was_asked_for: true, ..running() };
        assert_eq!(decide(filtered).next, Next::MarkSkipped(Skip::Label));
        assert_eq!(decide(Situation { asked, ..filtered }).next, Next::Review { asked });
        assert_eq!(after(requested, filtered), (false, Next::Nothing));
        assert_eq!(
            after(Latest { is_running: false, ..requested }, filtered),
            (false, Next::Review { asked: Some(Reach::New) })
        );
    }

    #[test]
    fn the_operators_pause_outweighs_a_request() {
        let skip = Skip::PausedByOperator;
        let decision = decide(Situation { skip: Some(skip), asked: Some(Reach::Full), ..open() });
        assert_eq!((decision.next, decision.is_held), (Next::MarkSkipped(skip), true));
    }
}
