//! Adding workers does not multiply a provider's limit.

use std::time::Duration;

use reticent_testkit::model::{Reply, Reviewer};

use super::ONE_LENS;
use crate::world::{Deployment, Desk, Mode, SEVEN_LENSES, assert_contains, shop};

async fn review_all(service: &Deployment, count: usize) {
    let pulls = service.github.open_pulls(Deployment::REPO, count, shop::AFTER);
    for pull in &pulls {
        service.tell(pull, "opened").await;
    }
    for pull in &pulls {
        assert_eq!(service.github.completed_check(pull).await.title, "No findings");
    }
}

fn workers_that_called(service: &Deployment) -> usize {
    let ran_a_lens = |entry: &serde_json::Value| {
        entry["span"]["task"].as_str().is_some_and(|task| task.starts_with("lens"))
    };
    service.processes.iter().filter(|process| process.log().iter().any(ran_a_lens)).count()
}

/// No call starts before its place in the pace, which begins when `start` is read at the earliest.
fn assert_paced(service: &Deployment, start: std::time::Instant, gap: Duration) {
    for (index, arrival) in service.model.arrivals().iter().enumerate() {
        assert!(*arrival >= start + gap * index as u32, "call {index} came too soon");
    }
}

#[tokio::test]
#[ignore = "needs servers: run scripts/test"]
async fn four_workers_share_one_limit_on_requests() {
    let settings = "model = 'anthropic/main'\nservice.concurrency = 2\nservice.runs_per_repository = 8\nrate_limits.anthropic.requests_per_minute = 180";
    let service = Deployment::with_workers(4, &format!("{settings}\n{SEVEN_LENSES}")).await;
    let start = std::time::Instant::now();

    review_all(&service, 8).await;

    assert_eq!((service.model.arrivals().len(), workers_that_called(&service)), (56, 4));
    assert_paced(&service, start, Duration::from_secs(60) / 180);
}

#[tokio::test]
#[ignore = "needs servers: run scripts/test"]
async fn four_workers_share_one_limit_on_calls_in_flight() {
    let settings = "model = 'anthropic/main'\nservice.concurrency = 2\nservice.runs_per_repository = 8\nrate_limits.'anthropic/main'.concurrency = 3";
    let service = Deployment::with_workers(4, &format!("{settings}\n{SEVEN_LENSES}")).await;
    service.model.takes(Duration::from_millis(400));

    review_all(&service, 8).await;

    assert_eq!((service.model.most_in_flight(), workers_that_called(&service)), (3, 4));
}

#[tokio::test]
#[ignore = "needs servers: run scripts/test"]
async fn without_redis_each_worker_takes_only_its_share() {
    let settings = "model = 'anthropic/main'\nservice.expected_workers = 2\nrate_limits.anthropic.concurrency = 3";
    let mut service = Deployment::with_workers(2, &format!("{settings}\n{SEVEN_LENSES}")).await;
    service.servers.as_ref().unwrap().redis.cut();
    service.launch().await;
    service.model.takes(Duration::from_millis(300));

    review_all(&service, 2).await;

    assert_eq!(service.model.most_in_flight(), 2);
    assert!(service.metric("reticent_redis_failures_total", &[]).await > 0.0);
}

#[tokio::test]
#[ignore = "needs servers: run scripts/test"]
async fn a_long_retry_after_puts_every_workers_jobs_back_and_costs_no_attempt() {
    let service = Deployment::with_workers(3, ONE_LENS).await;
    service.model.script(|_| Reply::Error {
        status: 429,
        message: "slow down".into(),
        retry_after: Some(600),
    });
    let waiting = |jobs: usize| {
        format!(
            "SELECT COUNT(*) / {jobs} FROM jobs WHERE key LIKE 'lens-%' AND state = 'ready' AND claims > 0"
        )
    };
    service.open(shop::AFTER).await;
    service.until(&waiting(1)).await;

    for pull in service.github.open_pulls(Deployment::REPO, 3, shop::AFTER) {
        service.tell(&pull, "opened").await;
    }
    service.until(&waiting(4)).await;

    assert_eq!(service.model.requests().len(), 1);
    assert_eq!(service.number("SELECT MAX(failures) FROM jobs").await, 0);
    assert_eq!(service.number("SELECT MAX(tokens + reserved_tokens) FROM accounts").await, 0);
}

#[tokio::test]
async fn a_model_that_keeps_failing_is_passed_over_for_its_fallback() {
    let settings = format!("{ONE_LENS}fallback_model = 'anthropic/spare'");
    let service = Deployment::with_settings(Mode::OneNode, &settings).await;
    service.model.script(|request| match request.model.as_str() {
        "main" => Reply::error(529, "overloaded"),
        _ => Reviewer::default().reply(request),
    });

    let mut calls_to_main = Vec::new();
    for _ in 0..3 {
        assert_eq!(service.reviewed(shop::AFTER).await.1.title, "No findings");
        calls_to_main.push(
            service.model.requests().iter().filter(|request| request.model == "main").count(),
        );
    }

    assert_eq!(calls_to_main, [4, 8, 8]);
}

#[tokio::test]
async fn a_429_about_billing_is_not_retried() {
    let desk = Desk::with(shop::BEFORE, shop::AFTER).await;
    desk.model.script(|_| Reply::error(429, "insufficient_quota"));

    let outcome = desk.review(&["--lens", "security"]).await.exits(3);

    assert_contains(outcome.reasons(), "insufficient_quota");
    assert_eq!(desk.model.requests().len(), 1);
}
