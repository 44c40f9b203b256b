//! Crashes and lost replies leave nothing out and nothing doubled.

use std::sync::atomic::{AtomicUsize, Ordering};

use reticent_testkit::github::{BOT_LOGIN, Fault, MAINTAINER};
use reticent_testkit::model::Reply;

use crate::world::{Deployment, LENSES, Mode, shop};

on_both_back_ends!(
    a_review_survives_the_death_of_every_process,
    githubs_lost_and_late_replies_double_nothing
);

async fn a_review_survives_the_death_of_every_process(mode: Mode) {
    let mut service =
        Deployment::with_settings(mode, "model = 'anthropic/main'\nservice.lease_seconds = 3")
            .await;
    service.model.plays(shop::reviewer());
    service.model.hold(true);
    let pull = service.open(shop::AFTER).await;
    service.until_the_model_is_called(1).await;

    for process in &mut service.processes {
        process.kill().await;
    }
    service.model.hold(false);
    service.launch().await;

    assert_eq!(service.github.completed_check(&pull).await.title, "3 findings");
    assert_eq!(service.comments(&pull).len(), 2);
}

async fn githubs_lost_and_late_replies_double_nothing(mode: Mode) {
    let service = Deployment::start(mode).await;
    service.model.plays(shop::reviewer());
    for (number, fault) in [
        (1, Fault::LostReply),
        (2, Fault::LandsLate),
        (3, Fault::Status(502)),
        (4, Fault::RateLimit(1)),
    ] {
        service.github.fail_next("POST", "/reviews", fault);
        service.github.fail_next("POST", "/check-runs", fault);
        let unique = format!("{number}\n");

        let pull = service.open(&[shop::AFTER, &[("number.txt", &unique)]].concat()).await;
        service.until_ended("publish", number).await;

        assert_eq!(
            service.comments(&pull),
            ["src/cart.py RIGHT 6", "src/orders.py LEFT 3"],
            "{fault:?}"
        );
        let checks = service.github.checks(&pull.repo, &service.github.pull(&pull).head);
        assert!(
            !checks.is_empty() && checks.iter().all(|check| check.title == "3 findings"),
            "{fault:?}: {checks:?}"
        );
        assert_eq!(service.github.state().unused_faults(), 0);
    }
}

#[tokio::test]
async fn writes_that_land_after_the_review_has_ended_are_put_right() {
    let service = Deployment::with_settings(
        Mode::OneNode,
        "model = 'anthropic/main'\nservice.lease_seconds = 3",
    )
    .await;
    service.model.plays(shop::reviewer());
    service.github.fail_next("POST", "/reviews", Fault::Stalls);
    service.github.fail_next("POST", "/check-runs", Fault::Stalls);
    let (pull, check) = service.reviewed(shop::AFTER).await;

    service.github.land_late_requests();
    let checks = || service.github.checks(&pull.repo, &check.head);
    assert_eq!((service.comments(&pull).len(), checks()[1].status.as_str()), (4, "in_progress"));

    let is_mended = || {
        let reviews = service.github.pull(&pull).reviews;
        service.comments(&pull).len() == 2
            && Vec::from_iter(reviews.iter().map(|one| one.visible().is_empty())) == [false, true]
            && checks().iter().all(|check| check.title == "3 findings")
    };
    reticent_testkit::eventually("the doubles to go", || is_mended().then_some(())).await;
}

#[tokio::test]
async fn an_answer_that_lands_late_is_removed() {
    let service = Deployment::with_settings(Mode::OneNode, "service.lease_seconds = 2").await;
    let (pull, _) = service.reviewed(&[("a.py", "x = 1\n")]).await;
    service.github.fail_next("POST", "/comments", Fault::LandsLate);

    service.say(&pull, None, MAINTAINER, "/reticent help").await;

    let is_mended = || service.github.writes().iter().any(|write| write.starts_with("DELETE"));
    reticent_testkit::eventually("the double to go", || is_mended().then_some(())).await;
    let remarks = service.github.pull(&pull).remarks;
    assert_eq!(Vec::from_iter(remarks.iter().map(|one| &one.author)), [MAINTAINER, BOT_LOGIN]);
}

#[tokio::test]
async fn annotations_are_sent_once_however_many_requests_they_take() {
    let service = Deployment::with_settings(Mode::OneNode, "max_comments = 0").await;
    service.github.fail_next("POST", "/check-runs", Fault::LostReply);
    service.github.fail_next("PATCH", "", Fault::LostReply);
    let statements: String =
        (1..=120).map(|n| format!("CREATE INDEX i{n} ON orders (c{n});\n")).collect();

    let (_, check) = service.reviewed(&[(shop::MIGRATION.0, &statements)]).await;

    assert!(
        check
            .annotations
            .iter()
            .map(|annotation| annotation["start_line"].as_u64().unwrap())
            .eq(1..=120)
    );
}

#[tokio::test]
async fn a_result_that_github_refuses_still_ends_the_check() {
    let service = Deployment::with_settings(
        Mode::OneNode,
        "model = 'anthropic/main'\nservice.lease_seconds = 2",
    )
    .await;
    service.github.fail_next("PATCH", "", Fault::Status(422));
    // Nor does the first attempt to say so get through.
    service.github.fail_next("PATCH", "", Fault::Status(500));
    let (_, check) = service.reviewed(shop::AFTER).await;
    assert_eq!(
        (check.conclusion.unwrap().as_str(), check.title.as_str()),
        ("neutral", "Review incomplete")
    );
}

#[tokio::test]
async fn revoked_tokens_are_replaced() {
    let service = Deployment::start(Mode::OneNode).await;
    service.reviewed(shop::AFTER).await;
    service.github.state().tokens.clear();
    assert_eq!(service.reviewed(&[("a.py", "x = 1\n")]).await.1.conclusion.unwrap(), "success");
}

#[tokio::test]
async fn a_providers_outage_that_outlasts_the_calls_retries_only_delays_the_review() {
    let service = Deployment::start(Mode::OneNode).await;
    let calls = AtomicUsize::new(0);
    service.model.script(move |request| match calls.fetch_add(1, Ordering::Relaxed) {
        0..6 => Reply::error(503, "down"),
        _ => shop::reviewer().reply(request),
    });
    assert_eq!(service.reviewed(shop::AFTER).await.1.title, "3 findings");
}

#[cfg(unix)]
#[tokio::test]
async fn sigterm_lets_running_jobs_end_and_the_next_start_finishes_the_review() {
    let mut service = Deployment::with_seven_lenses(Mode::OneNode).await;
    service.model.hold(true);
    let pull = service.open(shop::AFTER).await;
    service.until_the_model_is_called(1).await;

    service.processes[0].terminate().await;
    service.processes[0].logged("stopping").await;
    service.model.hold(false);
    assert!(service.processes[0].wait().await.success());
    service.launch().await;

    assert_eq!(service.github.completed_check(&pull).await.conclusion.unwrap(), "success");
    assert_eq!(service.model.requests().len(), LENSES.len());
}
