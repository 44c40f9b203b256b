//! Encrypted cookies, so that any replica can serve any request and no token is stored.

use axum::http::header::{COOKIE, SET_COOKIE};
use axum::http::{HeaderMap, HeaderName};
use cookie::{Cookie, CookieJar, Key, SameSite};
use jiff::Timestamp;
use reticent_domain::identity::digest;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha512};

pub trait Sealed: Serialize + DeserializeOwned {
    const NAME: &str;
    const SECONDS: i64;
}

#[derive(Serialize, Deserialize)]
pub struct Session {
    /// `None` for the operator.
    pub person: Option<Person>,
    /// Every form must repeat it, which a page on another site cannot.
    pub form_token: String,
}

#[derive(Serialize, Deserialize)]
pub struct Person {
    pub login: String,
    pub token: String,
}

impl Sealed for Session {
    const NAME: &str = "reticent_session";
    /// As long as GitHub's token lasts.
    const SECONDS: i64 = 8 * 3600;
}

/// A sign-in that has been sent to GitHub.
#[derive(Serialize, Deserialize)]
pub struct PendingSignIn {
    pub state: String,
    pub verifier: String,
    pub next: String,
}

impl Sealed for PendingSignIn {
    const NAME: &str = "reticent_sign_in";
    const SECONDS: i64 = 600;
}

pub fn unguessable() -> anyhow::Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(anyhow::Error::msg)?;
    Ok(hex::encode(bytes))
}

pub struct Cookies {
    key: Key,
    is_https: bool,
}

impl Cookies {
    /// Changing either secret signs everyone out.
    pub fn new(secrets: [&str; 2], is_https: bool) -> Self {
        Self {
            key: Key::from(&Sha512::digest(digest(["cookies", secrets[0], secrets[1]]))),
            is_https,
        }
    }

    /// The prefix keeps a sibling host from planting one.
    fn name<T: Sealed>(&self) -> String {
        format!("{}{}", if self.is_https { "__Host-" } else { "" }, T::NAME)
    }

    pub fn read<T: Sealed>(&self, headers: &HeaderMap) -> Option<T> {
        let lines = headers
            .get_all(COOKIE)
            .into_iter()
            .filter_map(|line| str::from_utf8(line.as_bytes()).ok());
        let cookie = lines
            .flat_map(Cookie::split_parse)
            .flatten()
            .find(|cookie| cookie.name() == self.name::<T>())?;
        let opened = CookieJar::new().private(&self.key).decrypt(cookie.into_owned())?;
        let (expires_at, value): (i64, T) = serde_json::from_str(opened.value()).ok()?;
        (Timestamp::now().as_second() < expires_at).then_some(value)
    }

    pub fn write<T: Sealed>(&self, value: &T) -> (HeaderName, String) {
        let content = serde_json::json!([Timestamp::now().as_second() + T::SECONDS, value]);
        let mut jar = CookieJar::new();
        jar.private_mut(&self.key).add((self.name::<T>(), content.to_string()));
        self.header::<T>(jar.delta().map(Cookie::value).collect(), T::SECONDS)
    }

    pub fn remove<T: Sealed>(&self) -> (HeaderName, String) {
        self.header::<T>(String::new(), 0)
    }

    fn header<T: Sealed>(&self, value: String, seconds: i64) -> (HeaderName, String) {
        let cookie = Cookie::build((self.name::<T>(), value))
            .path("/")
            .http_only(true)
            .secure(self.is_https)
            .same_site(SameSite::Lax)
            .max_age(cookie::time::Duration::seconds(seconds));
        (SET_COOKIE, cookie.to_string())
    }
}
