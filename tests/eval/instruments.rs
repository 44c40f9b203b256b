//! The plain baseline, each lens's share, the ceiling, and the refuter alone.

use reticent_testkit::model::{Pass, Reply, Reviewer};
use serde_json::{Value, json};

use super::corpus::{CORPUS, keen};
use crate::world::{Desk, assert_contains};

#[tokio::test]
async fn the_plain_baseline_is_one_conversation_and_compares_with_a_review() {
    let desk = Desk::new().await;
    desk.model.script(|request| {
        let problem = json!({"file": "./src/export.ts", "start_line": 1, "end_line": 1,
            "severity": "high", "message": "The last page is dropped"});
        let problems = Vec::from_iter(request.shows("src/export.ts").then_some(problem));
        Reply::call("report_review", json!({"problems": problems}))
    });
    desk.eval(&["run", CORPUS, "--plain", "--out", "plain"]).await.exits(0);
    assert_eq!(desk.model.requests().len(), 5);
    assert!(!desk.model.has_seen("refut"));

    desk.model.plays(keen());
    let other = desk.eval(&["run", CORPUS, "--out", "plain"]).await.exits(2);
    assert_contains(other.stderr, "was begun with other settings");
    for args in [&["run", CORPUS, "--out", "ours"][..], &["judge", "plain"], &["judge", "ours"]] {
        desk.eval(args).await.exits(0);
    }

    let compared =
        desk.eval(&["compare", "plain", "ours", "--format", "json"]).await.exits(0).json();
    let both = |name: &str| {
        let measure =
            compared["measures"].as_array().unwrap().iter().find(|one| one["measure"] == name);
        ["a", "b"].map(|run| measure.unwrap()[run]["value"].as_f64().unwrap())
    };
    assert_eq!(both("grounded_recall"), [1.0 / 8.0, 6.0 / 8.0]);
    assert_eq!(both("calls_per_pr")[0], 1.0);
    let [plain, ours] = both("billed_tokens_per_pr");
    assert!(0.0 < plain && plain < ours, "{plain} {ours}");
}

#[tokio::test]
async fn any_subset_of_lenses_is_scored_with_no_model() {
    let desk = Desk::new().await;
    desk.model.plays(keen());
    desk.eval(&["run", CORPUS, "--out", "run", "--depth", "thorough"]).await.exits(0);
    desk.eval(&["judge", "run"]).await.exits(0);
    let calls = desk.model.requests().len();

    let subsets = ["simplicity", "correctness", "correctness, Security", "broad"];
    let mut args = vec!["passes", "run", "--format", "json"];
    args.extend(subsets.iter().flat_map(|subset| ["--subset", subset]));
    let rows = desk.eval(&args).await.exits(0).json()["together"].clone();

    let column = |name: &str| [0, 1, 2, 3].map(|row| rows[row][name].as_f64().unwrap());
    // One of the eight is the parser's.
    assert_eq!(column("grounded_recall"), [1.0, 3.0, 4.0, 6.0].map(|found| found / 8.0));
    let bills = column("billed_tokens_per_pr");
    assert!(0.0 < bills[0] && bills[0] < bills[1] && bills[1] < bills[2], "{bills:?}");
    assert_eq!(desk.model.requests().len(), calls);
    let unknown = desk.eval(&["passes", "run", "--subset", "style"]).await.exits(2);
    assert_contains(unknown.stderr, "the run's lenses are broad,");
}

#[tokio::test]
async fn the_ceiling_names_what_the_settings_lose() {
    let desk = Desk::new().await;
    assert_contains(
        desk.eval(&["ceiling", CORPUS]).await.exits(0).stdout,
        "8 of 8 true golden findings can be shown",
    );

    desk.configure("exclude = ['*.test.ts']");
    let report = desk.eval(&["ceiling", CORPUS]).await.exits(0).stdout;

    assert_contains(&report, "7 of 8 true golden findings can be shown");
    assert_contains(&report, "in src/export.test.ts: its file is left out: excluded");
    assert_eq!(desk.model.requests().len(), 0);
}

#[tokio::test]
async fn the_refuter_is_tried_on_known_findings_and_its_control_sees_no_code() {
    let desk = Desk::new().await;
    let shares =
        |report: Value| ["true_kept", "false_removed"].map(|name| report[name]["value"].clone());
    desk.model.script(|request| {
        let Pass::Refute(candidates) = &request.pass else { panic!("only refuters run") };
        let verdict =
            |one: &Value| json!({"number": one["number"], "evidence": "No.", "verdict": "refuted"});
        let verdicts = Value::from_iter(candidates.iter().map(verdict));
        Reply::call("report_verdicts", json!({"verdicts": verdicts}))
    });
    let blind = desk.eval(&["refuter", CORPUS, "--blind", "--format", "json"]).await.exits(0);
    assert_eq!(shares(blind.json()), [0.0, 1.0]);
    assert!(!desk.model.has_seen("Math.floor(total / 100)") && !desk.model.has_seen("read_file"));

    desk.model.plays(Reviewer::default());
    let seeing = desk.eval(&["refuter", CORPUS, "--format", "json"]).await.exits(0);
    assert_eq!(shares(seeing.json()), [1.0, 0.0]);
    assert!(desk.model.has_seen("Math.floor(total / 100)") && !desk.model.has_seen("tp_fp"));
}
