//! The two ways in: a GitHub account, and the operator's token.

use std::collections::{HashMap, HashSet};
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use lru::LruCache;
use reticent_domain::app::CALLBACK_PATH;
use reticent_domain::identity::digest;
use reticent_domain::settings::{GitHubSettings, Settings};
use reticent_github::{Credentials, GitHub, Host, Readable, SignIn};

use crate::session::Cookies;

const MIN_TOKEN_CHARS: usize = 32;
/// Access that is withdrawn on GitHub ends here within this time.
const ACCESS_LIFE: Duration = Duration::from_secs(300);
const PEOPLE_REMEMBERED: NonZeroUsize = NonZeroUsize::new(256).unwrap();

pub struct Entrance {
    pub(crate) sign_in: Option<SignIn>,
    pub(crate) cookies: Cookies,
    operator_digest: Option<String>,
    github: GitHubSettings,
    /// By the digest of each person's token.
    access: Mutex<LruCache<String, (Instant, Arc<Visibility>)>>,
}

/// The repositories that one person can read.
#[derive(Default)]
pub struct Visibility {
    /// By name in lower case.
    pub ids: HashMap<String, i64>,
    pub readable: HashSet<i64>,
    pub writable: HashSet<i64>,
}

impl Entrance {
    pub fn new(
        settings: &Settings,
        client_secret: Option<&str>,
        operator_token: Option<&str>,
    ) -> Result<Self> {
        ensure!(
            client_secret.or(operator_token).is_some(),
            "the dashboard needs RETICENT_GITHUB_CLIENT_SECRET, RETICENT_OPERATOR_TOKEN or both"
        );
        ensure!(
            operator_token.is_none_or(|token| token.chars().count() >= MIN_TOKEN_CHARS),
            "RETICENT_OPERATOR_TOKEN must have at least {MIN_TOKEN_CHARS} characters; `openssl rand -hex 32` makes one"
        );
        let url = settings.dashboard.url.as_ref();
        ensure!(
            url.is_none_or(|url| url.to_url().path() == "/"),
            "dashboard.url cannot have a path; give the dashboard a host of its own"
        );
        let sign_in = |client_secret: &str| {
            let (url, client_id) = url.zip(settings.dashboard.client_id.clone())?;
            let (host, callback_url) =
                (Host::new(&settings.github.api_url), format!("{}{CALLBACK_PATH}", url.as_str()));
            Some(SignIn { host, client_id, client_secret: client_secret.into(), callback_url })
        };
        let lacking =
            "signing in with GitHub also needs the settings dashboard.url and dashboard.client_id";
        Ok(Self {
            sign_in: client_secret.map(|secret| sign_in(secret).context(lacking)).transpose()?,
            cookies: Cookies::new(
                [client_secret, operator_token].map(Option::unwrap_or_default),
                url.is_some_and(|url| url.as_str().starts_with("https:")),
            ),
            operator_digest: operator_token.map(|token| digest([token])),
            github: settings.github.clone(),
            access: Mutex::new(LruCache::new(PEOPLE_REMEMBERED)),
        })
    }

    pub(crate) fn has_operator(&self) -> bool {
        self.operator_digest.is_some()
    }

    /// The time that it takes to compare digests says nothing of the token.
    pub(crate) fn is_operator_token(&self, token: &str) -> bool {
        self.operator_digest.as_deref() == Some(&digest([token.trim()]))
    }

    pub(crate) fn as_person(&self, token: &str) -> Result<GitHub> {
        GitHub::new(&self.github, Credentials::Token(token.into()))
    }

    pub(crate) async fn access(&self, token: &str) -> Result<Arc<Visibility>> {
        let (key, remembered) =
            (digest([token]), || self.access.lock().expect("no panic while locked"));
        if let Some((_, access)) =
            remembered().get(&key).filter(|(read_at, _)| read_at.elapsed() < ACCESS_LIFE)
        {
            return Ok(access.clone());
        }
        let (read_at, mut access) = (Instant::now(), Visibility::default());
        for repo @ Readable { id, full_name, .. } in
            &self.as_person(token)?.readable_repositories().await?
        {
            access.ids.insert(full_name.as_str().to_lowercase(), *id);
            access.readable.insert(*id);
            access.writable.extend(repo.is_writable().then_some(id));
        }
        let access = Arc::new(access);
        remembered().put(key, (read_at, access.clone()));
        Ok(access)
    }
}
