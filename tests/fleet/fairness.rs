//! Nobody waits behind another repository's backlog.

use std::time::Duration;

use reticent_testkit::github::{MAINTAINER, PullId};

use super::ONE_LENS;
use crate::world::{Deployment, Mode, shop, sized};

on_both_back_ends!(
    a_storm_holds_up_neither_another_repository_nor_a_command,
    a_burst_of_pushes_is_reviewed_once,
);

/// The storm's runs that started after this one's event came, and ended their lens before it did.
async fn overtaken_by(service: &Deployment, pull: &PullId, generation: i64, since: i64) -> i64 {
    let repo = service.github.state().repos[&pull.repo].id;
    let sql = format!(
        "SELECT COUNT(*) FROM runs AS mine JOIN pulls ON pulls.id = mine.pull_id
         JOIN jobs AS my_lens ON my_lens.run_id = mine.id AND my_lens.key LIKE 'lens-%'
         JOIN runs AS other ON other.admitted_at > {since} AND other.id <> mine.id
         JOIN jobs AS lens ON lens.run_id = other.id AND lens.key LIKE 'lens-%'
         WHERE pulls.repo_id = {repo} AND pulls.number = {} AND mine.generation = {generation}
           AND lens.ended_at < my_lens.ended_at",
        pull.number
    );
    service.number(&sql).await
}

async fn a_storm_holds_up_neither_another_repository_nor_a_command(mode: Mode) {
    let service =
        Deployment::with_settings(mode, &format!("{ONE_LENS}service.concurrency = 2")).await;
    service.model.takes(Duration::from_secs(2));
    service.github.create_repo("acme/docs", shop::BEFORE);
    let other = service.github.open_pull("acme/docs", "Add averages", shop::AFTER);
    let storm = service.github.open_pulls(Deployment::REPO, sized(60, 500), shop::AFTER);
    let last = storm.last().unwrap();
    for pull in &storm {
        service.tell(pull, "opened").await;
    }

    let opened_at = jiff::Timestamp::now().as_millisecond();
    service.tell(&other, "opened").await;
    assert_eq!(service.github.completed_check(&other).await.title, "No findings");
    let asked_at = jiff::Timestamp::now().as_millisecond();
    service.say(last, None, MAINTAINER, "/reticent review").await;
    assert_eq!(service.github.completed_check(last).await.title, "No findings");

    // Four of the storm's reviews run at once, so four more of them are one review's time.
    let generation = service
        .number(&format!("SELECT generation FROM pulls WHERE number = {}", last.number))
        .await;
    let delays = [
        overtaken_by(&service, &other, 1, opened_at).await,
        overtaken_by(&service, last, generation, asked_at).await,
    ];
    eprintln!("overtaken by {delays:?}");
    assert!(delays.iter().all(|&runs| runs <= 4), "{delays:?}");
}

async fn a_burst_of_pushes_is_reviewed_once(mode: Mode) {
    let service =
        Deployment::with_settings(mode, &format!("{ONE_LENS}service.quiet_seconds = 600")).await;
    service.model.hold(true);
    let pull = service.open(shop::AFTER).await;
    service.until_the_model_is_called(1).await;

    for push in 1..=5 {
        service.github.push(&pull, "More", &[("a.py", &format!("a = {push}\n"))]);
        service.tell(&pull, "synchronize").await;
        service.until_ended("intake", push + 1).await;
    }
    service.model.hold(false);
    service.skip_time(Duration::from_secs(600)).await;

    assert_eq!(service.github.completed_check(&pull).await.title, "No findings");
    assert_eq!((service.model.requests().len(), service.ended("plan")), (2, 2));
}
