//! A cohort's counts, and what can be concluded from so few of them.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::WHOLE;

/// The normal quantiles of the two-sided 95% and 99.9% intervals.
pub(super) const LIKELY: f64 = 1.959_964;
pub(super) const CERTAIN: f64 = 3.290_527;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tally {
    pub accepted: u64,
    /// Rejections of one finding alone.
    pub rejected_alone: u64,
    /// The weights of the findings that shared a 👎, in thousandths.
    pub rejected_shared: u64,
    pub ignored: u64,
    pub undecided: u64,
    /// Shadow findings that were accepted, and raised after the last one that was rejected.
    pub recovered: u64,
}

/// A share, with its Wilson score interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Share {
    pub rate: f64,
    pub low: f64,
    pub high: f64,
}

impl Share {
    pub(super) fn of(part: f64, whole: f64, z: f64) -> Option<Self> {
        (whole > 0.0).then(|| {
            let centre = part + z * z / 2.0;
            let spread = z * (part * (whole - part) / whole + z * z / 4.0).sqrt();
            let bound = |sum: f64| (sum / (whole + z * z)).clamp(0.0, 1.0);
            Self { rate: part / whole, low: bound(centre - spread), high: bound(centre + spread) }
        })
    }
}

/// Such as "75% (51–90%)".
impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [rate, low, high] = [self.rate, self.low, self.high].map(|share| share * 100.0);
        write!(f, "{rate:.0}% ({low:.0}–{high:.0}%)")
    }
}

impl Tally {
    pub fn rejected(&self) -> f64 {
        (self.rejected_alone * u64::from(WHOLE) + self.rejected_shared) as f64 / f64::from(WHOLE)
    }

    pub fn decided(&self) -> f64 {
        (self.accepted + self.ignored) as f64 + self.rejected()
    }

    /// With its 95% interval. `None` while nothing is decided.
    pub fn acceptance(&self) -> Option<Share> {
        Share::of(self.accepted as f64, self.decided(), LIKELY)
    }

    pub fn rejection(&self) -> Option<Share> {
        Share::of(self.rejected(), self.decided(), LIKELY)
    }

    pub fn to_json(&self) -> serde_json::Value {
        serde_json::json!({
            "accepted": self.accepted, "rejected": self.rejected(), "ignored": self.ignored,
            "undecided": self.undecided, "acceptance": self.acceptance(), "rejection": self.rejection(),
        })
    }

    /// One 👎 on a bundle weighs a whole at most, even when all its findings are of this cohort.
    pub(super) fn has_rejection(&self) -> bool {
        self.rejected_alone > 0 || self.rejected_shared > u64::from(WHOLE)
    }
}

/// Such as "6 accepted, 0.5 rejected, 2 ignored".
impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} accepted, {} rejected, {} ignored",
            self.accepted,
            self.rejected(),
            self.ignored
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The worked examples of Newcombe (1998), "Two-sided confidence intervals for the single proportion".
    #[test]
    fn the_interval_is_wilsons() {
        for (part, whole, bounds) in [
            (81.0, 263.0, "0.2553 0.3662"),
            (15.0, 148.0, "0.0624 0.1605"),
            (0.0, 20.0, "0.0000 0.1611"),
            (1.0, 29.0, "0.0061 0.1718"),
        ] {
            let Share { low, high, .. } = Share::of(part, whole, LIKELY).unwrap();
            assert_eq!(format!("{low:.4} {high:.4}"), bounds);
        }
        assert_eq!(Tally::default().acceptance(), None);
    }
}
