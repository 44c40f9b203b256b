//! The App's own affairs: its installations, and the webhooks that it was sent.

use std::time::Duration;

use async_trait::async_trait;
use http::Method;
use http::header::LINK;
use jiff::Timestamp;
use reticent_domain::ids::Repo;
use reticent_forge::{Error, InstallationState, Installations, SentWebhook};
use serde::Deserialize;
use serde_json::Value;

use crate::client::{Caller, GitHub, read};
use crate::error::Result;
use crate::paging::PAGE;
use crate::quota::Quota;
use crate::shapes::Repository;
use crate::webhook;

const MAX_PAGES: usize = 500;
/// The share of the hourly quota, in percent, that is kept for posting what has been paid for.
const KEPT_FOR_POSTING: i64 = 10;

#[derive(Deserialize)]
struct Delivery {
    id: i64,
    guid: String,
    /// Ours, or 0 when we gave no answer.
    status_code: u16,
    event: String,
    action: Option<String>,
    delivered_at: String,
}

impl GitHub {
    /// How the App's latest webhook was answered.
    pub async fn last_delivery_status(&self) -> Result<Option<u16>> {
        let latest: Vec<Delivery> =
            self.get(Caller::App, "/app/hook/deliveries?per_page=1").await?;
        Ok(latest.first().map(|delivery| delivery.status_code))
    }
}

#[async_trait]
impl Installations for GitHub {
    async fn state_of(&self, installation: i64) -> Result<InstallationState> {
        #[derive(Deserialize)]
        struct Answer {
            suspended_at: Option<String>,
        }
        let path = format!("/app/installations/{installation}");
        Ok(match self.find(Caller::App, &path).await? {
            Some(Answer { suspended_at: None }) => InstallationState::Active,
            Some(_) => InstallationState::Suspended,
            None => InstallationState::Removed,
        })
    }

    async fn repositories(&self, installation: i64) -> Result<Vec<Repo>> {
        let (installation, path) = (Some(installation), "/installation/repositories?");
        let listed =
            self.all(Caller::Installation(installation), path, Some("repositories")).await?;
        let repo = |Repository { id, full_name }| Repo::on_github(id, full_name, installation);
        Ok(listed.into_iter().map(repo).collect())
    }

    async fn webhooks_since(&self, time: i64) -> Result<Vec<SentWebhook>> {
        let is_recent = |delivery: &Delivery| {
            delivery.delivered_at.parse().is_ok_and(|at: Timestamp| at.as_millisecond() >= time)
        };
        let first = format!("{}/app/hook/deliveries?per_page={PAGE}", self.host.rest_prefix);
        let (mut path, mut all) = (first.clone(), Vec::new());
        for _ in 0..MAX_PAGES {
            let (headers, json) = self.exchange(Caller::App, Method::GET, &path, None).await?;
            let page: Vec<Delivery> = read(json)?;
            let is_last = !page.iter().all(is_recent);
            all.extend(page.into_iter().filter(is_recent));
            let link = headers.get(LINK).and_then(|link| link.to_str().ok());
            match link.and_then(next_cursor).filter(|_| !is_last) {
                Some(cursor) => path = format!("{first}&cursor={cursor}"),
                None => break,
            }
        }
        all.retain(|sent| {
            webhook::can_matter(&sent.event, sent.action.as_deref().unwrap_or_default())
        });
        // An event that was answered with 202 can still have been lost, with the broker's disk.
        let sent = |Delivery { id, guid, status_code, .. }| SentWebhook {
            id,
            guid,
            was_turned_down: matches!(status_code, 200 | 400),
        };
        Ok(all.into_iter().map(sent).collect())
    }

    async fn redeliver(&self, delivery: i64) -> Result<()> {
        let path = format!("/app/hook/deliveries/{delivery}/attempts");
        self.rest::<Value>(Caller::App, Method::POST, &path, None).await.map(drop)
    }

    async fn includes(&self, repo: &Repo) -> Result<bool> {
        match self.git_token(repo).await {
            Err(Error::Invalid(_)) => Ok(false),
            token => token.map(|_| true),
        }
    }

    fn forget_credentials(&self, installation: Option<i64>) {
        self.minted.lock().retain(|(owner, _), _| Some(*owner) != installation);
    }

    fn check_spare_quota(&self, installation: i64) -> Result<()> {
        let is_low = |((owner, _), quota): &((i64, &str), Quota)| {
            *owner == installation && quota.remaining * 100 <= quota.limit * KEPT_FOR_POSTING
        };
        match self.quotas().into_iter().filter(is_low).map(|(_, quota)| quota.reset).max() {
            Some(reset) => {
                let seconds = (reset - Timestamp::now().as_second()).clamp(1, 3600);
                Err(Error::Throttled(Duration::from_secs(seconds as u64)))
            }
            None => Ok(()),
        }
    }

    fn quotas_left(&self) -> Vec<(i64, &'static str, i64)> {
        self.quotas()
            .into_iter()
            .map(|((installation, resource), quota)| (installation, resource, quota.remaining))
            .collect()
    }
}

/// Only the cursor is taken from the link, so that the App's token cannot be sent elsewhere.
fn next_cursor(link: &str) -> Option<&str> {
    let next = link.split(',').find(|link| link.contains("rel=\"next\""))?;
    next.split(['?', '&', '>']).find_map(|part| part.strip_prefix("cursor="))
}
