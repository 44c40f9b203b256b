//! The one function that moves a run on.

use crate::job::Task;

/// Where a run stands.
#[derive(Clone, Copy, Debug, Default)]
pub struct Position {
    /// 0 until it is planned, or when no model has anything to read.
    pub lens_jobs: usize,
    /// Until some pass has answered, the model may be useless, so only one chunk is risked on it.
    pub has_an_answer: bool,
    /// It starts no further pass, and publishes what it has once its jobs have ended.
    pub is_halted: bool,
}

/// The tasks to create, given a run's jobs and whether each has ended. Calling it again creates
/// nothing twice.
pub fn advance(run: Position, jobs: &[(Task, bool)]) -> Vec<Task> {
    let has = |wanted: &Task| jobs.iter().any(|(task, _)| task == wanted);
    let mut next = if !jobs.contains(&(Task::Plan, true)) {
        vec![Task::Plan]
    } else if run.lens_jobs == 0 {
        vec![Task::Publish]
    } else {
        let is_busy = jobs.iter().any(|(task, has_ended)| task.runs_passes() && !has_ended);
        let room = match run {
            Position { is_halted: true, .. } => 0,
            Position { has_an_answer: true, .. } => run.lens_jobs,
            _ => usize::from(!is_busy),
        };
        let lenses = (0..run.lens_jobs).map(|chunk| Task::Lens { chunk });
        let mut next = Vec::from_iter(lenses.filter(|task| !has(task)).take(room));
        if next.is_empty() && !is_busy {
            // The job of a lone chunk concludes too.
            let is_over = run.is_halted || run.lens_jobs == 1 || has(&Task::Conclude);
            next.push(if is_over { Task::Publish } else { Task::Conclude });
        }
        next.push(Task::Announce);
        next
    };
    next.retain(|task| !has(task));
    next
}

#[cfg(test)]
mod tests {
    use super::*;

    const THREE_CHUNKS: Position =
        Position { lens_jobs: 3, has_an_answer: false, is_halted: false };

    fn next(run: Position, lenses: &[bool], conclude: Option<bool>) -> Vec<String> {
        let mut jobs = vec![(Task::Plan, true), (Task::Announce, false)];
        jobs.extend(lenses.iter().enumerate().map(|(chunk, &ended)| (Task::Lens { chunk }, ended)));
        jobs.extend(conclude.map(|ended| (Task::Conclude, ended)));
        advance(run, &jobs).iter().map(Task::to_string).collect()
    }

    #[test]
    fn one_chunk_at_a_time_is_risked_until_the_model_has_answered() {
        assert_eq!(next(THREE_CHUNKS, &[], None), ["lens-0"]);
        assert_eq!(next(THREE_CHUNKS, &[false], None), [""; 0]);
        assert_eq!(next(THREE_CHUNKS, &[true], None), ["lens-1"]);
        let answered = Position { has_an_answer: true, ..THREE_CHUNKS };
        assert_eq!(next(answered, &[false], None), ["lens-1", "lens-2"]);
    }

    #[test]
    fn a_run_is_concluded_and_then_published_once_all_its_lenses_have_ended() {
        assert_eq!(next(THREE_CHUNKS, &[true, false, true], None), [""; 0]);
        assert_eq!(next(THREE_CHUNKS, &[true; 3], None), ["conclude"]);
        assert_eq!(next(THREE_CHUNKS, &[true; 3], Some(false)), [""; 0]);
        assert_eq!(next(THREE_CHUNKS, &[true; 3], Some(true)), ["publish"]);
        assert_eq!(next(Position::default(), &[], None), ["publish"]);
        let one_chunk = Position { lens_jobs: 1, ..THREE_CHUNKS };
        assert_eq!(next(one_chunk, &[true], None), ["publish"]);
    }

    #[test]
    fn a_halted_run_publishes_what_it_has() {
        let halted = Position { is_halted: true, has_an_answer: true, ..THREE_CHUNKS };
        assert_eq!(next(halted, &[false], None), [""; 0]);
        assert_eq!(next(halted, &[true], None), ["publish"]);
    }
}
