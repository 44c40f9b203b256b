//! One run: when each pass ran, and what became of each candidate.

use axum::Extension;
use axum::extract::Path;
use maud::{Markup, html};
use reticent_domain::finding::{Dropped, Finding};
use reticent_domain::funnel::funnel;
use reticent_domain::memory::Memory;
use reticent_domain::pass::Pass;
use reticent_domain::report::Report;
use reticent_github::Host;
use reticent_store::{Run, RunState, RunStep};

use crate::format::{self, number};
use crate::layout::{self, HtmlPage, Tab, card};
use crate::problem::Result;
use crate::viewer::{Viewer, Viewing};
use crate::{chart, links};

pub struct Story {
    pub run: Run,
    /// What the run itself found.
    pub report: Report,
    pub funnel: [(&'static str, usize); 7],
    pub steps: Vec<RunStep>,
}

pub async fn load(viewer: &Viewer, uid: &str) -> Result<Story> {
    let (store, run) = (&viewer.dashboard.store, viewer.run(uid).await?);
    let (_, mut report) = store.history.own_report(&run).await?;
    let published = store.runs.report(run.id).await?;
    let funnel = funnel(&report, published.as_ref().filter(|_| !run.is_shadow));
    // Passes that are still to come, or were cancelled by a push, are no shortcoming.
    report.reasons = match (published, run.state) {
        (Some(published), _) => published.reasons,
        (None, RunState::Incomplete) => vec!["The review could not be published.".into()],
        (None, _) => Vec::new(),
    };
    Ok(Story { steps: store.history.steps(run.id).await?, run, report, funnel })
}

pub fn name(step: &RunStep) -> String {
    let of_chunk = |name: String, chunk: usize| {
        if chunk == 0 { name } else { format!("{name}, chunk {}", chunk + 1) }
    };
    match &step.pass {
        Some(Pass::Lens(focus)) => of_chunk(focus.lens.to_string(), focus.chunk),
        Some(Pass::Refute { chunk, lens: Some(lens) }) => {
            of_chunk(format!("refute {lens}"), *chunk)
        }
        Some(Pass::Refute { chunk, lens: None }) => of_chunk("refute".into(), *chunk),
        _ => step.key.clone(),
    }
}

pub async fn page(Extension(viewer): Viewing, Path(uid): Path<String>) -> Result<HtmlPage> {
    let Story { run, report, funnel, steps } = load(&viewer, &uid).await?;
    let target = &run.target;
    let (repo, pull) = (&target.pull.repo.name, target.pull.number);
    let memory = viewer.dashboard.store.pulls.memory(&target.pull).await?;
    let on_github = format!(
        "{}/pull/{pull}",
        Host::new(&viewer.dashboard.settings.github.api_url).web_url(repo)
    );
    let stage = |&(name, count): &(&str, usize)| {
        html! { td.whole { (name) } td.number { (count) } td.wide { (chart::bar(&[("reached", 0.0, count as f64 / funnel[0].1 as f64)])) } }
    };
    let left_out = report
        .skipped
        .iter()
        .map(|file| html! { td.prose { code { (file.file) } } td.prose { (file.reason) } });
    let body = html! {
        h1 { (target.title) }
        p.muted { a href=(on_github) { (repo) "#" (pull) } " at " code { (target.head.short()) } " · " a href=(links::ledger(repo)) { "ledger" } }
        div.halves {
            section.card {
                h2 { "Run " (run.short_uid()) }
                dl {
                    dt { "State" } dd { (super::runs::state(&run)) }
                    dt { "Started" } dd { (format::time(run.created_at)) " UTC" }
                    dt { "Read" } dd { (report.coverage()) }
                    dt { "Spent" } dd { (report.usage) }
                    dt { "Settings" } dd { code { (report.settings_hash) } }
                }
                @for reason in &report.reasons { p.notice { (reason) } }
                @for note in &report.notes { p.muted.small { (note) } }
            }
            (card("From raised to posted", layout::table(&["Stage", "Findings#", "Share"], funnel.iter().map(stage), "")))
        }
        (card("Timeline", timeline(&run, &steps)))
        (card("Candidates", candidates(&report, &memory)))
        @if !report.skipped.is_empty() { (card("Left out", layout::table(&["File", "Why"], left_out, ""))) }
    };
    Ok(layout::page(&viewer, Tab::Runs, &format!("{repo}#{pull}"), body))
}

fn timeline(run: &Run, steps: &[RunStep]) -> Markup {
    let now = jiff::Timestamp::now().as_millisecond();
    let last = steps.iter().map(|step| step.ended_at.unwrap_or(now)).max().unwrap_or(now);
    let share = |time: i64| (time - run.created_at) as f64 / (last - run.created_at).max(1) as f64;
    let row = |step: &RunStep| {
        let end = step.ended_at.unwrap_or(now);
        let start = match step.started_at {
            Some(start) if step.state != "ready" => start,

            _ => end,
        };
        let class =
            if matches!(step.state.as_str(), "failed" | "skipped") { "failed" } else { "working" };
        html! {
            td.whole { @if step.has_transcript { a href={ (links::run(&run.uid)) "/" (step.key) } { (name(step)) } } @else { (name(step)) } }
            td.whole { (step.state) @if step.attempts > 1 { ", attempt " (step.attempts) } }
            td.wide { (chart::bar(&[("waiting", share(step.created_at), share(start)), (class, share(start), share(end))])) }
            td.number { (format::duration((end - start) as f64 / 1000.0)) }
            td.number { @if step.calls > 0 { (step.calls) } }
            td.number { @if step.calls > 0 { (number(step.tokens as u64)) } }
        }
    };
    let span = format!(
        "Waiting and working, over {}",
        format::duration((last - run.created_at) as f64 / 1000.0)
    );
    layout::table(
        &["Pass", "State", &span, "Took#", "Calls#", "Tokens#"],
        steps.iter().map(row),
        "The run is waiting for its turn.",
    )
}

fn candidates(report: &Report, memory: &Memory) -> Markup {
    let row = |title: &str, file: &str, rule: &str, quote: &str, more: Markup, fate: &str| {
        html! {
            td.prose { details { summary { (title) } (more) pre { (quote) } } code.muted { (file) } }
            td.whole { (rule) }
            td.prose { (fate) }
        }
    };
    let kept = |finding: &Finding| {
        let now = memory.known_as(finding).map_or("not posted".into(), |known| known.status());
        let more = html! { p { (finding.message) } @if let Some(why) = finding.source.confirmation() { p.muted { "The refuter: " (why) } } };
        row(
            &finding.title,
            &format!("{}, {}", finding.file, finding.place()),
            &finding.rule,
            &finding.quote,
            more,
            &format!("Kept, and now {now}"),
        )
    };
    let dropped = |Dropped { title, file, rule, quote, fate, .. }: &Dropped| {
        row(title, file, rule, quote, html! {}, &format!("Dropped, as {fate}"))
    };
    let rows = report.findings.iter().map(kept).chain(report.dropped.iter().map(dropped));
    layout::table(&["Finding", "Rule", "Fate"], rows, "Nothing was raised.")
}
