//! `reticent ledger`, and an export as the policy of a review with no service.

use super::{HEADING, RULE, rows};
use crate::world::{Deployment, Desk, Mode, Outcome, assert_contains, shop};

on_both_back_ends!(an_import_is_repeatable_and_an_export_reads_back);

impl Desk {
    async fn ledger(&self, args: &[&str]) -> Outcome {
        Outcome::of(
            self.command(&["ledger"]).args(args).env("RETICENT_DATA_DIR", self.path("data")),
        )
        .await
    }

    async fn import(&self, text: impl AsRef<[u8]>) -> Outcome {
        std::fs::write(self.path("outcomes.csv"), text).unwrap();
        self.ledger(&["import", &self.path("outcomes.csv")]).await
    }
}

async fn an_import_is_repeatable_and_an_export_reads_back(mode: Mode) {
    let service = Deployment::with_settings(mode, "").await;
    service.reviewed(&[shop::MIGRATION]).await;
    service.until_idle().await;
    let import = async |text: &str| {
        std::fs::write(service.folder.path().join("in.csv"), text).unwrap();
        service.run(&["ledger", "import", "in.csv"]).await.exits(0).stdout
    };
    let twins = rows("Acme/Shop", "a.rb", "House Rule #7", "", 1).repeat(2);
    let note = "https://github.com/acme/shop/pull/9,a.rb,x,2026-01-05,rejected,=cmd()\n";

    assert_contains(import(&format!("{HEADING}{twins}{note}")).await, "3 new outcomes");
    let resaved = format!("\u{feff}Our outcomes\n\n{}{note}{twins}", HEADING.to_uppercase())
        .replace(',', ";")
        .replace('\n', "\r\n");
    assert_contains(import(&resaved).await, "0 new outcomes, for 1 repository; 0 updated, 3 known");
    assert_contains(
        import(&format!("{HEADING}{}", twins.replace("Z,,", "Z,Accepted,"))).await,
        "2 updated",
    );
    assert_contains(import(&format!("{HEADING}{twins}")).await, "0 updated, 2 known");

    let export = service.run(&["ledger", "export"]).await.exits(0).stdout;
    assert_contains(&export, ",rejected,'=cmd(),");
    assert_contains(import(&export).await, "0 new outcomes, for 1 repository; 0 updated, 4 known");
    assert_eq!(service.number("SELECT COUNT(*) FROM review_outcomes WHERE rule_id = 'House Rule #7' AND resolution = 'accepted'").await, 2);
    assert_eq!(service.explain("b.rb", "house rule #7").await["accepted"], 2);

    // A command with other settings than the service's moves nothing.
    let settings = service.folder.path().join("reticent.toml");
    std::fs::write(
        &settings,
        std::fs::read_to_string(&settings).unwrap() + "ledger.directory_depth = 0",
    )
    .unwrap();
    assert_contains(
        service.run(&["ledger", "report"]).await.exits(2).stderr,
        "the service groups outcomes by other",
    );
    assert_contains(
        service.run(&["ledger", "forget", "acme/shop"]).await.exits(0).stdout,
        "Removed 3 imported outcomes",
    );
    assert_eq!(
        service
            .number("SELECT COUNT(*) FROM cohorts WHERE pattern = 'db/migrations/**/*.sql'")
            .await,
        1
    );
    assert_eq!(
        service.number("SELECT COUNT(*) FROM organisation_cohorts WHERE accepted > 0").await,
        0
    );
}

#[tokio::test]
async fn a_bad_file_names_its_fault_and_imports_nothing() {
    let desk = Desk::new().await;
    let good = format!("{HEADING}{}", rows("acme/shop", shop::CART, RULE, "accepted", 2));
    let utf16: Vec<u8> = good.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (file, cause) in [
        (
            format!("{good}https://github.com/acme/shop,a,b,2026-01-05,accepted,\n").into_bytes(),
            "line 4: pr_url is",
        ),
        (utf16, "is not UTF-8 text"),
        (Vec::new(), "is empty"),
    ] {
        assert_contains(desk.import(file).await.exits(2).stderr, cause);
    }
    assert_contains(desk.ledger(&["report"]).await.exits(0).stdout, "no outcomes yet");
}

#[tokio::test]
async fn the_report_follows_patterns_modes_and_pins() {
    let desk = Desk::new().await;
    let history = [
        rows("acme/shop", "db/migrations/1.sql", "sql/index-not-concurrent", "accepted", 9),
        rows("acme/shop", "src/cart.py", "comments/other", "ignored", 6),
        rows("acme/shop", "lib/tax.py", "comments/other", "ignored", 6),
    ];
    desk.import(format!("{HEADING}{}", history.concat())).await.exits(0);
    let voices = async |args: &[&str]| {
        desk.ledger(&[&["report", "--format", "json"], args].concat())
            .await
            .exits(0)
            .list("cohorts", &["pattern", "voice"])
    };
    assert_eq!(
        voices(&[]).await,
        ["db/migrations/**/*.sql comment", "lib/*.py comment", "src/*.py comment"]
    );
    assert_eq!(
        voices(&["--mode", "earned"]).await,
        ["db/migrations/**/*.sql check", "lib/*.py off", "src/*.py off"]
    );

    desk.configure("ledger.patterns = ['*.py']");
    desk.ledger(&["pin", "acme/shop", "db", "sql/*", "off", "--as", "dba", "--reason", "frozen"])
        .await
        .exits(0);
    insta::assert_snapshot!("report", desk.ledger(&["report"]).await.exits(0).stdout);
    insta::assert_snapshot!(
        "explain",
        desk.ledger(&["explain", "ACME/new", "./app.py", "comments/other"]).await.exits(0).stdout
    );

    desk.ledger(&["unpin", "acme/shop", "db", "sql/*"]).await.exits(0);
    assert_eq!(voices(&["acme/*"]).await, ["*.py check", "db/migrations/**/*.sql comment"]);
    assert_contains(
        desk.ledger(&["unpin", "acme/shop", "db", "sql/*"]).await.exits(2).stderr,
        "there is no pin",
    );
}

#[tokio::test]
async fn an_export_is_the_policy_of_a_one_shot_review() {
    let desk = Desk::new().await;
    desk.model.plays(super::milder_reviewer());
    desk.import(format!("{HEADING}{}", rows("acme/shop", shop::CART, RULE, "rejected", 20)))
        .await
        .exits(0);
    desk.ledger(&["pin", "acme/shop", shop::ORDERS, "*", "off"]).await.exits(0);
    for format in ["csv", "json"] {
        std::fs::write(
            desk.path(&format!("ledger.{format}")),
            desk.ledger(&["export", "--format", format]).await.exits(0).stdout,
        )
        .unwrap();
    }

    let without_pins = desk.review(&["--ledger", &desk.path("ledger.csv")]).await.exits(0);
    assert_eq!(
        without_pins.list("findings", &["rule"]),
        ["security/missing-authz", "performance/other"]
    );
    let with_pins = desk.review(&["--ledger", &desk.path("ledger.json")]).await.exits(0);
    assert_eq!(with_pins.list("findings", &["rule"]), ["performance/other"]);
    assert_eq!(with_pins.skipped(), ["src/orders.py voiceless"]);
    assert_eq!(with_pins.list("dropped", &["rule", "fate"]), ["correctness/logic-error shadow"]);
    let stranger = desk
        .review(&["--ledger", &desk.path("ledger.json"), "--ledger-repo", "other/shop"])
        .await
        .exits(0);
    assert_eq!(stranger.findings().len(), 3);
    assert_contains(stranger.stderr, "has nothing on other/shop");
}

#[tokio::test]
async fn a_backtest_shows_what_would_have_been_said_and_what_was_fixed() {
    let desk = Desk::new().await;
    let index = |name: &str| {
        (format!("db/migrations/{name}.sql"), format!("CREATE INDEX {name} ON orders ({name});\n"))
    };
    let [fixed, kept, removed] = ["fixed", "kept", "removed"].map(index);
    for (path, text) in [&fixed, &kept, &removed] {
        desk.repo.commit("Index", &[(path, text)]);
    }
    desk.repo.commit("Explain", &[(&fixed.0, &format!("-- For the report\n{}", fixed.1))]);
    let fix = desk
        .repo
        .commit("Do not lock", &[(&fixed.0, &fixed.1.replace("INDEX", "INDEX CONCURRENTLY"))]);
    desk.repo.git(&["mv", &kept.0, "db/migrations/moved.sql"]);
    desk.repo.git(&["rm", "--quiet", &removed.0]);
    desk.repo.commit("Squash", &[]);

    let replay = desk.ledger(&["backtest", "--format", "json"]).await.exits(0);
    assert_eq!(
        replay.list("findings", &["later", "by"]),
        [&format!("fixed {fix}"), "stands null", "unknown null"]
    );
    assert_eq!(
        replay.list("cohorts", &["rule", "said", "fixed"]),
        ["sql/index-not-concurrent 3 1"]
    );
    assert_contains(
        desk.ledger(&["backtest", "--commits", "4"]).await.exits(0).stdout,
        "In 4 commits, the parser rules would have raised 1 finding; 0 fixed later, and of 1 it is not known.",
    );
}
