//! One review, as the platform team sees it.

use std::collections::{BTreeSet, HashMap};
use std::process::Stdio;

use reticent_testkit::model::{KEY, Reply, Reviewer};
use reticent_testkit::{Collector, Span, eventually, github, servers};
use serde_json::json;
use tokio::io::AsyncWriteExt;

use super::{PRICES, dollars};
use crate::world::{Deployment, Mode, SEVEN_LENSES, assert_contains, shop};

/// Each lens reads a file first. One finding is refuted, and one lens's provider quotes the prompt.
async fn reviewed(collector: &Collector) -> Deployment {
    let settings = format!(
        "model = 'anthropic/main'\n{PRICES}{SEVEN_LENSES}\ngroups.'=shops'.repositories = ['acme/*']"
    );
    let variables = [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", collector.origin.as_str()),
        ("OTEL_BSP_SCHEDULE_DELAY", "100"),
        ("OTEL_METRIC_EXPORT_INTERVAL", "300"),
    ];
    let service = Deployment::with_variables(Mode::Fleet, &settings, &variables).await;
    let reviewer = Reviewer { refuted: vec!["One query for each item"], ..shop::reviewer() };
    service.model.script(move |request| match request.turn {
        _ if request.is_lens("tests") => {
            Reply::error(400, "cannot read: return total(items) / len(items)")
        }
        0 => Reply::call("read_file", json!({"path": shop::CART})),
        _ => reviewer.reply(request),
    });
    service.reviewed(shop::AFTER).await;
    service.until_ended("publish", 1).await;
    service
}

#[tokio::test]
#[ignore = "needs servers: run scripts/test"]
async fn one_trace_runs_from_the_webhook_to_the_comment_and_holds_no_code() {
    let collector = Collector::start().await;
    let service = reviewed(&collector).await;

    let calls = service.model.requests().len();
    let whole = || {
        let spans = collector.spans();
        let trace = spans.iter().find(|span| span.name == "POST /webhook")?.trace.clone();
        let spans: HashMap<_, _> = spans
            .into_iter()
            .filter(|span| span.trace == trace)
            .map(|span| (span.id.clone(), span))
            .collect();
        let named = |name: &str| spans.values().filter(|span| span.name == name).count();
        let is_connected =
            spans.values().all(|span| span.parent.is_empty() || spans.contains_key(&span.parent));
        (is_connected && named("publish") == 1 && named("chat main") == calls)
            .then_some((trace, spans))
    };
    let (trace, spans) = eventually("the whole trace", whole).await;

    let path_to = |is_it: &dyn Fn(&Span) -> bool| {
        let leaf = spans.values().find(|span| is_it(span));
        let step = |span: &Span| {
            format!(
                "{} {}",
                &span.service["reticent-".len()..],
                span.name.replace(&service.namespace, "")
            )
        };
        let mut path: Vec<_> =
            std::iter::successors(leaf, |span| spans.get(&span.parent)).map(step).collect();
        path.reverse();
        path.retain(|step| !step.contains(".jobs."));
        path.join(" > ")
    };
    let start =
        "ingest POST /webhook > ingest send .events > worker process .events > worker intake";
    let is_review =
        |span: &Span| span.attributes.get("url.full").is_some_and(|url| url.ends_with("/reviews"));
    assert_eq!(path_to(&is_review), format!("{start} > publisher publish > publisher POST"));
    let of_security =
        |span: &Span| spans.get(&span.parent).is_some_and(|job| job.name == "security");
    let is_tool = |span: &Span| of_security(span) && span.name.starts_with("execute_tool");
    assert_eq!(
        path_to(&is_tool),
        format!("{start} > worker lens > worker security > worker execute_tool read_file")
    );
    assert_eq!(spans.values().filter(|span| span.parent.is_empty()).count(), 1);

    let sum = |name: &str| -> u64 {
        spans.values().filter_map(|span| span.attributes.get(name)?.parse::<u64>().ok()).sum()
    };
    assert_eq!(
        sum("gen_ai.usage.input_tokens"),
        service.model.bills().iter().map(|bill| bill.input()).sum::<u64>()
    );
    let messaging = spans.values().filter(|span| span.attributes.contains_key("messaging.system"));
    assert_eq!(
        BTreeSet::from_iter(messaging.map(|span| span.kind)),
        ["SPAN_KIND_CONSUMER", "SPAN_KIND_PRODUCER"].into()
    );

    let log: Vec<_> = service.processes.iter().flat_map(|process| process.log()).collect();
    let of_jobs: Vec<_> = log.iter().filter(|entry| entry["span"]["name"] == "job").collect();
    assert!(of_jobs.len() > 10 && of_jobs.iter().all(|entry| entry["span"]["trace_id"] == trace));
    let log = json!(log).to_string();
    assert_contains(&log, "refused the call (HTTP 400)");
    for private in [
        "len(items)",
        "Add averages",
        "divides by zero",
        shop::CART,
        KEY,
        github::WEBHOOK_SECRET,
        "ghs_",
    ] {
        assert!(!collector.has_seen(private) && !log.contains(private), "{private}");
    }
}

#[tokio::test]
#[ignore = "needs servers: run scripts/test"]
async fn cost_equals_the_providers_bill_wherever_it_is_shown() {
    let collector = Collector::start().await;
    let service = reviewed(&collector).await;
    let bills = service.model.bills();
    let is_the_bill = |cost: f64| (cost - dollars(&bills)).abs() < 1e-6;

    assert!(is_the_bill(
        service.metric("reticent_model_cost_usd_total", &["acme", "anthropic/main"]).await
    ));
    eventually("the cost over OTLP", || {
        is_the_bill(collector.sum("reticent.model.cost_usd")).then_some(())
    })
    .await;
    let mut counted = Vec::new();
    for kind in ["uncached", "cache_write", "cache_read", "output"] {
        counted.push(service.metric("reticent_model_tokens_total", &[kind]).await as u64);
    }
    let billed = bills.iter().map(|bill| [bill.uncached, bill.written, bill.read, bill.output]);
    assert_eq!(
        counted,
        (0..4).map(|kind| billed.clone().map(|bill| bill[kind]).sum()).collect::<Vec<u64>>()
    );
    // Each of the two publishers reads it.
    let left = |left: f64| is_the_bill(2000.0 - left / 2.0);
    service.until_metric("reticent_budget_left", &["organisation_day", "usd"], left).await;

    let csv = service.run(&["usage", "--format", "csv"]).await.exits(0).stdout;
    let row: Vec<_> = csv.lines().nth(1).unwrap().split(',').collect();
    assert_eq!(row[..3], ["'=shops", "acme/shop", &bills.len().to_string()]);
    assert!(
        is_the_bill(row[6].parse().unwrap())
            && row[8].parse::<f64>().unwrap() >= row[6].parse().unwrap(),
        "{csv}"
    );

    for (stage, findings) in [("raised", 3.0), ("refuted", 1.0), ("posted", 2.0)] {
        assert_eq!(service.metric("reticent_findings_total", &[stage]).await, findings);
    }
    assert_eq!(service.metric("reticent_incomplete_runs_total", &["model"]).await, 1.0);
    for page in service.scrape().await {
        assert_eq!(promtool_complaints(&page).await, "");
    }
    assert_ne!(promtool_complaints("# TYPE calls counter\ncalls 1\n").await, "");
}

async fn promtool_complaints(page: &str) -> String {
    let mut promtool = servers::tool("promtool");
    let mut promtool = promtool
        .args(["check", "metrics"])
        .stdin(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    promtool.stdin.take().unwrap().write_all(page.as_bytes()).await.unwrap();
    let output = promtool.wait_with_output().await.unwrap();
    let complaints = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.success(), complaints.is_empty());
    complaints
}

#[tokio::test]
async fn usage_of_an_unpriced_model_is_unknown_and_never_zero() {
    let service = Deployment::with_settings(Mode::OneNode, super::ONE_LENS).await;
    service.reviewed(shop::AFTER).await;

    let table = service.run(&["usage", "--by", "model"]).await.exits(0).stdout;

    let row: Vec<_> = table.lines().nth(3).unwrap().split_whitespace().collect();
    assert_eq!([row[0], row[1], row[5], row[7]], ["anthropic/main", "1", "unknown", "unknown"]);
    assert_eq!(service.metric("reticent_model_unpriced_calls_total", &[]).await, 1.0);
    assert!(!service.scrape().await[0].contains("reticent_model_cost"));
    assert_contains(
        service.run(&["usage", "--month", "2020-02"]).await.stdout,
        "No model was called in February 2020",
    );
}
