//! Replays a history through the parser rules, and follows each finding to what became of it.

use anyhow::Result;
use reticent_domain::diff::{FileDiff, FileStatus, Side};
use reticent_domain::finding::Finding;
use reticent_domain::ids::Sha;
use reticent_domain::job::Outline;
use reticent_domain::settings::LedgerSettings;
use reticent_packs::Packs;
use reticent_repo::{Commit, Objects};
use serde::Serialize;

use crate::change::Change;
use crate::configure::{Operator, Trusted};
use crate::plan::{Past, PlanError, plan};

/// Of the later commits to a finding's file.
const MAX_LATER_COMMITS: usize = 30;

#[derive(Serialize)]
pub struct Replayed {
    pub commit: Sha,
    pub date: String,
    pub finding: Finding,
    #[serde(flatten)]
    pub sequel: Sequel,
}

#[derive(Clone, PartialEq, Serialize)]
#[serde(tag = "later", rename_all = "snake_case")]
pub enum Sequel {
    /// Its rule no longer reports it at this commit.
    Fixed {
        by: Sha,
    },
    /// Its file was removed, no longer parses, or has a waiver, so nothing can be told.
    Unknown,
    Stands,
}

#[derive(Default)]
pub struct Backtest {
    pub settings: LedgerSettings,
    pub findings: Vec<Replayed>,
    /// The commits that could not be checked in full, each with why.
    pub gaps: Vec<(Sha, String)>,
}

struct Replay<'a> {
    operator: Operator,
    trusted: Sha,
    objects: &'a Objects,
    packs: Packs,
    max_diff_bytes: u64,
}

/// `history` is oldest first. The settings are those of its newest commit, as they would be today.
pub async fn backtest(
    objects: &Objects,
    history: &[Commit],
    operator: &Operator,
) -> Result<Backtest, PlanError> {
    let mut result = Backtest::default();
    let Some(tip) = history.last() else { return Ok(result) };
    let trusted =
        Trusted { objects: objects.clone(), revision: tip.id.clone(), label: String::new() };
    let operator = Operator { no_model: true, ..operator.clone() };
    let settings = operator.configure(&[&trusted]).await?.settings.review;
    let packs = Packs::new(&settings)?;
    result.settings = settings.ledger;
    let replay = Replay {
        operator,
        trusted: trusted.revision,
        objects,
        packs,
        max_diff_bytes: settings.limits.max_diff_bytes.get(),
    };

    for (index, commit) in history.iter().enumerate() {
        if !commit.files.iter().any(|path| replay.packs.any_covers(path)) {
            continue;
        }
        let outline = match replay.check(&commit.parent, &commit.id, None).await {
            Err(error @ PlanError::TooLarge(_)) => {
                result.gaps.push((commit.id.clone(), error.to_string()));
                continue;
            }
            outline => outline?,
        };
        let gaps = outline.skipped.iter().filter(|file| file.kind.leaves_a_gap());
        result.gaps.extend(
            gaps.map(|file| (commit.id.clone(), format!("{}: {}", file.file, file.reason))),
        );
        let mut findings = outline.parsed.kept;
        findings.sort_by(|a, b| a.file.cmp(&b.file));
        for of_file in findings.chunk_by(|a, b| a.file == b.file) {
            let sequels = replay.follow(of_file, &commit.parent, &history[index + 1..]).await?;
            result.findings.extend(of_file.iter().cloned().zip(sequels).map(
                |(finding, sequel)| Replayed {
                    commit: commit.id.clone(),
                    date: commit.date.clone(),
                    finding,
                    sequel,
                },
            ));
        }
    }
    Ok(result)
}

impl Replay<'_> {
    async fn check(
        &self,
        base: &Sha,
        head: &Sha,
        patch: Option<Vec<FileDiff>>,
    ) -> Result<Outline, PlanError> {
        let trusted = self.trusted.clone();
        let change = Change {
            patch,
            ..Change::new(self.objects.clone(), trusted, base.clone(), head.clone())
        };
        Ok(plan(&change, &self.operator, &Past::default()).await?.outline)
    }

    /// Checks one file's findings as if each later commit were a push to the same pull request.
    async fn follow(
        &self,
        findings: &[Finding],
        base: &Sha,
        later: &[Commit],
    ) -> Result<Vec<Sequel>, PlanError> {
        let (mut path, mut stops) = (findings[0].file.clone(), 0);
        let mut sequels = vec![Sequel::Stands; findings.len()];
        for (index, stop) in later.iter().enumerate() {
            let is_touched = stop.files.contains(&path);
            if is_touched {
                let changed = self.objects.changed_files(&stop.parent, &stop.id).await?;
                let mut files = changed.into_iter().map(|changed| changed.file);
                let renamed = files.find(|file| file.path_at(Side::Base) == Some(&path));
                path = renamed.map_or(path, |file| file.path);
                stops += 1;
            }
            // A fix can also be made in another file, so the newest commit is always looked at.
            if !(is_touched && stops <= MAX_LATER_COMMITS) && index + 1 < later.len() {
                continue;
            }
            let now = self.findings_in(&path, base, &stop.id).await?;
            for (old, sequel) in
                findings.iter().zip(&mut sequels).filter(|(_, sequel)| **sequel == Sequel::Stands)
            {
                let is_it = |new: &Finding| {
                    new.fingerprint == old.fingerprint
                        || (&new.rule, &new.title) == (&old.rule, &old.title)
                };
                match &now {
                    None => *sequel = Sequel::Unknown,
                    Some(now) if !now.iter().any(is_it) => {
                        *sequel = Sequel::Fixed { by: stop.id.clone() }
                    }
                    Some(_) => {}
                }
            }
            if !sequels.contains(&Sequel::Stands) {
                break;
            }
        }
        Ok(sequels)
    }

    /// `None` when the rules' silence would not mean that all is well.
    async fn findings_in(
        &self,
        path: &str,
        base: &Sha,
        head: &Sha,
    ) -> Result<Option<Vec<Finding>>, PlanError> {
        if !self.packs.any_covers(path)
            || self.objects.read_one(head, path, self.max_diff_bytes).await?.into_text().is_none()
        {
            return Ok(None);
        }
        let changed =
            self.objects.changed_files(base, head).await?.into_iter().map(|changed| changed.file);
        let files: Vec<_> = changed
            .filter(|file| file.path == path && file.status != FileStatus::Deleted)
            .collect();
        let diffs = self.objects.diff(base, head, &files, self.max_diff_bytes).await?;
        let Outline { skipped, parsed, .. } = self.check(base, head, Some(diffs)).await?;
        Ok((skipped.is_empty() && parsed.dropped.is_empty()).then_some(parsed.kept))
    }
}
