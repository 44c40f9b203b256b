//! Lens, refuter and merge.

use reticent_testkit::model::{Pass, Reply, Reviewer, finding};
use serde_json::json;

use crate::world::{Desk, LENSES, SEVEN_LENSES, assert_contains, shop};

#[tokio::test]
async fn a_clean_change_costs_one_call_for_each_lens_and_no_more() {
    let desk = Desk::new().await;
    desk.configure(SEVEN_LENSES);

    let report = desk.review(&[]).await.exits(0).json();

    assert_eq!((&report["status"], &report["verdict"]), (&json!("complete"), &json!("looks_good")));
    let requests = desk.model.requests();
    assert_eq!(requests.len(), LENSES.len());
    for lens in LENSES {
        assert!(requests.iter().any(|request| request.is_lens(lens)), "{lens}");
    }
    assert_contains(&requests[0].opening, "Dependency manifests:\n- requirements.txt");
}

#[tokio::test]
async fn a_refuter_sees_the_finding_but_not_how_the_lens_came_to_it() {
    let desk = Desk::new().await;
    desk.model.script(|request| match request.turn {
        0 if request.is_lens("correctness") => {
            Reply::call("search", json!({"pattern": "the_lens_suspects"}))
        }
        _ => shop::reviewer().reply(request),
    });

    desk.review(&["--lens", "correctness"]).await.exits(0);

    let refuter = desk
        .model
        .requests()
        .into_iter()
        .find(|request| matches!(request.pass, Pass::Refute(_)))
        .unwrap();
    assert_contains(&refuter.opening, "An empty cart divides by zero");
    assert!(!refuter.body.to_string().contains("the_lens_suspects"));
}

#[tokio::test]
async fn a_refuter_may_lower_a_severity_or_strike_a_fix_and_doubt_drops_a_finding() {
    let desk = Desk::new().await;
    desk.configure(SEVEN_LENSES);
    desk.model.script(|request| {
        let Pass::Refute(candidates) = &request.pass else { return shop::reviewer().reply(request) };
        let (verdict, severity) = match candidates[0]["rule"].as_str().unwrap() {
            "correctness/logic-error" => ("confirmed", "low"),
            "performance/other" => ("confirmed", "high"),
            _ => ("unsure", "high"),
        };
        let judgement = json!({"number": 1, "evidence": "So.", "verdict": verdict, "severity": severity, "fix_is_right": false});
        Reply::call("report_verdicts", json!({"verdicts": [judgement]}))
    });

    let outcome = desk.review(&[]).await.exits(0);

    assert_eq!(
        outcome.list("findings", &["rule", "severity", "fix"]),
        ["performance/other medium null", "correctness/logic-error low null"]
    );
    assert_eq!(outcome.list("dropped", &["rule", "fate"]), ["security/missing-authz unconfirmed"]);
}

#[tokio::test]
async fn an_invented_quote_or_file_dies_before_a_refuter_is_paid_for() {
    let desk = Desk::new().await;
    let findings = json!({"findings": [
        finding("other", "high", shop::CART, "return total / count", "Invented code"),
        finding("other", "high", "src/util.py", "return db.get(order_id)", "Not in the change"),
    ]});
    desk.model.script(move |_| Reply::call("report_findings", findings.clone()));

    let outcome = desk.review(&["--lens", "correctness"]).await.exits(0);

    assert_eq!(outcome.list("dropped", &["fate"]), ["quote_not_found", "outside_change"]);
    assert_eq!(desk.model.requests().len(), 1);
}

#[tokio::test]
async fn the_tools_read_search_and_list_either_side() {
    let desk = Desk::new().await;
    let calls = vec![
        (
            "read_file",
            json!({"path": "./src/orders.py", "side": "base", "start_line": 3, "end_line": 3}),
        ),
        ("search", json!({"pattern": "def (load|average)", "path": "*.py"})),
        ("search", json!({"pattern": "require_owner"})),
        ("list_files", json!({})),
        ("list_files", json!({"path": "src/"})),
        ("read_file", json!({"path": "src/gone.py"})),
        ("read_file", json!({"path": "../outside"})),
        ("run", json!({"command": "env"})),
    ];
    desk.model.script(move |request| {
        if request.turn == 0 {
            Reply::Calls(calls.clone())
        } else {
            Reviewer::default().reply(request)
        }
    });

    desk.review(&["--lens", "security"]).await.exits(0);

    assert_eq!(
        desk.model.requests()[1].feedback,
        [
            "3|    require_owner(user, order)\n(The file has 4 lines.)",
            "src/cart.py:5|def average(items):\nsrc/util.py:1|def load(order_id):\n",
            "No matches.",
            "requirements.txt\nsrc/cart.py\nsrc/orders.py\nsrc/util.py",
            "src/cart.py\nsrc/orders.py\nsrc/util.py",
            "There is no such file on this side.",
            "a path is relative to the repository's root, without `.` or `..`",
            "`run` is not a tool of this pass",
        ]
    );
}

#[tokio::test]
async fn guidelines_come_from_the_root_and_from_above_the_changed_files() {
    let guidelines = [
        ("AGENTS.md", "Root rule."),
        ("CLAUDE.md", "Root rule."),
        ("src/AGENTS.md", "Source rule."),
        ("web/AGENTS.md", "Web rule."),
    ];
    let desk = Desk::with(&[shop::BEFORE, &guidelines].concat(), shop::AFTER).await;
    desk.model.plays(shop::reviewer());

    desk.review(&[]).await.exits(0);

    for request in desk.model.requests() {
        assert_contains(
            &request.opening,
            ">\n## AGENTS.md\nRoot rule.\n\n## src/AGENTS.md\nSource rule.\n</guidelines",
        );
    }
}
