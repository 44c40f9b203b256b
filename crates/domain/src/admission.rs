//! Which of the waiting runs may start, so that no repository crowds out the others.

use itertools::Itertools;

use crate::ids::RunId;
use crate::job::Task;

/// How many runs may be under review at once.
#[derive(Clone, Copy, Debug)]
pub struct Capacity {
    pub per_repository: usize,
    pub per_installation: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Contender {
    pub run: RunId,
    pub repository: i64,
    pub installation: i64,
    pub is_asked: bool,
}

/// Is added to the priority of jobs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Urgency {
    /// Its repository has other work under way.
    Bulk = -10,
    Normal = 0,
    /// A person is waiting for it.
    Asked = 10,
}

impl Urgency {
    /// With this many of its pull requests unread, a repository's further ones are bulk work.
    pub const BACKLOG: i64 = 4;

    pub fn of(task: &Task, unread: i64) -> Self {
        match task {
            _ if task.is_asked_for() => Self::Asked,
            Task::Intake { .. } if unread >= Self::BACKLOG => Self::Bulk,
            _ => Self::Normal,
        }
    }
}

/// What people asked for goes first, and has twice the room. Then repositories take turns, the
/// one with the fewest runs under way first.
pub fn admit(
    active: &[Contender],
    waiting: &[Contender],
    capacity: Capacity,
) -> Vec<(RunId, Urgency)> {
    let mut by_repository = active.iter().counts_by(|run| run.repository);
    let mut by_installation = active.iter().counts_by(|run| run.installation);
    let queue = waiting.iter().copied().sorted_by_key(|run| (!run.is_asked, run.run.0));
    let mut turns = by_repository.clone();
    let take_turn = |run: Contender| {
        let turn = turns.entry(run.repository).or_default();
        *turn += 1;
        (*turn, run)
    };
    let queue = queue.map(take_turn).sorted_by_key(|(turn, run)| (!run.is_asked, *turn));

    let mut admitted = Vec::new();
    for (_, run) in queue {
        let room = |limit: usize| limit.saturating_mul(if run.is_asked { 2 } else { 1 });
        let in_repository = by_repository.entry(run.repository).or_default();
        let in_installation = by_installation.entry(run.installation).or_default();
        if *in_repository < room(capacity.per_repository)
            && *in_installation < room(capacity.per_installation)
        {
            let urgency = match *in_repository {
                _ if run.is_asked => Urgency::Asked,
                0 => Urgency::Normal,
                _ => Urgency::Bulk,
            };
            admitted.push((run.run, urgency));
            *in_repository += 1;
            *in_installation += 1;
        }
    }
    admitted
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(id: i64, repository: i64) -> Contender {
        Contender { run: RunId(id), repository, installation: 1, is_asked: false }
    }

    #[test]
    fn the_last_place_goes_to_the_repository_with_nothing_under_way() {
        let waiting: Vec<_> = (2..500).map(|id| run(id, 1)).chain([run(500, 2)]).collect();
        let capacity = Capacity { per_repository: 4, per_installation: 3 };
        assert_eq!(
            admit(&[run(1, 1)], &waiting, capacity),
            [(RunId(500), Urgency::Normal), (RunId(2), Urgency::Bulk)]
        );
    }

    #[test]
    fn a_command_passes_a_full_repository_but_not_without_limit() {
        let asked = |id| Contender { is_asked: true, ..run(id, 1) };
        let capacity = Capacity { per_repository: 1, per_installation: 9 };
        assert_eq!(
            admit(&[run(1, 1)], &[run(2, 1), asked(3), asked(4)], capacity),
            [(RunId(3), Urgency::Asked)]
        );
    }
}
