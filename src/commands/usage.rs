//! `reticent usage`.

use anyhow::Result;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use reticent_domain::spending::{self, Dimension, Spending};

use crate::args::{Breakdown, TableFormat, UsageArgs};
use crate::output::{Table, print};
use crate::process::Process;

const FIGURES: [&str; 7] = [
    "calls",
    "input_tokens",
    "cached_tokens",
    "output_tokens",
    "cost_usd",
    "presumed_usd",
    "forecast_usd",
];

pub async fn run(args: UsageArgs, process: &Process) -> Result<()> {
    let now = TimeZone::UTC.to_datetime(Timestamp::now());
    let first = args.month.unwrap_or(now.date().first_of_month());
    let usage =
        process.existing_store().await?.accounts.daily_usage(first, first.last_of_month()).await?;
    let first_use = usage.iter().map(|entry| entry.day).min().unwrap_or(first);
    let factor = spending::forecast_factor(first_use, now);

    let (names, by): (Vec<_>, Vec<_>) = args.by.iter().map(|by| by.column()).unzip();
    let is_csv = args.format == TableFormat::Csv;
    let decimals = if is_csv { 6 } else { 2 };
    let mut table = Table::new(names.iter().copied().chain(FIGURES));
    for (key, sum) in spending::break_down(&usage, &by, process.settings()) {
        // One day has no month to go.
        let factor = (!by.contains(&Dimension::Day)).then_some(factor);
        table.push(key.into_iter().chain(figures(sum, factor, decimals)));
    }
    if is_csv {
        return print(&table.csv()?);
    }
    let month = first.strftime("%B %Y");
    let Some(total) = spending::break_down(&usage, &[], process.settings()).into_values().next()
    else {
        return print(&format!("No model was called in {month}.\n"));
    };
    let label =
        (0..by.len()).map(|column| if column == 0 { "total".into() } else { String::new() });
    table.push(label.chain(figures(total, Some(factor), decimals)));
    print(&format!("{month}, in UTC\n\n{}", table.aligned()))
}

fn figures(sum: Spending, forecast_factor: Option<f64>, decimals: usize) -> [String; 7] {
    let dollars = |factor: f64| {
        sum.cost_usd().map_or("unknown".into(), |cost| format!("{:.decimals$}", cost * factor))
    };
    let is_presumed_unpriced = sum.presumed.tokens > 0 && sum.cost_usd().is_none();
    [
        sum.calls.to_string(),
        sum.tokens.input_tokens.to_string(),
        sum.tokens.cache_read_tokens.to_string(),
        sum.tokens.output_tokens.to_string(),
        dollars(1.0),
        if is_presumed_unpriced {
            "unknown".into()
        } else {
            format!("{:.decimals$}", sum.presumed.dollars())
        },
        forecast_factor.map(dollars).unwrap_or_default(),
    ]
}

impl Breakdown {
    fn column(self) -> (&'static str, Dimension) {
        match self {
            Self::Group => ("group", Dimension::Group),
            Self::Repository => ("repository", Dimension::Repository),
            Self::Day => ("day", Dimension::Day),
            Self::Model => ("model", Dimension::Model),
        }
    }
}
