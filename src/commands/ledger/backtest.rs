//! `reticent ledger backtest`.

use std::collections::BTreeMap;

use anyhow::Result;
use reticent_domain::ledger::{Cohort, Grouping};
use reticent_domain::text::{count, one_line};
use reticent_engine::{Backtest, Replayed, Sequel};
use reticent_repo::LocalRepo;
use serde_json::{Value, json};

use crate::args::{BacktestArgs, TextFormat};
use crate::output::Table;
use crate::process::Process;

#[derive(Default)]
struct Counts {
    said: usize,
    fixed: usize,
    unknown: usize,
}

impl Counts {
    fn add(&mut self, sequel: &Sequel) {
        self.said += 1;
        self.fixed += usize::from(matches!(sequel, Sequel::Fixed { .. }));
        self.unknown += usize::from(*sequel == Sequel::Unknown);
    }
}

pub async fn run(args: &BacktestArgs, process: &Process) -> Result<String> {
    let repo = LocalRepo::open(&args.repo).await?;
    let history = repo.history(&repo.commit(&args.head).await?, args.commits).await?;
    let Backtest { findings, gaps, settings } =
        reticent_engine::backtest(&repo.objects, &history, &process.operator).await?;

    let grouping = Grouping::new(&settings);
    let (mut cohorts, mut total) = (BTreeMap::<Cohort, Counts>::new(), Counts::default());
    for Replayed { finding, sequel, .. } in &findings {
        cohorts.entry(grouping.cohort(&finding.file, &finding.rule)).or_default().add(sequel);
        total.add(sequel);
    }
    if args.format == TextFormat::Json {
        let cohorts = cohorts.iter().map(|(Cohort { pattern, rule }, Counts { said, fixed, unknown })| {
            json!({"pattern": pattern, "rule": rule, "said": said, "fixed": fixed, "unknown": unknown})
        });
        let gaps = gaps.iter().map(|(commit, reason)| json!({"commit": commit, "reason": reason}));
        let json = json!({
            "commits": history.len(), "said": total.said, "fixed": total.fixed, "unknown": total.unknown,
            "cohorts": Value::from_iter(cohorts), "findings": findings, "gaps": Value::from_iter(gaps),
        });
        return Ok(format!("{json:#}\n"));
    }

    let mut list = Table::new(["commit", "date", "place", "rule", "later"]);
    for Replayed { commit, date, finding, sequel } in &findings {
        let later = match sequel {
            Sequel::Fixed { by } => format!("fixed by {}", by.short()),
            Sequel::Unknown => "not known".into(),
            Sequel::Stands => "still there".into(),
        };
        let place = format!("{}:{}", finding.file, finding.start_line);
        list.push_mixed(&[&commit.short(), date, &place, &finding.rule, &later]);
    }
    let mut sums = Table::new(["pattern", "rule", "said", "fixed later", "not known"]);
    for (Cohort { pattern, rule }, Counts { said, fixed, unknown }) in cohorts {
        sums.push_mixed(&[&pattern, &rule, &said, &fixed, &unknown]);
    }
    let tables = if findings.is_empty() {
        String::new()
    } else {
        format!("{}\n{}\n", list.aligned(), sums.aligned())
    };
    let gaps: String = gaps
        .iter()
        .map(|(commit, why)| format!("Not checked in {}: {}\n", commit.short(), one_line(why)))
        .collect();
    Ok(format!(
        "{tables}{gaps}In {}, the parser rules would have raised {}; {} fixed later, and of {} it is not known.\n",
        count(history.len(), "commit"),
        count(total.said, "finding"),
        total.fixed,
        total.unknown,
    ))
}
