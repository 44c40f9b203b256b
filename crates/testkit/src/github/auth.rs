//! The App's key, its JSON Web Tokens, and installation tokens.

use std::sync::LazyLock;

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeyPair, KeySize};
use aws_lc_rs::signature::{KeyPair as _, RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::app::Installation;
use super::server::{Answer, refuse};
use super::state::{Repository, State};

pub const APP_ID: u64 = 4711;
pub const INSTALLATION_ID: i64 = 1;
pub const BOT_LOGIN: &str = "reticent[bot]";
/// The only person with write access.
pub const MAINTAINER: &str = "maintainer";
pub const PERSONAL_TOKEN: &str = "a-personal-access-token";
/// The `GITHUB_TOKEN` of a workflow that may write, and of one that a fork has started.
pub const WORKFLOW_TOKEN: &str = "a-token-of-a-workflow";
pub const READ_ONLY_WORKFLOW_TOKEN: &str = "a-read-only-token-of-a-workflow";
pub const WORKFLOW_LOGIN: &str = "github-actions[bot]";

static KEY: LazyLock<KeyPair> = LazyLock::new(|| KeyPair::generate(KeySize::Rsa2048).unwrap());

/// The App's private key, in PEM form.
pub fn private_key() -> String {
    let encoded = BASE64_STANDARD.encode(KEY.as_der().unwrap().as_ref());
    let lines: Vec<_> =
        encoded.as_bytes().chunks(64).map(|line| std::str::from_utf8(line).unwrap()).collect();
    format!("-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----\n", lines.join("\n"))
}

/// What an installation token may do. `None` is all that the installation may.
#[derive(Clone, Debug, PartialEq)]
pub struct Grant {
    pub repository_ids: Option<Vec<i64>>,
    pub permissions: Option<Value>,
}

#[derive(Clone, Debug)]
pub enum Caller {
    Anonymous,
    App,
    Installation(Grant),
    Person,
    Workflow {
        may_write: bool,
    },
    /// Someone who has signed in through the App.
    SignedIn(String),
}

impl Caller {
    /// `None` for credentials that GitHub answers with 401.
    pub fn from_token(state: &State, token: &str) -> Option<Self> {
        match token {
            "" => (!state.is_in_private_mode).then_some(Self::Anonymous),
            PERSONAL_TOKEN => Some(Self::Person),
            WORKFLOW_TOKEN | READ_ONLY_WORKFLOW_TOKEN => {
                Some(Self::Workflow { may_write: token == WORKFLOW_TOKEN })
            }
            _ if let Some(login) = state.people.tokens.get(token) => {
                Some(Self::SignedIn(login.clone()))
            }
            _ if is_valid_jwt(token).is_some() => Some(Self::App),
            _ if state.installation != Installation::Active => None,
            _ => state.tokens.get(token).cloned().map(Self::Installation),
        }
    }

    pub fn login(&self) -> &'static str {
        match self {
            Self::Person => "developer",
            Self::Workflow { .. } => WORKFLOW_LOGIN,
            _ => BOT_LOGIN,
        }
    }

    fn is_member_of(&self, repo: &Repository) -> bool {
        match self {
            Self::Person | Self::Workflow { .. } => true,
            Self::Installation(grant) => {
                repo.is_installed
                    && grant.repository_ids.as_ref().is_none_or(|ids| ids.contains(&repo.id))
            }
            Self::Anonymous | Self::App | Self::SignedIn(_) => false,
        }
    }

    pub fn sees(&self, repo: &Repository) -> bool {
        !repo.is_private || self.is_member_of(repo)
    }

    pub fn may_write(&self, repo: &Repository, permission: &str) -> bool {
        self.is_member_of(repo)
            && match self {
                Self::Installation(grant) => {
                    grant.permissions.as_ref().is_none_or(|granted| granted[permission] == "write")
                }
                Self::Workflow { may_write } => *may_write,
                _ => permission != "checks",
            }
    }
}

fn is_valid_jwt(token: &str) -> Option<()> {
    let (signed, signature) = token.rsplit_once('.')?;
    let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, KEY.public_key().as_ref());
    key.verify(signed.as_bytes(), &BASE64_URL_SAFE_NO_PAD.decode(signature).ok()?).ok()?;
    let claims: Value =
        serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(signed.split_once('.')?.1).ok()?)
            .ok()?;
    let now = Timestamp::now().as_second();
    let is_ours = claims["iss"].to_string().trim_matches('"').parse() == Ok(APP_ID);
    (is_ours
        && claims["iat"].as_i64()? <= now
        && (now..=now + 600).contains(&claims["exp"].as_i64()?))
    .then_some(())
}

pub fn mint(state: &mut State, body: &Value) -> Answer {
    match state.installation {
        Installation::Active => {}
        Installation::Suspended => return refuse(403, "This installation has been suspended"),
        Installation::Removed => return refuse(404, "Not Found"),
    }
    let repository_ids: Option<Vec<i64>> =
        serde_json::from_value(body["repository_ids"].clone()).unwrap();
    let is_installed =
        |id: &i64| state.repos.values().any(|repo| repo.id == *id && repo.is_installed);
    if !repository_ids.iter().flatten().all(is_installed) {
        return refuse(
            422,
            "There is at least one repository that is not accessible to the parent installation.",
        );
    }
    let token = format!("ghs_{APP_ID}_{:032x}", fastrand::u128(..));
    state.tokens.insert(
        token.clone(),
        Grant { repository_ids, permissions: body.get("permissions").cloned() },
    );
    let expires_at = (Timestamp::now() + SignedDuration::from_hours(1))
        .strftime("%Y-%m-%dT%H:%M:%SZ")
        .to_string();
    Ok((201, json!({"token": token, "expires_at": expires_at})))
}
