//! Warns of names that match nothing, as a misspelt pause or pin would look as if it had worked.

use anyhow::Result;
use reticent_domain::settings::RepoPattern;
use reticent_store::Store;

use crate::output::warn;
use crate::process::Process;

pub fn check_rule(process: &Process, rule: &str) -> Result<()> {
    let mut operator = process.operator.clone();
    operator.overrides.set("disabled_rules", Some([rule]))?;
    if let Err(error) = operator.on_its_own() {
        warn(&format!("{}. It only matters if a repository defines it", error.problem));
    }
    Ok(())
}

pub async fn check_repository(store: &Store, pattern: &str) -> Result<()> {
    let known = RepoPattern::try_from(pattern.to_owned()).map_err(anyhow::Error::msg)?;
    if !store.repositories.repository_names().await?.iter().any(|name| known.matches(name)) {
        warn(&format!("the store knows nothing of {pattern} yet; check the spelling"));
    }
    Ok(())
}
