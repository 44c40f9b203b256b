//! Shares GitHub's limits between processes, through the log.

use std::time::Duration;

use async_trait::async_trait;
use reticent_domain::ids::Repo;
use reticent_domain::settings::GitHubSettings;
use reticent_forge::{Error, Forge, Pacer};
use reticent_store::WriteLog;

/// A longer wait puts the job back. What it has written by then is read back, not repeated.
const MAX_WAIT_IN_PLACE: Duration = Duration::from_secs(2);

pub struct StorePacer {
    pub log: WriteLog,
    pub limits: GitHubSettings,
}

#[async_trait]
impl Pacer for StorePacer {
    async fn before_write(&self, installation: i64, repo: &Repo) -> Result<(), Error> {
        loop {
            match self.log.take_write(installation, repo.key(), &self.limits).await {
                Ok(None) => return Ok(()),
                Ok(Some(wait)) if wait <= MAX_WAIT_IN_PLACE => tokio::time::sleep(wait).await,
                Ok(Some(wait)) => return Err(Error::Throttled(wait)),
                Err(error) => {
                    return Err(Error::Unknown(format!("the write cannot be counted: {error:#}")));
                }
            }
        }
    }

    async fn block(&self, installation: i64, wait: Duration) {
        if let Err(error) = self.log.block_installation(installation, wait).await {
            tracing::warn!(error = format!("{error:#}"), "cannot share GitHub's wait");
        }
    }
}

/// Fails with the wait, if GitHub has asked any process for one. Work that `can_wait` also leaves
/// the end of the quota to posting.
pub async fn check_limits(
    log: &WriteLog,
    forge: &dyn Forge,
    repo: &Repo,
    can_wait: bool,
) -> anyhow::Result<()> {
    let Some(installation) = repo.installation else { return Ok(()) };
    if let Some(wait) = log.blocked_for(installation).await? {
        return Err(Error::Throttled(wait).into());
    }
    Ok(if can_wait { forge.check_spare_quota(installation) } else { Ok(()) }?)
}
