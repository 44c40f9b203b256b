//! What has been spent, against the budgets.

use axum::Extension;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use maud::{Markup, html};
use reticent_domain::budget::{Amount, BudgetKind};
use reticent_domain::spending::{self, Dimension, Spending};
use reticent_store::Standing;

use crate::chart;
use crate::format::{self, number};
use crate::layout::{self, HtmlPage, Tab, card};
use crate::problem::Result;
use crate::viewer::{Viewer, Viewing};

const MAX_ROWS: usize = 25;
/// From here on a budget is shown as near its end, as by the alert.
const NEAR: f64 = 0.8;

pub struct BudgetRow {
    pub standing: Standing,
    pub ceiling: Amount,
    /// Of tokens or of money, whichever is nearer to its ceiling.
    pub used: f64,
}

pub struct Month {
    /// Fullest first.
    pub budgets: Vec<BudgetRow>,
    pub total: Spending,
    pub forecast_factor: f64,
    /// Dearest first.
    pub groups: Vec<(String, Spending)>,
    pub repositories: Vec<(String, Spending)>,
}

pub async fn load(viewer: &Viewer) -> Result<Month> {
    viewer.require_operator()?;
    let (store, settings) = (&viewer.dashboard.store, &viewer.dashboard.settings);
    let budget = |standing: Standing| {
        let ceiling = standing.kind.ceiling(&standing.holder, settings);
        BudgetRow { used: standing.spent.share_of(ceiling), standing, ceiling }
    };
    let mut budgets: Vec<_> = store.accounts.standings().await?.into_iter().map(budget).collect();
    budgets.retain(|budget| budget.ceiling != Amount::UNLIMITED);
    budgets.sort_by(|a, b| b.used.total_cmp(&a.used));

    let now = TimeZone::UTC.to_datetime(Timestamp::now());
    let usage = store.accounts.usage_by_repository(now.date().first_of_month(), now.date()).await?;
    let by = |dimensions: &[Dimension]| {
        let sums = spending::break_down(&usage, dimensions, settings);
        let mut sums: Vec<_> = sums.into_iter().map(|(key, sum)| (key.concat(), sum)).collect();
        sums.sort_by_key(|(_, sum)| std::cmp::Reverse((sum.nanodollars, sum.tokens.total())));
        sums
    };
    Ok(Month {
        budgets,
        total: by(&[]).pop().unwrap_or_default().1,
        forecast_factor: spending::forecast_factor(
            usage.iter().map(|entry| entry.day).min().unwrap_or(now.date()),
            now,
        ),
        groups: if settings.groups.is_empty() { Vec::new() } else { by(&[Dimension::Group]) },
        repositories: by(&[Dimension::Repository]),
    })
}

pub async fn page(Extension(viewer): Viewing) -> Result<HtmlPage> {
    let month = load(&viewer).await?;
    let forecast =
        |sum: &Spending| format::cost(sum.cost_usd().map(|cost| cost * month.forecast_factor));
    let table = |heading: &str, sums: &[(String, Spending)]| {
        let row = |(name, sum): &(String, Spending)| {
            html! {
                td.prose { (name) }
                td.number { (number(sum.calls)) }
                td.number { (number(sum.tokens.total())) }
                td.number { (format::cost(sum.cost_usd())) }
                td.number { (forecast(sum)) }
            }
        };
        let rows = sums.iter().take(MAX_ROWS).map(row);
        layout::table(
            &[heading, "Calls#", "Tokens#", "Cost#", "Forecast#"],
            rows,
            "No model has been called this month.",
        )
    };
    let (tokens, cached) = (month.total.tokens.total(), month.total.tokens.cache_read_tokens);
    // The few wide budgets matter more than the many of single repositories.
    let (of_repositories, wide): (Vec<_>, Vec<_>) =
        month.budgets.iter().partition(|budget| budget.standing.kind == BudgetKind::RepositoryDay);
    let budgets =
        wide.into_iter().take(MAX_ROWS).chain(of_repositories.into_iter().take(MAX_ROWS / 2));
    let body = html! {
        h1 { "Spend" }
        p.muted { "This month and today, in UTC. " code { "reticent usage" } " gives every line." }
        div.cards {
            section.card { h2 { "This month" } p.figure { (format::cost(month.total.cost_usd())) } p.muted.small { "for " (number(month.total.calls)) " calls" } }
            section.card { h2 { "Forecast" } p.figure { (forecast(&month.total)) } p.muted.small { "for the whole month, at this pace" } }
            section.card { h2 { "Tokens" } p.figure { (number(tokens)) } p.muted.small { (number(cached)) " of them read from a cache" } }
        }
        section.card {
            h2 { "The fullest budgets" }
            @if month.total.unpriced_calls > 0 { p.notice { "Some calls have no price. They count in tokens, and not in money." } }
            (layout::table(&["Budget", "Of", "Used", "Share#", "Money#", "Tokens#"], budgets.map(budget_row), "Nothing has been spent in the current periods."))
        }
        @if !month.groups.is_empty() { (card("By group", table("Group", &month.groups))) }
        (card("The dearest repositories", table("Repository", &month.repositories)))
    };
    Ok(layout::page(&viewer, Tab::Spend, "Spend", body))
}

fn budget_row(
    BudgetRow { standing: Standing { kind, holder, spent }, ceiling, used }: &BudgetRow,
) -> Markup {
    let class = match *used {
        1.0.. => "spent",
        NEAR.. => "near",
        _ => "room",
    };
    html! {
        td.whole { (kind.name().replace('_', ", ")) }
        td { (holder) }
        td.wide { (chart::bar(&[(class, 0.0, *used)])) }
        td.number { (format::percent(*used)) }
        td.number { (format::dollars(spent.dollars())) @if ceiling.nanodollars != u64::MAX { span.muted { " of " (format::dollars(ceiling.dollars())) } } }
        td.number { (number(spent.tokens)) @if ceiling.tokens != u64::MAX { span.muted { " of " (number(ceiling.tokens)) } } }
    }
}
