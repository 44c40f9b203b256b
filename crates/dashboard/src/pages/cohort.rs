//! One cohort: why it has its voice, and each of its outcomes.

use axum::extract::Query;
use maud::{Markup, html};
use reticent_domain::ledger::{Cohort, Decision, Share, Voice};
use reticent_domain::text::clip;
use reticent_store::{Ledger, OutcomeFilter, StoredOutcome};

use super::InLedger;
use super::heat_map::changes_table;
use super::ledgers::shares;
use crate::format::{self, UNKNOWN};
use crate::layout::{self, HtmlPage, Paging, ROWS_PER_PAGE, Tab, card};
use crate::links;
use crate::problem::{Problem, Result};
use crate::viewer::Viewer;

const MAX_CHANGES: u32 = 50;
const MAX_NOTE_CHARS: usize = 200;

pub async fn page(
    InLedger(viewer, ledger): InLedger,
    Query(cohort): Query<Cohort>,
    Query(paging): Query<Paging>,
) -> Result<HtmlPage> {
    if cohort.pattern.contains('\0') || cohort.rule.contains('\0') {
        return Err(Problem::NotFound);
    }
    let store = &viewer.dashboard.store;
    let policy = store.ledgers.policy(&ledger, Some(&[cohort.pattern.clone()].into())).await?;
    let Decision { voice, reason, tally, .. } = policy.judge().of_cohort(cohort.clone());
    let changes = store.ledgers.voice_changes(&ledger, Some(&cohort), MAX_CHANGES).await?;
    let mut entries = store
        .ledgers
        .outcomes(&ledger, OutcomeFilter::Cohort(&cohort), paging.skip(), ROWS_PER_PAGE + 1)
        .await?;
    let address = format!("{}/cohort", links::ledger(&ledger.name));
    let more =
        paging.cut(&mut entries, &address, &[("pattern", &cohort.pattern), ("rule", &cohort.rule)]);
    let shown = |share: Option<Share>| {
        share.map_or(UNKNOWN.into(), |share| format!("{share}, with its 95% interval"))
    };
    let body = html! {
        h1 { (cohort.rule) " on " code { (cohort.pattern) } }
        p.muted { "A cohort of " a href=(links::ledger(&ledger.name)) { (ledger.name) } }
        section.card {
            dl {
                dt { "Voice" } dd { (layout::voice(voice)) }
                dt { "Because" } dd { (reason) }
                dt { "Its record here" }
                dd { (tally) @if tally.undecided > 0 { ", " (tally.undecided) " undecided" } }
                dt { "Acceptance" } dd { (shown(tally.acceptance())) }
                dt { "Rejection" } dd { (shown(tally.rejection())) }
            }
            p { (shares(&tally)) }
            @if viewer.may_pin(&ledger) { (pin_form(&viewer, &ledger, &cohort, voice)) }
        }
        @if !changes.is_empty() { (card("Changes of voice", changes_table(&ledger, &changes))) }
        section.card { h2 { "Outcomes" } (outcomes(&ledger, &entries, "This repository has none in this cohort.")) (more) }
    };
    Ok(layout::page(&viewer, Tab::Ledger, &cohort.rule, body))
}

/// The shadow findings of all cohorts that nothing has decided.
pub async fn to_grade(
    InLedger(viewer, ledger): InLedger,
    Query(paging): Query<Paging>,
) -> Result<HtmlPage> {
    let mut entries = viewer
        .dashboard
        .store
        .ledgers
        .outcomes(&ledger, OutcomeFilter::ToGrade, paging.skip(), ROWS_PER_PAGE + 1)
        .await?;
    let more = paging.cut(&mut entries, &format!("{}/shadow", links::ledger(&ledger.name)), &[]);
    let body = html! {
        h1 { "Shadow findings" }
        p.muted {
            "These were recorded in " a href=(links::ledger(&ledger.name)) { (ledger.name) }
            " and shown to nobody. Open one to grade it: good ones win their cohort its voice back."
        }
        section.card { (outcomes(&ledger, &entries, "There is nothing to grade.")) (more) }
    };
    Ok(layout::page(&viewer, Tab::Ledger, "Shadow findings", body))
}

fn pin_form(viewer: &Viewer, ledger: &Ledger, cohort: &Cohort, current: Voice) -> Markup {
    let fields = html! {
        input type="hidden" name="pattern" value=(cohort.pattern);
        input type="hidden" name="rule" value=(cohort.rule);
        label.short {
            "Pin the voice to"
            select name="voice" { @for voice in Voice::ALL.into_iter().rev() { option selected[voice == current] { (voice) } } }
        }
        label { "Why" input name="reason" maxlength="300"; }
        button { "Pin" }
    };
    layout::form(viewer, &format!("{}/pins", links::ledger(&ledger.name)), fields)
}

fn outcomes(ledger: &Ledger, entries: &[StoredOutcome], when_empty: &str) -> Markup {
    let row = |StoredOutcome { id, outcome, .. }: &StoredOutcome| {
        let title = if outcome.title.is_empty() { &outcome.rule_id } else { &outcome.title };
        html! {
            td.whole { (format::time(outcome.posted_at)) }
            td { a href=(outcome.pr_url) { "#" (outcome.number) } }
            td.prose { a href=(links::outcome(&ledger.name, *id)) { (clip(title, MAX_NOTE_CHARS)) } br; code.muted { (outcome.file_path) } }
            td { (layout::voice(outcome.shown_as)) }
            td { (layout::resolution(outcome.resolution)) }
            td.prose { (clip(&outcome.reviewer_note, MAX_NOTE_CHARS)) }
        }
    };
    let headings = ["Raised (UTC)", "Pull request", "Finding", "Shown as", "Outcome", "Note"];
    layout::table(&headings, entries.iter().map(row), when_empty)
}
