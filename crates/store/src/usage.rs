//! What was spent, by day, repository and model.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::ToSpan;
use jiff::civil::Date;
use reticent_domain::books::{Charge, Settlement};
use reticent_domain::budget::Amount;
use reticent_domain::spending::{DailyUsage, Spending};
use reticent_domain::usage::Tokens;
use sqlx::AssertSqlSafe;

use crate::database::Connection;
use crate::sql::{Parameter, Sql, cells};
use crate::{Accounts, DAY, rows};

const EPOCH: Date = Date::constant(1970, 1, 1);
const SUMS: [&str; 9] = [
    "calls",
    "input_tokens",
    "cache_read_tokens",
    "cache_write_tokens",
    "output_tokens",
    "nanodollars",
    "unpriced_calls",
    "presumed_tokens",
    "presumed_nanodollars",
];

impl Accounts {
    /// From the first day to the last, both included.
    pub async fn daily_usage(&self, first: Date, last: Date) -> Result<Vec<DailyUsage>> {
        let sql = format!(
            "SELECT day, repository, model, {} FROM daily_usage WHERE day BETWEEN $1 AND $2",
            SUMS.join(", ")
        );
        self.read_usage(sql, first, last).await
    }

    /// One sum for each repository, under the first day on which it spent anything and no model.
    pub async fn usage_by_repository(&self, first: Date, last: Date) -> Result<Vec<DailyUsage>> {
        let sql = format!(
            "SELECT MIN(day), repository, '', {} FROM daily_usage WHERE day BETWEEN $1 AND $2 GROUP BY repository",
            rows::sums(&SUMS)
        );
        self.read_usage(sql, first, last).await
    }

    async fn read_usage(&self, sql: String, first: Date, last: Date) -> Result<Vec<DailyUsage>> {
        type Row = (i64, String, String, i64, i64, i64, i64, i64, i64, i64, i64, i64);
        let rows = self
            .db
            .rows(
                AssertSqlSafe(sql),
                &[&i64::from((first - EPOCH).get_days()), &i64::from((last - EPOCH).get_days())],
            )
            .await?;
        let read = |row: Row| DailyUsage {
            day: EPOCH + row.0.days(),
            repository: row.1,
            model: row.2,
            spending: Spending {
                calls: row.3 as u64,
                tokens: Tokens {
                    input_tokens: row.4 as u64,
                    cache_read_tokens: row.5 as u64,
                    cache_write_tokens: row.6 as u64,
                    output_tokens: row.7 as u64,
                },
                nanodollars: row.8 as u64,
                unpriced_calls: row.9 as u64,
                presumed: Amount { tokens: row.10 as u64, nanodollars: row.11 as u64 },
            },
        };
        Ok(rows.into_iter().map(read).collect())
    }
}

pub(crate) async fn add(db: &mut Connection, settled: &[(Charge, Settlement)]) -> Result<()> {
    let mut sums: BTreeMap<_, [u64; 9]> = BTreeMap::new();
    for (charge, settlement) in settled {
        let (tokens, cost_usd, presumed) = match *settlement {
            Settlement::Reported(usage) => (usage.tokens, usage.cost_usd, Amount::default()),
            Settlement::Unknown => {
                (Tokens::default(), (charge.worst.nanodollars > 0).then_some(0.0), charge.worst)
            }
            Settlement::Unused => continue,
        };
        let Tokens { input_tokens, cache_read_tokens, cache_write_tokens, output_tokens } = tokens;
        let (cost, unpriced) =
            (Amount::new(0, cost_usd.unwrap_or(0.0)).nanodollars, cost_usd.is_none().into());
        let row = [
            1,
            input_tokens,
            cache_read_tokens,
            cache_write_tokens,
            output_tokens,
            cost,
            unpriced,
            presumed.tokens,
            presumed.nanodollars,
        ];
        let sum = sums.entry((&charge.repository, &charge.model)).or_default();
        sum.iter_mut().zip(row).for_each(|(sum, value)| *sum += value);
    }
    let day = db.now() / DAY;
    let rows = sums.into_iter().map(|((repository, model), sum)| {
        [cells(&[&day, repository, model]), sum.iter().map(u64::cell).collect()].concat()
    });
    let additions =
        SUMS.map(|column| format!("{column} = old.{column} + excluded.{column}")).join(", ");
    let conflict = format!("ON CONFLICT (day, repository, model) DO UPDATE SET {additions}");
    rows::insert(db, "daily_usage AS old", &conflict, rows).await
}
