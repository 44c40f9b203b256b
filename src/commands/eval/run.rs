//! `reticent eval run`.

use std::collections::BTreeSet;
use std::path::Path;
use std::pin::pin;

use anyhow::{Result, ensure};
use futures::StreamExt;
use reticent_domain::memory::Memory;
use reticent_domain::report::Status;
use reticent_domain::text::count;
use reticent_domain::usage::Usage;
use reticent_eval::corpus::{Case, Corpus};
use reticent_eval::files;
use reticent_eval::findings::{Candidate, Review, Spent};
use reticent_eval::sheet::{Places, RunFile};

use super::bench::{Bench, Reviewed};
use super::code::Library;
use crate::Exit;
use crate::args::RunArgs;
use crate::output::{artifacts, print, warn};

const AGENT: &str = "reticent";

pub async fn run(args: &RunArgs, config: Option<&Path>) -> Result<Exit> {
    let (corpus, bench) =
        (Corpus::open(&args.corpus)?, Bench::open(&args.bulk, args.lens.clone(), config)?);
    let is_chosen = |case: &&Case| {
        args.only.is_empty() || args.only.iter().any(|part| case.key().contains(part))
    };
    let cases: Vec<_> = corpus.cases.iter().filter(is_chosen).collect();
    ensure!(!cases.is_empty(), "{} has no such pull request", corpus.manifest.display());
    let library = Library::new(&corpus, args.repos.as_deref(), &bench)?;
    if !bench.has_model() {
        warn("no model is set, so only the parser rules are measured");
    }
    let places = begin(args, &corpus, &cases, &bench)?;

    let mut to_do = Vec::new();
    for (places, repeat) in places.iter().zip(1..=args.repeat) {
        std::fs::create_dir_all(&places.findings)?;
        for &case in &cases {
            let path = places.review(&case.key());
            if !path.exists() || !is_over(&files::read(&path)?) {
                to_do.push((
                    if args.repeat > 1 {
                        format!("{}, repeat {repeat}", case.key())
                    } else {
                        case.key()
                    },
                    (case, places),
                ));
            }
        }
    }
    let work = async |&(case, places): &(&Case, &Places)| {
        let reviewed = bench.review(library.change(case).await?).await?;
        save(case, &reviewed, places)?;
        let Reviewed { report, time, .. } = reviewed;
        let line = format!(
            "{} in {} s; {}. {}",
            report.headline(),
            time.as_secs(),
            report.usage,
            report.reasons.join(". ")
        );
        Ok((report, line))
    };
    let (mut complete, mut usage, mut results) =
        (0, Usage::default(), pin!(bench.each(&to_do, &work)));
    while let Some((_, report)) = results.next().await {
        complete +=
            usize::from(report.as_ref().is_some_and(|report| {
                report.status == Status::Complete || report.lacks_only_files()
            }));
        usage += report.map(|report| report.usage).unwrap_or_default();
    }

    let (all, left) = (cases.len() * usize::from(args.repeat), to_do.len() - complete);
    let next = if left > 0 {
        "Run this again to go on with the rest.".into()
    } else {
        format!("Next: reticent eval judge {}", args.out.display())
    };
    print(&format!(
        "{} of {} complete, {complete} of them now; {usage}.\n{next}\n",
        all - left,
        count(all, "review")
    ))?;
    Ok(if left > 0 { Exit::Incomplete } else { Exit::Done })
}

fn is_over(review: &Review) -> bool {
    review.reasons.is_empty() || review.is_final
}

/// Reviews made with other settings must not end up in one score.
fn begin(args: &RunArgs, corpus: &Corpus, cases: &[&Case], bench: &Bench) -> Result<Vec<Places>> {
    let mut run = RunFile {
        version: RunFile::VERSION,
        manifest: corpus.manifest.clone(),
        repositories: args.repos.as_deref().map(std::path::absolute).transpose()?,
        settings_hash: bench.operator.on_its_own()?.hash(),
        repeats: args.repeat.into(),
        keys: cases.iter().map(|case| case.key()).collect(),
    };
    if RunFile::is_in(&args.out) {
        let earlier = RunFile::read(&args.out)?;
        ensure!(
            earlier.settings_hash == run.settings_hash,
            "{} was begun with other settings or prompts; choose another --out",
            args.out.display()
        );
        // A corpus that is no longer where it was may have been moved.
        ensure!(
            !earlier.manifest.exists() || earlier.manifest.parent() == run.manifest.parent(),
            "{} was begun on another corpus, {}; choose another --out",
            args.out.display(),
            earlier.manifest.display()
        );
        run.repositories = run.repositories.or(earlier.repositories);
        run.repeats = run.repeats.max(earlier.repeats);
        run.keys.extend(earlier.keys);
    }
    run.write(&args.out)?;
    Ok(run.places(&args.out))
}

fn save(
    case: &Case,
    Reviewed { brief, chronicle, report, time }: &Reviewed,
    places: &Places,
) -> Result<()> {
    let (outputs, transcripts) = (&chronicle.outputs, places.transcripts(&case.key()));
    let commented = Memory::first_comments(outputs, report, &case.head);
    let candidate = |finding: &reticent_domain::finding::Finding| Candidate {
        commented: Some(commented.contains(&finding.fingerprint)),
        ..Candidate::rated(finding, AGENT)
    };
    let models = outputs.outline().into_iter().flat_map(|outline| outline.settings.models());
    let review = Review {
        pr: case.id(),
        agent: AGENT.into(),
        findings: report.findings.iter().map(candidate).collect(),
        usage: Some(Spent::new(report.usage, *time)),
        reasons: report.reasons.clone(),
        is_final: report.lacks_only_files(),
        refuted: outputs.refuted().iter().map(|finding| Candidate::rated(finding, AGENT)).collect(),
        models: BTreeSet::from_iter(models.map(ToString::to_string)).into_iter().collect(),
    };
    let path = places.review(&case.key());
    // A second attempt that also broke off must not undo what the first was paid for.
    if !is_over(&review)
        && path.exists()
        && files::read::<Review>(&path)?.findings.len() > review.findings.len()
    {
        return Ok(());
    }
    std::fs::create_dir_all(&transcripts)?;
    artifacts::write(&transcripts, brief.as_ref(), chronicle, report)?;
    files::write(&path, &review)
}
