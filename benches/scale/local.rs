//! `reticent review` on a laptop.

use std::time::Duration;

use reticent_testkit::servers;

use crate::change::{self, Change, USUAL, borrowed};
use crate::meter::cpu_time;
use crate::world::{Desk, Outcome, SEVEN_LENSES};

/// The mean CPU time, git included, and the highest peak of memory in MiB.
async fn measure(change: &Change, rounds: u32) -> (Duration, u64) {
    let desk = Desk::with(&borrowed(&change.before()), &borrowed(&change.after(""))).await;
    desk.configure(SEVEN_LENSES);
    change::script(&desk.model);
    let review = desk.review_command(&[]);
    let review = review.as_std();
    let mut timed = servers::tool("time");
    timed.args(["--format", "%M"]).arg(review.get_program()).args(review.get_args());
    timed.current_dir(desk.repo.path()).env_clear();
    timed.envs(review.get_envs().filter_map(|(name, value)| Some((name, value?))));

    let (before, mut peak) = (cpu_time("self")[1], 0);
    for _ in 0..rounds {
        let outcome = Outcome::of(&mut timed).await.exits(0);
        assert_eq!(outcome.findings().len(), 2);
        peak = outcome.stderr.trim().parse::<u64>().unwrap().max(peak);
    }
    ((cpu_time("self")[1] - before) / rounds, peak / 1024)
}

pub async fn one_review() {
    let (time, peak) = measure(&USUAL, 30).await;
    println!("  {time:.0?} of CPU, and a peak of {peak} MiB");
}

pub async fn larger_changes() {
    let (usual, _) = measure(&USUAL, 10).await;
    for (files, lines) in [(60, 50), (600, 25), (6, 500), (6, 2500)] {
        let (time, peak) = measure(&Change { files, lines }, 3).await;
        let (size, cost) =
            (files * lines / (USUAL.files * USUAL.lines), time.div_duration_f64(usual));
        println!(
            "  {files} files with {lines} new lines each, {size} times the usual: {cost:.1} times its CPU, {peak} MiB"
        );
    }
}
