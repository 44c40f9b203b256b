//! A disk that fills under a single node.

use std::time::Duration;

use reticent_testkit::eventually;
use reticent_testkit::github::{Fault, MAINTAINER};
use tokio::process::Command;

use crate::world::{Deployment, Mode, Outcome, shop};

/// With a limit of 0 every write to a file fails, as on a full disk.
async fn limit_files_to(service: &Deployment, bytes: &str) {
    let (process, limit) =
        (format!("--pid={}", service.processes[0].id()), format!("--fsize={bytes}:"));
    Outcome::of(Command::new("prlimit").args([process, limit])).await.exits(0);
}

#[tokio::test]
async fn no_job_runs_without_a_committed_claim() {
    let mut service = Deployment::prepare(Mode::OneNode, "service.retry_milliseconds = 300").await;
    service.outlives_a_file_limit = true;
    service.launch().await;
    let (pull, _) = service.reviewed(&[shop::MIGRATION]).await;
    service.github.fail_next("POST", "/comments", Fault::Status(502));
    service.say(&pull, None, MAINTAINER, "/reticent help").await;
    service.until("SELECT COUNT(*) FROM jobs WHERE state = 'ready' AND failures = 1").await;
    let ready = async || {
        let url = format!("{}/readyz", service.operations_origins()[0]);
        reqwest::get(url).await.unwrap().status().as_u16()
    };

    limit_files_to(&service, "0").await;
    let requests = service.github.state().traffic.len();
    // Past the time of the retry.
    tokio::time::sleep(Duration::from_secs(4)).await;

    assert_eq!((ready().await, service.github.state().traffic.len()), (503, requests));
    assert!(service.processes[0].log().len() < 200, "it does not back off");

    limit_files_to(&service, "unlimited").await;
    eventually("the answer", || service.github.pull(&pull).remarks.get(1).map(drop)).await;
    service.until_idle().await;
    assert_eq!((service.github.pull(&pull).remarks.len(), ready().await), (2, 200));
}
