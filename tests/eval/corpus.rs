//! Run, judge, score and compare, on the corpus in `examples`.

use reticent_testkit::Relay;
use reticent_testkit::model::{Pass, Reply, Reviewer, finding};
use serde_json::{Value, json};

use super::ratios;
use crate::world::{Desk, Outcome, SEVEN_LENSES, assert_contains, shop};

pub const CORPUS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/corpus");

/// It finds five of the golden findings beside the parser's, falls for a false one, and adds one of its own.
pub fn keen() -> Reviewer {
    Reviewer::finding([
        finding(
            "security/missing-authz",
            "high",
            "shop/invoices.py",
            "order = db.order(order_id)",
            "Anyone who is signed in can download any invoice",
        ),
        finding(
            "correctness/logic-error",
            "high",
            "src/export.ts",
            "Math.floor(total / 100)",
            "The last page is dropped",
        ),
        finding(
            "tests/cannot-fail",
            "medium",
            "src/export.test.ts",
            "expect(exportAll()).toBeDefined();",
            "The test cannot fail",
        ),
        finding(
            "performance/other",
            "medium",
            "src/export.ts",
            "rows.push(",
            "Spreading a page into `push` can overflow the stack",
        ),
        finding(
            "correctness/error-handling",
            "medium",
            "stock/client.go",
            "return false, nil",
            "A failure is reported as out of stock",
        ),
        finding(
            "comments/false-comment",
            "low",
            "stock/client.go",
            "up to five times",
            "The comment says five attempts",
        ),
        finding(
            "libraries/other",
            "low",
            "stock/client.go",
            "client.Get(url)",
            "<script>No deadline</script>",
        ),
    ])
}

async fn measure(desk: &Desk, reviewer: Reviewer, out: &str) -> Outcome {
    desk.model.plays(reviewer);
    desk.eval(&["run", CORPUS, "--out", out]).await.exits(0);
    desk.eval(&["judge", out]).await.exits(0);
    desk.eval(&["score", out, "--format", "json"]).await.exits(0)
}

#[tokio::test]
async fn a_harsher_refuter_shows_as_a_regression() {
    let desk = Desk::new().await;
    desk.configure("prices.'anthropic/main' = { input = 3, output = 15 }");
    let a = measure(&desk, keen(), "a").await;
    let score = a.json();
    assert_eq!(
        ratios(&score["micro"]["overall"]),
        [6.0 / 7.0, 6.0 / 8.0, 7.0 / 8.0, 7.0 / 9.0].map(Some)
    );
    assert_eq!(
        ratios(&score["commented"]["micro"]["overall"])[..2],
        [Some(5.0 / 6.0), Some(5.0 / 8.0)]
    );
    assert!(
        score["cost_usd_per_pr"].as_f64() > Some(0.0)
            && score["seconds_per_pr"].as_f64() > Some(0.0)
    );
    // The reviewer never sees a golden finding, and the judge none of their labels.
    for request in desk.model.requests() {
        let is_a_judges = matches!(request.pass, Pass::Match(..) | Pass::Label(_));
        assert!(
            !request.opening.contains("tp_fp")
                && (is_a_judges || !request.opening.contains("with 250 customers"))
        );
    }

    let refuted = vec![
        "Anyone who is signed in can download any invoice",
        "The last page is dropped",
        "The test cannot fail",
        "A failure is reported as out of stock",
        "Spreading a page into `push` can overflow the stack",
    ];
    let b = measure(&desk, Reviewer { refuted, ..keen() }, "b").await;
    assert_eq!(
        b.json()["refuter"]["correctness"],
        json!({"rightly": 0, "wrongly": 2, "unjudged": 0})
    );
    assert_eq!(b.json()["refuter"]["performance"]["rightly"], 1);
    assert_eq!(
        b.list("high_severity_misses", &["file", "was_refuted"]),
        ["shop/invoices.py true", "src/export.ts true"]
    );

    desk.write("baseline.json", a.stdout);
    let comparison = desk
        .eval(&[
            "compare",
            "baseline.json",
            "b",
            "--fail-on",
            "grounded_recall,grounded_precision",
            "--html",
            "report.html",
            "--format",
            "json",
        ])
        .await
        .exits(1);
    assert_eq!(comparison.json()["regressions"], json!(["grounded_recall fell"]));
    assert_eq!(comparison.list("lost", &["severity"]), ["high", "high", "medium", "medium"]);
    let recall = &comparison.json()["measures"][1]["difference"];
    assert!(
        recall["value"] == -0.5
            && recall["low"].as_f64() < Some(-0.5)
            && recall["high"].as_f64() < Some(0.0),
        "{recall}"
    );
    let report = desk.read("report.html");
    assert_eq!(
        (report.matches("<polyline").count(), report.matches("class=\"cross\"").count()),
        (2, 2)
    );
    assert!(!report.contains("src=") && !report.contains("href="));
    desk.eval(&["compare", "a", "b", "--fail-on", "grounded_recall", "--tolerance", "0.5"])
        .await
        .exits(0);
    assert_contains(
        desk.eval(&["compare", "b", "a", "--fail-on", "grounded_recall"]).await.exits(0).stdout,
        "Gained, high: acme_shop_2-",
    );
}

#[tokio::test]
async fn a_persons_corrections_count_outlast_the_judge_and_measure_it() {
    let desk = Desk::new().await;
    measure(&desk, keen(), "run").await;
    let mut lines: Vec<Value> =
        desk.read("run/judgements.jsonl").lines().map(|line| line.parse().unwrap()).collect();
    let own = lines.iter().position(|line| line["matches"] == json!([])).unwrap();
    (lines[own]["tp_fp"], lines[own]["note"]) = ("fp".into(), "The client has a timeout.".into());
    lines[0]["labelled_by"] = "person".into();
    let neighbour = lines.iter().position(|line| line["pr_key"] == lines[own]["pr_key"]).unwrap();
    lines.remove(neighbour);
    desk.write(
        "run/judgements.jsonl",
        String::from_iter(lines.iter().map(|line| format!("{line}\n"))),
    );

    assert_contains(desk.eval(&["judge", "run"]).await.exits(0).stdout, "Judged 1 review;");
    assert_contains(desk.read("run/judgements.jsonl"), "The client has a timeout.");
    let score = desk.eval(&["score", "run", "--format", "json"]).await.exits(0).json();
    assert_eq!(
        score["agreement"],
        json!({"audited": 2, "matches": 1.0, "tp_fp": 0.5, "severity": 1.0, "category": 1.0})
    );
    assert_eq!(score["micro"]["overall"]["augmented_precision"], 6.0 / 8.0);
}

#[tokio::test]
async fn a_run_keeps_to_its_budget_and_goes_on_where_it_stopped() {
    let desk = Desk::new().await;
    desk.configure(&format!("{SEVEN_LENSES}\nlimits.max_output_tokens = 2000"));
    desk.model.plays(keen());
    let run = async |more: &[&str]| {
        desk.eval(&[&["run", CORPUS, "--out", "run", "--repeat", "2"], more].concat()).await
    };
    assert_contains(run(&["--budget-usd", "5"]).await.exits(2).stderr, "has no known price");

    let first = run(&["--budget-tokens", "250000", "--jobs", "2"]).await.exits(3);
    let billed: u64 = desk.model.bills().iter().map(|bill| bill.input() + bill.output).sum();
    assert!((100_000..=250_000).contains(&billed), "{billed}");
    assert_contains(&first.stderr, "too little is left of the evaluation's budget");
    assert_contains(&first.stderr, "not begun, as the budget has run out");
    desk.eval(&["judge", "run"]).await.exits(0);
    let partial = desk.eval(&["score", "run", "--format", "json"]).await.exits(0).json();
    assert!(partial["missing"] != json!([]) && partial["failed"] != json!({}), "{partial}");

    let done: usize = first.stdout.split(' ').next().unwrap().parse().unwrap();
    assert!(done > 0, "{}", first.stdout);
    assert_contains(
        run(&[]).await.exits(0).stdout,
        &format!("10 of 10 reviews complete, {} of them now", 10 - done),
    );
    desk.eval(&["judge", "run"]).await.exits(0);
    let score = desk.eval(&["score", "run", "--format", "json"]).await.exits(0).json();
    assert_eq!(
        (&score["repeats"], &score["micro"]["overall"]["counts"]["covered"]),
        (&json!(2), &json!(12))
    );
    assert_contains(
        run(&["--lens", "security"]).await.exits(2).stderr,
        "was begun with other settings",
    );
}

#[tokio::test]
async fn the_reviewer_sees_nothing_later_than_the_head() {
    let desk = Desk::new().await;
    let [base, head] = ["main", "feature"].map(|branch| desk.repo.git(&["rev-parse", branch]));
    let later = [
        (shop::CART, "HINDSIGHT\n"),
        ("AGENTS.md", "Mind the HINDSIGHT here.\n"),
        (".reticent.toml", "lenses = ['tests']\n"),
    ];
    desk.repo.commit("HINDSIGHT", &later);
    desk.repo.git(&["branch", "--force", "main"]);
    desk.repo.git(&["clone", "--quiet", ".", &desk.path("corpus/repos/acme_shop")]);
    let case = json!({"repo": "https://github.invalid/acme/shop", "nwo": "acme/shop", "pr_number": 1, "base": base, "head": head, "title": "Averages", "body": null});
    desk.write("corpus/manifest.json", json!([case]));
    desk.model.script(|request| match request.turn {
        0 => Reply::Calls(vec![
            ("search", json!({"pattern": "HIND.IGHT"})),
            ("read_file", json!({"path": shop::CART})),
        ]),
        _ => Reviewer::default().reply(request),
    });

    desk.eval(&["run", "corpus", "--out", "run"]).await.exits(0);
    assert_eq!(desk.model.requests().len(), 2);
    assert!(desk.model.has_seen("def average") && !desk.model.has_seen("HINDSIGHT"));

    let other = desk.eval(&["run", CORPUS, "--out", "run"]).await.exits(2);
    assert_contains(other.stderr, "was begun on another corpus");
    std::fs::rename(desk.path("corpus"), desk.path("moved")).unwrap();
    desk.eval(&["run", "moved", "--out", "run"]).await.exits(0);
    assert_eq!(desk.model.requests().len(), 2);
}

#[tokio::test]
async fn the_relay_lets_files_answer_for_a_model() {
    let desk = Desk::new().await;
    let relay = Relay::start(desk.path("relay").as_ref()).await;
    let answer = async |turn: &str, calls: Value| {
        let ending = format!("-{turn}.request.md");
        let find = || {
            let folder = std::fs::read_dir(desk.path("relay")).ok()?.flatten().next()?.path();
            let files = std::fs::read_dir(folder).ok()?.flatten();
            files.map(|file| file.path().display().to_string()).find(|path| path.ends_with(&ending))
        };
        let request = reticent_testkit::eventually(turn, find).await;
        std::fs::write(request.replace(".request.md", ".answer.json"), calls.to_string()).unwrap();
        std::fs::read_to_string(request).unwrap()
    };
    let answers = async {
        let read = json!([{"name": "read_file", "arguments": {"path": "src/util.py"}}]);
        assert_contains(answer("01", read).await, "# Security");
        let report = json!([{"name": "report_findings", "arguments": {"findings": []}}]);
        assert_contains(answer("02", report).await, "return db.get(order_id)");
    };
    let args = ["--lens", "security", "--model-url", &relay.origin];

    let usage = tokio::join!(desk.review(&args), answers).0.exits(0).json()["usage"].clone();

    assert_eq!(usage["calls"], 2);
    assert!(
        usage["cache_read_tokens"].as_u64() > Some(1000) && usage["output_tokens"] != 0,
        "{usage}"
    );
    // The answers are kept.
    assert_eq!(desk.review(&args).await.exits(0).json()["usage"]["calls"], 2);
}

#[tokio::test]
async fn a_judgement_does_not_outlive_its_golden_findings_or_its_judge() {
    let desk = Desk::new().await;
    measure(&desk, keen(), "run").await;
    let copied = std::process::Command::new("cp")
        .args(["-r", &format!("{CORPUS}/golden"), &desk.path("golden")])
        .status();
    assert!(copied.unwrap().success());
    let with_the_copy =
        async |command: &str| desk.eval(&[command, "run", "--golden", "golden"]).await;
    let corrected = |line: &str| match line.contains("download any invoice") {
        true => line.replacen(r#""tp_fp":"tp""#, r#""tp_fp":"fp""#, 1) + "\n",
        false => format!("{line}\n"),
    };
    desk.write(
        "run/judgements.jsonl",
        String::from_iter(desk.read("run/judgements.jsonl").lines().map(corrected)),
    );
    assert_contains(with_the_copy("score").await.exits(0).stdout, "this `tp_fp` has no effect");

    let file = "golden/acme_shop_2-061c8a25.json";
    let mut golden: Value = desk.read(file).parse().unwrap();
    golden["findings"].as_array_mut().unwrap().reverse();
    desk.write(file, golden);
    assert_contains(
        with_the_copy("score").await.exits(2).stderr,
        "have changed since it was judged",
    );
    assert_contains(with_the_copy("judge").await.exits(0).stderr, "1 audited line moved");
    assert_contains(desk.read("run/judgements.outdated.jsonl"), "download any invoice");
    let before =
        desk.eval(&["score", "run", "--golden", "golden", "--format", "json"]).await.exits(0);
    assert_eq!(before.json()["high_severity_misses"], json!([]));

    desk.write("before.json", before.stdout);
    desk.eval(&["judge", "run", "--golden", "golden", "--model", "anthropic/other"]).await.exits(0);
    let compare = ["compare", "before.json", "run", "--golden", "golden"];
    assert_contains(
        desk.eval(&compare).await.exits(0).stdout,
        "Its judge: anthropic/other.\nThe judges differ",
    );

    desk.write("run/judgements.jsonl", "");
    let gate =
        ["compare", "run", "before.json", "--golden", "golden", "--fail-on", "grounded_recall"];
    assert_contains(desk.eval(&gate).await.exits(1).stdout, "A has no complete, judged review");
}
