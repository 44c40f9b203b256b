//! What must not leave the process.

use reticent_testkit::model::{KEY, Reply, Reviewer, finding};
use serde_json::json;

use crate::world::{Desk, assert_contains, shop};

#[tokio::test]
async fn never_send_binds_the_diff_every_tool_and_the_merge_pass() {
    let moved = shop::code("CLASSIFIED", 10);
    let base = [("vault/old.txt", "CLASSIFIED old\n"), ("vault/moved.txt", &moved), ("a.py", "")];
    let change =
        [("vault/migrations/1.sql", "CREATE INDEX CLASSIFIED ON t (a);\n"), ("a.py", "x = 1\n")];
    let desk = Desk::with(&base, &change).await;
    desk.repo.git(&["mv", "vault/moved.txt", "public.txt"]);
    #[cfg(unix)]
    std::os::unix::fs::symlink("vault/old.txt", desk.repo.path().join("link")).unwrap();
    desk.configure("never_send = ['vault/']");
    let paths = [
        "vault/old.txt",
        "./vault/old.txt",
        "/vault//old.txt",
        "a/../vault/old.txt",
        "public.txt",
        "link",
    ];
    let mut calls: Vec<_> = paths.iter().map(|path| ("read_file", json!({"path": path}))).collect();
    calls.extend(
        ["base", "head"].map(|side| ("search", json!({"pattern": "CLASS.F", "side": side}))),
    );
    calls.push(("list_files", json!({"path": "vault"})));
    let reviewer = Reviewer::finding([finding("tests/other", "low", "a.py", "x = 1", "Something")]);
    desk.model.script(move |request| {
        if request.turn == 0 { Reply::Calls(calls.clone()) } else { reviewer.reply(request) }
    });

    let outcome = desk.review(&["--lens", "tests"]).await.exits(0);

    assert!(
        !desk.model.has_seen("CLASSIFIED")
            && !desk.model.has_seen("1.sql")
            && !desk.model.has_seen("moved.txt")
    );
    assert_eq!(
        outcome.findings(),
        ["vault/migrations/1.sql 1 sql/index-not-concurrent", "a.py 1 tests/other"]
    );
    assert!(outcome.skipped().contains(&"vault/migrations/1.sql never_send".to_owned()));
}

#[tokio::test]
async fn a_secret_reaches_neither_the_model_nor_the_report_and_can_still_be_reported() {
    let token = format!("ghp_{}", "a1B2".repeat(9));
    let (old, new) = (format!("ours = '{KEY}'\n"), format!("client = connect('{token}')\n"));
    let desk = Desk::with(&[("old.py", &old)], &[("new.py", &new)]).await;
    desk.repo.commit(&format!("Use {token}"), &[]);
    let mut leak = finding(
        "security/committed-secret",
        "high",
        "new.py",
        "client = connect('[REDACTED]')",
        &format!("It is {KEY}"),
    );
    leak["fix"] = "client = connect('[REDACTED]', safely)".into();
    let calls = vec![
        ("read_file", json!({"path": "old.py"})),
        ("search", json!({"pattern": "connect|ours"})),
    ];
    let reviewer = Reviewer::finding([leak]);
    desk.model.script(move |request| {
        if request.turn == 0 { Reply::Calls(calls.clone()) } else { reviewer.reply(request) }
    });

    let outcome = desk.review(&["--lens", "security"]).await.exits(0);

    assert_eq!(
        outcome.list("findings", &["file", "title", "fix"]),
        ["new.py It is [REDACTED] null"]
    );
    for secret in [&token, KEY] {
        assert!(!desk.model.has_seen(secret) && !outcome.stdout.contains(secret));
    }
}

#[tokio::test]
async fn a_key_that_the_provider_echoes_is_not_passed_on() {
    let desk = Desk::new().await;
    desk.model.script(|_| Reply::error(401, &format!("Incorrect key: {KEY}")));
    assert_contains(
        desk.review(&[]).await.exits(3).reasons(),
        "HTTP 401: Incorrect key: [REDACTED]",
    );
}

#[tokio::test]
async fn files_for_secrets_are_withheld_and_named_and_an_example_is_read() {
    let files = [".env.production", ".netrc", ".pgpass", "config/master.key", "webhook-secret"];
    let desk = Desk::with(&[("deploy/.env", "plainword committed\n")], &[]).await;
    files.iter().for_each(|file| desk.repo.write(file, "plainword\n"));
    desk.repo.write(".env.example", "REGION=nearest\n");
    desk.model.script(|request| match request.turn {
        0 => Reply::Calls(vec![
            ("read_file", json!({"path": ".pgpass"})),
            ("read_file", json!({"path": "deploy/.env"})),
            ("search", json!({"pattern": "plain.ord"})),
        ]),
        _ => Reviewer::default().reply(request),
    });

    let outcome = desk.review(&["--lens", "security"]).await.exits(0);

    assert!(!desk.model.has_seen("plainword") && desk.model.has_seen("REGION=nearest"));
    assert_eq!(outcome.skipped(), files.map(|file| format!("{file} secrets")));
    assert_eq!(outcome.json()["verdict"], "undecided");
}

#[tokio::test]
async fn code_that_only_sounds_like_a_secret_reaches_the_model_unchanged() {
    let lines = [r#"const CACHE_KEY = "parcels:v2""#, r#"tokenizer = "cl100k_base""#];
    let desk = Desk::with(&[], &[("a.js", &lines.join("\n"))]).await;

    desk.review(&["--lens", "security"]).await.exits(0);

    assert!(lines.iter().all(|line| desk.model.has_seen(line)));
}
