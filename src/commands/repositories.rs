//! `reticent purge` and `unlock`.

use anyhow::{Result, ensure};

use crate::args::RepositoryArgs;
use crate::output::print;
use crate::process::Process;

pub async fn purge(
    RepositoryArgs { repo: pattern, actor }: RepositoryArgs,
    process: &Process,
) -> Result<()> {
    let (store, actor) = (process.existing_store().await?, actor.into());
    let mut removed = store.repositories.removed_repositories().await?;
    removed.retain(|repo| pattern.matches(&repo.name));
    ensure!(
        !removed.is_empty(),
        "no repository that the App has lost matches {}; remove it from the App on GitHub first",
        pattern.as_str()
    );
    for repo in removed {
        store.repositories.purge(&repo, &actor).await?;
        print(&format!("Purged {}.\n", repo.name))?;
    }
    Ok(())
}

pub async fn unlock(
    RepositoryArgs { repo: pattern, actor }: RepositoryArgs,
    process: &Process,
) -> Result<()> {
    let (store, actor) = (process.existing_store().await?, actor.into());
    let mut said = String::new();
    for name in
        store.repositories.repository_names().await?.iter().filter(|name| pattern.matches(name))
    {
        let former = store.repositories.forget_former_names(name, &actor).await?;
        if !former.is_empty() {
            said += &format!("{name} no longer counts as {}.\n", former.join(" or "));
        }
    }
    ensure!(
        !said.is_empty(),
        "no renamed repository matches {}; give its present name",
        pattern.as_str()
    );
    print(&said)
}
