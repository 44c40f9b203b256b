//! `reticent pause`, `resume` and `audit`.

use anyhow::{Error, Result, bail};
use reticent_domain::pause::Pause;
use reticent_domain::text::count;

use super::spelling;
use crate::args::PauseArgs;
use crate::output::{Table, print, time, warn};
use crate::process::Process;

pub async fn pause(args: PauseArgs, process: &Process) -> Result<()> {
    let (pause, store) = (args.subject()?, process.existing_store().await?);
    match &pause {
        Pause::Rule(rule) => spelling::check_rule(process, rule)?,
        Pause::Repository(pattern) => spelling::check_repository(&store, pattern.as_str()).await?,
        Pause::Model(scope)
            if !process.settings().review.models().iter().any(|one| scope.covers(one)) =>
        {
            warn("these settings name no such model")
        }
        Pause::Model(_) | Pause::Everything => {}
    }
    let is_new = store.pauses.pause(&pause, &args.actor.into()).await?;
    print(&format!("{} {pause}.\n", if is_new { "Paused" } else { "Already paused:" }))
}

pub async fn resume(args: PauseArgs, process: &Process) -> Result<()> {
    let (pause, store) = (args.subject()?, process.existing_store().await?);
    let resumed = store.pauses.resume(&pause, &args.actor.into()).await?;
    let left: Vec<_> = store.pauses.pauses().await?.iter().map(Pause::to_string).collect();
    let still = if left.is_empty() {
        String::new()
    } else {
        format!(" Still paused: {}.", left.join(", "))
    };
    match resumed {
        Some(pulls) => print(&format!(
            "Resumed {pause}; looking at {} again.{still}\n",
            count(pulls, "pull request")
        )),
        None if left.is_empty() => print("Nothing is paused.\n"),
        None => bail!("there is no pause of {pause}.{still}"),
    }
}

pub async fn audit(last: u32, process: &Process) -> Result<()> {
    let mut table = Table::new(["time", "who", "action", "reason"]);
    for entry in process.existing_store().await?.pauses.audit_log(last).await? {
        table.push([time(entry.at), entry.actor.name, entry.action, entry.actor.reason]);
    }
    print(&table.aligned())
}

impl PauseArgs {
    fn subject(&self) -> Result<Pause> {
        let pause = match (self.repo.clone(), &self.rule, self.model.clone()) {
            (Some(repo), ..) => repo.try_into().map(Pause::Repository),
            (_, Some(rule), _) => Ok(Pause::Rule(rule.to_lowercase())),
            (.., Some(model)) => model.try_into().map(Pause::Model),
            (None, None, None) => Ok(Pause::Everything),
        };
        pause.map_err(Error::msg)
    }
}
