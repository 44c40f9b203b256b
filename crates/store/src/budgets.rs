//! Reserves each call's worst case before it is made, and settles it once afterwards.
//!
//! Accounts are locked in the order of their keys, by transactions that lock no run or job.

use anyhow::Result;
use reticent_domain::budget::{self, Account, Amount, Balance, Denial, Kind, Rank};
use reticent_domain::ids::Repo;
use reticent_domain::settings::Settings;
use reticent_domain::usage::Usage;
use serde::{Deserialize, Serialize};
use sqlx::{AnyConnection, AssertSqlSafe, query_as, query_scalar};

use crate::claims::Claim;
use crate::{Store, from_json, now, to_json, usage};

/// A call, and who pays for it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Charge {
    pub accounts: Vec<Account>,
    pub worst: Amount,
    /// `owner/name`, or empty for a change that is not on GitHub.
    pub repository: String,
    pub model: String,
}

#[derive(Clone, Copy, Debug)]
pub struct Reservation(i64);

#[derive(Clone, Copy, Debug)]
pub enum Settlement {
    Reported(Usage),
    /// The provider did no work.
    Unused,
    /// Nobody knows what the call cost, so its worst case counts.
    Unknown,
}

/// What has been spent of a budget that is renewed.
pub struct Standing {
    pub kind: Kind,
    pub holder: String,
    pub spent: Amount,
}

impl Store {
    pub async fn reserve(
        &self,
        claim: &Claim,
        charge: &Charge,
        rank: Rank,
    ) -> Result<Result<Reservation, Denial>> {
        let mut tx = self.pool.begin().await?;
        let rows = book(&mut tx, charge, Amount::default(), 1).await?;
        let before = |(key, tokens, nanodollars, reserved_tokens, reserved_nanodollars)| {
            let account = charge.accounts.iter().find(|account| account.key == key)?;
            let reserved = Amount {
                tokens: reserved_tokens as u64 - charge.worst.tokens,
                nanodollars: reserved_nanodollars as u64 - charge.worst.nanodollars,
            };
            let spent = Amount { tokens: tokens as u64, nanodollars: nanodollars as u64 };
            Some((account, Balance { spent, reserved }))
        };
        let books: Vec<_> = rows.into_iter().filter_map(before).collect();
        if let Err(denial) = budget::decide(&books, charge.worst, rank) {
            tx.rollback().await?;
            return Ok(Err(denial));
        }
        let id = query_scalar(
            "INSERT INTO reservations (job_id, claim, charge) VALUES ($1, $2, $3) RETURNING id",
        )
        .bind(claim.job.0)
        .bind(claim.number)
        .bind(to_json(charge))
        .fetch_one(&mut *tx)
        .await?;
        tx.commit().await?;
        Ok(Ok(Reservation(id)))
    }

    /// Does nothing when the reservation has been settled already.
    pub async fn settle(&self, reservation: Reservation, settlement: Settlement) -> Result<()> {
        let mut tx = self.pool.begin().await?;
        let charge: Option<String> =
            query_scalar("DELETE FROM reservations WHERE id = $1 RETURNING charge")
                .bind(reservation.0)
                .fetch_optional(&mut *tx)
                .await?;
        let Some(charge) = charge else { return Ok(()) };
        let charge: Charge = from_json(&charge)?;
        let spent = match settlement {
            Settlement::Reported(usage) => {
                Amount::new(usage.tokens.total(), usage.cost_usd.unwrap_or(0.0))
            }
            Settlement::Unused => Amount::default(),
            Settlement::Unknown => charge.worst,
        };
        book(&mut tx, &charge, spent, -1).await?;
        usage::add(&mut tx, &charge, settlement).await?;
        Ok(tx.commit().await?)
    }

    /// Counts as spent what was reserved under a claim whose lease is over.
    pub async fn settle_abandoned(&self) -> Result<()> {
        let abandoned: Vec<i64> = query_scalar(
            "SELECT id FROM reservations WHERE NOT EXISTS (
                 SELECT 1 FROM jobs WHERE jobs.id = job_id AND claims = claim AND lease_until >= $1)",
        )
        .bind(now())
        .fetch_all(&self.pool)
        .await?;
        for id in abandoned {
            self.settle(Reservation(id), Settlement::Unknown).await?;
        }
        Ok(())
    }

    /// An organisation's accounts go by its installation, whose id is new after a reinstallation.
    pub(crate) async fn carry_spending_over(&self, repo: &Repo) -> Result<()> {
        let mut tx = self.pool.begin().await?;
        for account in
            budget::of_the_organisation(&Settings::default(), repo, jiff::Timestamp::now())
        {
            // Calls in flight count at their worst.
            let earlier: Vec<(i64, i64)> = query_as(
                "DELETE FROM accounts WHERE kind = $1 AND holder = $2 AND renews_at = $3 AND key <> $4
                 RETURNING tokens + reserved_tokens, nanodollars + reserved_nanodollars",
            )
            .bind(to_json(&account.kind))
            .bind(&account.holder)
            .bind(account.renews_at)
            .bind(&account.key)
            .fetch_all(&mut *tx)
            .await?;
            let charge = Charge {
                accounts: vec![account],
                worst: Amount::default(),
                repository: String::new(),
                model: String::new(),
            };
            for (tokens, nanodollars) in earlier {
                let spent =
                    Amount { tokens: tokens.max(0) as u64, nanodollars: nanodollars.max(0) as u64 };
                book(&mut tx, &charge, spent, 0).await?;
            }
        }
        Ok(tx.commit().await?)
    }

    /// The daily and monthly budgets of which anything has been spent in their current period.
    pub async fn standings(&self) -> Result<Vec<Standing>> {
        let rows: Vec<(String, String, i64, i64)> =
            query_as("SELECT kind, holder, tokens, nanodollars FROM accounts WHERE renews_at > $1")
                .bind(now())
                .fetch_all(&self.pool)
                .await?;
        let standing = |(kind, holder, tokens, nanodollars): (String, String, i64, i64)| {
            let spent = Amount { tokens: tokens as u64, nanodollars: nanodollars as u64 };
            Ok(Standing { kind: from_json(&kind)?, holder, spent })
        };
        rows.into_iter().map(standing).collect()
    }
}

/// Adds `spent` to every account, and `sign` times the worst case to what it has reserved.
async fn book(
    db: &mut AnyConnection,
    charge: &Charge,
    spent: Amount,
    sign: i64,
) -> Result<Vec<(String, i64, i64, i64, i64)>> {
    let mut accounts: Vec<_> = charge.accounts.iter().collect();
    accounts.sort_by_key(|account| &account.key);
    let row = |index: usize| {
        let [key, kind, holder, renews_at] = [6, 7, 8, 9].map(|number| number + 4 * index);
        format!("($1, $2, $3, $4, $5, ${key}, ${kind}, ${holder}, NULLIF(${renews_at}, 0))")
    };
    let sql = format!(
        "INSERT INTO accounts (tokens, nanodollars, reserved_tokens, reserved_nanodollars, charged_at,
                               key, kind, holder, renews_at)
         VALUES {} ON CONFLICT (key) DO UPDATE
         SET tokens = accounts.tokens + $1, nanodollars = accounts.nanodollars + $2,
             reserved_tokens = accounts.reserved_tokens + $3,
             reserved_nanodollars = accounts.reserved_nanodollars + $4,
             charged_at = $5, holder = excluded.holder
         RETURNING key, tokens, nanodollars, reserved_tokens, reserved_nanodollars",
        (0..accounts.len()).map(row).collect::<Vec<_>>().join(", ")
    );
    let mut statement = query_as(AssertSqlSafe(sql))
        .bind(spent.tokens as i64)
        .bind(spent.nanodollars as i64)
        .bind(sign * charge.worst.tokens as i64)
        .bind(sign * charge.worst.nanodollars as i64)
        .bind(now());
    for Account { key, kind, holder, renews_at, .. } in accounts {
        statement =
            statement.bind(key).bind(to_json(kind)).bind(holder).bind(renews_at.unwrap_or(0));
    }
    Ok(statement.fetch_all(db).await?)
}
