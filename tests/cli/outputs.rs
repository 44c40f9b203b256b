//! Formats, exit statuses and artifacts.

use reticent_testkit::model::{Reviewer, finding};
use serde_json::{Value, json};

use crate::world::{Desk, Outcome, SEVEN_LENSES, assert_contains, shop};

async fn printed(desk: &Desk, format: &str) -> String {
    let mut command = desk.command(&[
        "review",
        "--format",
        format,
        "--model",
        "openai-compatible/main",
        "--model-url",
        &desk.model.origin,
    ]);
    Outcome::of(&mut command).await.exits(0).stdout
}

#[tokio::test]
async fn text_and_markdown_show_each_finding_with_its_fix() {
    let desk = Desk::new().await;
    desk.model.plays(shop::reviewer());
    for format in ["text", "markdown"] {
        let output = printed(&desk, format).await;
        // The counts of tokens change with every word of a prompt.
        let (findings, usage) = output.split_once("3 model calls").unwrap();
        insta::assert_snapshot!(format, findings);
        assert_contains(usage, "cost unknown");
    }
}

#[tokio::test]
async fn sarif_points_at_lines_that_exist_at_head() {
    let desk = Desk::new().await;
    desk.model.plays(shop::reviewer());

    let sarif: Value = serde_json::from_str(&printed(&desk, "sarif").await).unwrap();

    let run = &sarif["runs"][0];
    assert_eq!(
        (&sarif["version"], &run["invocations"][0]["executionSuccessful"]),
        (&json!("2.1.0"), &json!(true))
    );
    let describe = |result: &Value| {
        let place = &result["locations"][0]["physicalLocation"];
        json!([
            result["level"],
            place["artifactLocation"]["uri"],
            place["region"]["startLine"],
            result["fixes"].is_array()
        ])
    };
    let results: Value = run["results"].as_array().unwrap().iter().map(describe).collect();
    assert_eq!(
        results,
        json!([
            ["error", "src/cart.py", 6, true],
            ["error", "src/orders.py", 3, false],
            ["warning", "src/cart.py", 10, false]
        ])
    );
}

#[tokio::test]
async fn code_and_model_text_cannot_steer_the_terminal() {
    let desk = Desk::with(&[("a.py", "")], &[("a.py", "x = '\x1b]0;owned\x07'\n")]).await;
    desk.model.plays(Reviewer::finding([finding(
        "tests/other",
        "low",
        "a.py",
        "x =",
        "Clear\x1b[2Jed",
    )]));
    let mut command =
        desk.command(&["review", "--model", "ollama/main", "--model-url", &desk.model.origin]);

    let output = Outcome::of(command.env("CLICOLOR_FORCE", "1")).await.exits(0).stdout;

    assert_contains(&output, "\x1b[1m");
    assert!(output.contains("owned") && !output.contains("\x1b]0") && !output.contains("\x1b[2J"));
}

#[tokio::test]
async fn fail_on_exits_1_from_its_severity_upwards() {
    let desk = Desk::with(shop::BEFORE, &[shop::MIGRATION]).await;
    for (severity, code) in [("high", 0), ("medium", 1), ("low", 1)] {
        desk.review(&["--no-model", "--fail-on", severity]).await.exits(code);
    }
    assert!(desk.model.requests().is_empty());
}

#[tokio::test]
async fn artifacts_keep_each_transcript_and_the_fate_of_each_candidate() {
    let desk = Desk::new().await;
    desk.configure(SEVEN_LENSES);
    let invented = finding("correctness/other", "high", shop::CART, "no_such_code()", "Invented");
    let mut again = shop::query_per_item();
    again["rule"] = "simplicity/other".into();
    let findings = vec![shop::empty_cart(), shop::query_per_item(), invented, again];
    desk.model.plays(Reviewer { findings, refuted: vec!["An empty cart divides by zero"] });

    desk.review(&["--artifacts", &desk.path("kept/here")]).await.exits(0);

    let read =
        |name: &str| std::fs::read_to_string(desk.path(&format!("kept/here/{name}"))).unwrap();
    let candidates: Vec<Value> = serde_json::from_str(&read("candidates.json")).unwrap();
    let fates: Vec<_> =
        candidates.iter().map(|candidate| candidate["fate"].as_str().unwrap()).collect();
    assert_eq!(fates, ["reported", "quote_not_found", "refuted", "duplicate"]);
    assert_contains(read("lens-0-correctness.json"), "no_such_code()");
    assert_contains(read("refute-0-correctness.json"), "I read the code.");
    assert_contains(read("merge.json"), "report_merge");
    assert_contains(read("context-0.md"), "+5|def average(items):");
}

#[tokio::test]
async fn completions_know_the_flags() {
    let desk = Desk::new().await;
    assert_contains(desk.run(&["completions", "bash"]).await.exits(0).stdout, "--fail-on");
}
