//! The one function that moves a run on.

use std::collections::HashMap;

use crate::job::{Focus, Progress, Task};

/// The tasks to create, given the jobs that a run has. Calling it again creates nothing twice.
/// A `halted` run starts no further pass, and publishes what it has once the others have ended.
pub fn advance(halted: bool, jobs: &[(Task, Progress)]) -> Vec<Task> {
    let by_key: HashMap<String, &Progress> = jobs.iter().map(|(t, p)| (t.to_string(), p)).collect();
    let progress = |task: &Task| by_key.get(&task.to_string()).copied();
    let mut next = match progress(&Task::Plan) {
        None => vec![Task::Plan],
        Some(Progress::Pending | Progress::Warm) => Vec::new(),
        Some(Progress::Planned { chunks, findings, rechecks })
            if !chunks.is_empty() || *rechecks =>
        {
            let mut next = if halted { Vec::new() } else { passes(chunks, jobs, &progress) };
            next.extend((*rechecks && !halted).then_some(Task::Recheck));
            next.retain(|task| progress(task).is_none());
            let busy = jobs.iter().any(|(task, job)| task.calls_a_model() && !job.has_ended());
            if next.is_empty() && !busy {
                let confirmed = jobs.iter().any(|(task, job)| {
                    matches!((task, job), (Task::Refute(_), Progress::Done { findings: 1.. }))
                });
                let merge = (confirmed || (*findings > 0 && !chunks.is_empty()))
                    && !halted
                    && progress(&Task::Merge).is_none();
                next.push(if merge { Task::Merge } else { Task::Publish });
            }
            next.push(Task::Announce);
            next
        }
        Some(_) => vec![Task::Publish],
    };
    next.retain(|task| progress(task).is_none());
    next
}

/// The lenses and refuters that may exist by now.
fn passes<'a>(
    chunks: &[Vec<String>],
    jobs: &[(Task, Progress)],
    progress: &impl Fn(&Task) -> Option<&'a Progress>,
) -> Vec<Task> {
    // Until one lens has answered, the model may be useless: risk only the first chunk on it.
    let proven = jobs.iter().any(|job| matches!(job, (Task::Lens(_), Progress::Done { .. })));
    let mut tasks = Vec::new();
    for (chunk, lenses) in chunks.iter().enumerate() {
        let focuses = lenses.iter().map(|lens| Focus { chunk, lens: lens.clone() });
        let states: Vec<_> =
            focuses.map(|focus| (progress(&Task::Lens(focus.clone())), focus)).collect();
        let cached =
            states.iter().any(|(s, _)| matches!(s, Some(Progress::Warm | Progress::Done { .. })));
        let all_failed = states.iter().all(|(state, _)| *state == Some(&Progress::Failed));
        for (state, focus) in states {
            if let Some(Progress::Done { findings: 1.. }) = state {
                tasks.push(Task::Refute(focus.clone()));
            }
            tasks.push(Task::Lens(focus));
            // One call at a time, until one has written the shared prefix to the cache.
            if !cached && state != Some(&Progress::Failed) {
                break;
            }
        }
        if !proven && !all_failed {
            break;
        }
    }
    tasks
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::fixtures::seeded;

    struct Run(Vec<(Task, Progress)>);

    impl Run {
        fn planned(chunks: usize) -> Self {
            let chunks = vec![vec!["a".into(), "b".into(), "c".into()]; chunks];
            Self(vec![(Task::Plan, Progress::Planned { chunks, findings: 0, rechecks: false })])
        }

        fn step(&mut self, halted: bool) -> Vec<String> {
            let created = advance(halted, &self.0);
            self.0.extend(created.iter().map(|task| (task.clone(), Progress::Pending)));
            created.iter().map(Task::to_string).collect()
        }

        fn after(&mut self, key: &str, progress: Progress) -> Vec<String> {
            self.0.iter_mut().find(|(task, _)| task.to_string() == key).unwrap().1 = progress;
            self.step(false)
        }
    }

    #[test]
    fn one_lens_warms_the_cache_and_one_answer_opens_the_other_chunks() {
        let mut run = Run::planned(2);
        assert_eq!(run.step(false), ["lens-0-a", "announce"]);
        assert_eq!(run.after("lens-0-a", Progress::Warm), ["lens-0-b", "lens-0-c"]);
        assert_eq!(
            run.after("lens-0-b", Progress::Done { findings: 2 }),
            ["refute-0-b", "lens-1-a"]
        );
    }

    #[test]
    fn a_model_that_has_not_replied_is_tried_one_lens_at_a_time() {
        let mut run = Run::planned(9);
        run.step(false);
        assert_eq!(run.after("lens-0-a", Progress::Failed), ["lens-0-b"]);
    }

    #[test]
    fn a_run_without_model_work_is_published_at_once() {
        assert_eq!(Run::planned(0).step(false), ["publish"]);
        assert_eq!(Run(vec![(Task::Plan, Progress::Failed)]).step(false), ["publish"]);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn every_history_publishes_once_and_last(
            chunks in 1..4usize,
            choices in prop::collection::vec((any::<prop::sample::Index>(), 0..4usize), 1..40),
            halt_at in 0..100usize,
        ) {
            let mut run = Run::planned(chunks);
            for (turn, (pick, outcome)) in choices.iter().cycle().take(200).enumerate() {
                run.step(turn >= halt_at);
                prop_assert!(advance(turn >= halt_at, &run.0).is_empty());
                let published = run.0.iter().any(|(task, _)| *task == Task::Publish);
                let mut open: Vec<_> =
                    run.0.iter_mut().filter(|(t, p)| t.calls_a_model() && !p.has_ended()).collect();
                prop_assert_eq!(published, open.is_empty());
                if published {
                    let lenses = run.0.iter().filter(|(task, _)| matches!(task, Task::Lens(_))).count();
                    prop_assert!(turn >= halt_at || lenses == chunks * 3);
                    return Ok(());
                }
                let index = pick.index(open.len());
                let job = &mut open[index].1;
                *job = match outcome {
                    0 if *job == Progress::Pending => Progress::Warm,
                    1 => Progress::Failed,
                    _ => Progress::Done { findings: outcome % 2 },
                };
            }
            prop_assert!(false, "the run never ended");
        }
    }
}
