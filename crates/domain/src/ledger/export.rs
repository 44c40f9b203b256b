//! The ledger as a file.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::sheet::inert;
use super::{Outcome, Pin, WHOLE};
use crate::ids::RepoName;

pub(super) const VERSION: u32 = 1;
pub(super) const COLUMNS: [&str; 11] = [
    "id",
    "pr_url",
    "file_path",
    "rule_id",
    "posted_at",
    "resolution",
    "reviewer_note",
    "shown_as",
    "weight",
    "title",
    "message",
];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Export {
    pub outcomes: Vec<Outcome>,
    pub pins: Vec<RepositoryPin>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RepositoryPin {
    pub repository: RepoName,
    #[serde(flatten)]
    pub pin: Pin,
}

impl Outcome {
    /// In the order of [`COLUMNS`].
    fn cells(&self) -> [String; 11] {
        [
            self.id.clone().unwrap_or_default(),
            self.pr_url.clone(),
            self.file_path.clone(),
            self.rule_id.clone(),
            jiff::Timestamp::from_millisecond(self.posted_at).unwrap_or_default().to_string(),
            self.resolution.map(|resolution| resolution.to_string()).unwrap_or_default(),
            self.reviewer_note.clone(),
            self.shown_as.to_string(),
            (f64::from(self.weight) / f64::from(WHOLE)).to_string(),
            self.title.clone(),
            self.message.clone(),
        ]
    }

    pub fn to_json(&self) -> Value {
        let mut json: Value = COLUMNS.into_iter().zip(self.cells()).collect();
        json["resolution"] = json!(self.resolution);
        json["weight"] = (f64::from(self.weight) / f64::from(WHOLE)).into();
        json
    }
}

impl Export {
    /// The outcomes alone.
    pub fn to_csv(&self) -> csv::Result<String> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        writer.write_record(COLUMNS)?;
        for outcome in &self.outcomes {
            writer.write_record(outcome.cells().map(|cell| inert(&cell)))?;
        }
        let bytes = writer.into_inner().map_err(csv::IntoInnerError::into_error)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    pub fn to_json(&self) -> Value {
        let outcomes: Vec<_> = self.outcomes.iter().map(Outcome::to_json).collect();
        json!({"version": VERSION, "outcomes": outcomes, "pins": self.pins})
    }
}
