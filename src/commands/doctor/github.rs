//! The App: its key, permissions, events, installations and webhook.

use anyhow::{Context, Result};
use reticent_domain::app::{missing_events, missing_permissions};
use reticent_domain::text::count;
use reticent_forge::{Changes, Error, Installations};
use reticent_github::{App, GitHub, Installation};
use reticent_repo::Mirrors;

use super::{Chart, Verdict, bad};
use crate::process::Process;

const NETWORK: &str = "Check RETICENT_GITHUB_API_URL and HTTPS_PROXY. For a private certificate authority, set SSL_CERT_DIR.";

pub async fn examine(process: &Process, fetches: bool, chart: &mut Chart) -> Result<()> {
    let settings = process.settings();
    let github = match process
        .secrets
        .github_app(settings)
        .and_then(|app| GitHub::new(&settings.github, app))
    {
        Ok(github) => github,
        Err(error) => {
            return chart.note(
                "GitHub App",
                bad(error, "`reticent setup` creates an App, and saves its id and key."),
            );
        }
    };
    let app = match github.app().await {
        Ok(app) => app,
        Err(error @ (Error::Unauthenticated(_) | Error::NotFound(_))) => {
            let remedy = "Check that the id and the key are of the same App on this GitHub, and that this machine's clock is right.";
            return chart.note("GitHub App", bad(error, remedy));
        }
        Err(error) => return chart.note("GitHub App", bad(error, NETWORK)),
    };
    chart.note("GitHub App", Verdict::Good(app.name.clone()))?;
    chart.note("Permissions", complete(missing_permissions(&app.permissions), "Grant"))?;
    chart.note("Events", complete(missing_events(&app.events), "Subscribe to"))?;
    chart.note("Webhook", webhook(&github).await.unwrap_or_else(|error| bad(error, NETWORK)))?;

    let installations = match github.installations().await {
        Ok(installations) => installations,
        Err(error) => return chart.note("Installations", bad(error, NETWORK)),
    };
    let faults: Vec<_> =
        installations.iter().filter_map(|installation| fault(installation, &app)).collect();
    if installations.is_empty() {
        let remedy = format!("Install the App: {}/installations/new", app.html_url);
        chart.note("Installations", Verdict::Bad("there are none".into(), remedy))?;
    } else if faults.is_empty() {
        chart.note("Installations", Verdict::Good(count(installations.len(), "installation")))?;
    }
    for fault in faults {
        chart.note("Installations", fault)?;
    }
    if fetches
        && let Some(installation) =
            installations.iter().find(|installation| installation.suspended_at.is_none())
    {
        let remedy = "git has its own settings: https_proxy, and GIT_SSL_CAINFO or GIT_SSL_CAPATH.";
        chart.note(
            "Fetching",
            fetch(&github, installation).await.unwrap_or_else(|error| bad(error, remedy)),
        )?;
    }
    Ok(())
}

fn complete(missing: Vec<String>, verb: &str) -> Verdict {
    if missing.is_empty() {
        return Verdict::Good("all that are needed".into());
    }
    Verdict::Bad(
        format!("missing {}", missing.join(", ")),
        format!("{verb} them in the App's settings, under \"Permissions & events\"."),
    )
}

fn fault(installation: &Installation, app: &App) -> Option<Verdict> {
    let Installation { id, html_url, permissions, suspended_at } = installation;
    let mut unapproved = missing_permissions(permissions);
    unapproved.retain(|permission| !missing_permissions(&app.permissions).contains(permission));
    if suspended_at.is_some() {
        return Some(Verdict::Doubtful(
            format!("{id} is suspended"),
            format!("Its owner can lift that at {html_url}"),
        ));
    }
    let problem = format!("{id} has not approved {}", unapproved.join(", "));
    (!unapproved.is_empty())
        .then(|| Verdict::Bad(problem, format!("Its owner must accept the request at {html_url}")))
}

/// GitHub never shows the secret, so only its last delivery can tell whether ours is the same.
async fn webhook(github: &GitHub) -> Result<Verdict> {
    let Some(url) = github.webhook_url().await? else {
        return Ok(Verdict::Bad(
            "the App has none".into(),
            "Make it active in the App's settings, at https://YOUR-HOST/webhook.".into(),
        ));
    };
    let answered = |status: u16| format!("the last delivery to {url} was answered with {status}");
    Ok(match github.last_delivery_status().await? {
        Some(status @ 200..=204) => Verdict::Good(answered(status)),
        Some(401) => Verdict::Bad(answered(401), "The service and the App have different webhook secrets.".into()),
        Some(status @ (301 | 302 | 307 | 308 | 404 | 405)) => Verdict::Bad(answered(status), "The address must lead straight to the service's /webhook.".into()),
        None => Verdict::Doubtful(format!("nothing has been sent to {url} lately"), "Open a pull request, and check again.".into()),
        Some(_) => Verdict::Doubtful(
            format!("the last delivery to {url} did not get through"),
            "That is as expected before the service has run. Otherwise, check that GitHub can reach it.".into(),
        ),
    })
}

async fn fetch(github: &GitHub, installation: &Installation) -> Result<Verdict> {
    let Some(repo) = github.repositories(installation.id).await?.into_iter().next() else {
        return Ok(Verdict::Doubtful(
            "the installation has no repository".into(),
            format!("Add some at {}", installation.html_url),
        ));
    };
    let remote = github.remote(&repo).await?;
    let folder = tempfile::tempdir().context("cannot create a temporary folder")?;
    Mirrors::new(folder.path(), 0)?.default_branch(&remote).await?;
    Ok(Verdict::Good(format!("git can read {}", repo.name)))
}
