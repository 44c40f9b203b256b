//! One finding, and what became of it.

use axum::extract::Path;
use maud::html;
use reticent_domain::ledger::{Voice, WHOLE};
use reticent_store::{OutcomeFilter, StoredOutcome};

use super::{InLedger, OutcomeId};
use crate::layout::{self, HtmlPage, Tab, card};
use crate::problem::{Problem, Result};
use crate::{format, links};

pub async fn page(
    InLedger(viewer, ledger): InLedger,
    Path(OutcomeId { id }): Path<OutcomeId>,
) -> Result<HtmlPage> {
    let entry =
        viewer.dashboard.store.ledgers.outcomes(&ledger, OutcomeFilter::One(id), 0, 1).await?.pop();
    let StoredOutcome { outcome, cohort, finding_id, run_uid, graded_by, quote, .. } =
        entry.ok_or(Problem::NotFound)?;
    let title = if outcome.title.is_empty() { &outcome.rule_id } else { &outcome.title };
    let grading = html! {
        label { "Note" input name="reason" maxlength="300"; }
        button.primary name="resolution" value="accepted" { "Worth posting" }
        button name="resolution" value="ignored" { "True, but a nit" }
        button name="resolution" value="rejected" { "Wrong" }
    };
    let body = html! {
        h1 { (title) }
        p.muted { a href=(links::cohort(&ledger.name, &cohort)) { (cohort.rule) " on " (cohort.pattern) } " in " a href=(links::ledger(&ledger.name)) { (ledger.name) } }
        section.card {
            @if !outcome.message.is_empty() { p { (outcome.message) } }
            @if !quote.is_empty() { pre { (quote) } }
            dl {
                dt { "File" } dd { code { (outcome.file_path) } }
                dt { "Pull request" } dd { a href=(outcome.pr_url) { (outcome.pr_url) } }
                dt { "Raised" }
                dd {
                    (format::time(outcome.posted_at)) " UTC, "
                    @if let Some(finding) = &finding_id {
                        "as " code { (finding) }
                        @if let Some(run) = &run_uid { " in " a href=(links::run(run)) { "this run" } }
                    } @else { "imported" }
                }
                dt { "Shown as" } dd { (layout::voice(outcome.shown_as)) }
                dt { "Outcome" }
                dd {
                    (layout::resolution(outcome.resolution))
                    @if outcome.weight < WHOLE { " with " (format::percent(f64::from(outcome.weight) / f64::from(WHOLE))) " of a 👎 on several findings" }
                    @if let Some(person) = &graded_by { " as graded by " (person) }
                }
                @if !outcome.reviewer_note.is_empty() { dt { "Note" } dd { (outcome.reviewer_note) } }
            }
        }
        @if outcome.shown_as == Voice::Shadow && viewer.may_grade(&ledger) {
            (card("Should this have been said?", layout::form(&viewer, &links::outcome(&ledger.name, id), grading)))
        }
    };
    Ok(layout::page(&viewer, Tab::Ledger, title, body))
}
