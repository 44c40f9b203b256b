//! What each step of a run leaves behind.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::account::Skipped;
use crate::budget::Shortfall;
use crate::effort::Choice;
use crate::finding::{self, Dropped, Fate, Finding};
use crate::ids::Sha;
use crate::ledger::Policy;
use crate::memory::{Recall, Recheck};
use crate::pass::{Focus, Lens};
use crate::report::Verdict;
use crate::settings::ReviewSettings;

/// What planning decided, less the diff and the prompts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outline {
    pub settings: ReviewSettings,
    /// A digest of the settings and prompts.
    pub settings_hash: String,
    /// The merge base and the head, where the change is made of commits.
    pub base: Option<Sha>,
    pub head: Option<Sha>,
    /// Empty when no model is set.
    pub lenses: Vec<String>,
    /// Why each of them runs.
    #[serde(default)]
    pub effort: Vec<Choice>,
    /// For each chunk, the lenses or the packs that read it.
    pub chunks: Vec<Vec<Lens>>,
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

impl Outline {
    /// A recheck needs one even where there is no chunk.
    pub fn lens_jobs(&self) -> usize {
        self.chunks.len().max((!self.recall.rechecks.is_empty()).into())
    }

    pub fn focuses(&self) -> impl Iterator<Item = Focus> {
        let chunks = self.chunks.iter().enumerate();
        chunks.flat_map(|(chunk, lenses)| {
            lenses.iter().map(move |lens| Focus { chunk, lens: lens.clone() })
        })
    }
}

/// The result of a lens or of its refuter.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sifted {
    pub kept: Vec<Finding>,
    pub dropped: Vec<Dropped>,
    /// Of a refuter: the lenses whose candidates it was given.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub lenses: BTreeSet<Lens>,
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
    /// Ids, of what matters most first.
    #[serde(default)]
    pub ranking: Vec<String>,
    pub verdict: Verdict,
    pub summary: String,
}

/// Two findings, by id, that are to be shown as one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Duplicate {
    pub keep: String,
    pub drop: String,
    /// The one to keep is from an earlier run.
    pub is_repeat: bool,
    /// It is the same mistake in another place, which needs an edit of its own.
    #[serde(default)]
    pub recurs: bool,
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
    /// Why the job or the pass did not finish, if it did not.
    pub fn failure(&self) -> Option<&str> {
        match self {
            Self::Failed(why) | Self::Unavailable(why) | Self::Misconfigured(why) => Some(why),
            Self::OutOfBudget(shortfall) => Some(&shortfall.reason),
            _ => None,
        }
    }

    pub fn state(&self) -> &'static str {
        match self {
            Self::Failed(_) | Self::Unavailable(_) => "failed",
            // Trying again would mend nothing.
            Self::Misconfigured(_) | Self::OutOfBudget(_) => "skipped",
            _ => "done",
        }
    }

    /// The ids of the findings that it says anything about.
    pub fn mentions(&self) -> Vec<&String> {
        match self {
            Self::Planned(outline) => finding::ids(&outline.parsed.kept, &outline.parsed.dropped),
            Self::Sifted(sifted) => finding::ids(&sifted.kept, &sifted.dropped),
            Self::Rechecked(rechecks) => rechecks.iter().map(|recheck| &recheck.id).collect(),
            _ => Vec::new(),
        }
    }
}
