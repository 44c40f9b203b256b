//! Renames, suspensions and removals are followed.

use std::time::Duration;

use reticent_testkit::github::{Installation, PullId};
use reticent_testkit::{eventually, servers};
use serde_json::json;

use super::ONE_LENS;
use crate::world::{Deployment, Mode, assert_contains, shop};

on_both_back_ends!(
    removal_takes_the_mirrors_at_once_and_the_history_later,
    a_reinstallation_keeps_the_ledger_and_the_spending_and_ends_the_running_check,
    a_provider_lock_follows_a_rename_until_it_is_lifted,
    a_renamed_repository_keeps_its_memory_and_its_pause,
    a_suspended_installation_is_left_alone_and_picked_up_again,
);

async fn tell(service: &Deployment, event: &str, action: &str) {
    let (before, payload) = (
        service.ended("survey"),
        json!({"action": action, "installation": {"id": service.github.state().installation_id()}}),
    );
    assert_eq!(service.deliver(event, &servers::unique_name(), payload).await, 202);
    service.until_ended("survey", before + 1).await;
}

fn mirrors(service: &Deployment, repo: &str) -> usize {
    let mirror = format!("mirrors/{}.git", service.github.state().repos[repo].id);
    (0..5)
        .filter(|index| service.folder.path().join(format!("data {index}/{mirror}")).exists())
        .count()
}

async fn removal_takes_the_mirrors_at_once_and_the_history_later(mode: Mode) {
    let service = Deployment::with_settings(mode, ONE_LENS).await;
    service.model.plays(shop::reviewer());
    service.github.create_repo("acme/docs", shop::BEFORE);
    service.reviewed(shop::AFTER).await;
    service
        .synchronize(&service.github.open_pull("acme/docs", "Add a", &[("a.py", "kept = 1\n")]))
        .await;
    service.until_idle().await;
    assert!(
        service.stored_text().await.contains("len(items)")
            && mirrors(&service, Deployment::REPO) > 0
    );

    service.github.state().repos.get_mut(Deployment::REPO).unwrap().is_installed = false;
    tell(&service, "installation_repositories", "removed").await;

    eventually("the mirrors to go", || (mirrors(&service, Deployment::REPO) == 0).then_some(()))
        .await;
    assert!(mirrors(&service, "acme/docs") > 0);
    assert_contains(service.stored_text().await, "len(items)");

    service.run(&["purge", "--repo", "acme/docs"]).await.exits(2);
    service.run(&["purge", "--repo", "acme/*"]).await.exits(0);
    let stored = service.stored_text().await;
    assert!(!stored.contains("len(items)") && stored.contains("kept = 1"));

    service.github.state().installation = Installation::Removed;
    tell(&service, "installation", "deleted").await;

    for days in [28, 1] {
        let began = jiff::Timestamp::now().as_millisecond();
        service.skip_time(Duration::from_secs(days * 24 * 3600)).await;
        service
            .until(&format!(
                "SELECT COUNT(*) FROM chores WHERE name = 'prune' AND done_at >= {began}"
            ))
            .await;
    }
    assert_contains(service.stored_text().await, "kept = 1");
    service.skip_time(Duration::from_secs(2 * 24 * 3600)).await;
    service.until_forgotten("kept = 1").await;
    assert_contains(service.run(&["usage"]).await.stdout, "acme/shop");
    assert_contains(service.run(&["audit"]).await.stdout, "purge repository acme/docs");
}

async fn a_reinstallation_keeps_the_ledger_and_the_spending_and_ends_the_running_check(mode: Mode) {
    let service = Deployment::with_settings(
        mode,
        &format!("{ONE_LENS}budgets.organisation_month.tokens = 9_000_000"),
    )
    .await;
    service.model.plays(shop::reviewer());
    service.reviewed(shop::AFTER).await;
    service.until_idle().await;
    service.model.hold(true);
    let (calls, announced) = (service.model.requests().len(), service.ended("announce"));
    let running = service.open(&[shop::AFTER[0]]).await;
    service.until_the_model_is_called(calls + 1).await;
    service.until_ended("announce", announced + 1).await;

    service.github.state().installation = Installation::Removed;
    tell(&service, "installation", "deleted").await;
    service.model.hold(false);
    service.until_idle().await;
    assert_eq!(service.model.requests().len(), calls + 1);
    service.github.state().reinstall();
    tell(&service, "installation", "created").await;

    service.until("SELECT COUNT(*) / 2 FROM outcomes").await;
    service.until_idle().await;
    let checks = service.github.checks(Deployment::REPO, &service.github.pull(&running).head);
    assert!(checks.iter().all(|check| check.conclusion.is_some()), "{checks:?}");
    assert_eq!(checks.last().unwrap().title, "1 finding");
    let spent = service
        .number("SELECT MAX(tokens) FROM accounts WHERE kind LIKE '%organisation_month%'")
        .await;
    assert!(spent as u64 >= super::tokens(&service.model.bills()), "{spent}");
}

async fn rename(service: &Deployment, pull: PullId) -> PullId {
    let pull = PullId { repo: "acme/store".into(), ..pull };
    let repo = service.github.state().repos.remove(Deployment::REPO).unwrap();
    service.github.state().repos.insert(pull.repo.clone(), repo);
    tell(service, "repository", "renamed").await;
    pull
}

async fn a_provider_lock_follows_a_rename_until_it_is_lifted(mode: Mode) {
    let lock = "groups.payments = { repositories = ['acme/sh*'], providers = ['ollama'] }";
    let service = Deployment::with_settings(mode, &format!("{ONE_LENS}{lock}")).await;
    let (pull, _) = service.reviewed(shop::AFTER).await;
    service.until_idle().await;

    let pull = rename(&service, pull).await;

    assert_contains(service.push(&pull, &[]).await.summary, "anthropic/main may not be used here");
    assert!(service.model.requests().is_empty());
    service.run(&["unlock", "--repo", "acme/store"]).await.exits(0);
    assert_eq!(service.push(&pull, &[]).await.title, "No findings");
}

async fn a_renamed_repository_keeps_its_memory_and_its_pause(mode: Mode) {
    let service = Deployment::with_settings(mode, ONE_LENS).await;
    service.model.plays(shop::reviewer());
    let (pull, _) = service.reviewed(shop::AFTER).await;
    service.until_idle().await;
    service.run(&["pause", "--repo", Deployment::REPO]).await.exits(0);
    assert_eq!(service.push(&pull, &[("a.py", "a = 1\n")]).await.title, "Paused");

    let pull = rename(&service, pull).await;
    service.run(&["resume", "--repo", "acme/store"]).await.exits(0);
    service.until_ended("publish", 2).await;

    assert_contains(
        service.github.completed_check(&pull).await.summary,
        "Still open from earlier pushes",
    );
    assert_eq!(service.comments(&pull).len(), 1);
}

async fn a_suspended_installation_is_left_alone_and_picked_up_again(mode: Mode) {
    let service = Deployment::with_settings(mode, ONE_LENS).await;
    service.model.hold(true);
    let pull = service.open(shop::AFTER).await;
    service.until_the_model_is_called(1).await;
    service.until_ended("announce", 1).await;

    service.github.state().installation = Installation::Suspended;
    tell(&service, "installation", "suspend").await;
    service.model.hold(false);
    service.until_idle().await;
    assert_eq!(service.ended("publish"), 0);

    service.github.state().installation = Installation::Active;
    tell(&service, "installation", "unsuspend").await;

    assert_eq!(service.github.completed_check(&pull).await.title, "No findings");
    assert_eq!(service.github.checks(Deployment::REPO, &service.github.pull(&pull).head).len(), 1);
}
