//! Whether people act on the reviews, and what those cost.

use axum::Extension;
use axum::extract::Query;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use maud::{Markup, html};
use reticent_domain::trend::Period;
use reticent_store::{Ledger, LedgerSummary};
use serde::Deserialize;

use crate::format::{self, UNKNOWN, number};
use crate::layout::{self, HtmlPage, Tab};
use crate::problem::{Problem, Result};
use crate::viewer::{Viewer, Viewing};
use crate::{chart, links};

const RANGES: [u16; 3] = [14, 30, 90];

#[derive(Deserialize)]
pub struct OverviewQuery {
    #[serde(default)]
    repository: String,
    days: Option<u16>,
}

/// Each day up to today.
pub async fn load(viewer: &Viewer, scope: &OverviewQuery) -> Result<Vec<(Date, Period)>> {
    let (days, most) = (scope.days.unwrap_or(RANGES[1]), RANGES[2]);
    if !(2..=most).contains(&days) {
        return Err(Problem::Invalid(format!("`days` must be from 2 to {most}.")));
    }
    let ledgers = match scope.repository.as_str() {
        "" if viewer.is_operator() => None,
        "" => Some(viewer.ledgers().await?),
        name => {
            let Ledger { id, name, repo_id, .. } = viewer.ledger(name).await?;
            Some(vec![LedgerSummary { id, name, repo_id }])
        }
    };
    let first = TimeZone::UTC.to_datetime(Timestamp::now()).date() - (i64::from(days) - 1).days();
    Ok(first
        .series(1.day())
        .zip(viewer.dashboard.store.history.trend(ledgers.as_deref(), days).await?)
        .collect())
}

fn cards(total: &Period, periods: &[(Date, Period)]) -> [Markup; 6] {
    // `scale` is the lowest top of the chart's scale.
    let card =
        |name, value: fn(&Period) -> Option<f64>, show: fn(f64) -> String, scale, meaning: &str| {
            let point = |(date, period): &(Date, Period)| {
                (date.strftime("%-d %b").to_string(), value(period))
            };
            html! {
                section.card {
                    h2 { (name) }
                    p.figure { (value(total).map_or(UNKNOWN.into(), show)) }
                    p.muted.small { (meaning) }
                    (chart::line(name, &Vec::from_iter(periods.iter().map(point)), scale, show))
                }
            }
        };
    let (reviews, decided) =
        (number(total.reviews), number(total.tally().decided().round() as u64));
    let spent = match total.cost_usd() {
        Some(dollars) => format!("{} in all", format::dollars(dollars)),
        None => "unknown, as some calls have no price".into(),
    };

    [
        card(
            "Acceptance",
            Period::acceptance,
            format::percent,
            1.0,
            &format!("of {decided} decided findings were fixed"),
        ),
        card(
            "Silence rate",
            Period::silence_rate,
            format::percent,
            1.0,
            &format!("of {reviews} reviews had nothing to say"),
        ),
        card(
            "Time to review",
            Period::mean_review_seconds,
            format::duration,
            0.0,
            "on average, from the push to the result",
        ),
        card("Cost per review", Period::cost_per_review, format::dollars, 0.0, &spent),
        card(
            "Cost per accepted finding",
            Period::cost_per_accepted,
            format::dollars,
            0.0,
            "high on recent days, until people have reacted",
        ),
        card(
            "Findings posted",
            |period| Some(period.posted as f64),
            |count| number(count as u64),
            2.0,
            &total.tally().to_string(),
        ),
    ]
}

pub async fn page(
    Extension(viewer): Viewing,
    Query(scope): Query<OverviewQuery>,
) -> Result<HtmlPage> {
    let (dates, days): (Vec<_>, Vec<_>) = load(&viewer, &scope).await?.into_iter().unzip();
    let total = Period::total(&days);
    let size = days.len().div_ceil(RANGES[1].into());
    let periods: Vec<_> = dates
        .chunks(size)
        .zip(days.chunks(size))
        .map(|(dates, days)| (dates[0], Period::total(days)))
        .collect();

    let subject = match scope.repository.as_str() {
        "" if viewer.is_operator() => "All repositories",
        "" => "The repositories that you can read",
        name => name,
    };
    let body = html! {
        div.heading {
            div {
                h1 { "Overview" }
                p.muted { (subject) ". Each point is " @if size == 1 { "a day" } @else { (size) " days" } " in UTC." }
            }
            nav.actions aria-label="Time" {
                @for range in RANGES {
                    @let address = links::with_query("/", &[("repository", &scope.repository), ("days", &range.to_string())]);
                    a.button href=(address) aria-current=[(usize::from(range) == days.len()).then_some("true")] { (range) " days" }
                }
            }
        }
        div.cards { @for card in cards(&total, &periods) { (card) } }
    };
    Ok(layout::page(&viewer, Tab::Overview, "Overview", body))
}
