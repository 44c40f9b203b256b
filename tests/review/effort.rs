//! The change and the depth choose the passes.

use reticent_testkit::model::{Pass, Reply, Request, Reviewer, finding};
use serde_json::json;

use crate::world::{Desk, LENSES, Outcome, assert_contains, shop};

fn count(desk: &Desk, is_it: fn(&Request) -> bool) -> usize {
    desk.model.requests().iter().filter(|request| is_it(request)).count()
}

fn refuters(desk: &Desk) -> usize {
    count(desk, |request| matches!(request.pass, Pass::Refute(_)))
}

/// The shop's change, and a large one to a sensitive path.
async fn larger_change() -> Desk {
    let code = shop::code("a", 120);
    Desk::with(shop::BEFORE, &[shop::AFTER, &[("src/auth.py", code.as_str())]].concat()).await
}

#[tokio::test]
async fn a_typo_in_a_document_costs_one_call() {
    let desk = Desk::with(&[("README.md", "Teh shop\n")], &[("README.md", "The shop\n")]).await;

    let outcome = desk.review(&[]).await.exits(0);

    assert_eq!(outcome.list("effort", &["lens", "why"]), ["broad 0 changed lines of code"]);
    assert_eq!(
        (desk.model.requests().len(), &outcome.json()["verdict"]),
        (1, &json!("looks_good"))
    );
}

#[tokio::test]
async fn the_report_says_which_lenses_ran_and_why() {
    let desk = larger_change().await;

    let text = Outcome::of(&mut desk.with_the_model(&["review"])).await.exits(0).stdout;

    assert_contains(
        Vec::from_iter(text.split_whitespace()).join(" "),
        "Lenses: broad.2 (129 changed lines of code); security (1 sensitive path).",
    );
    assert_eq!(desk.model.requests().len(), 2);
    assert!(desk.model.has_seen("The second reading"));
}

#[tokio::test]
async fn the_depth_moves_the_line_and_a_list_of_lenses_beats_it() {
    let desk = larger_change().await;
    let lenses = async |args| desk.review(args).await.exits(0).list("effort", &["lens"]);

    assert_eq!(lenses(&["--depth", "Quick"]).await, ["broad"]);
    assert_eq!(lenses(&["--depth", "thorough"]).await.len(), LENSES.len() + 2);
    assert_eq!(lenses(&["--depth", "thorough", "--lens", "tests"]).await, ["tests"]);
    desk.configure("depth = 'quick'");
    assert_eq!(lenses(&[]).await, ["broad"]);
    assert_contains(desk.review(&["--depth", "deep"]).await.exits(2).stderr, "quick, standard or");
}

#[tokio::test]
async fn what_several_lenses_find_is_refuted_once_and_counts_them() {
    let desk = larger_change().await;
    desk.model.plays(shop::reviewer());

    let outcome = desk.review(&[]).await.exits(0);

    assert_eq!(refuters(&desk), 1);
    assert_eq!(
        outcome.list("findings", &["rule", "raised_by"]),
        [
            r#"security/missing-authz ["broad.2","security"]"#,
            r#"correctness/logic-error ["broad.2"]"#,
            r#"performance/other ["broad.2"]"#,
        ]
    );
}

#[tokio::test]
async fn at_the_thorough_depth_each_lens_that_finds_something_has_its_own_refuter() {
    let desk = Desk::new().await;
    desk.model.plays(shop::reviewer());

    let outcome = desk.review(&["--depth", "thorough"]).await.exits(0);

    assert_eq!((refuters(&desk), outcome.findings().len()), (5, 3));
}

#[tokio::test]
async fn a_shared_refuter_that_fails_withholds_what_every_lens_found() {
    let desk = larger_change().await;
    desk.model.script(|request| match request.pass {
        Pass::Refute(_) => Reply::error(400, "no"),
        _ => shop::reviewer().reply(request),
    });

    let outcome = desk.review(&[]).await.exits(3);

    assert_eq!(outcome.findings(), [""; 0]);
    assert_eq!(outcome.list("dropped", &["fate"]), ["unverified"; 4]);
}

#[tokio::test]
async fn a_teams_own_lens_runs_at_any_depth_on_the_paths_that_it_names() {
    let lens = "# Orders\n\nMind the orders.\n\n## Paths\n\n- `src/orders.py`\n\n## Rules\n\n- `other`: anything.\n";
    let base = [shop::BEFORE, &[(".reticent/prompts/lenses/orders.md", lens)]].concat();
    let desk = Desk::with(&base, shop::AFTER).await;

    let outcome = desk.review(&["--depth", "quick"]).await.exits(0);

    assert_eq!(
        outcome.list("read", &["file", "lenses"]),
        [r#"src/cart.py ["broad"]"#, r#"src/orders.py ["broad","orders"]"#]
    );
    assert_eq!(count(&desk, |request| request.is_lens("orders")), 1);
    assert_eq!(count(&desk, |request| request.is_lens("orders") && request.shows(shop::CART)), 0);
}

#[tokio::test]
async fn one_pass_sees_what_all_the_chunks_declare() {
    let module = |name: &str| format!("def {name}(order):\n{}", shop::code(name, 60));
    let (client, server) = (module("send"), module("receive"));
    let desk =
        Desk::with(shop::BEFORE, &[("a/client.py", &client), ("b/server.py", &server)]).await;
    desk.configure("limits.chunk_bytes = 4000");
    let found =
        finding("correctness/broken-contract", "high", "a/client.py", "def send(order):", "No id");
    desk.model.script(move |request| match request.is_lens("across") {
        true => Reply::call("report_findings", json!({"findings": [found]})),
        false => Reviewer::default().reply(request),
    });

    let outcome = desk.review(&[]).await.exits(0);

    assert_eq!(outcome.findings(), ["a/client.py 1 correctness/broken-contract"]);
    let requests = desk.model.requests();
    let sees_both =
        |request: &&Request| request.shows("a/client.py") && request.shows("b/server.py");
    let across = requests.iter().find(sees_both).unwrap();
    assert!(across.is_lens("across") && across.opening.contains("def receive(order):"));
    assert!(!across.opening.contains("send_30 ="));
}

#[tokio::test]
async fn a_rewritten_broad_lens_still_runs_once() {
    let lens = "# Broad\n\nOur own way to read.\n\n## Rules\n\n- `other`: anything.\n";
    let base = [(".reticent/prompts/lenses/broad.md", lens)];
    let desk = Desk::with(&base, &[("a.py", &shop::code("a", 20))]).await;

    assert_eq!(desk.review(&[]).await.exits(0).list("effort", &["lens"]), ["broad.2"]);
    assert!(desk.model.has_seen("Our own way to read."));
}
