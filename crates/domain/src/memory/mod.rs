//! What Reticent remembers of one pull request: its findings, what became of them, and which
//! lines have been reviewed.

mod absorb;
mod coverage;
mod observe;
mod recall;
mod taken_back;

use std::collections::BTreeSet;

pub use absorb::{News, Recheck, RecheckVerdict};
pub use coverage::{Coverage, Lines, Positions, fingerprints, only};
pub use recall::{Recall, Sighting};
use serde::{Deserialize, Serialize};
pub use taken_back::TakenBack;

use crate::anchor::Span;
use crate::diff::Side;
use crate::finding::{Finding, Severity};
use crate::ids::Sha;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    /// In the order in which they were raised.
    pub findings: Vec<Known>,
    pub coverage: Coverage,
    /// The last run that was taken in, so that a repeated attempt does not take it in twice.
    pub absorbed: Option<String>,
    /// The head of that run.
    pub head: Option<Sha>,
    pub positions: Positions,
    /// The open findings must be rechecked even if the next push changes nothing.
    pub owes_recheck: bool,
}

/// A finding for the life of its pull request. Markers hold it, so a new field needs a default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Known {
    /// At the place where it was last seen.
    pub finding: Finding,
    /// Whether that was at the latest reviewed head.
    pub is_located: bool,
    /// The file whose comment it belongs in. It follows a rename, but not code that moves.
    pub home: String,
    pub origin: Origin,
    /// The ids of candidates that turned out to be this finding.
    pub aliases: BTreeSet<String>,
    /// The id of the comment in which it was last seen.
    pub comment: Option<i64>,
    pub voice: Placement,
    pub fixed_in: Option<Sha>,
    /// How often it has come back after being fixed.
    pub relapses: u32,
    pub silence: Option<Silence>,
    /// When it appeared in its comment, in seconds since the epoch; 0 if it was there from the start.
    pub shown_since: Option<i64>,
    /// It was added to a resolved thread that we could not reopen, so nobody has resolved *it*.
    pub is_buried: bool,
    /// The [`Notice`]s that have been given.
    pub told: BTreeSet<String>,
    /// It was fixed while it was silenced, as by an author who resolves the thread with the push.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_mended: bool,
}

/// Where a finding was when it was first shown. Its comment goes on pointing there, so that moving
/// lines costs no edit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub commit: Sha,
    pub file: String,
    pub side: Side,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Placement {
    Comment,
    Annotation(Quiet),
    /// Followed from push to push, and shown to nobody on the pull request.
    Shadow,
}

/// Why a finding is an annotation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Quiet {
    #[error("its severity is low")]
    Low,
    #[error("the ledger gives its cohort the voice `check`")]
    Ledger,
    #[error("`delivery` is `check`")]
    Delivery,
    #[error("its run had opened `max_comments` comments")]
    Allowance,
    #[error("its file's comment was full")]
    Full,
    #[error("GitHub refused the comment")]
    Refused,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Silence {
    #[error("silenced by a 👎 from {by}")]
    ThumbsDown { by: String },
    #[error("dismissed by {by}{}{reason}", if reason.is_empty() { "" } else { ": " })]
    Dismissed { by: String, reason: String },
    #[error("its thread was resolved")]
    Resolved,
    #[error("its comment was deleted")]
    Deleted,
    #[error("waived in the code: {reason}")]
    Waived { reason: String },
}

/// Something that is done once for each finding, and once more after each relapse.
#[derive(Clone, Copy, Debug)]
pub enum Notice {
    Announced,
    Fixed,
    Resolved,
}

impl Known {
    pub fn is_open(&self) -> bool {
        self.fixed_in.is_none() && self.silence.is_none()
    }

    pub fn is_shadow(&self) -> bool {
        self.voice == Placement::Shadow
    }

    /// Whether a new finding of this severity would add nothing, if it were about the same problem.
    pub fn stands_for(&self, severity: Severity) -> bool {
        self.silence.is_some() || (self.is_open() && self.finding.severity >= severity)
    }

    /// Whether a later fix would change its outcome. A thread that was closed says nothing against it.
    pub fn awaits_a_fix(&self) -> bool {
        let is_unopposed =
            matches!(self.silence, None | Some(Silence::Resolved | Silence::Deleted));
        is_unopposed && self.fixed_in.is_none() && !(self.is_mended && self.silence.is_some())
    }

    /// Whether a parser found it, so that a parser can tell when it is fixed.
    pub fn is_parsed(&self) -> bool {
        self.finding.source.is_a_parser()
    }

    pub fn notice(&self, notice: Notice) -> String {
        let name = ["announced", "fixed", "resolved"][notice as usize];
        format!("{name} {} {}", self.finding.id, self.relapses)
    }

    pub fn was_told(&self, notice: Notice) -> bool {
        self.told.contains(&self.notice(notice))
    }

    /// What became of it, in a few words.
    pub fn status(&self) -> String {
        match (&self.fixed_in, &self.silence, self.voice) {
            (Some(commit), ..) => format!("fixed in {}", commit.short()),
            (None, Some(silence), _) => silence.to_string(),
            (None, None, Placement::Annotation(why)) => {
                format!("open, as an annotation, because {why}")
            }
            (None, None, Placement::Shadow) => "open, and only recorded in shadow".into(),
            (None, None, Placement::Comment) if self.shown_since.is_none() => {
                "open, and not yet posted".into()
            }
            (None, None, Placement::Comment) => "open, in a comment".into(),
        }
    }
}

impl Memory {
    /// The merge base and the head of the change that was last reviewed.
    pub fn last_change(&self) -> Option<(&Sha, &Sha)> {
        self.positions.base.as_ref().zip(self.head.as_ref())
    }

    /// What has become of a finding that a run reported.
    pub fn known_as(&self, finding: &Finding) -> Option<&Known> {
        let same =
            self.findings.iter().find(|known| known.finding.fingerprint == finding.fingerprint);
        same.or(self.get(&finding.id).filter(|known| known.finding.rule == finding.rule))
    }

    pub fn get(&self, id: &str) -> Option<&Known> {
        self.findings.iter().find(|known| known.finding.id == id)
    }

    fn get_mut(&mut self, id: &str) -> Option<&mut Known> {
        self.findings.iter_mut().find(|known| known.finding.id == id)
    }

    pub fn dismiss(&mut self, id: &str, by: &str, reason: &str) {
        if let Some(known) = self
            .get_mut(id)
            .filter(|known| !matches!(known.silence, Some(Silence::Dismissed { .. })))
        {
            known.silence =
                Some(Silence::Dismissed { by: by.to_owned(), reason: reason.to_owned() });
        }
    }

    /// For findings whose comment GitHub would not take.
    pub fn demote(&mut self, ids: &[String]) {
        let unshown = self
            .findings
            .iter_mut()
            .filter(|known| known.shown_since.is_none() && ids.contains(&known.finding.id));
        unshown.for_each(|known| known.voice = Placement::Annotation(Quiet::Refused));
    }

    /// The ids and fingerprints of the findings that must not come back.
    pub fn suppressed(&self) -> BTreeSet<String> {
        let silenced = self.findings.iter().filter(|known| known.silence.is_some());
        silenced
            .flat_map(|known| [known.finding.id.clone(), known.finding.fingerprint.clone()])
            .collect()
    }

    /// Whether there is anything that people could react to.
    pub fn has_comments(&self) -> bool {
        self.findings.iter().any(|known| known.shown_since.is_some())
    }
}
