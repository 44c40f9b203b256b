//! What one pass said to the model, and what it got back.

use axum::Extension;
use axum::extract::Path;
use maud::{Markup, html};
use reticent_model::Entry;

use super::run::name;
use crate::layout::{self, HtmlPage, Tab};
use crate::links;
use crate::problem::{Problem, Result};
use crate::viewer::Viewing;

pub async fn page(
    Extension(viewer): Viewing,
    Path((uid, pass)): Path<(String, String)>,
) -> Result<HtmlPage> {
    let (store, run) = (&viewer.dashboard.store, viewer.run(&uid).await?);
    let step = store.history.steps(run.id).await?.into_iter().find(|step| step.key == pass);
    let step = step.ok_or(Problem::NotFound)?;
    let attempts: Vec<Vec<Entry>> = store.history.transcripts(run.id, &pass).await?;
    let title = format!("Transcript: {}", name(&step));
    let body = html! {
        h1 { (title) }
        p.muted { "Of " a href=(links::run(&run.uid)) { "run " (run.short_uid()) } ". The diff, guidelines and tickets that open every pass are not repeated here." }
        @for entries in &attempts { section.card { @for entry in entries { (shown(entry)) } } }
        @if attempts.is_empty() { p.empty { "This pass has no transcript, or it is past its retention." } }
    };
    Ok(layout::page(&viewer, Tab::Runs, &title, body))
}

fn shown(entry: &Entry) -> Markup {
    html! {
        @match entry {
            Entry::Opening { model, tail } => details { summary { "Instructions to " (model) } pre { (tail) } },
            Entry::Reply { text, calls, usage } => {
                h2 { "The model " span.muted.small { (usage) } }
                @if !text.is_empty() { pre { (text) } }
                @for call in calls { pre { b { (call.name) } " " (format!("{:#}", call.arguments)) } }
            }
            Entry::ToolResult { text, is_error, .. } => details open[*is_error] {
                summary { @if *is_error { "The tool refused" } @else { "The tool's result" } }
                pre { (text) }
            },
            Entry::Note { text } => { h2 { "Reticent" } pre { (text) } }
            Entry::Error { text } => p.notice { (text) },
        }
    }
}
