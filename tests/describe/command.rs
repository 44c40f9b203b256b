//! `reticent describe` on a developer's machine.

use reticent_testkit::model::{KEY, Reply};
use serde_json::json;

use super::{AFTER, BEFORE, UPLOADS, first_version, writer};
use crate::world::{Desk, Outcome, assert_contains, reticent};

pub async fn describe(desk: &Desk, args: &[&str]) -> Outcome {
    let mut command =
        desk.command(&["describe", "--model", "anthropic/main", "--model-url", &desk.model.origin]);
    Outcome::of(command.env("ANTHROPIC_API_KEY", KEY).args(args)).await
}

#[tokio::test]
async fn the_readmes_diagram_is_what_the_product_draws() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let folder = tempfile::tempdir().unwrap();
    let mut command = reticent();
    command
        .current_dir(&folder)
        .args(["describe", "--format", "json", "--diff"])
        .arg(root.join("examples/upload-limit.patch"));

    let description = Outcome::of(&mut command).await.exits(0).json();

    assert_contains(
        std::fs::read_to_string(root.join("README.md")).unwrap(),
        description["paths"][0]["mermaid"].as_str().unwrap(),
    );
}

#[tokio::test]
async fn a_description_has_a_summary_both_kinds_of_diagram_and_no_empty_section() {
    let desk = Desk::with(&[(UPLOADS, BEFORE)], &[(UPLOADS, AFTER)]).await;
    desk.model.script(writer);

    let markdown = describe(&desk, &["--format", "markdown"]).await.exits(0).stdout;

    let visible: Vec<_> = markdown.lines().filter(|line| !line.starts_with("<!--")).collect();
    insta::assert_snapshot!("markdown", visible.join("\n").replace('\u{200b}', "¦"));
    insta::assert_snapshot!("text", describe(&desk, &[]).await.exits(0).stdout);
}

#[tokio::test]
async fn without_a_model_the_parsers_still_give_the_data_model_and_the_code_paths() {
    let schema =
        |fields: &str| format!("model Order {{\n  id Int @id\n{fields}  @@map(\"orders\")\n}}\n");
    let (old, new) = (
        schema("  note String\n  legacy Int\n"),
        schema("  note String?\n  paidAt DateTime @map(\"paid_at\")\n"),
    );
    let migration = "ALTER TABLE orders ADD COLUMN paid_at TIMESTAMP;\nCREATE TABLE refunds (id INT);\nCREATE INDEX ON refunds (id);\n";
    let desk = Desk::with(
        &[(UPLOADS, BEFORE), ("schema.prisma", &old)],
        &[
            (UPLOADS, AFTER),
            ("schema.prisma", &new),
            ("migrations/1.up.sql", migration),
            ("migrations/1.down.sql", "DROP TABLE refunds;\n"),
            ("tests/test_uploads.py", AFTER),
        ],
    )
    .await;

    let description = describe(&desk, &["--no-model", "--format", "json"]).await.exits(0);

    assert_eq!(
        description.json()["data_model"],
        json!([
            "Adds `paid_at` to `orders`.",
            "Adds the table `refunds`.",
            "Changes `note` in `orders` from `String` to `String?`.",
            "Drops `legacy` from `orders`."
        ])
    );
    assert_eq!(description.list("paths", &["title"]), ["`upload` in `shop/uploads.py`"]);
    assert!(desk.model.requests().is_empty());
}

#[tokio::test]
async fn a_specification_reaches_every_lens_and_the_description() {
    let desk =
        Desk::with(&[(UPLOADS, BEFORE)], &[(UPLOADS, AFTER), ("lib/limits.rb", "LIMIT = 10\n")])
            .await;
    std::fs::write(desk.path("spec.md"), "\u{feff}Allow 20 MB.\r\n").unwrap();
    desk.model.script(writer);

    desk.review(&["--spec", &desk.path("spec.md")]).await.exits(0);
    describe(&desk, &["--spec", &desk.path("spec.md")]).await.exits(0);

    let requests = desk.model.requests();
    assert!(
        requests.len() == 2
            && requests
                .iter()
                .all(|request| request.opening.contains("Specification:\nAllow 20 MB."))
    );
    assert_contains(
        &requests[1].opening,
        "\"files_with_no_parser\": [\n    \"lib/limits.rb\"\n  ]",
    );
    assert_contains(
        describe(&desk, &["--spec", "missing.md"]).await.exits(2).stderr,
        "cannot read missing.md",
    );
}

#[tokio::test]
async fn a_broken_graph_is_sent_back_and_a_model_that_fails_leaves_what_the_parsers_saw() {
    let desk = Desk::with(&[(UPLOADS, BEFORE)], &[(UPLOADS, AFTER)]).await;
    desk.model.script(|_| {
        let mut answer = first_version();
        answer["diagrams"][0]["edges"][0]["to"] = "nowhere".into();
        Reply::call("report_description", answer)
    });

    let description = describe(&desk, &["--format", "json"]).await.exits(3).json();

    assert_contains(&desk.model.requests()[1].feedback[0], "names `nowhere`");
    assert_eq!(
        (&description["status"], &description["summary"]),
        (&json!("incomplete"), &json!([]))
    );
    assert_contains(description["notes"].to_string(), "There is no summary");
    assert_eq!(description["paths"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn secrets_and_withheld_files_stay_out() {
    let token = format!("ghp_{}", "a1B2".repeat(9));
    let code = AFTER.replace("queue(file)", &format!("queue(file, '{token}')"));
    let desk = Desk::with(
        &[(UPLOADS, BEFORE)],
        &[(UPLOADS, &code), ("migrations/1.sql", "CREATE TABLE skunkworks (id INT);\n")],
    )
    .await;
    desk.configure("never_send = ['migrations/']");
    desk.model.script(writer);

    let description = describe(&desk, &["--format", "json"]).await.exits(0).stdout;

    assert!(description.contains("skunkworks") && !description.contains(&token[..20]));
    assert!(!desk.model.has_seen("skunkworks") && !desk.model.has_seen(&token));
}
