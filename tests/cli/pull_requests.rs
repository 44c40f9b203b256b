//! `reticent review PR_URL`.

use reticent_testkit::github::{self, Fault, GitHub, PullId};

use crate::world::{Desk, Outcome, assert_contains, shop};

struct Scene {
    desk: Desk,
    github: GitHub,
    pull: PullId,
}

impl Scene {
    async fn new() -> Self {
        let (desk, github) = (Desk::new().await, GitHub::start().await);
        desk.model.plays(shop::reviewer());
        github.create_repo("acme/shop", shop::BEFORE);
        let pull = github.open_pull("acme/shop", "Show the average price", shop::AFTER);
        Self { desk, github, pull }
    }

    async fn review(&self, args: &[&str], credentials: &[(&str, &str)]) -> Outcome {
        let mut command = self.desk.review_command(&[&self.github.pull_url(&self.pull)]);
        Outcome::of(
            command
                .args(args)
                .env("RETICENT_GITHUB_API_URL", self.github.api_url())
                .envs(credentials.to_vec()),
        )
        .await
    }
}

const PERSON: &[(&str, &str)] = &[("GITHUB_TOKEN", github::PERSONAL_TOKEN)];

#[tokio::test]
async fn without_post_nothing_is_written_and_a_public_repository_needs_no_token() {
    let scene = Scene::new().await;
    assert_contains(
        scene.review(&[], &[]).await.exits(2).stderr,
        "if it is private, set GITHUB_TOKEN",
    );
    scene.github.state().repos.get_mut("acme/shop").unwrap().is_private = false;
    scene.github.state().pull(&scene.pull).body = Some("Asked for by the sales team.".into());

    assert_eq!(scene.review(&[], &[]).await.exits(0).findings().len(), 3);

    assert!(
        scene
            .desk
            .model
            .has_seen("Title:\nShow the average price\n\nBody:\nAsked for by the sales team.")
    );
    assert!(scene.github.writes().is_empty());
}

#[tokio::test]
async fn posting_twice_as_a_person_leaves_one_comment_per_file() {
    let scene = Scene::new().await;
    for _ in 0..2 {
        assert_contains(
            scene.review(&["--post"], PERSON).await.exits(0).notes(),
            "cannot write checks",
        );
    }
    let pull = scene.github.pull(&scene.pull);
    assert_eq!((pull.reviews.len(), pull.comments.len()), (1, 2));
}

#[tokio::test]
async fn posting_as_the_app_also_writes_the_check() {
    let scene = Scene::new().await;
    let (id, key) = (github::APP_ID.to_string(), github::private_key());

    scene
        .review(
            &["--post"],
            &[("RETICENT_GITHUB_APP_ID", &id), ("RETICENT_GITHUB_PRIVATE_KEY", &key)],
        )
        .await
        .exits(0);

    assert_eq!(scene.github.completed_check(&scene.pull).await.title, "3 findings");
}

#[tokio::test]
async fn a_review_that_could_not_be_posted_is_still_printed_and_exits_3() {
    let scene = Scene::new().await;
    (0..3).for_each(|_| scene.github.fail_next("POST", "/reviews", Fault::Status(500)));

    let outcome = scene.review(&["--post"], PERSON).await.exits(3);

    assert_eq!(outcome.findings().len(), 3);
    assert_contains(outcome.reasons(), "The review was not posted");
}
