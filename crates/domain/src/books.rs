//! A call reserves its worst case before it is made, and is settled once afterwards.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::budget::{self, Account, Amount, Balance, Denial, Rank};
use crate::pass::Pass;
use crate::usage::Usage;

/// A call, and who pays for it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Charge {
    pub accounts: Vec<Account>,
    pub worst: Amount,
    /// Its name, or empty for a change that is on no forge.
    pub repository: String,
    pub model: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reservation(pub i64);

#[derive(Clone, Copy, Debug)]
pub enum Settlement {
    Reported(Usage),
    /// The provider did no work.
    Unused,
    /// Nobody knows what the call cost, so its worst case counts.
    Unknown,
}

impl Settlement {
    pub fn cost(self, charge: &Charge) -> Amount {
        match self {
            Self::Reported(usage) => {
                Amount::new(usage.tokens.total(), usage.cost_usd.unwrap_or(0.0))
            }
            Self::Unused => Amount::default(),
            Self::Unknown => charge.worst,
        }
    }
}

/// A call that was answered, for its run's bill and breaker.
#[derive(Clone, Debug)]
pub struct CallRecord {
    pub pass: Pass,
    pub model: String,
    pub usage: Usage,
    pub is_usable: bool,
}

/// Balances, by their accounts' keys.
#[derive(Default)]
pub struct Books(pub HashMap<String, Balance>);

impl Books {
    pub fn reserve(&mut self, charge: &Charge, rank: Rank) -> Result<(), Denial> {
        let balance = |account: &Account| self.0.get(&account.key).copied().unwrap_or_default();
        let balances =
            Vec::from_iter(charge.accounts.iter().map(|account| (account, balance(account))));
        budget::decide(&balances, charge.worst, rank)?;
        self.change(charge, |balance| balance.reserved = balance.reserved + charge.worst);
        Ok(())
    }

    pub fn settle(&mut self, charge: &Charge, settlement: Settlement) {
        self.change(charge, |Balance { spent, reserved }| {
            *spent = *spent + settlement.cost(charge);
            reserved.tokens = reserved.tokens.saturating_sub(charge.worst.tokens);
            reserved.nanodollars = reserved.nanodollars.saturating_sub(charge.worst.nanodollars);
        });
    }

    fn change(&mut self, charge: &Charge, change: impl Fn(&mut Balance)) {
        for account in &charge.accounts {
            change(self.0.entry(account.key.clone()).or_default());
        }
    }
}
