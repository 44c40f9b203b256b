//! The budgets' accounts, and the calls in flight that have reserved from them.
//!
//! A transaction locks accounts last, and in the order of their keys.

use std::collections::BTreeMap;

use anyhow::Result;
use reticent_domain::books::{Books, Charge, Reservation, Settlement};
use reticent_domain::budget::{self, Amount, Balance, BudgetKind, Denial, Rank};
use reticent_domain::ids::Repo;
use reticent_domain::settings::Settings;
use sqlx::AssertSqlSafe;

use crate::claims::Claim;
use crate::database::Connection;
use crate::sql::{Parameter, Sql, cells};
use crate::{Accounts, from_json, rows, to_json, usage};

/// What has been spent of a budget that is renewed.
pub struct Standing {
    pub kind: BudgetKind,
    pub holder: String,
    pub spent: Amount,
}

impl Accounts {
    /// Counts as spent what was reserved under a claim whose lease is over.
    pub async fn settle_abandoned(&self) -> Result<()> {
        let abandoned: Vec<i64> = self.db.values(
            "SELECT id FROM reservations WHERE NOT EXISTS (
                 SELECT 1 FROM jobs WHERE jobs.id = job_id AND claims = claim AND lease_until >= $1)",
            &[&self.db.now()],
        )
        .await?;
        for id in abandoned {
            let mut tx = self.db.begin().await?;
            settle(&mut tx, &[(Reservation(id), Settlement::Unknown)], &[]).await?;
            tx.commit().await?;
        }
        Ok(())
    }

    /// An organisation's accounts go by its installation, whose id is new after a reinstallation.
    pub(crate) async fn carry_spending_over(&self, repo: &Repo) -> Result<()> {
        let (mut tx, now) =
            (self.db.begin().await?, jiff::Timestamp::from_millisecond(self.db.now())?);
        for account in budget::of_the_organisation(&Settings::default(), repo, now) {
            // Calls in flight count at their worst.
            let earlier: Vec<(i64, i64)> = tx.rows(
                "DELETE FROM accounts WHERE kind = $1 AND holder = $2 AND renews_at = $3 AND key <> $4
                 RETURNING tokens + reserved_tokens, nanodollars + reserved_nanodollars",
                &[&to_json(&account.kind), &account.holder, &account.renews_at, &account.key],
            )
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
                book(&mut tx, vec![(&charge, spent, 0)]).await?;
            }
        }
        tx.commit().await
    }

    /// The daily and monthly budgets of which anything has been spent in their current period.
    pub async fn standings(&self) -> Result<Vec<Standing>> {
        let rows = self
            .db
            .rows(
                "SELECT kind, holder, tokens, nanodollars FROM accounts WHERE renews_at > $1",
                &[&self.db.now()],
            )
            .await?;
        let standing = |(kind, holder, tokens, nanodollars): (String, String, i64, i64)| {
            let spent = Amount { tokens: tokens as u64, nanodollars: nanodollars as u64 };
            Ok(Standing { kind: from_json(&kind)?, holder, spent })
        };
        rows.into_iter().map(standing).collect()
    }
}

/// Settles some calls, and then reserves for others, in their order. A reservation that has been
/// settled already is passed over.
pub(crate) async fn settle_and_reserve(
    db: &mut Connection,
    claim: &Claim,
    settlements: &[(Reservation, Settlement)],
    requests: &[(Charge, Rank)],
) -> Result<Vec<Result<Reservation, Denial>>> {
    let mut books = settle(db, settlements, requests).await?;
    requests.iter().for_each(|(charge, _)| books.settle(charge, Settlement::Unused));
    let decisions = Vec::from_iter(
        requests.iter().map(|(charge, rank)| (charge, books.reserve(charge, *rank))),
    );
    let (granted, denied): (Vec<_>, Vec<_>) =
        decisions.iter().partition(|(_, decision)| decision.is_ok());
    book(db, denied.iter().map(|(charge, _)| (*charge, Amount::default(), -1)).collect()).await?;

    let mut ids: Vec<i64> = Vec::new();
    if !granted.is_empty() {
        let values =
            Vec::from_iter((0..granted.len()).map(|index| format!("($1, $2, ${})", index + 3)));
        let sql = format!(
            "INSERT INTO reservations (job_id, claim, charge) VALUES {} RETURNING id",
            values.join(", ")
        );
        let mut row = cells(&[&claim.job.0, &claim.number]);
        row.extend(granted.iter().map(|(charge, _)| to_json(charge).cell()));
        ids = db.values(AssertSqlSafe(sql), &rows::parameters(&row)).await?;
    }
    // Ids are given in the order of the rows, but need not come back in it.
    ids.sort_by(|a, b| b.cmp(a));
    let with_its_id = |(_, decision): (_, Result<(), Denial>)| {
        decision.map(|()| Reservation(ids.pop().expect("one id for each row")))
    };
    Ok(decisions.into_iter().map(with_its_id).collect())
}

/// Books all the `requests` in the same statement, since most are granted.
async fn settle(
    db: &mut Connection,
    settlements: &[(Reservation, Settlement)],
    requests: &[(Charge, Rank)],
) -> Result<Books> {
    let mut settled: Vec<(Charge, Settlement)> = Vec::new();
    if !settlements.is_empty() {
        let sql = format!(
            "DELETE FROM reservations WHERE id IN ({}) RETURNING id, charge",
            rows::placeholders(1, settlements.len())
        );
        let ids = Vec::from_iter(settlements.iter().map(|(id, _)| id.0));
        let deleted = db.rows(AssertSqlSafe(sql), &rows::parameters(&ids)).await?;
        let charges = BTreeMap::<i64, String>::from_iter(deleted);
        for (id, charge) in charges {
            let charge = from_json(&charge)?;
            let settlement = settlements.iter().find(|(reservation, _)| reservation.0 == id);
            settled.extend(settlement.map(|(_, settlement)| (charge, *settlement)));
        }
    }
    let spent = settled.iter().map(|(charge, settlement)| (charge, settlement.cost(charge), -1));
    let books = book(
        db,
        spent.chain(requests.iter().map(|(charge, _)| (charge, Amount::default(), 1))).collect(),
    )
    .await?;
    usage::add(db, &settled).await?;
    Ok(books)
}

/// For each entry, adds an amount to what the charge's accounts have spent, and a multiple of its
/// worst case to what they have reserved.
async fn book(db: &mut Connection, entries: Vec<(&Charge, Amount, i64)>) -> Result<Books> {
    let mut sums = BTreeMap::new();
    for (charge, spent, times) in entries {
        let (worst, spent) =
            ([charge.worst.tokens, charge.worst.nanodollars], [spent.tokens, spent.nanodollars]);
        let changes =
            [spent.map(|spent| spent as i64), worst.map(|worst| times * worst as i64)].concat();
        for account in &charge.accounts {
            let (_, sum) = sums.entry(&account.key).or_insert((account, [0; 4]));
            sum.iter_mut().zip(&changes).for_each(|(sum, change)| *sum += change);
        }
    }
    if sums.is_empty() {
        return Ok(Books::default());
    }

    let sql = format!(
        "INSERT INTO accounts AS old
             (key, kind, holder, renews_at, charged_at, tokens, nanodollars, reserved_tokens, reserved_nanodollars)
         VALUES {}
         ON CONFLICT (key) DO UPDATE SET charged_at = excluded.charged_at, holder = excluded.holder,
             tokens = old.tokens + excluded.tokens, nanodollars = old.nanodollars + excluded.nanodollars,
             reserved_tokens = old.reserved_tokens + excluded.reserved_tokens,
             reserved_nanodollars = old.reserved_nanodollars + excluded.reserved_nanodollars
         RETURNING key, tokens, nanodollars, reserved_tokens, reserved_nanodollars",
        rows::values(sums.len(), 9)
    );
    let mut all = Vec::new();
    for (account, sum) in sums.into_values() {
        all.extend(cells(&[
            &account.key,
            &to_json(&account.kind),
            &account.holder,
            &account.renews_at,
            &db.now(),
        ]));
        all.extend(sum.iter().map(i64::cell));
    }
    let amount = |tokens: i64, nanodollars: i64| Amount {
        tokens: tokens as u64,
        nanodollars: nanodollars as u64,
    };
    let balance = |row: (String, i64, i64, i64, i64)| {
        (row.0, Balance { spent: amount(row.1, row.2), reserved: amount(row.3, row.4) })
    };
    let rows = db.rows(AssertSqlSafe(sql), &rows::parameters(&all)).await?;
    Ok(Books(rows.into_iter().map(balance).collect()))
}
