//! Reads an issue as a ticket.

use reticent_domain::ids::RepoName;
use reticent_domain::ticket::{Ticket, TicketKey};
use serde::Deserialize;
use serde::de::IgnoredAny;

#[derive(Deserialize)]
pub(crate) struct Issue {
    title: String,
    body: Option<String>,
    url: String,
    parent_issue_url: Option<String>,
    pull_request: Option<IgnoredAny>,
}

fn key_in(api_url: &str) -> Option<TicketKey> {
    let (repo, number) = api_url.split_once("/repos/")?.1.split_once("/issues/")?;
    Some(TicketKey::GitHub { repo: repo.parse().ok()?, number: number.parse().ok()? })
}

impl Issue {
    pub fn into_ticket(self, repo: &RepoName, number: u64) -> Option<Ticket> {
        let is_here = key_in(&self.url)
            .is_some_and(|key| key.to_string().eq_ignore_ascii_case(&format!("{repo}#{number}")));
        (is_here && self.pull_request.is_none()).then(|| Ticket {
            title: self.title,
            text: self.body.unwrap_or_default(),
            parent: self.parent_issue_url.as_deref().and_then(key_in),
        })
    }
}
