//! The repositories that have a ledger.

use std::collections::HashMap;

use axum::Extension;
use axum::extract::Query;
use maud::{Markup, html};
use reticent_domain::ledger::Tally;
use reticent_store::LedgerSummary;
use serde::Deserialize;

use crate::format::{UNKNOWN, number};
use crate::layout::{self, HtmlPage, Paging, Tab};
use crate::problem::Result;
use crate::viewer::Viewing;
use crate::{chart, links};

#[derive(Deserialize)]
pub struct LedgersQuery {
    #[serde(default)]
    name: String,
}

pub fn shares(tally: &Tally) -> Markup {
    let accepted = tally.accepted as f64 / tally.decided();
    let rejected = accepted + tally.rejected() / tally.decided();
    chart::bar(&[
        ("accepted", 0.0, accepted),
        ("rejected", accepted, rejected),
        ("ignored", rejected, 1.0),
    ])
}

pub async fn page(
    Extension(viewer): Viewing,
    Query(search): Query<LedgersQuery>,
    Query(paging): Query<Paging>,
) -> Result<HtmlPage> {
    let wanted = search.name.trim().to_lowercase();
    let matching =
        viewer.ledgers().await?.into_iter().filter(|ledger| ledger.name.as_str().contains(&wanted));
    let mut ledgers: Vec<_> = matching.skip(paging.skip() as usize).collect();
    let more = paging.cut(&mut ledgers, "/ledger", &[("name", &wanted)]);
    let ids = Vec::from_iter(ledgers.iter().map(|ledger| ledger.id));
    let totals = HashMap::<_, _>::from_iter(viewer.dashboard.store.history.totals(&ids).await?);
    let row = |ledger: &LedgerSummary| {
        let total = totals.get(&ledger.id).copied().unwrap_or_default();
        let tally = total.tally();
        html! {
            td { a href=(links::ledger(&ledger.name)) { (ledger.name) } }
            td.number { (number(total.posted)) }
            td.number { (number(total.accepted)) }
            td.number { (number(tally.rejected().round() as u64)) }
            td.number { (number(total.ignored)) }
            td.number { (tally.acceptance().map_or(UNKNOWN.into(), |share| share.to_string())) }
            td.wide { (shares(&tally)) }
        }
    };
    let headings = [
        "Repository",
        "Posted#",
        "Accepted#",
        "Rejected#",
        "Ignored#",
        "Acceptance (95%)#",
        "Accepted, rejected, ignored",
    ];
    let nothing = if wanted.is_empty() {
        "No repository that you can read has been reviewed yet."
    } else {
        "No repository matches."
    };
    let body = html! {
        div.heading {
            div { h1 { "Ledger" } p.muted { "What people did with the findings, in each repository." } }
            form role="search" {
                input type="search" name="name" value=(search.name) placeholder="Repository" aria-label="Repository";
                button { "Find" }
            }
        }
        section.card { (layout::table(&headings, ledgers.iter().map(row), nothing)) (more) }
    };
    Ok(layout::page(&viewer, Tab::Ledger, "Ledger", body))
}
