//! Where the service reviews, and what it passes over.

use reticent_testkit::github::{MAINTAINER, PullId};
use reticent_testkit::model::Reply;
use reticent_testkit::servers;
use serde_json::json;

use super::ONE_LENS;
use crate::world::{Deployment, Mode, assert_contains, shop};

async fn open_in(service: &Deployment, repo: &str, topic: &str) -> PullId {
    service.github.create_repo(repo, shop::BEFORE);
    service.github.state().repos.get_mut(repo).unwrap().topics = vec![topic.into()];
    let pull = service.github.open_pull(repo, "Add averages", shop::AFTER);
    service.tell(&pull, "opened").await;
    pull
}

#[tokio::test]
async fn a_repository_is_live_in_the_shadow_or_off_and_goes_live_with_all_its_findings() {
    let rollout = "rollout = { topics = ['pilot'], others = 'shadow', except = ['*/vault'] }";
    let service = Deployment::with_settings(Mode::OneNode, &format!("{ONE_LENS}{rollout}")).await;
    service.model.plays(shop::reviewer());

    open_in(&service, "acme/vault", "pilot").await;
    let shadowed = open_in(&service, "acme/web", "other").await;
    service.until_ended("publish", 1).await;
    service.say(&shadowed, None, MAINTAINER, "/reticent help").await;
    service.until_idle().await;

    assert_eq!((service.github.writes().len(), service.ended("plan")), (0, 1));
    let story = service.run(&["why", &service.github.pull_url(&shadowed)]).await.exits(0).stdout;
    assert_contains(&story, "An empty cart divides by zero");
    assert_contains(&story, "in shadow mode");

    service.github.state().repos.get_mut("acme/web").unwrap().topics = vec!["pilot".into()];
    assert_eq!(service.synchronize(&shadowed).await.title, "1 finding");
}

#[tokio::test]
async fn a_filtered_pull_request_gets_a_skipped_check_until_the_reason_goes() {
    let filters = "filters = { skip_bots = true, skip_labels = ['WIP'], base_branches = ['ma*'] }";
    let service = Deployment::with_settings(Mode::OneNode, filters).await;
    service.repo.git(&["branch", "release"]);
    let pulls = service.github.open_pulls(Deployment::REPO, 3, shop::AFTER);
    service.github.state().pull(&pulls[0]).author = Some("dependabot[bot]".into());
    service.github.state().pull(&pulls[1]).base_branch = "release".into();
    service.github.state().pull(&pulls[2]).labels = vec!["wip".into()];

    for (pull, why) in pulls.iter().zip(["this author", "this branch", "these labels"]) {
        service.tell(pull, "opened").await;
        let check = service.github.completed_check(pull).await;
        assert_eq!(check.conclusion.unwrap(), "skipped");
        assert_contains(check.summary, why);
    }

    service.github.state().pull(&pulls[2]).labels.clear();
    for (label, status) in [("bug", 200), ("wip", 202)] {
        let mut payload = service.github.payload(&pulls[2], "unlabeled");
        payload["label"] = json!({"name": label});
        assert_eq!(service.deliver("pull_request", &servers::unique_name(), payload).await, status);
    }
    service.until_ended("publish", 1).await;
    assert_eq!(service.github.completed_check(&pulls[2]).await.title, "2 files not read");
}

#[tokio::test]
async fn an_outsiders_pull_request_waits_for_a_maintainer_with_each_push() {
    let service = Deployment::with_settings(Mode::OneNode, ONE_LENS).await;
    service.github.state().repos.get_mut(Deployment::REPO).unwrap().is_private = false;
    let pulls = service.github.open_pulls(Deployment::REPO, 2, shop::AFTER);
    service.github.state().pull(&pulls[0]).author = Some("stranger".into());

    assert_eq!(service.synchronize(&pulls[0]).await.title, "Waiting for a maintainer");
    service.say(&pulls[0], None, "stranger", "/reticent review").await;
    service.until_idle().await;
    assert!(service.model.requests().is_empty());

    service.say(&pulls[0], None, MAINTAINER, "/reticent review").await;
    service.until_ended("publish", 1).await;
    assert_eq!(service.github.completed_check(&pulls[0]).await.title, "No findings");
    assert_eq!(
        service.push(&pulls[0], &[("a.py", "a = 1\n")]).await.title,
        "Waiting for a maintainer"
    );
    // A maintainer's own fork, though their membership is private.
    assert_eq!(service.synchronize(&pulls[1]).await.title, "No findings");
}

#[tokio::test]
async fn a_group_keeps_its_code_from_other_providers_even_as_fallbacks() {
    let settings = format!(
        "{ONE_LENS}fallback_model = 'ollama/spare'\n\
         groups.regulated = {{ repositories = ['acme/*'], providers = ['anthropic'] }}"
    );
    let service = Deployment::with_settings(Mode::OneNode, &settings).await;
    service.model.script(|_| Reply::error(400, "bad day"));
    assert_contains(service.reviewed(shop::AFTER).await.1.summary, "bad day");

    service
        .repo
        .commit("Choose", &[(".reticent.toml", "passes.correctness.model = 'ollama/mine'")]);
    let (_, check) = service.reviewed(shop::AFTER).await;

    assert_contains(check.summary, "ollama/mine may not be used here");
    assert_eq!(service.model.requests().len(), 1);
}

#[tokio::test]
async fn a_review_that_was_asked_for_is_neither_forgotten_nor_hidden_by_a_skipped_check() {
    let settings = format!("{ONE_LENS}filters.only_labels = ['review']");
    let service = Deployment::with_settings(Mode::OneNode, &settings).await;
    let pull = service.github.open_pull(Deployment::REPO, "Add averages", shop::AFTER);
    service.model.script(|_| Reply::error(400, "bad day"));
    service.say(&pull, None, MAINTAINER, "/reticent review").await;
    service.until_ended("publish", 1).await;

    service.model.plays(shop::reviewer());
    service.run(&["queue", "retry"]).await.exits(0);
    service.until_ended("publish", 2).await;

    let checks = service.github.checks(Deployment::REPO, &service.github.pull(&pull).head);
    assert_eq!(
        checks.iter().map(|check| &check.title).collect::<Vec<_>>(),
        ["Review incomplete", "1 finding"]
    );
}

#[tokio::test]
async fn a_repository_that_leaves_the_roll_out_is_left_with_no_running_check() {
    let service =
        Deployment::with_settings(Mode::OneNode, &format!("{ONE_LENS}rollout.topics = ['pilot']"))
            .await;
    service.model.hold(true);
    let pull = open_in(&service, "acme/web", "pilot").await;
    service.until_ended("announce", 1).await;

    service.github.state().repos.get_mut("acme/web").unwrap().topics.clear();
    service.model.hold(false);

    assert_eq!(service.github.completed_check(&pull).await.conclusion.unwrap(), "cancelled");
}
