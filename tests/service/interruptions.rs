//! GitHub throttles, lags and goes away, and the review still arrives, once.

use std::time::Duration;

use reticent_testkit::eventually;
use reticent_testkit::github::{Fault, MAINTAINER, PullId};
use reticent_testkit::model::{Reply, Reviewer};
use reticent_testkit::servers;

use crate::world::{Deployment, Mode, assert_contains, shop};

on_both_back_ends!(
    a_write_that_was_submitted_too_quickly_waits_and_is_then_made,
    an_api_that_lags_behind_its_webhook_is_asked_again,
    a_long_outage_of_github_heals_by_itself,
    a_review_that_lost_its_model_is_tried_again,
);

const ONE_LENS: &str = "model = 'anthropic/main'\nlenses = ['correctness']\n";
const MINUTES: Duration = Duration::from_secs(6 * 60);

async fn wait_out_the_limit(service: &Deployment, faults: usize) {
    eventually("the refusal", || {
        (service.github.state().faults_fired.len() == faults).then_some(())
    })
    .await;
    service.until_idle().await;
    let last =
        service.github.state().traffic.iter().rfind(|exchange| exchange.is_write()).unwrap().status;
    assert_eq!(last, 422, "it wrote on after the refusal");
    service.skip_time(MINUTES).await;
}

async fn a_write_that_was_submitted_too_quickly_waits_and_is_then_made(mode: Mode) {
    let service = Deployment::start(mode).await;
    service.model.plays(shop::reviewer());
    service.github.fail_next("POST", "/reviews", Fault::TooQuickly);

    let pull = service.open(shop::AFTER).await;
    wait_out_the_limit(&service, 1).await;

    assert!(service.github.completed_check(&pull).await.annotations.is_empty());
    assert_eq!(service.comments(&pull).len(), 2);

    service.github.fail_next("POST", "/replies", Fault::TooQuickly);
    service.say(&pull, Some(service.thread(&pull, 0).id), MAINTAINER, "Why?").await;
    wait_out_the_limit(&service, 2).await;
    eventually("the answer", || (service.replies(&pull).len() == 1).then_some(())).await;
}

async fn an_api_that_lags_behind_its_webhook_is_asked_again(mode: Mode) {
    let service = Deployment::with_settings(mode, "service.retry_milliseconds = 100").await;
    service.github.fail_next("GET", "/pulls/1", Fault::Status(404));
    let (pull, _) = service.reviewed(&[("a.txt", "a\n")]).await;
    service.until_idle().await;

    let (old, looks) = (service.github.pull(&pull).head, service.ended("intake"));
    service.github.push(&pull, "More", &[shop::MIGRATION]);
    service.github.state().pull(&pull).stale_head = Some(old);
    service.tell(&pull, "synchronize").await;
    service.until_ended("intake", looks + 1).await;
    service.github.state().pull(&pull).stale_head = None;

    assert_eq!(service.github.completed_check(&pull).await.title, "1 finding");
}

async fn a_long_outage_of_github_heals_by_itself(mode: Mode) {
    let settings = format!("{ONE_LENS}\nservice.runs_per_repository = 1");
    let service = Deployment::with_settings(mode, &settings).await;
    service.model.plays(shop::reviewer());
    service.model.hold(true);
    let under_way = service.open(shop::AFTER).await;
    service.until_the_model_is_called(1).await;
    let unplanned = service.open(shop::AFTER).await;
    service.until("SELECT COUNT(*) FROM runs WHERE stage = 'waiting'").await;
    service.github.state().is_down = true;
    service.model.hold(false);
    let new = service.open(&[shop::AFTER[0]]).await;

    // Two hours, in which each job is tried whenever it is due.
    for _ in 0..20 {
        service.until_idle().await;
        service.skip_time(MINUTES).await;
    }
    service.until_idle().await;
    service.github.state().is_down = false;

    for pull in [under_way, unplanned, new] {
        until_it_is_reviewed(&service, &pull).await;
        assert_eq!(service.comments(&pull).len(), 1);
    }
}

async fn until_it_is_reviewed(service: &Deployment, pull: &PullId) {
    let head = service.github.pull(pull).head;
    for _ in 0..20 {
        service.skip_time(MINUTES).await;
        service.until_idle().await;
        if service
            .github
            .checks(&pull.repo, &head)
            .pop()
            .is_some_and(|check| check.title == "1 finding")
        {
            return;
        }
    }
    panic!("never reviewed: {:?}", service.github.checks(&pull.repo, &head));
}

async fn a_review_that_lost_its_model_is_tried_again(mode: Mode) {
    let service =
        Deployment::with_settings(mode, &format!("{ONE_LENS}service.retry_milliseconds = 1")).await;
    service.model.script(|_| Reply::error(503, "away"));
    let (pull, check) = service.reviewed(shop::AFTER).await;
    assert_eq!(check.title, "Review incomplete");
    service.until_idle().await;

    service.model.plays(shop::reviewer());

    until_it_is_reviewed(&service, &pull).await;
}

#[tokio::test]
async fn a_finding_is_announced_once_in_a_thread_of_more_than_a_page() {
    let service = Deployment::with_settings(Mode::OneNode, "model = 'anthropic/main'").await;
    service.model.plays(Reviewer::finding([shop::empty_cart()]));
    let (pull, _) = service.reviewed(&[shop::AFTER[0]]).await;
    for _ in 0..105 {
        service.github.say(&pull, Some(service.thread(&pull, 0).id), "visitor", "Me too");
        service.github.say(&pull, None, "visitor", "Me too");
    }

    service.model.plays(shop::reviewer());
    service
        .push(&pull, &[(shop::CART, &shop::AFTER[0].1.replace("in items]", "in list(items)]"))])
        .await;
    service.push(&pull, &[]).await;
    assert_eq!(service.replies(&pull).len(), 1);

    // A 👎 past the first hundred, on a reply past the first hundred.
    let announcement = service.github.pull(&pull).replies().last().unwrap().id;
    let strangers =
        (0..100).map(|n| (format!("visitor{}", n % 2), "THUMBS_DOWN", jiff::Timestamp::now()));
    service.github.state().pull(&pull).comment(announcement).reactions.extend(strangers);
    service.github.react(&pull, announcement, MAINTAINER, "THUMBS_DOWN").await;
    assert_eq!(service.push(&pull, &[]).await.title, "1 finding");
}

#[tokio::test]
async fn a_comment_that_is_deleted_between_two_reads_does_not_stop_the_review() {
    let service = Deployment::with_settings(Mode::OneNode, ONE_LENS).await;
    let (pull, _) = service.reviewed(&[shop::MIGRATION]).await;
    service.until_idle().await;
    let comment = service.thread(&pull, 0).id;
    let calls = service.model.requests().len();
    service.model.hold(true);
    // After the plan, so that it is the publisher's read which meets it.
    let delete = async {
        service.until_the_model_is_called(calls + 1).await;
        service.github.state().vanishing_comment = Some(comment);
        service.model.hold(false);
    };

    let (check, ()) = tokio::join!(service.push(&pull, &[("a.py", "a = 1\n")]), delete);

    assert!(
        service
            .github
            .state()
            .traffic
            .iter()
            .any(|exchange| exchange.response["errors"][0]["type"] == "NOT_FOUND")
    );
    assert_eq!(check.title, "1 finding", "{}", check.summary);
    // Deleting a comment silences its findings.
    assert_contains(service.push(&pull, &[]).await.summary, "0 fixed and 1 silenced");
}

#[tokio::test]
async fn a_comment_that_the_api_does_not_show_yet_is_still_answered() {
    let service =
        Deployment::with_settings(Mode::OneNode, "service.retry_milliseconds = 100").await;
    let (pull, _) = service.reviewed(&[shop::MIGRATION]).await;
    service.until_idle().await;
    let (event, payload) = service.github.say(&pull, None, MAINTAINER, "/reticent help");
    let comment = service.github.state().pull(&pull).remarks.pop().unwrap();
    let requests = service.github.state().traffic.len();

    service.deliver(event, &servers::unique_name(), payload).await;
    let has_looked = || {
        service.github.state().traffic[requests..]
            .iter()
            .any(|exchange| exchange.path == "/graphql")
    };
    eventually("a look", || has_looked().then_some(())).await;
    service.github.state().pull(&pull).remarks.push(comment);

    eventually("the answer", || service.github.pull(&pull).remarks.get(1).map(drop)).await;
}

#[tokio::test]
async fn public_defaults_are_read_on_a_server_in_private_mode() {
    let service = Deployment::with_settings(Mode::OneNode, "").await;
    service.github.create_repo("acme/.github", &[(".reticent.toml", "exclude = ['docs/']")]);
    {
        let mut state = service.github.state();
        state.is_in_private_mode = true;
        let defaults = state.repos.get_mut("acme/.github").unwrap();
        (defaults.is_private, defaults.is_installed) = (false, false);
    }

    let (_, check) = service.reviewed(&[shop::MIGRATION, ("docs/a.md", "Text\n")]).await;

    assert_eq!(check.title, "1 finding");
    assert_contains(check.summary, "excluded by the settings");
}

#[tokio::test]
async fn git_finds_the_merge_base_when_github_cannot_compare() {
    let service = Deployment::with_settings(Mode::OneNode, ONE_LENS).await;
    let pull = service.github.open_pull(Deployment::REPO, "Add an index", &[shop::MIGRATION]);
    let head = service.github.push(&pull, "A message to be read", &[]);
    service.repo.commit("Meanwhile", &[("later.py", "x = 1\n")]);
    (0..200)
        .for_each(|_| service.github.fail_next("GET", &format!("...{head}"), Fault::Status(500)));

    assert_eq!(service.synchronize(&pull).await.title, "1 finding");

    assert!(service.model.has_seen("A message to be read") && !service.model.has_seen("later.py"));
}
