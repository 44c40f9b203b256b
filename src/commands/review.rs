//! `reticent review`.

use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use reticent_domain::report::{Report, Status};
use reticent_engine::{Past, Plan, VoiceLedger, metering};
use reticent_model::Prices;
use reticent_service::{LedgerOf, StoredLedger};

use super::input::Workbench;
use super::ledger::files::load_policy;
use crate::args::{Format, ReviewArgs};
use crate::output::{self, Progress, artifacts};
use crate::{Exit, environment};

pub async fn run(args: ReviewArgs, config: Option<&Path>) -> Result<Exit> {
    let (since, session) = (
        Instant::now(),
        Workbench::open(&args.input, args.model.flags(&args.effort), config).await?,
    );
    let (engine, settings) = (&session.engine, &session.engine.operator.settings);
    let imported = match args.ledger.clone().or(environment::parsed("RETICENT_LEDGER")?) {
        Some(file) => {
            let of_the_pull = session.pull().map(|pull| pull.target.pull.repo.name.clone());
            load_policy(&file, args.ledger_repo.clone().or(of_the_pull), &settings.review.ledger)
                .await?
        }
        None => {
            ensure!(args.ledger_repo.is_none(), "--ledger-repo needs --ledger");
            None
        }
    };
    let ledger = imported.as_ref().map(|(ledgers, name)| StoredLedger {
        ledgers,
        settings,
        of: LedgerOf::Import(name),
    });
    let mut past = Past {
        ledger: ledger.as_ref().map(|ledger| ledger as &dyn VoiceLedger),
        ..Past::default()
    };
    if args.estimate {
        return estimate(&session, &past, args.format).await.map(|()| Exit::Done);
    }

    let journal = session.journal();
    let reviewing = async {
        match session.change(args.input.post).await {
            Ok((change, memory)) => {
                past.memory = memory;
                engine.review(&change, &past, &journal, None).await
            }
            Err(error) => {
                engine.give_up(&journal, &error.to_string());
                Ok(None)
            }
        }
    };
    let brief = Progress::during(reviewing, journal.watch()).await?;
    let chronicle = journal.watch().borrow().clone();
    let own = chronicle.report();
    let report = match session.pull().filter(|_| args.input.post) {
        Some(pull) => pull.post(past.memory, &chronicle.outputs, &own).await,
        None => own.clone(),
    };
    metering::run(
        &chronicle.outputs,
        chronicle.halt,
        [&own, &report],
        args.input.post,
        since.elapsed(),
    );

    output::print(&output::render(&report, args.format)?)?;
    if let Some(directory) = &args.input.artifacts {
        artifacts::write(directory, brief.as_ref(), &chronicle, &report)
            .context("cannot write the artifacts")?;
    }
    Ok(exit(&report, &args))
}

async fn estimate(session: &Workbench, past: &Past<'_>, format: Format) -> Result<()> {
    let (operator, (change, _)) = (&session.engine.operator, session.change(false).await?);
    let Plan { outline, brief } = reticent_engine::plan(&change, operator, past).await?;
    let passes =
        reticent_engine::estimate(&outline, &brief, &Prices::new(&operator.settings.prices))?;
    output::print(&output::estimate::render(
        &outline,
        &passes,
        &operator.settings,
        matches!(format, Format::Json),
    )?)
}

/// A finding goes first: a pipeline may tolerate an outage, but never what it asked to fail on.
fn exit(report: &Report, args: &ReviewArgs) -> Exit {
    if let Some(threshold) = args.fail_on
        && report.findings.iter().any(|finding| finding.severity >= threshold)
    {
        Exit::FindingReachedThreshold
    } else if report.status == Status::Incomplete {
        Exit::Incomplete
    } else {
        Exit::Done
    }
}
