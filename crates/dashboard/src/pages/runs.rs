//! The newest runs.

use axum::Extension;
use axum::extract::Query;
use maud::{Markup, html};
use reticent_store::Run;
use serde::Deserialize;

use crate::layout::{self, HtmlPage, Paging, ROWS_PER_PAGE, Tab};
use crate::problem::Result;
use crate::viewer::Viewing;
use crate::{format, links};

#[derive(Deserialize)]
pub struct RunsQuery {
    #[serde(default)]
    repository: String,
}

pub fn state(run: &Run) -> Markup {
    html! { span.badge.(run.state.name()) { (run.state.name()) @if run.is_shadow { ", not posted" } } }
}

pub async fn page(
    Extension(viewer): Viewing,
    Query(RunsQuery { repository }): Query<RunsQuery>,
    Query(paging): Query<Paging>,
) -> Result<HtmlPage> {
    let store = &viewer.dashboard.store;
    let repo_ids = match repository.as_str() {
        "" => viewer.repo_ids(),
        name => Some(Vec::from_iter(viewer.ledger(name).await?.repo_id)),
    };
    let mut runs =
        store.history.recent_runs(repo_ids.as_deref(), paging.skip(), ROWS_PER_PAGE + 1).await?;
    let more = paging.cut(&mut runs, "/runs", &[("repository", &repository)]);
    let mut rows = Vec::new();
    for id in runs {
        let (run, report) = (store.runs.run(id).await?, store.runs.report(id).await?);
        let target = &run.target;
        rows.push(html! {
            td.whole { (format::time(run.created_at)) }
            td.prose {
                a href=(links::run(&run.uid)) { (target.title) } br;
                span.muted { (target.pull.repo.name) "#" (target.pull.number) " at " code { (target.head.short()) } }
            }
            td { (state(&run)) }
            td { @if let Some(report) = &report { (report.headline()) } }
            td.number { @if let Some(report) = &report { (format::cost(report.usage.cost_usd)) } }
        });
    }
    let body = html! {
        h1 { "Runs" }
        p.muted { "Each is one review of one push" @if !repository.is_empty() { " to " (repository) } "." }
        section.card { (layout::table(&["Started (UTC)", "Pull request", "State", "Result", "Cost#"], rows, "There are no runs yet.")) (more) }
    };
    Ok(layout::page(&viewer, Tab::Runs, "Runs", body))
}
