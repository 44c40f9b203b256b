//! Signs a person in through the App, and asks what they may see.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use futures::{StreamExt, TryStreamExt, stream};
use reticent_domain::ids::RepoName;
use reticent_domain::text::root_cause;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use sha2::{Digest, Sha256};
use url::form_urlencoded::Serializer;

use crate::client::{Caller, GitHub, TIMEOUT};
use crate::error::{Error, Result, unanswered};
use crate::host::Host;
use crate::paging::PAGE;
use crate::shapes::Installation;

const PAGES_AT_ONCE: usize = 6;

/// The App, as a client of GitHub's web flow.
pub struct SignIn {
    pub host: Host,
    pub client_id: String,
    pub client_secret: SecretString,
    /// One of the App's callback URLs.
    pub callback_url: String,
}

impl SignIn {
    /// `verifier` is a secret of this one attempt, without which its code is useless.
    pub fn url(&self, state: &str, verifier: &str) -> String {
        let challenge = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(verifier));
        let query = self.form(&[
            ("state", state),
            ("code_challenge", &challenge),
            ("code_challenge_method", "S256"),
        ]);
        format!("{}/login/oauth/authorize?{query}", self.host.web_origin)
    }

    /// Gives the person's token.
    pub async fn redeem(&self, code: &str, verifier: &str) -> Result<String> {
        #[derive(Deserialize)]
        struct Answer {
            access_token: Option<String>,
            #[serde(default)]
            error: String,
        }
        let form = self.form(&[
            ("client_secret", self.client_secret.expose_secret()),
            ("code", code),
            ("code_verifier", verifier),
        ]);
        let exchange = async {
            let client = reqwest::Client::builder()
                .redirect(reqwest::redirect::Policy::none())
                .timeout(TIMEOUT)
                .build()?;
            let request = client
                .post(format!("{}/login/oauth/access_token", self.host.web_origin))
                .header("accept", "application/json")
                .header("content-type", "application/x-www-form-urlencoded");
            request.body(form).send().await?.error_for_status()?.json::<Answer>().await
        };
        // GitHub refuses a code with status 200.
        let Answer { access_token, error } =
            exchange.await.map_err(|error| unanswered(root_cause(&error)))?;
        access_token.ok_or(crate::error::refused(401, &error))
    }

    fn form(&self, fields: &[(&str, &str)]) -> String {
        let own = [("client_id", &self.client_id), ("redirect_uri", &self.callback_url)];
        Serializer::new(String::new()).extend_pairs(own).extend_pairs(fields).finish()
    }
}

/// A repository that both the person and the App can reach.
#[derive(Deserialize)]
pub struct Readable {
    pub id: i64,
    pub full_name: RepoName,
    #[serde(default)]
    permissions: Permissions,
}

#[derive(Default, Deserialize)]
struct Permissions {
    push: bool,
}

impl Readable {
    pub fn is_writable(&self) -> bool {
        self.permissions.push
    }
}

/// For a client that has a person's token.
impl GitHub {
    pub async fn own_login(&self) -> Result<String> {
        #[derive(Deserialize)]
        struct User {
            login: String,
        }
        Ok(self.get::<User>(Caller::Installation(None), "/user").await?.login)
    }

    pub async fn readable_repositories(&self) -> Result<Vec<Readable>> {
        let mut all = Vec::new();
        for Installation { id } in self.all_pages("/user/installations").await? {
            match self.all_pages(&format!("/user/installations/{id}/repositories")).await {
                // One organisation that is suspended, or wants its own sign-on, must not hide the others.
                Err(Error::Forbidden(_) | Error::NotFound(_)) => {}
                repositories => all.extend(repositories?),
            }
        }
        Ok(all)
    }

    async fn all_pages<T: serde::de::DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        #[derive(Deserialize)]
        struct Page<T> {
            total_count: usize,
            #[serde(alias = "installations")]
            repositories: Vec<T>,
        }
        let page = |number: usize| async move {
            self.get::<Page<T>>(
                Caller::Installation(None),
                &format!("{path}?per_page={PAGE}&page={number}"),
            )
            .await
        };
        let first = page(1).await?;
        let rest =
            stream::iter(2..=first.total_count.div_ceil(PAGE)).map(page).buffered(PAGES_AT_ONCE);
        let rest: Vec<_> = rest.try_collect().await?;
        Ok([first].into_iter().chain(rest).flat_map(|page| page.repositories).collect())
    }
}
