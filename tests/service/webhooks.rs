//! What ingest accepts, drops and refuses.

use reticent_testkit::github::{self, PullId};
use reticent_testkit::servers;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::world::{Deployment, Mode, Outcome, assert_contains, reticent, shop};

on_both_back_ends!(
    bad_and_irrelevant_webhooks_start_nothing,
    a_merge_queue_commit_gets_a_skipped_check
);

async fn bad_and_irrelevant_webhooks_start_nothing(mode: Mode) {
    let service = Deployment::start(mode).await;
    let pull = service.github.open_pull(Deployment::REPO, "Add averages", shop::AFTER);
    let opened = service.github.payload(&pull, "opened").to_string();
    for signature in ["", "sha256=", "sha256=zz", &github::sign(b"another body")] {
        let request = reqwest::Client::new()
            .post(format!("{}/webhook", service.origin))
            .header("x-github-event", "pull_request");
        let answer = request
            .header("x-hub-signature-256", signature)
            .body(opened.clone())
            .send()
            .await
            .unwrap();
        assert_eq!(answer.status(), 401);
    }
    assert_eq!(service.deliver("star", "1", &opened).await, 200);
    assert_eq!(
        service.deliver("pull_request", "2", service.github.payload(&pull, "teleported")).await,
        200
    );
    assert_eq!(service.deliver("pull_request", "3", "{").await, 400);

    // The answer comes before the body does.
    let mut socket =
        tokio::net::TcpStream::connect(service.origin.trim_start_matches("http://")).await.unwrap();
    socket
        .write_all(b"POST /webhook HTTP/1.1\r\nhost: x\r\ncontent-length: 30000000\r\n\r\n")
        .await
        .unwrap();
    let mut status_line = [0; 12];
    socket.read_exact(&mut status_line).await.unwrap();
    assert_eq!(&status_line, b"HTTP/1.1 413");

    for probe in ["healthz", "readyz"] {
        assert_eq!(
            reqwest::get(format!("{}/{probe}", service.origin)).await.unwrap().status(),
            200
        );
    }
    // Events are handled in order, so one that got through would have ended by the time this has.
    service.reviewed(&[shop::MIGRATION]).await;
    assert_eq!(service.ended("intake"), 1);
}

async fn a_merge_queue_commit_gets_a_skipped_check(mode: Mode) {
    let service = Deployment::start(mode).await;
    let pull = service.github.open_pull(Deployment::REPO, "Queued", shop::AFTER);
    let mut payload = service.github.payload(&pull, "checks_requested");
    payload["merge_group"] = json!({"head_sha": service.github.pull(&pull).head});

    assert_eq!(service.deliver("merge_group", "1", payload).await, 202);

    assert_eq!(service.github.completed_check(&pull).await.conclusion.unwrap(), "skipped");
    assert!(service.model.requests().is_empty());
}

#[tokio::test]
#[ignore = "needs servers and GitHub's example payloads: run scripts/test"]
async fn githubs_own_payloads_end_in_one_comment_per_file() {
    for mode in [Mode::OneNode, Mode::Fleet] {
        let service = Deployment::start(mode).await;
        service.model.plays(shop::reviewer());
        let examples = github::example_webhooks();
        let (_, opened) = examples
            .iter()
            .find(|(event, payload)| {
                event == "pull_request"
                    && payload["action"] == "opened"
                    && payload["installation"]["id"] == github::INSTALLATION_ID
            })
            .unwrap();
        let pull = PullId {
            repo: opened["repository"]["full_name"].as_str().unwrap().into(),
            number: opened["number"].as_i64().unwrap(),
        };
        service.github.create_repo(&pull.repo, shop::BEFORE);
        service.github.state().repos.get_mut(&pull.repo).unwrap().id =
            opened["repository"]["id"].as_i64().unwrap();
        (0..pull.number)
            .for_each(|_| drop(service.github.open_pull(&pull.repo, "Add averages", shop::AFTER)));

        assert_eq!(service.deliver("pull_request", "first", opened).await, 202);

        assert_eq!(service.github.completed_check(&pull).await.title, "3 findings");
        assert_eq!(service.comments(&pull), ["src/cart.py RIGHT 6", "src/orders.py LEFT 3"]);
        for (event, payload) in &examples {
            let status = service.deliver(event, &servers::unique_name(), payload).await;
            assert!(matches!(status, 200 | 202), "{status} for {event} {}", payload["action"]);
        }
    }
}

#[tokio::test]
async fn a_role_that_lacks_a_setting_says_which_and_exits_2() {
    let folder = tempfile::tempdir().unwrap();
    for (role, variable) in [
        ("serve", "RETICENT_WEBHOOK_SECRET"),
        ("ingest", "RETICENT_WEBHOOK_SECRET"),
        ("worker", "RETICENT_GITHUB_APP_ID"),
    ] {
        assert_contains(
            Outcome::of(reticent().current_dir(&folder).arg(role)).await.exits(2).stderr,
            variable,
        );
    }
}
