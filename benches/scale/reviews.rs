//! Whole reviews, from the webhook to the completed check.

use std::time::Duration;

use reticent_testkit::model::Reviewer;

use crate::change::{USUAL, borrowed};
use crate::fleet::Fleet;
use crate::meter::{cpu_time, machine_cpu_time, peak_mebibytes, percentile};

const REPOSITORIES: usize = 20;
const REPORTING_TIME: Duration = Duration::from_secs(11);
const TRANSACTIONS: &str =
    "SELECT xact_commit + xact_rollback FROM pg_stat_database WHERE datname = current_database()";

async fn warm(workers: usize, settings: &str) -> Fleet {
    let fleet = Fleet::start(workers, REPOSITORIES, settings).await;
    fleet.rate(&fleet.pulls(REPOSITORIES * workers)).await;
    fleet
}

pub async fn throughput_and_latency() {
    let fleet = warm(1, "").await;
    let (pulls, github) = (fleet.pulls(300), &fleet.service.github);
    let count = pulls.len() as u32;
    let times = || {
        let [own, git] = fleet.cpu_time();
        [own, git, cpu_time("self").into_iter().sum(), machine_cpu_time()]
    };
    let counts = async || {
        let bytes =
            fleet.service.number("SELECT pg_database_size(current_database())").await as usize;
        // A connection reports its count when it has been idle for ten seconds, at the latest.
        tokio::time::sleep(REPORTING_TIME).await;
        let transactions = fleet.service.number(TRANSACTIONS).await as usize;
        let (bills, writes) = (fleet.service.model.bills(), github.writes().len());
        let tokens = bills.iter().map(|bill| bill.input()).sum::<u64>() as usize;
        let fresh = bills.iter().map(|bill| bill.input() - bill.read).sum::<u64>() as usize;
        [bills.len(), tokens, fresh, github.state().traffic.len(), writes, bytes, transactions]
    };

    let (counts_before, before) = (counts().await, times());
    let rate = fleet.rate(&pulls).await;
    let (after, counts_after) = (times(), counts().await);
    let [own, git, stand_ins, machine] =
        [0, 1, 2, 3].map(|index| (after[index] - before[index]) / count);
    let [calls, tokens, fresh, requests, writes, bytes, transactions] = [0, 1, 2, 3, 4, 5, 6]
        .map(|index| (counts_after[index] - counts_before[index]) as f64 / f64::from(count));
    println!("  {rate:.1} reviews a second, over {count}");
    println!("  CPU for each: {:.0?} ours ({own:.0?} and {git:.0?} of git)", own + git);
    println!(
        "  beside it: {stand_ins:.0?} in the stand-ins, {:.0?} in the servers",
        machine.saturating_sub(own + git + stand_ins)
    );
    println!(
        "  each has {calls:.1} model calls with {tokens:.0} tokens in, {fresh:.0} of them not from the cache"
    );
    println!(
        "  and {requests:.1} requests to GitHub's API, {writes:.1} of them writes, and {:.0} KB in the database",
        bytes / 1000.0
    );

    println!("  and {transactions:.0} transactions, those of the idle sweeps included");

    // Half of what this machine did, and half of the aim.
    for load in [rate / 2.0, 5.0] {
        let interval = Duration::from_secs_f64(1.0 / load);
        let mut times = fleet.review(&fleet.pulls(150), interval, "2 findings").await;
        let [median, p95] = [50, 95].map(|percent| percentile(&mut times, percent));
        println!(
            "  at {load:.1} a second, webhook to completed check: median {median:.0?}, p95 {p95:.0?}"
        );
    }
}

pub async fn passes_in_flight() {
    let settings = "service.concurrency = 1200\nservice.runs_per_repository = 20\nservice.runs_per_installation = 400";
    let fleet = Fleet::start(1, REPOSITORIES, settings).await;
    fleet.service.model.takes(Duration::from_secs(20));
    fleet.rate(&fleet.pulls(300)).await;
    let worker = fleet.service.processes[fleet.service.with_role("worker")[0]].id();
    println!(
        "  {} calls in flight in one worker, with a peak of {} MiB",
        fleet.service.model.most_in_flight(),
        peak_mebibytes(worker)
    );
}

pub async fn more_workers() {
    let mut alone = None;
    for workers in [1, 2, 4] {
        let fleet = warm(workers, "service.concurrency = 8").await;
        fleet.service.model.takes(Duration::from_secs(2));
        let fetches = || fleet.service.github.state().fetches as f64 / (20 * workers) as f64;
        let before = fetches();
        let rate = fleet.rate(&fleet.pulls(20 * workers)).await;
        let share = rate / workers as f64 / *alone.get_or_insert(rate);
        println!(
            "  {workers} with 8 slots each and 2 s a call: {rate:.2} reviews a second, {:.0}% of linear, and {:.1} fetches each",
            share * 100.0,
            fetches() - before
        );
    }
}

pub async fn more_open_pulls() {
    for count in [100, 1000] {
        let fleet = warm(1, "").await;
        let pulls = fleet.pulls(count);
        let before = machine_cpu_time();
        let rate = fleet.rate(&pulls).await;
        let each = (machine_cpu_time() - before) / count as u32;
        println!(
            "  {count} pull requests at once: {rate:.1} a second, and {each:.0?} of the machine's CPU for each"
        );
    }
}

pub async fn in_a_large_repository() {
    let fleet = warm(1, "").await;
    let github = &fleet.service.github;
    fleet.service.model.plays(Reviewer::default());
    for files in [100, 100_000] {
        let name = format!("acme/of-{files}");
        let file = |n: usize| {
            (
                format!("packages/p{}/src/m{}/f{n}.ts", n / 1000, n / 25 % 40),
                format!("export const value = {n};\n"),
            )
        };
        let repo = github.create_repo(&name, &borrowed(&USUAL.before()));
        repo.import(&borrowed(&(0..files).map(file).collect()));
        let mut times = Vec::new();
        for round in 0..11 {
            let pulls =
                github.open_pulls(&name, 1, &[(&file(round).0, "export const value = -1;\n")]);
            times.extend(fleet.review(&pulls, Duration::ZERO, "No findings").await);
        }
        let (cold, warm) = (times.remove(0), percentile(&mut times, 50));
        println!(
            "  one line among {files} files: {cold:.0?} cold, and a median of {warm:.0?} warm"
        );
    }
}
