//! What an operator can do to a running service.

use lapin::options::BasicPublishOptions;
use lapin::{BasicProperties, Connection, ConnectionProperties};
use reticent_testkit::github::Fault;
use reticent_testkit::{eventually, servers};
use serde_json::json;

use super::ONE_LENS;
use crate::world::{Deployment, Mode, assert_contains, shop};

on_both_back_ends!(
    a_pause_stops_a_review_and_resuming_reviews_only_the_newest_head,
    a_paused_model_is_waited_for_and_a_paused_rule_says_nothing,
    a_dead_job_is_listed_and_can_be_retried,
);

async fn a_pause_stops_a_review_and_resuming_reviews_only_the_newest_head(mode: Mode) {
    let service = Deployment::with_settings(mode, ONE_LENS).await;
    service.github.create_repo("acme/docs", shop::BEFORE);
    service.model.hold(true);
    let pull = service.open(shop::AFTER).await;
    service.until_the_model_is_called(1).await;

    service
        .run(&["pause", "--repo", "Acme/Shop", "--as", "platform", "--reason", "noisy"])
        .await
        .exits(0);
    service.model.hold(false);
    service.until_ended("wave-through", 1).await;
    for version in ["a = 1\n", "a = 2\n"] {
        assert_eq!(service.push(&pull, &[("a.py", version)]).await.title, "Paused");
    }
    let elsewhere = service.github.open_pull("acme/docs", "Add a", &[("b.py", "b = 1\n")]);
    assert_eq!(service.synchronize(&elsewhere).await.title, "No findings");
    assert_contains(
        service.run(&["queue", "status"]).await.exits(0).stdout,
        "Paused: repository acme/shop",
    );
    assert_contains(
        service.run(&["resume"]).await.exits(2).stderr,
        "Still paused: repository acme/shop",
    );

    assert_contains(
        service.run(&["resume", "--repo", "acme/shop"]).await.exits(0).stdout,
        "1 pull request",
    );
    service.until_ended("publish", 3).await;

    assert_eq!(service.github.completed_check(&pull).await.title, "No findings");
    assert!(service.model.has_seen("a = 2") && !service.model.has_seen("a = 1"));
    let log = service.run(&["audit"]).await.exits(0).stdout;
    assert_contains(&log, "platform  pause repository acme/shop   noisy");
    assert_contains(&log, "resume repository acme/shop");
}

async fn a_paused_model_is_waited_for_and_a_paused_rule_says_nothing(mode: Mode) {
    let service = Deployment::with_seven_lenses(mode).await;
    service.model.plays(shop::reviewer());
    service.run(&["pause", "--model", "anthropic"]).await.exits(0);
    service.run(&["pause", "--rule", "sql/*"]).await.exits(0);
    service.run(&["pause", "--rule", "tests/*"]).await.exits(0);
    let pull = service.open(&[shop::AFTER, &[shop::MIGRATION]].concat()).await;
    service.until("SELECT COUNT(*) FROM jobs WHERE key LIKE 'lens-%' AND claims > 1").await;
    assert!(service.model.requests().is_empty());

    service.run(&["pause", "--rule", "security/missing-authz"]).await.exits(0);
    service.run(&["resume", "--model", "anthropic"]).await.exits(0);

    assert_eq!(service.github.completed_check(&pull).await.title, "2 findings");
    assert_eq!(service.comments(&pull), ["src/cart.py RIGHT 6"]);
    assert!(!service.model.requests().iter().any(|request| request.is_lens("tests")));
    service.until_ended("publish", 1).await;
    assert_contains(
        service.run(&["why", &service.github.pull_url(&pull)]).await.stdout,
        "had paused its rule",
    );

    service.run(&["resume", "--rule", "security/missing-authz"]).await.exits(0);
    let check = service.push(&pull, &[("a.py", "a = 1\n")]).await;
    assert_eq!(check.title, "3 findings");
    assert_contains(check.summary, "The operator has paused `sql/*`");
    assert_contains(
        service.run(&["pause", "--rule", "sql/index-not-concurent"]).await.exits(0).stderr,
        "the nearest is",
    );
    let warning = async |args: &[&str]| service.run(args).await.exits(0).stderr;
    assert_contains(warning(&["pause", "--rule", "sql"]).await, "the nearest is `sql/*`");
    assert_contains(warning(&["pause", "--repo", "acme/shpo"]).await, "nothing of acme/shpo");
    let pin = async |repo, rule| warning(&["ledger", "pin", repo, "db", rule, "off"]).await;
    assert_contains(pin("acme/shop", "sql/index-not-concurent").await, "the nearest is");
    assert_contains(pin("acme/shpo", "sql/*").await, "nothing of acme/shpo");
    assert!(!pin("ACME/shop", "*").await.contains("warning"));
}

async fn a_dead_job_is_listed_and_can_be_retried(mode: Mode) {
    let service = Deployment::with_settings(mode, "").await;
    service.github.fail_next("GET", "/pulls/1", Fault::Status(403));
    let pull = service.open(&[shop::MIGRATION]).await;
    service.until("SELECT COUNT(*) FROM jobs WHERE state = 'failed'").await;

    assert_contains(
        service.run(&["queue", "dead"]).await.exits(0).stdout,
        "intake  acme/shop#1  GitHub answered 403",
    );
    assert_contains(
        service.run(&["queue", "retry", "99"]).await.exits(2).stderr,
        "job 99 is not among",
    );
    service.run(&["queue", "retry"]).await.exits(0);

    assert_eq!(service.github.completed_check(&pull).await.title, "1 finding");
    assert_eq!(service.run(&["queue", "dead"]).await.stdout, "Nothing has been given up.\n");
    assert_contains(service.run(&["audit"]).await.stdout, "retry jobs 1");
}

#[tokio::test]
#[ignore = "needs servers: run scripts/test"]
async fn dead_letters_survive_being_listed_and_only_readable_ones_are_sent_again() {
    let service = Deployment::with_settings(Mode::Fleet, "").await;
    let pull = service.github.open_pull(Deployment::REPO, "Add an index", &[shop::MIGRATION]);
    let repo = json!({"id": service.github.state().repos[Deployment::REPO].id, "name": Deployment::REPO, "installation": 1});
    let hint = json!({"kind": "pull_changed", "pull": {"repo": repo, "number": 1}});
    let event =
        json!({"version": "1", "message": {"event": {"delivery": "d", "hint": hint}}}).to_string();
    let connection =
        Connection::connect(&servers::amqp_url(), ConnectionProperties::default()).await.unwrap();
    let channel = connection.create_channel().await.unwrap();
    for letter in [event.as_bytes(), b"poison"] {
        let dead = format!("{}.dead", service.namespace).into();
        let (options, properties) = (BasicPublishOptions::default(), BasicProperties::default());
        channel.basic_publish("".into(), dead, options, letter, properties).await.unwrap();
    }
    service.until_metric("reticent_dead_letters", &["broker"], |letters| letters == 4.0).await;

    for _ in 0..2 {
        let listed = service.run(&["queue", "dead"]).await.exits(0).stdout;
        assert!(listed.contains("acme/shop#1") && listed.contains("unreadable"), "{listed}");
    }
    assert_contains(
        service.run(&["queue", "retry"]).await.stdout,
        "1 dead letter sent again, 1 unreadable kept",
    );
    assert_eq!(service.github.completed_check(&pull).await.title, "1 finding");
    service.run(&["queue", "retry", "--discard-unreadable"]).await.exits(0);
    assert_contains(service.run(&["queue", "status"]).await.stdout, "Dead letters: 0");
}

#[tokio::test]
#[ignore = "needs servers: run scripts/test"]
async fn each_role_is_ready_when_it_has_what_it_needs_and_not_while_it_drains() {
    let mut service = Deployment::with_workers(1, ONE_LENS).await;
    let servers = service.servers.as_ref().unwrap();
    // Ingest, publisher, worker.
    let ready = async || {
        let mut statuses = Vec::new();
        for origin in &service.operations_origins()[..3] {
            statuses
                .push(reqwest::get(format!("{origin}/readyz")).await.unwrap().status().as_u16());
        }
        statuses
    };
    servers.redis.cut();
    assert_eq!(ready().await, [200, 200, 200]);
    servers.postgres.cut();
    assert_eq!(ready().await, [200, 503, 503]);
    servers.postgres.mend();

    service.model.hold(true);
    let pull = service.open(shop::AFTER).await;
    service.until_the_model_is_called(1).await;
    service.processes[2].terminate().await;
    service.processes[2].logged("stopping").await;
    assert_eq!(ready().await, [200, 200, 503]);

    service.model.hold(false);
    assert!(service.processes[2].wait().await.success());
    assert_eq!(service.github.completed_check(&pull).await.title, "No findings");
    eventually("one call only", || (service.model.requests().len() == 1).then_some(())).await;
}
