//! Paths that point out of the repository.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;

use reticent_testkit::model::{Reply, Reviewer, finding};
use serde_json::json;

use crate::world::{Deployment, Desk, Mode, Outcome};

const PRIVATE: &str = "a private text";

#[tokio::test]
async fn links_and_submodules_are_never_followed() {
    let service =
        Deployment::with_settings(Mode::OneNode, "model = 'anthropic/main'\nlenses = ['security']")
            .await;
    let (folder, other) =
        (service.folder.path(), service.github.create_repo("acme/other", &[("private", PRIVATE)]));
    fs::write(folder.join("private"), PRIVATE).unwrap();
    // The default branch is trusted with its own files, and no further.
    symlink(folder.join("private"), service.repo.path().join("AGENTS.md")).unwrap();
    service.repo.commit("Add guidelines", &[("CLAUDE.md", "@../../../private")]);
    let pull = service.github.open_pull(Deployment::REPO, "Link", &[("run.py", "run()\n")]);
    service.github.rewrite(&pull, |git| {
        symlink(folder.join("private"), git.path().join("file.py")).unwrap();
        symlink(folder, git.path().join("folder")).unwrap();
        git.write(
            ".gitmodules",
            format!(
                "[submodule \"m\"]\npath = module\nurl = {}/acme/other.git\n",
                service.github.origin
            ),
        );
        git.git(&["add", "--all"]);
        git.git(&[
            "update-index",
            "--add",
            "--cacheinfo",
            &format!("160000,{},module", other.git(&["rev-parse", "main"])),
        ]);
        git.git(&["commit", "--quiet", "--message", "Link"]);
    });
    service.model.script(|request| {
        let reads = ["file.py", "folder/private", "module/private"]
            .map(|path| ("read_file", json!({"path": path, "side": "head"})));
        let lists = ["folder", "module", ".."]
            .map(|path| ("list_files", json!({"path": path, "side": "head"})));
        let search = ("search", json!({"pattern": "private t.xt", "side": "head"}));
        let quoting = |path| finding("security/other", "high", path, "private", "Quoted");
        match request.turn {
            0 => Reply::Calls([&reads[..], &lists, &[search]].concat()),
            _ => Reply::call(
                "report_findings",
                json!({"findings": (["folder/private", "../private"].map(quoting))}),
            ),
        }
    });

    let check = service.synchronize(&pull).await;

    assert_eq!(service.model.requests()[1].feedback.len(), 7);
    assert!(!service.model.has_seen(PRIVATE) && !service.model.has_seen("key.pem"));
    assert_eq!(check.title, "1 file not read", "{}", check.summary);
    assert!(
        check.summary.contains("symbolic link") && check.summary.contains("submodule"),
        "{}",
        check.summary
    );
    assert!(service.github.state().git_requests.iter().all(|(repo, _)| repo == Deployment::REPO));
}

#[tokio::test]
async fn a_name_that_is_not_utf_8_cannot_hide_behind_another() {
    let desk = Desk::new().await;
    let commit_file = |name: &[u8]| {
        fs::write(desk.repo.path().join(OsStr::from_bytes(name)), name).unwrap();
        desk.repo.commit("Add", &[]);
    };
    commit_file(b"caf\xe8.py");
    commit_file(b"caf\xe9.py");

    let outcome = desk.review(&["--base", "HEAD~"]).await.exits(3);

    assert_eq!(outcome.skipped(), ["caf\u{fffd}.py unusual_name"]);
}

#[tokio::test]
async fn a_tree_or_a_patch_with_dots_in_its_paths_reads_and_writes_nothing_outside() {
    let desk = Desk::new().await;
    desk.model.plays(Reviewer::default());
    let git_with = async |args: &[&str], input: String| {
        let mut git = tokio::process::Command::from(desk.repo.command());
        Outcome::with_input(git.args(args), &input).await.exits(0).stdout.trim().to_owned()
    };
    let blob = git_with(&["hash-object", "-w", "--stdin"], "run()\n".into()).await;
    let inner = git_with(&["mktree"], format!("100644 blob {blob}\tescape.py\n")).await;
    let tree = git_with(
        &["mktree"],
        format!("{}\n040000 tree {inner}\t..\n", desk.repo.git(&["ls-tree", "main"])),
    )
    .await;
    let head = desk.repo.git(&["commit-tree", "-p", "main", "-m", "Escape", &tree]);

    assert_eq!(
        desk.review(&["--head", &head]).await.exits(3).skipped(),
        ["../escape.py unusual_name"]
    );

    fs::write(desk.path("private"), format!("{PRIVATE}\n")).unwrap();
    let outside = format!("../{}/private", desk.folder.path().file_name().unwrap().display());
    for path in [outside, desk.path("private")] {
        let patch = format!("--- a/{path}\n+++ b/{path}\n@@ -1,0 +2 @@\n+run()\n");
        let outcome = Outcome::with_input(&mut desk.review_command(&["--diff", "-"]), &patch).await;
        assert!(matches!(outcome.code, 2 | 3), "{}", outcome.stdout);
    }
    assert!(!desk.model.has_seen(PRIVATE));
    assert_eq!(fs::read_to_string(desk.path("private")).unwrap(), format!("{PRIVATE}\n"));
}
