//! GitHub's limits are kept, and spent on what matters most.

use std::collections::HashSet;
use std::time::Duration;

use reticent_testkit::github::{Fault, QUOTA, Repository};

use super::ONE_LENS;
use crate::world::{Deployment, Mode, shop, sized};

const MINUTE: Duration = Duration::from_secs(60);

on_both_back_ends!(
    near_the_limit_severe_findings_and_quiet_repositories_go_first,
    a_wait_that_github_asks_for_holds_for_the_whole_installation,
);

/// The clock moves on a minute whenever the fleet has nothing to do.
#[tokio::test]
#[ignore = "needs servers: run scripts/test"]
async fn half_again_as_many_pull_requests_as_an_hours_writes_all_get_their_results_within_the_limit()
 {
    let (limit, each) = sized((100, 6), (500, 30));
    let all = 25 * each;
    // The pause between writes would be waited out in real time, and has a test of its own.
    let settings = format!(
        "{ONE_LENS}service.retry_milliseconds = 200\ngithub.writes_per_minute = 0\ngithub.writes_per_hour = {limit}"
    );
    let service = Deployment::with_workers(2, &settings).await;
    let repos: Vec<_> = (0..25).map(|index| format!("acme/shop-{index}")).collect();
    let of_repo = |repo: &String| {
        service.github.create_repo(repo, shop::BEFORE);
        service.github.open_pulls(repo, each, shop::AFTER)
    };
    let pulls: Vec<_> = repos.iter().map(of_repo).collect();
    let answered = || {
        let state = service.github.state();
        let results = |repo: &Repository| {
            let checks = repo.checks.iter().filter(|check| check.title == "No findings");
            HashSet::<&String>::from_iter(checks.map(|check| &check.head)).len()
        };
        state.repos.values().map(results).sum::<usize>()
    };

    let mut minutes = 0;
    while answered() < all {
        assert!(minutes < 180, "only {} have a result", answered());
        let arrivals = (0..all).filter(|index| index * 60 / all == minutes);
        for index in arrivals.clone() {
            service.tell(&pulls[index % 25][index / 25], "opened").await;
        }
        if let Some(last) = arrivals.max() {
            service.until(&format!("SELECT COUNT(*) / {} FROM deliveries", last + 1)).await;
        }
        service.until_idle().await;
        service.skip_time(MINUTE).await;
        minutes += 1;
    }

    let state = service.github.state();
    let writes = &state.limits.writes;
    eprintln!("{} writes in {minutes} simulated minutes", writes.len());
    assert_eq!(state.limits.refusals, 0);
    assert!(writes.windows(limit + 1).all(|run| run[limit] - run[0] > 3_600_000));
    assert!(writes.len() < limit * 11 / 5, "progress updates were not dropped: {}", writes.len());
}

async fn near_the_limit_severe_findings_and_quiet_repositories_go_first(mode: Mode) {
    let service =
        Deployment::with_settings(mode, &format!("{ONE_LENS}github.writes_per_hour = 20")).await;
    service.model.plays(shop::reviewer());
    service.github.create_repo("acme/docs", shop::BEFORE);
    let harmless = [("a.py", "a = 1\n")];
    let mut pulls = service.github.open_pulls(Deployment::REPO, 17, &harmless).into_iter();
    while service.github.writes().len() < 16 {
        service.synchronize(&pulls.next().unwrap()).await;
    }

    let routine = pulls.next().unwrap();
    service.tell(&routine, "opened").await;
    service
        .until("SELECT COUNT(*) FROM jobs WHERE key = 'publish' AND state = 'ready' AND claims > 0")
        .await;
    assert_eq!(service.reviewed(shop::AFTER).await.1.title, "1 finding");
    let quiet = service.github.open_pull("acme/docs", "Add a", &harmless);
    service.tell(&quiet, "opened").await;
    service.github.completed_check(&quiet).await;

    assert_eq!(service.github.writes().len(), 16 + 2 + 1);
    assert!(
        service.github.checks(Deployment::REPO, &service.github.pull(&routine).head).is_empty()
    );
    service.skip_time(62 * MINUTE).await;
    assert_eq!(service.github.completed_check(&routine).await.title, "No findings");
}

async fn a_wait_that_github_asks_for_holds_for_the_whole_installation(mode: Mode) {
    let service = Deployment::with_settings(mode, "").await;
    service.github.fail_next("GET", "/pulls/1", Fault::RateLimit(600));
    let first = service.open(shop::AFTER).await;
    service.until("SELECT COUNT(*) FROM installations").await;

    let second = service.open(&[shop::MIGRATION]).await;
    service.until("SELECT COUNT(*) / 2 FROM jobs WHERE state = 'ready' AND claims > 0").await;
    assert!(
        !service.github.state().traffic.iter().any(|exchange| exchange.path.ends_with("/pulls/2"))
    );

    service.skip_time(10 * MINUTE).await;
    service.github.completed_check(&first).await;
    service.github.completed_check(&second).await;
}

#[tokio::test]
async fn the_end_of_the_quota_is_kept_for_posting_and_an_unchanged_answer_costs_none() {
    let service = Deployment::with_settings(Mode::OneNode, ONE_LENS).await;
    service.model.hold(true);
    let under_way = service.open(shop::AFTER).await;
    service.until_the_model_is_called(1).await;
    service.until_ended("announce", 1).await;
    service.github.state().limits.used[0] = QUOTA - 100;

    let later = service.open(&[shop::MIGRATION]).await;
    service
        .until("SELECT COUNT(*) FROM jobs WHERE key = 'plan' AND state = 'ready' AND claims > 0")
        .await;
    service.model.hold(false);

    assert_eq!(service.github.completed_check(&under_way).await.title, "No findings");
    assert!(service.github.checks(Deployment::REPO, &service.github.pull(&later).head).is_empty());
    let traffic = service.github.state().traffic.clone();
    let reads = traffic.iter().filter(|exchange| exchange.path.ends_with("/pulls/1"));
    assert_eq!(reads.map(|exchange| exchange.status).collect::<Vec<_>>(), [200, 304, 304]);
}
