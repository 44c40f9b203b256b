//! Tokens: a plain one, or an App's, minted for each installation and kept until near their end.

use http::Method;
use jiff::{SignedDuration, Timestamp};
use reticent_domain::ids::{Repo, RepoName};
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::json;

use crate::client::{Caller, GitHub, path_of};
use crate::error::{Result, unanswered};
use crate::shapes::Installation;

/// A token that is handed out must outlast a slow fetch.
const MARGIN: SignedDuration = SignedDuration::from_mins(10);

pub enum Credentials {
    App {
        id: u64,
        private_key: SecretString,
    },
    Token(SecretString),
    /// Enough to read a public repository.
    Anonymous,
}

/// An installation, and the one repository to which a git token is narrowed.
pub(crate) type Scope = (i64, Option<i64>);

#[derive(Clone)]
pub(crate) struct Minted {
    token: SecretString,
    expires_at: Timestamp,
}

impl GitHub {
    /// The App's installation on a repository. `None` when we are not an App.
    pub async fn installation(&self, repo: &RepoName) -> Result<Option<i64>> {
        if self.app.is_none() {
            return Ok(None);
        }
        let found: Installation =
            self.get(Caller::App, &format!("{}/installation", path_of(repo)?)).await?;
        Ok(Some(found.id))
    }

    /// For an App, a token that can read this one repository and nothing else.
    pub(crate) async fn git_token(&self, repo: &Repo) -> Result<Option<SecretString>> {
        self.token(repo.installation, Some(repo.id)).await
    }

    pub(crate) async fn token(
        &self,
        installation: Option<i64>,
        repo_id: Option<i64>,
    ) -> Result<Option<SecretString>> {
        #[derive(Deserialize)]
        struct Answer {
            token: String,
            expires_at: String,
        }
        let Some(installation) = installation.filter(|_| self.app.is_some()) else {
            return Ok(self.plain_token.clone());
        };
        let is_fresh =
            |minted: &Minted| minted.expires_at.duration_since(Timestamp::now()) > MARGIN;
        if let Some(minted) =
            self.minted.lock().get(&(installation, repo_id)).filter(|minted| is_fresh(minted))
        {
            return Ok(Some(minted.token.clone()));
        }
        let narrowing = match repo_id {
            Some(id) => json!({"repository_ids": [id], "permissions": {"contents": "read"}}),
            None => json!({}),
        };
        let path = format!("/app/installations/{installation}/access_tokens");
        let answer: Answer =
            Box::pin(self.rest(Caller::App, Method::POST, &path, Some(narrowing))).await?;
        let expires_at =
            answer.expires_at.parse().map_err(|_| unanswered("a token has no expiry time"))?;
        let token = SecretString::from(answer.token);
        let mut minted = self.minted.lock();
        minted.retain(|_, minted| is_fresh(minted));
        minted.insert((installation, repo_id), Minted { token: token.clone(), expires_at });
        Ok(Some(token))
    }
}
