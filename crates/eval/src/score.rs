//! The score of a whole corpus.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};
use reticent_domain::finding::Severity;
use reticent_domain::label::{Category, Truth};
use serde::Serialize;

pub use crate::counts::claims;
use crate::counts::{Counts, Metrics, Sliced, mean};
use crate::findings::Golden;
use crate::judgements::{Agreement, JudgementLine};
use crate::pull_score::{PullScore, Removed};
use crate::sheet::Sheet;

pub const VERSION: u32 = 1;

#[derive(Serialize)]
pub struct Slices {
    pub overall: Metrics,
    pub by_severity: BTreeMap<Severity, Metrics>,
    pub by_category: BTreeMap<Category, Metrics>,
}

#[derive(Serialize)]
pub struct Averages {
    pub micro: Slices,
    pub r#macro: Slices,
}

#[derive(Serialize)]
pub struct Miss {
    pub pr_key: String,
    pub golden: usize,
    pub file: String,
    pub message: String,
    pub was_refuted: bool,
    /// In how many of the repeats.
    pub times: usize,
}

#[derive(Serialize)]
pub struct Score {
    pub version: u32,
    pub pull_requests: usize,
    /// Each review of each repeat counts as one.
    pub repeats: usize,
    pub models: BTreeSet<String>,
    pub judges: BTreeSet<String>,
    pub beta: f64,
    #[serde(flatten)]
    pub all: Averages,
    /// Of the findings that a pull request would get in its comments.
    pub commented: Option<Averages>,
    /// These five are over the reviews that exist. A cost or a time is absent unless all have one.
    pub findings_per_pr: Option<f64>,
    pub cost_usd: Option<f64>,
    pub cost_usd_per_pr: Option<f64>,
    pub seconds_per_pr: Option<f64>,
    pub billed_tokens_per_pr: Option<f64>,
    pub high_severity_misses: Vec<Miss>,
    pub refuter: BTreeMap<String, Removed>,
    pub agreement: Agreement,
    /// These have no findings file, and count as if nothing had been found.
    pub missing: BTreeSet<String>,
    /// With the reasons. What they did find is scored.
    pub failed: BTreeMap<String, Vec<String>>,
    /// These have findings or judgements and no golden file, so they cannot be scored.
    pub without_golden: BTreeSet<String>,
    pub unjudged_candidates: usize,
    /// Where a person has changed the `tp_fp` of a candidate that takes its golden finding's.
    pub idle_corrections: Vec<String>,
    pub pending_golden: usize,
    pub prs: Vec<PullScore>,
}

impl Averages {
    fn of(pulls: &[&Sliced], beta: f64) -> Self {
        let slices = |average: fn(&[Counts], f64) -> Metrics| {
            let of = |slice: &dyn Fn(&Sliced) -> Counts| {
                average(&Vec::from_iter(pulls.iter().map(|pull| slice(pull))), beta)
            };
            let of_category = |category| {
                (category, of(&|pull| pull.by_category.get(&category).copied().unwrap_or_default()))
            };
            Slices {
                overall: of(&|pull| pull.overall),
                by_severity: [Severity::High, Severity::Medium, Severity::Low]
                    .map(|level| (level, of(&|pull| pull.at(level))))
                    .into(),
                by_category: Category::ALL.map(of_category).into(),
            }
        };
        Self { micro: slices(Metrics::micro), r#macro: slices(Metrics::averaged) }
    }
}

impl Score {
    /// One sheet for each repeat. A judgement that does not fit the files is an error.
    pub fn new(golden: &BTreeMap<String, Golden>, sheets: &[Sheet], beta: f64) -> Result<Self> {
        ensure!(!golden.is_empty(), "there are no golden files");
        let (mut prs, mut idle_corrections) = (Vec::new(), Vec::new());
        for (Sheet { reviews, judgements }, repeat) in sheets.iter().zip(1..) {
            for (key, golden) in golden {
                let review = reviews.get(key);
                if let Some(review) = review {
                    let heads = [&review.pr.head, &golden.pr.head];
                    ensure!(
                        heads.contains(&&String::new()) || heads[0].eq_ignore_ascii_case(heads[1]),
                        "the findings in {key}.json are about another commit than its golden ones"
                    );
                }
                let mut fitting = Vec::new();
                for (line, review) in judgements.of(key).iter().zip(review.into_iter().cycle()) {
                    if let Some(problem) = line.judgement.misfit(golden, review) {
                        bail!("{}, line {}: {problem}", judgements.path.display(), line.number);
                    }
                    fitting.push(&line.judgement);
                }
                idle_corrections.extend(
                    idle_corrections_in(golden, judgements.of(key))
                        .map(|line| format!("{}, line {line}", judgements.path.display())),
                );
                prs.push(PullScore::new(key, repeat, golden, review, &fitting));
            }
        }
        let judgements = || {
            sheets
                .iter()
                .flat_map(|sheet| sheet.judgements.lines.values().flatten())
                .map(|line| &line.judgement)
        };
        let keys = sheets
            .iter()
            .flat_map(|sheet| sheet.reviews.keys().chain(sheet.judgements.lines.keys()));
        let reviewed = || prs.iter().filter(|pull| !pull.is_missing);
        let known = |value: fn(&PullScore) -> Option<f64>| {
            reviewed().map(value).collect::<Option<Vec<_>>>()
        };
        let commented: Option<Vec<_>> = prs.iter().map(|pull| pull.commented.as_ref()).collect();
        Ok(Self {
            version: VERSION,
            pull_requests: golden.len(),
            repeats: sheets.len(),
            models: sheets
                .iter()
                .flat_map(|sheet| sheet.reviews.values())
                .flat_map(|review| review.models.clone())
                .collect(),
            judges: judgements()
                .filter_map(|line| Some(line.judge.as_ref()?.model.clone()))
                .collect(),
            beta,
            all: Averages::of(&Vec::from_iter(prs.iter().map(|pull| &pull.all)), beta),
            commented: commented.map(|pulls| Averages::of(&pulls, beta)),
            findings_per_pr: mean(reviewed().map(|pull| pull.findings as f64)),
            cost_usd: known(|pull| pull.cost_usd)
                .filter(|costs| !costs.is_empty())
                .map(|costs| costs.iter().sum()),
            cost_usd_per_pr: known(|pull| pull.cost_usd).and_then(|costs| mean(costs.into_iter())),
            seconds_per_pr: known(|pull| pull.seconds).and_then(|times| mean(times.into_iter())),
            billed_tokens_per_pr: known(|pull| pull.billed_tokens)
                .and_then(|all| mean(all.into_iter())),
            high_severity_misses: misses(&prs),
            refuter: refuter(&prs),
            agreement: Agreement::of(judgements()),
            missing: prs
                .iter()
                .filter(|pull| pull.is_missing)
                .map(|pull| pull.pr_key.clone())
                .collect(),
            failed: prs
                .iter()
                .filter(|pull| !pull.reasons.is_empty())
                .map(|pull| (pull.pr_key.clone(), pull.reasons.clone()))
                .collect(),
            without_golden: keys.filter(|key| !golden.contains_key(*key)).cloned().collect(),
            unjudged_candidates: prs.iter().map(|pull| pull.unjudged).sum(),
            idle_corrections,
            pending_golden: golden
                .values()
                .flat_map(|golden| &golden.findings)
                .filter(|finding| finding.tp_fp == Truth::Pending)
                .count(),
            prs,
        })
    }
}

fn idle_corrections_in<'a>(
    golden: &'a Golden,
    lines: &'a [JudgementLine],
) -> impl Iterator<Item = usize> {
    let mut kept = Vec::from_iter(lines.iter().filter(|line| !line.judgement.refuted));
    kept.sort_by_key(|line| line.judgement.candidate);
    let claimed = claims(&golden.findings, kept.iter().map(|line| &line.judgement.matches));
    kept.into_iter().zip(claimed).filter_map(|(JudgementLine { number, judgement, .. }, claim)| {
        let is_corrected = judgement.judge.as_ref()?.tp_fp != judgement.tp_fp;
        (is_corrected && judgement.tp_fp? != golden.findings[claim?].tp_fp).then_some(*number)
    })
}

fn misses(prs: &[PullScore]) -> Vec<Miss> {
    let mut misses = BTreeMap::new();
    for pull in prs {
        for target in pull
            .targets
            .iter()
            .filter(|target| target.severity == Some(Severity::High) && !target.is_found)
        {
            let (pr_key, golden, file, message) =
                (pull.pr_key.clone(), target.golden, target.file.clone(), target.message.clone());
            let miss = misses.entry((&pull.pr_key, golden)).or_insert(Miss {
                pr_key,
                golden,
                file,
                message,
                was_refuted: false,
                times: 0,
            });
            miss.was_refuted |= target.was_refuted;
            miss.times += 1;
        }
    }
    misses.into_values().collect()
}

fn refuter(prs: &[PullScore]) -> BTreeMap<String, Removed> {
    let mut sums: BTreeMap<String, Removed> = BTreeMap::new();
    for (lens, removed) in prs.iter().flat_map(|pull| &pull.refuter) {
        let sum = sums.entry(lens.clone()).or_default();
        sum.rightly += removed.rightly;
        sum.wrongly += removed.wrongly;
        sum.unjudged += removed.unjudged;
    }
    sums
}
