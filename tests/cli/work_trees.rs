//! Work trees and patches as people really have them.

use crate::world::{Desk, Outcome, assert_contains, shop, utf_16};

async fn with_a_migration() -> Desk {
    Desk::with(shop::BEFORE, &[shop::MIGRATION]).await
}

async fn review(desk: &Desk, args: &[&str]) -> Outcome {
    desk.run(&[&["review", "--format", "json"], args].concat()).await
}

#[tokio::test]
async fn a_patch_in_utf_16_is_read_and_one_with_a_space_after_each_line_is_refused() {
    let desk = with_a_migration().await;
    let patch = desk.repo.git(&["diff", "main"]) + "\n";
    let (clean, file) = (review(&desk, &[]).await.findings(), desk.path("change.patch"));
    desk.repo.git(&["switch", "--quiet", "main"]);

    std::fs::write(&file, utf_16(&patch.replace('\n', "\r\n"))).unwrap();
    assert_eq!((clean.len(), review(&desk, &["--diff", &file]).await.findings()), (1, clean));

    std::fs::write(&file, patch.replace('\n', " \n")).unwrap();
    assert_contains(review(&desk, &["--diff", &file]).await.exits(2).stderr, "ends in a space");
}

#[tokio::test]
async fn a_shallow_clone_without_the_merge_base_is_refused_with_the_command_that_mends_it() {
    let desk = with_a_migration().await;
    desk.repo.git(&["switch", "--quiet", "main"]);
    desk.repo.commit("Meanwhile", &[("later.py", "x = 1\n")]);
    let (url, clone) = (format!("file://{}", desk.repo.path().display()), desk.path("clone"));
    desk.repo.git(&[
        "clone",
        "--quiet",
        "--depth=1",
        "--no-single-branch",
        "--branch=feature",
        &url,
        &clone,
    ]);
    let review = async || {
        Outcome::of(desk.command(&["review", "--format", "json"]).current_dir(&clone)).await
    };

    assert_contains(review().await.exits(2).stderr, "`git fetch --unshallow`");

    desk.repo.git(&["-C", &clone, "fetch", "--quiet", "--unshallow"]);
    let outcome = review().await.exits(0);
    assert_eq!((outcome.findings().len(), outcome.skipped().len()), (1, 0));
}

#[tokio::test]
async fn a_repository_inside_the_work_tree_is_named_and_the_rest_is_reviewed() {
    let desk = Desk::with(shop::BEFORE, &[]).await;
    desk.repo.write(shop::MIGRATION.0, shop::MIGRATION.1);
    desk.repo.git(&["init", "--quiet", "spike"]);
    desk.repo.write("spike/idea.py", "x = 1\n");

    let outcome = review(&desk, &[]).await.exits(0);

    assert_eq!((outcome.findings().len(), outcome.skipped()), (1, vec!["spike submodule".into()]));
}

#[tokio::test]
async fn a_sparse_checkout_and_strict_line_endings_are_reviewed() {
    let desk = Desk::with(shop::BEFORE, &[]).await;
    desk.repo.git(&["sparse-checkout", "set", "docs"]);
    desk.repo.git(&["config", "core.autocrlf", "input"]);
    desk.repo.git(&["config", "core.safecrlf", "true"]);
    desk.repo.write(shop::MIGRATION.0, shop::MIGRATION.1.replace('\n', "\r\n"));

    let outcome = review(&desk, &[]).await.exits(0);

    assert_eq!((outcome.findings().len(), outcome.skipped().len()), (1, 0));
}

#[tokio::test]
async fn a_review_of_one_file_starts_git_four_times_at_most() {
    let desk = Desk::with(shop::BEFORE, &[shop::AFTER[0]]).await;
    let (path, log) = (std::env::var("PATH").unwrap(), desk.path("started"));
    let counter = format!("#!/bin/sh\necho \"$*\" >> '{log}'\nPATH='{path}' exec git \"$@\"\n");
    std::fs::write(desk.path("git"), counter).unwrap();
    std::fs::set_permissions(desk.path("git"), std::os::unix::fs::PermissionsExt::from_mode(0o755))
        .unwrap();
    desk.model.plays(shop::reviewer());

    let review = Outcome::of(desk.review_command(&[]).env("PATH", desk.folder.path())).await;

    assert_eq!(review.exits(0).findings().len(), 2);
    let started = std::fs::read_to_string(log).unwrap();
    assert!(started.lines().count() <= 4, "{started}");
}
