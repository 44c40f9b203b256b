//! Reads tickets from Jira and Linear.

use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use reqwest::header::AUTHORIZATION;
use reqwest::{Client, RequestBuilder};
use reticent_domain::settings::TicketSettings;
use reticent_domain::text::root_cause;
use reticent_domain::ticket::{Ticket, TicketKey};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

pub const JIRA_TOKEN: &str = "RETICENT_JIRA_TOKEN";
pub const LINEAR_KEY: &str = "RETICENT_LINEAR_API_KEY";

const LINEAR_URL: &str = "https://api.linear.app/graphql";
const LINEAR_QUERY: &str = "query Ticket($id: String!) {
    issue(id: $id) { identifier title description parent { identifier } project { name description } }
}";
/// A review waits for its ticket, and can do without.
const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_ANSWER_BYTES: usize = 2 << 20;

#[derive(Clone, Default)]
pub struct TrackerKeys {
    pub jira: Option<SecretString>,
    pub linear: Option<SecretString>,
}

/// Its errors are shown on the pull request, so they hold nothing that a tracker has said.
pub struct Trackers<'a> {
    pub settings: &'a TicketSettings,
    pub keys: &'a TrackerKeys,
}

impl Trackers<'_> {
    /// Version 2 of the API gives a description as text, on Cloud and on Data Center.
    pub async fn jira(&self, key: &TicketKey) -> Result<Ticket> {
        let base = self.settings.jira_url.as_ref().context("`tickets.jira_url` is not set")?;
        let token = self
            .keys
            .jira
            .as_ref()
            .with_context(|| format!("{JIRA_TOKEN} is not set"))?
            .expose_secret();
        let request = client()?.get(format!(
            "{}/rest/api/2/issue/{key}?fields=summary,description,parent",
            base.as_str()
        ));
        let request = match &self.settings.jira_user {
            Some(user) => request.basic_auth(user, Some(token)),
            None => request.bearer_auth(token),
        };
        let issue = send("Jira", request).await?;
        // Jira answers for a ticket that has moved, perhaps into a project that is closed to us.
        ensure!(issue["key"] == key.to_string(), "it has moved");
        let fields = &issue["fields"];
        Ok(Ticket {
            title: text(&fields["summary"]),
            text: text(&fields["description"]),
            parent: key_in(&fields["parent"]["key"]),
        })
    }

    /// Linear has no epics, so a ticket's project stands in for one.
    pub async fn linear(&self, key: &TicketKey) -> Result<Ticket> {
        let url = self.settings.linear_url.as_ref().map_or(LINEAR_URL, |url| url.as_str());
        let secret =
            self.keys.linear.as_ref().with_context(|| format!("{LINEAR_KEY} is not set"))?;
        let query = json!({"query": LINEAR_QUERY, "variables": {"id": key.to_string()}});
        let answer = send(
            "Linear",
            client()?.post(url).header(AUTHORIZATION, secret.expose_secret()).json(&query),
        )
        .await?;
        let issue = &answer["data"]["issue"];
        ensure!(issue.is_object(), "Linear did not find it");
        ensure!(issue["identifier"] == key.to_string(), "it has moved");
        let mut description = text(&issue["description"]);
        if let Some(name) = issue["project"]["name"].as_str() {
            description = format!(
                "Part of the project {name}: {}\n\n{description}",
                text(&issue["project"]["description"])
            );
        }
        Ok(Ticket {
            title: text(&issue["title"]),
            text: description,
            parent: key_in(&issue["parent"]["identifier"]),
        })
    }
}

fn client() -> Result<&'static Client> {
    // A redirect would carry the key to a host that nobody configured.
    static CLIENT: LazyLock<reqwest::Result<Client>> = LazyLock::new(|| {
        Client::builder().redirect(reqwest::redirect::Policy::none()).timeout(TIMEOUT).build()
    });
    CLIENT.as_ref().map_err(|error| anyhow!(root_cause(error)))
}

async fn send(tracker: &str, request: RequestBuilder) -> Result<Value> {
    let unreachable = |error: reqwest::Error| {
        anyhow!("{tracker} cannot be reached: {}", root_cause(&error.without_url()))
    };
    let mut response = request.send().await.map_err(unreachable)?;
    if !response.status().is_success() {
        bail!("{tracker} answered {}", response.status().as_u16());
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
        body.extend(chunk);
        ensure!(body.len() <= MAX_ANSWER_BYTES, "it is too large");
    }
    serde_json::from_slice(&body).map_err(|_| anyhow!("{tracker} did not answer in JSON"))
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn key_in(value: &Value) -> Option<TicketKey> {
    let (project, number) = value.as_str()?.rsplit_once('-')?;
    Some(TicketKey::Tracked { project: project.to_owned(), number: number.parse().ok()? })
}
