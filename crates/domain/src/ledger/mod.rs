//! The ledger: what people did with each finding, and how loudly that lets its cohort speak.

mod cohort;
mod dates;
pub mod export;
pub mod import;
mod outcome;
pub mod pairing;
mod policy;
mod reactions;
pub mod sheet;
#[cfg(test)]
mod simulation;
mod tally;

use std::str::FromStr;

pub use cohort::{Cohort, Grouping};
pub use dates::DateOrder;
pub use outcome::{Example, Outcome, Resolution, WHOLE};
pub use policy::{Basis, Decision, Judge, Pin, Policy, Record, is_in_sample};
pub use reactions::{PullState, Reaction, reactions};
use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr};
pub use tally::{Share, Tally};

/// How loudly a cohort may speak, quietest first.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Display,
    IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Voice {
    /// Not looked for.
    Off,
    /// Recorded, and not shown.
    Shadow,
    /// An annotation on the check.
    Check,
    Comment,
}

impl Voice {
    pub const ALL: [Self; 4] = [Self::Off, Self::Shadow, Self::Check, Self::Comment];

    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn speaks(self) -> bool {
        self >= Self::Check
    }
}

impl FromStr for Voice {
    type Err = &'static str;

    fn from_str(word: &str) -> Result<Self, Self::Err> {
        let mut all = Self::ALL.into_iter();
        all.find(|voice| word.eq_ignore_ascii_case(voice.name()))
            .ok_or("expected comment, check, shadow or off")
    }
}
