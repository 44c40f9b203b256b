//! The ledger as a file: exports, imports, and the policy of a one-shot review.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use reticent_domain::ids::RepoName;
use reticent_domain::ledger::DateOrder;
use reticent_domain::ledger::export::Export;
use reticent_domain::settings::LedgerSettings;
use reticent_domain::text::{count, decode_exactly};
use reticent_store::{Imported, Ledger, Ledgers, Store};

use super::Access;
use crate::args::{ExportFormat, Order};
use crate::operator::read_up_to;
use crate::output::warn;
use crate::process::Process;

const MAX_BYTES: u64 = 512 << 20;

fn read(path: &Path, order: Option<DateOrder>) -> Result<Export> {
    let (name, cannot_read) = (path.display(), || format!("cannot read {}", path.display()));
    let file = File::open(path).with_context(cannot_read)?;
    let too_large = || format!("{name} is over {} MiB; split it", MAX_BYTES >> 20);
    ensure!(file.metadata()?.len() <= MAX_BYTES, too_large());
    let bytes = read_up_to(file, MAX_BYTES).with_context(cannot_read)?;
    ensure!(bytes.len() as u64 <= MAX_BYTES, too_large());
    let text = decode_exactly(&bytes).map_err(|line| {
        anyhow!("{name}, line {line}: it is not UTF-8 text; save it as CSV in UTF-8")
    })?;

    ensure!(!text.trim().is_empty(), "{name} is empty");
    let is_json = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
    let export = if is_json { Export::from_json(&text) } else { Export::from_csv(&text, order) };
    export.map_err(|problem| anyhow!("{name}: {problem}"))
}

pub async fn import(path: &Path, order: Option<Order>, process: &Process) -> Result<String> {
    let order = order.map(|order| match order {
        Order::DayFirst => DateOrder::DayFirst,
        Order::MonthFirst => DateOrder::MonthFirst,
    });
    let export = read(path, order).context("nothing was imported")?;
    let pins = if export.pins.is_empty() {
        String::new()
    } else {
        format!(", and {}", count(export.pins.len(), "pin"))
    };
    let Access { store, settings } = Access::to_write(process.store().await?, process).await?;
    let Imported { new, updated, unchanged, repositories } =
        store.ledgers.import(export, &settings).await?;
    let places = if repositories == 1 { "repository" } else { "repositories" };
    Ok(format!(
        "Imported {}{pins}, for {repositories} {places}; {updated} updated, {unchanged} known already.\n",
        count(new, "new outcome")
    ))
}

pub async fn export(store: &Store, ledgers: &[Ledger], format: ExportFormat) -> Result<String> {
    let mut all = Export::default();
    for ledger in ledgers {
        let Export { outcomes, pins } = store.ledgers.export(ledger).await?;
        all.outcomes.extend(outcomes);
        all.pins.extend(pins);
    }
    if format == ExportFormat::Json {
        return Ok(format!("{}\n", all.to_json()));
    }
    if !all.pins.is_empty() {
        warn(&format!(
            "CSV leaves out {}; `--format json` holds pins too",
            count(all.pins.len(), "pin")
        ));
    }
    Ok(all.to_csv()?)
}

/// The ledger of a review from the command line, and whose it is. `repository` is whose record counts, where that is known.
pub async fn load_policy(
    path: &Path,
    repository: Option<RepoName>,
    settings: &LedgerSettings,
) -> Result<Option<(Ledgers, RepoName)>> {
    let mut export = read(path, None)?;
    let of_outcomes = export.outcomes.iter().map(|outcome| &outcome.repository);
    let names: BTreeSet<_> = of_outcomes
        .chain(export.pins.iter().map(|pin| &pin.repository))
        .map(RepoName::as_str)
        .collect();
    let name: RepoName = match (repository, &Vec::from_iter(&names)[..]) {
        (Some(name), _) => name.in_lower_case(),
        (None, [only]) => only.parse()?,
        (None, []) => return Ok(None),
        (None, all) => bail!(
            "{} covers {} repositories; name this one with --ledger-repo",
            path.display(),
            all.len()
        ),
    };
    if !names.contains(name.as_str()) {
        warn(&format!("{} has nothing on {name}", path.display()));
    }
    export.outcomes.retain(|outcome| outcome.repository.parts().0 == name.parts().0);
    let store = Store::in_memory().await?;
    store.ledgers.import(export, settings).await?;
    Ok(Some((store.ledgers, name)))
}
