//! `reticent setup`: has GitHub create the App from a manifest, and keeps what it gives back.

mod files;

use std::sync::Arc;

use anyhow::{Context, Result};
use axum::Router;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::{Html, Redirect};
use axum::routing::get;
use maud::{DOCTYPE, html};
use reticent_domain::app::Manifest;
use reticent_domain::settings::Settings;
use reticent_github::{Credentials, GitHub, NewApp};
use serde::Deserialize;
use tokio::net::TcpListener;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use crate::args::SetupArgs;
use crate::output::print;

struct Setup {
    args: SetupArgs,
    settings: Settings,
    github: GitHub,
    origin: String,
    /// Unguessable, and part of both addresses, so that no other page can finish the setup.
    state: String,
    outcome: Mutex<Option<Result<String>>>,
    done: CancellationToken,
}

pub async fn run(args: SetupArgs, settings: &Settings) -> Result<()> {
    // Before the App exists, since GitHub shows its key only once.
    files::prepare(&args.dir)?;
    let listener = TcpListener::bind(("127.0.0.1", args.port))
        .await
        .with_context(|| format!("cannot listen on port {}", args.port))?;
    let mut state = [0; 16];
    getrandom::fill(&mut state).map_err(anyhow::Error::msg)?;
    let setup = Arc::new(Setup {
        github: GitHub::new(&settings.github, Credentials::Anonymous)?,
        origin: format!("http://{}", listener.local_addr()?),
        state: format!("{:032x}", u128::from_le_bytes(state)),
        settings: settings.clone(),
        outcome: Mutex::default(),
        done: CancellationToken::new(),
        args,
    });
    print(&format!(
        "Open this in a browser in which you are signed in to GitHub:\n\n  {}/?state={}\n\n",
        setup.origin, setup.state
    ))?;
    let router = Router::new()
        .route("/", get(start))
        .route("/created", get(finish))
        .with_state(setup.clone());
    axum::serve(listener, router)
        .with_graceful_shutdown(setup.done.clone().cancelled_owned())
        .await?;
    let outcome = setup.outcome.lock().await.take();
    print(&outcome.context("the setup did not finish")??)
}

#[derive(Deserialize)]
struct Visit {
    state: String,
    code: Option<String>,
}

type Refusal = (StatusCode, String);

impl Setup {
    fn check(&self, visit: &Visit) -> Result<(), Refusal> {
        let refusal =
            (StatusCode::FORBIDDEN, "Use the address that `reticent setup` printed.".into());
        if visit.state == self.state { Ok(()) } else { Err(refusal) }
    }
}

fn install_url(new: &NewApp) -> String {
    format!("{}/installations/new", new.app.html_url)
}

async fn start(
    State(setup): State<Arc<Setup>>,
    Query(visit): Query<Visit>,
) -> Result<Html<String>, Refusal> {
    setup.check(&visit)?;
    let SetupArgs { url, dashboard_url, org, name, resolve_threads, .. } = &setup.args;
    // An App's name is unique on its GitHub.
    let name = name
        .clone()
        .unwrap_or(org.as_ref().map_or("Reticent".into(), |org| format!("Reticent for {org}")));
    let redirect_url = &format!("{}/created", setup.origin);
    let manifest = Manifest {
        name: &name,
        url: url.as_str(),
        redirect_url,
        resolves_threads: *resolve_threads,
    };
    let manifest = dashboard_url
        .as_ref()
        .map_or(manifest.to_json(), |url| manifest.with_dashboard(url.as_str()));
    let page = html! {
        (DOCTYPE)
        meta charset="utf-8";
        title { "Set up Reticent" }
        body style="font: 16px/1.5 system-ui; max-width: 40em; margin: 3em auto" {
            h1 { "Create the GitHub App" }
            p { "GitHub will send its events to " code { (manifest["hook_attributes"]["url"].as_str().unwrap_or_default()) } ". The App asks for:" }
            ul {
                @for (permission, _, purpose) in reticent_domain::app::PERMISSIONS {
                    li { code { (permission) ": " (manifest["default_permissions"][permission].as_str().unwrap_or_default()) } ", " (purpose) }
                }
            }
            form method="post" action=(setup.github.host.new_app_url(org.as_deref(), &setup.state)) {
                input type="hidden" name="manifest" value=(manifest);
                button autofocus { "Continue on GitHub" }
            }
        }
    };
    Ok(Html(page.into_string()))
}

async fn finish(
    State(setup): State<Arc<Setup>>,
    Query(visit): Query<Visit>,
) -> Result<Redirect, Refusal> {
    setup.check(&visit)?;
    let code = visit.code.ok_or((StatusCode::BAD_REQUEST, "GitHub sent no code.".to_owned()))?;
    // In a task of its own, so that a browser that gives up cannot lose the key.
    let convert = async move {
        let mut outcome = setup.outcome.lock().await;
        let new = setup
            .github
            .create_app(&code)
            .await
            .map_err(|error| format!("{error}. Reload this page to try again."))?;
        let saved = outcome.insert(files::save(&setup.args, &setup.settings, &new)).as_ref();
        setup.done.cancel();
        saved.map(|_| Redirect::to(&install_url(&new))).map_err(|error| format!("{error:#}"))
    };
    let converted = tokio::spawn(convert).await.unwrap_or_else(|error| Err(error.to_string()));
    converted.map_err(|problem| (StatusCode::BAD_GATEWAY, problem))
}
