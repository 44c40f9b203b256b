//! The service splits pull requests between two configurations.

use jiff::{SignedDuration, Timestamp};
use reticent_testkit::github::{MAINTAINER, Schemas};
use reticent_testkit::model::{Pass, Reviewer};
use serde_json::{Value, json};

use crate::world::{Deployment, Desk, LENSES, Mode, SEVEN_LENSES, assert_contains, shop};

on_both_back_ends!(each_pull_request_stays_in_its_arm_and_the_report_tells_the_arms_apart);

const PRICES: &str = "prices.'anthropic/main' = { input = 3, output = 15 }\nprices.'anthropic/second' = { input = 3, output = 15 }";

/// The main model only sees the division, and the second also the missing check.
fn two_models(request: &reticent_testkit::model::Request) -> reticent_testkit::model::Reply {
    let more = (request.model == "second").then(shop::owner_check_removed);
    Reviewer::finding([shop::empty_cart()].into_iter().chain(more)).reply(request)
}

async fn each_pull_request_stays_in_its_arm_and_the_report_tells_the_arms_apart(mode: Mode) {
    let settings = format!(
        "model = 'anthropic/main'\nlenses = ['correctness', 'security']\nledger.min_outcomes = 1000\ngithub.writes_per_minute = 0\n{PRICES}\n\
         experiment = {{ name = 'two heads', b = {{ ensemble = ['anthropic/second'] }} }}"
    );
    let service = Deployment::with_settings(mode, &settings).await;
    service.model.script(two_models);
    let mut arms = [Vec::new(), Vec::new()];
    while arms.iter().any(|pulls| pulls.len() < 5) {
        let (pull, check) = service.reviewed(shop::AFTER).await;
        arms[usize::from(check.title == "2 findings")].push(pull);
        service.github.state().limits.time_skipped += 60_000;
    }
    let second_opinions =
        || service.model.requests().iter().filter(|request| request.model == "second").count();
    for (arm, pulls) in arms.iter().enumerate() {
        for pull in &pulls[..5] {
            let before = second_opinions();
            service
                .push(
                    pull,
                    &[
                        (shop::CART, if arm == 0 { shop::AFTER[0].1 } else { shop::BEFORE[0].1 }),
                        ("notes.py", "x = 1\n"),
                    ],
                )
                .await;
            // Both lenses read the new file, and what is left once the fix has taken code back.
            assert_eq!(second_opinions() - before, 4 * arm);
            service.until_idle().await;
            service.github.comment_on(
                pull,
                if arm == 0 { "colleague" } else { MAINTAINER },
                (shop::ORDERS, 2),
                "Whose order is this?",
            );
            service.github.approve(
                pull,
                "colleague",
                Timestamp::now() + SignedDuration::from_hours(4 - arm as i64),
            );
            service.close(pull, true).await;
            service.github.state().limits.time_skipped += 60_000;
        }
    }

    let report = service.run(&["eval", "experiment", "--format", "json"]).await.exits(0).json();
    assert_eq!(
        [&report["a"], &report["b"]],
        arms.each_ref().map(|pulls| json!({"closed": 5, "open": pulls.len() - 5})).each_ref()
    );
    let of = |name: &str| {
        let row = report["measures"]
            .as_array()
            .unwrap()
            .iter()
            .find(|row| row["measure"] == name)
            .unwrap();
        [&row["a"]["value"], &row["b"]["value"], &row["difference"]["low"]]
            .map(|value: &Value| (value.as_f64().unwrap() * 10.0).round() / 10.0)
    };
    assert_eq!(of("addressed_rate"), [0.0, 0.5, 0.5]);
    assert_eq!([of("comments_per_pr"), of("severe_findings_per_pr")], [[1.0, 2.0, 1.0]; 2]);
    assert_eq!(of("raised_by_people_per_pr"), [1.0, 0.0, -1.0]);
    assert_eq!(of("median_hours_to_approval"), [4.0, 3.0, -1.0]);
    assert!(report["measures"][7]["difference"]["value"].as_f64() > Some(0.0), "{report}");
    assert_contains(
        service.run(&["eval", "experiment", "other"]).await.exits(2).stderr,
        "there are: two heads",
    );
    if mode == Mode::Fleet {
        let traffic = service.github.state().traffic.clone();
        let list = traffic
            .iter()
            .find(|exchange| exchange.method == "GET" && exchange.path.ends_with("/reviews"))
            .unwrap();
        assert_eq!(Schemas::load().check(list).unwrap(), "pulls/list-reviews");
    }
}

#[tokio::test]
async fn an_arm_has_its_own_prompts_and_a_wrong_one_stops_the_start() {
    let mut service = Deployment::prepare(Mode::OneNode, "model = 'anthropic/main'\nexperiment = { name = 'x', percent = 100, b = { prompts_dir = 'b', lenses = ['naming'] } }").await;
    let lenses = service.folder.path().join("b/lenses");
    std::fs::create_dir_all(&lenses).unwrap();
    assert_contains(service.run(&["serve"]).await.exits(2).stderr, "unknown lens `naming`");

    std::fs::write(lenses.join("naming.md"), "# Naming\n\nFind names that mislead.\n").unwrap();
    service.launch().await;
    service.reviewed(shop::AFTER).await;
    assert_eq!(
        Vec::from_iter(service.model.requests().into_iter().map(|request| request.pass)),
        [Pass::Lens("naming".into())]
    );
}

#[tokio::test]
async fn an_ensembles_findings_are_merged_and_each_model_warms_its_own_cache() {
    let desk = Desk::new().await;
    desk.configure(&format!("{SEVEN_LENSES}\nensemble = ['anthropic/second']"));
    desk.model.script(two_models);
    let review = desk.review(&[]).await.exits(0);

    assert_eq!(
        review.findings(),
        ["src/cart.py 6 correctness/logic-error", "src/orders.py 3 security/missing-authz"]
    );
    assert_eq!(review.list("dropped", &["fate"]), ["duplicate"]);
    let requests = desk.model.requests();
    assert_eq!(
        requests
            .iter()
            .filter(|request| request.model == "second" && matches!(request.pass, Pass::Lens(_)))
            .count(),
        LENSES.len()
    );
    let cold = requests
        .iter()
        .zip(desk.model.bills())
        .filter(|(request, bill)| matches!(request.pass, Pass::Lens(_)) && bill.read == 0);
    assert_eq!(cold.count(), 2);
}
