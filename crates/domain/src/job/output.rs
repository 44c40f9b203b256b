//! What each step of a run leaves behind.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::account::Skipped;
use crate::budget::Shortfall;
use crate::finding::{Dropped, Fate, Finding};
use crate::ids::Sha;
use crate::ledger::Policy;
use crate::memory::{Recall, Recheck};
use crate::report::Verdict;
use crate::settings::Settings;

/// What planning decided, less the diff and the prompts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outline {
    #[serde(serialize_with = "Settings::serialize_for_run")]
    pub settings: Settings,
    /// A digest of the settings and prompts.
    pub settings_hash: String,
    /// The merge base and the head, where the change is made of commits.
    pub base: Option<Sha>,
    pub head: Option<Sha>,
    /// Empty when no model is set.
    pub lenses: Vec<String>,
    /// For each chunk, the lenses or the packs that read it.
    pub chunks: Vec<Vec<String>>,
    /// How many files a lens or a rule looks at.
    pub files: usize,
    pub skipped: Vec<Skipped>,
    pub notes: Vec<String>,
    /// What the parser-backed rules found, less what earlier runs had.
    pub parsed: Sifted,
    /// For each file, the packs whose parsers read it.
    #[serde(default)]
    pub parsed_by: BTreeMap<String, BTreeSet<String>>,
    pub recall: Recall,
    /// The voices of the changed files, as they were when the run was planned.
    #[serde(default)]
    pub policy: Policy,
}

/// The result of a lens or of its refuter.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sifted {
    pub kept: Vec<Finding>,
    pub dropped: Vec<Dropped>,
}

impl Sifted {
    /// Whether some candidates were never looked at, which leaves the pass unfinished.
    pub fn is_over_the_limit(&self) -> bool {
        self.dropped.iter().any(|dropped| dropped.fate == Fate::OverLimit)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Merged {
    pub duplicates: Vec<Duplicate>,
    pub verdict: Verdict,
    pub summary: String,
}

/// Two findings, by id, that one fix would settle.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Duplicate {
    pub keep: String,
    pub drop: String,
    /// The one to keep is from an earlier run.
    pub is_repeat: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Output {
    Done,
    Planned(Box<Outline>),
    Sifted(Sifted),
    Rechecked(Vec<Recheck>),
    Merged(Merged),
    /// The reason is shown to the author.
    Failed(String),
    /// As `Failed`, where something that it needs was away on every attempt.
    Unavailable(String),
    /// The settings or prompts are wrong, which no retry will mend.
    Misconfigured(String),
    /// A budget had no room for the pass, which says nothing against the model.
    OutOfBudget(Shortfall),
}

impl Output {
    pub fn progress(&self) -> Progress {
        match self {
            Self::Planned(outline) => Progress::Planned {
                chunks: outline.chunks.clone(),
                findings: outline.parsed.kept.len(),
                rechecks: !outline.recall.rechecks.is_empty(),
            },
            Self::Sifted(sifted) => Progress::Done { findings: sifted.kept.len() },
            Self::Done | Self::Rechecked(_) | Self::Merged(_) => Progress::Done { findings: 0 },
            Self::Failed(_)
            | Self::Unavailable(_)
            | Self::Misconfigured(_)
            | Self::OutOfBudget(_) => Progress::Failed,
        }
    }
}

/// As much of a job as is needed to decide what runs next.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    Pending,
    /// Still running, and has had a usable reply: the provider's cache now holds its prefix.
    Warm,
    Planned {
        chunks: Vec<Vec<String>>,
        findings: usize,
        rechecks: bool,
    },
    Done {
        findings: usize,
    },
    Failed,
}

impl Progress {
    pub fn has_ended(&self) -> bool {
        !matches!(self, Self::Pending | Self::Warm)
    }
}
