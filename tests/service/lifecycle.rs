//! Drafts, pushes, repeats and closing.

use crate::world::{Deployment, Mode, shop};

on_both_back_ends!(
    repeated_and_late_events_start_one_review,
    a_push_cancels_the_review_of_the_old_head
);

async fn repeated_and_late_events_start_one_review(mode: Mode) {
    let service = Deployment::start(mode).await;
    service.model.plays(shop::reviewer());
    let pull = service.github.open_pull(Deployment::REPO, "Add averages", shop::AFTER);
    let opened = service.github.payload(&pull, "opened");
    futures::future::join_all(
        ["a", "a", "b", "c"].map(|guid| service.deliver("pull_request", guid, &opened)),
    )
    .await;
    service.github.completed_check(&pull).await;
    service.until_ended("publish", 1).await;

    service.tell(&pull, "closed").await;
    service.until_ended("intake", 4).await;

    assert_eq!(
        (service.ended("plan"), service.github.writes().len(), service.comments(&pull).len()),
        (1, 3, 2)
    );
}

async fn a_push_cancels_the_review_of_the_old_head(mode: Mode) {
    let service = Deployment::start(mode).await;
    service.model.plays(shop::reviewer());
    service.model.hold(true);
    let pull = service.open(shop::AFTER).await;
    service.until_ended("announce", 1).await;
    let old_head = service.github.pull(&pull).head;

    let new_head = service.github.push(&pull, "Check the owner again", &[shop::BEFORE[1]]);
    service.tell(&pull, "synchronize").await;
    service.until_ended("publish", 1).await;
    service.model.hold(false);

    assert_eq!(service.github.completed_check(&pull).await.title, "2 findings");
    assert_eq!(
        service.github.checks(&pull.repo, &old_head)[0].conclusion.as_deref(),
        Some("cancelled")
    );
    let comments = service.github.pull(&pull).comments;
    assert_eq!(
        comments.iter().map(|comment| (comment.path.as_str(), &comment.commit)).collect::<Vec<_>>(),
        [(shop::CART, &new_head)]
    );
}

#[tokio::test]
async fn a_draft_waits_until_it_is_ready() {
    let service = Deployment::start(Mode::OneNode).await;
    let pull = service.github.open_pull(Deployment::REPO, "Not yet", shop::AFTER);
    service.github.state().pull(&pull).is_draft = true;
    service.tell(&pull, "opened").await;
    service.until_ended("intake", 1).await;
    assert!(!service.processes[0].log().iter().any(|entry| entry["message"] == "a review starts"));

    service.github.state().pull(&pull).is_draft = false;
    service.tell(&pull, "ready_for_review").await;

    assert_eq!(service.github.completed_check(&pull).await.conclusion.unwrap(), "success");
}

#[tokio::test]
async fn closing_cancels_the_review_and_reopening_starts_another() {
    let service = Deployment::start(Mode::OneNode).await;
    service.model.hold(true);
    let pull = service.open(shop::AFTER).await;
    service.until_ended("announce", 1).await;

    service.github.state().pull(&pull).is_open = false;
    service.tell(&pull, "closed").await;
    assert_eq!(service.github.completed_check(&pull).await.conclusion.unwrap(), "cancelled");

    service.model.hold(false);
    service.github.state().pull(&pull).is_open = true;
    service.tell(&pull, "reopened").await;
    service.until_ended("publish", 2).await;
    assert_eq!(service.github.completed_check(&pull).await.conclusion.unwrap(), "success");
}

#[tokio::test]
async fn a_push_whose_webhook_never_came_is_noticed_before_posting() {
    let service = Deployment::start(Mode::OneNode).await;
    service.model.plays(shop::reviewer());
    service.model.hold(true);
    let pull = service.open(shop::AFTER).await;
    service.until_the_model_is_called(1).await;

    service.github.push(&pull, "Check the owner again", &[shop::BEFORE[1]]);
    service.model.hold(false);

    assert_eq!(service.github.completed_check(&pull).await.title, "2 findings");
    assert_eq!(service.comments(&pull), ["src/cart.py RIGHT 6"]);
}
