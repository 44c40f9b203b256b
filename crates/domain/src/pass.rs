//! A pass is one fresh conversation with a model.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::budget::Rank;
use crate::effort::BROAD;
use crate::job::Output;

/// A lens, or a pack that asks a model. It is written `broad`, `broad.2` where it reads the change
/// twice, and `broad@2` where the second model of an ensemble runs it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct Lens {
    pub name: String,
    pub readings: Option<usize>,
    pub member: Option<usize>,
}

impl Lens {
    pub fn rank(&self) -> Rank {
        match self.name.as_str() {
            // A second opinion is the first thing to do without.
            _ if self.member.is_some() => Rank::Polish,

            "comments" | "simplicity" => Rank::Polish,
            "performance" => Rank::Important,
            BROAD | "correctness" | "security" => Rank::Essential,
            _ => Rank::Supporting,
        }
    }
}

impl From<String> for Lens {
    fn from(text: String) -> Self {
        let numbered = |text: &str, mark| match text.split_once(mark) {
            Some((rest, number)) => (rest.to_owned(), number.parse().ok()),
            None => (text.to_owned(), None),
        };
        let (rest, member) = numbered(&text, '@');
        let (name, readings) = numbered(&rest, '.');
        Self { name, readings, member }
    }
}

impl From<Lens> for String {
    fn from(lens: Lens) -> Self {
        lens.to_string()
    }
}

impl fmt::Display for Lens {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.readings.map_or(Ok(()), |readings| write!(f, ".{readings}"))?;
        self.member.map_or(Ok(()), |member| write!(f, "@{member}"))
    }
}

/// One lens on one chunk.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Focus {
    pub chunk: usize,
    pub lens: Lens,
}

impl Focus {
    pub fn own_refuter(&self) -> Pass {
        Pass::Refute { chunk: self.chunk, lens: Some(self.lens.clone()) }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(tag = "task", rename_all = "snake_case")]
pub enum Pass {
    Lens(Focus),
    /// Without a lens, it is the one that the chunk's lenses share.
    Refute {
        chunk: usize,
        lens: Option<Lens>,
    },
    Recheck,
    Merge,
    /// Reads a person's reply. It is no part of a review, and nor are the two below.
    Reply,
    Describe,
    /// Scores a review, or is the baseline for one, in an evaluation.
    Judge,
}

impl Pass {
    /// The key under `passes` in the settings.
    pub fn name(&self) -> &str {
        match self {
            Self::Lens(focus) => &focus.lens.name,
            Self::Refute { .. } => "refute",
            Self::Recheck => "recheck",
            Self::Merge => "merge",
            Self::Reply => "reply",
            Self::Describe => "describe",
            Self::Judge => "eval/judge",
        }
    }

    /// In metrics and traces, where a reply goes by the name of its job.
    pub fn label(&self) -> &str {
        if *self == Self::Reply { "respond" } else { self.name() }
    }

    /// A pass that `has_begun` ranks high, since stopping it would waste its earlier calls.
    pub fn rank(&self, has_begun: bool) -> Rank {
        let rank = match self {
            Self::Lens(focus) => focus.lens.rank(),
            Self::Refute { .. } | Self::Recheck | Self::Merge | Self::Judge => Rank::Verifying,
            Self::Reply | Self::Describe => Rank::Important,
        };
        if has_begun { rank.max(Rank::Essential) } else { rank }
    }
}

/// Unique within a run. It names the pass's transcript.
impl fmt::Display for Pass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Lens(Focus { chunk, lens }) => write!(f, "lens-{chunk}-{lens}"),
            Self::Refute { chunk, lens: Some(lens) } => write!(f, "refute-{chunk}-{lens}"),
            Self::Refute { chunk, lens: None } => write!(f, "refute-{chunk}"),
            other => f.write_str(other.label()),
        }
    }
}

/// One try at a pass.
#[derive(Clone, Debug)]
pub struct Attempt<Transcript> {
    pub pass: Pass,
    /// `None` when the pass is to be tried again, was stopped, or is no part of a review.
    pub output: Option<Output>,
    pub transcript: Transcript,
    pub took: Duration,
}
