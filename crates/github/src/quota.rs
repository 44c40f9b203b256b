//! What is left of GitHub's limits.

use http::HeaderMap;
use jiff::Timestamp;
use reticent_domain::ids::Repo;

use crate::client::GitHub;
use crate::error::Result;

/// A primary limit, as GitHub's last answer showed it. It counts the requests of all processes.
#[derive(Clone, Copy)]
pub struct Quota {
    pub remaining: i64,
    pub limit: i64,
    /// In seconds since the epoch.
    pub reset: i64,
}

impl GitHub {
    pub(crate) fn note_quota(&self, installation: i64, headers: &HeaderMap) -> Option<()> {
        let header = |name: &str| headers.get(format!("x-ratelimit-{name}"))?.to_str().ok();
        let number = |name: &str| header(name)?.parse().ok();
        let resource =
            ["core", "graphql"].into_iter().find(|known| header("resource") == Some(known))?;
        let quota = Quota {
            remaining: number("remaining")?,
            limit: number("limit")?,
            reset: number("reset")?,
        };
        self.quotas.lock().insert((installation, resource), quota);
        Some(())
    }

    /// By installation and resource, those whose hour is not over.
    pub(crate) fn quotas(&self) -> Vec<((i64, &'static str), Quota)> {
        let mut quotas = self.quotas.lock();
        quotas.retain(|_, quota| quota.reset > Timestamp::now().as_second());
        quotas.iter().map(|(&key, &quota)| (key, quota)).collect()
    }

    pub(crate) async fn pace_write(&self, repo: &Repo) -> Result<()> {
        match self.pacer.as_ref().zip(repo.installation) {
            Some((pacer, installation)) => pacer.before_write(installation, repo).await,
            None => Ok(()),
        }
    }
}
