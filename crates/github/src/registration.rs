//! How the App is registered and installed, and how a new one is made.

use std::collections::BTreeMap;

use http::Method;
use serde::Deserialize;

use crate::client::{Caller, GitHub};
use crate::error::Result;

#[derive(Deserialize)]
pub struct App {
    pub id: u64,
    pub name: String,
    /// Its public page.
    pub html_url: String,
    pub permissions: BTreeMap<String, String>,
    pub events: Vec<String>,
}

/// GitHub shows these secrets this once.
#[derive(Deserialize)]
pub struct NewApp {
    #[serde(flatten)]
    pub app: App,
    pub pem: String,
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    pub webhook_secret: Option<String>,
}

#[derive(Deserialize)]
pub struct Installation {
    pub id: i64,
    /// Its settings page.
    pub html_url: String,
    /// What its owner has approved, which can be less than the App asks for.
    pub permissions: BTreeMap<String, String>,
    pub suspended_at: Option<String>,
}

impl GitHub {
    /// `code` is what GitHub gave the browser after it took the manifest.
    pub async fn create_app(&self, code: &str) -> Result<NewApp> {
        let code: String = url::form_urlencoded::byte_serialize(code.as_bytes()).collect();
        self.rest(
            Caller::Installation(None),
            Method::POST,
            &format!("/app-manifests/{code}/conversions"),
            None,
        )
        .await
    }

    pub async fn app(&self) -> Result<App> {
        self.get(Caller::App, "/app").await
    }

    pub async fn webhook_url(&self) -> Result<Option<String>> {
        #[derive(Deserialize)]
        struct Config {
            url: Option<String>,
        }
        let config: Option<Config> = self.find(Caller::App, "/app/hook/config").await?;
        Ok(config.and_then(|config| config.url).filter(|url| !url.is_empty()))
    }

    pub async fn installations(&self) -> Result<Vec<Installation>> {
        self.all(Caller::App, "/app/installations?", None).await
    }
}
