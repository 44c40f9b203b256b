//! Keeps a new App's settings and secrets in a folder.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use reticent_domain::settings::Settings;
use reticent_github::NewApp;

use super::install_url;
use crate::args::SetupArgs;
use crate::environment;
use crate::operator::create_folder;

const SETTINGS: &str = "reticent.toml";
const KEY: &str = "app.pem";
const SECRET: &str = "webhook-secret";
const CLIENT_SECRET: &str = "client-secret";

pub fn prepare(folder: &Path) -> Result<()> {
    create_folder(folder)?;
    tempfile::tempfile_in(folder)
        .with_context(|| format!("cannot write in {}", folder.display()))?;
    for path in [SETTINGS, KEY, SECRET, CLIENT_SECRET].map(|name| folder.join(name)) {
        ensure!(
            !path.exists(),
            "{} exists already; choose another folder with --dir",
            path.display()
        );
    }
    Ok(())
}

/// Gives what to do next.
pub fn save(args: &SetupArgs, operator: &Settings, new: &NewApp) -> Result<String> {
    let path = |name: &str| args.dir.join(name);
    write_private(&path(KEY), &new.pem)?;
    let mut settings = toml::Table::new();
    settings.extend(
        operator.review.model.as_ref().map(|model| ("model".into(), model.to_string().into())),
    );
    settings
        .extend(operator.model_url.as_ref().map(|url| ("model_url".into(), url.as_str().into())));
    let (api_url, app_id) = (operator.github.api_url.as_str(), new.app.id as i64);
    settings.insert("github".into(), toml::toml! { api_url = api_url app_id = app_id }.into());
    let sign_in =
        args.dashboard_url.as_ref().zip(new.client_id.as_deref().zip(new.client_secret.as_deref()));
    if let Some((url, (client_id, client_secret))) = sign_in {
        let url = url.as_str();
        settings.insert("dashboard".into(), toml::toml! { url = url client_id = client_id }.into());
        write_private(&path(CLIENT_SECRET), client_secret)?;
    }
    fs::write(path(SETTINGS), settings.to_string())?;
    let secret = new.webhook_secret.as_deref().with_context(|| {
            format!("the App exists, but has no webhook secret; give it one on GitHub and save it as {SECRET}")
        })?;
    write_private(&path(SECRET), secret)?;

    let of_file = |variable| format!("{variable}_FILE");
    let variables = [
        ("RETICENT_CONFIG".to_owned(), SETTINGS),
        (of_file(environment::PRIVATE_KEY), KEY),
        (of_file(environment::WEBHOOK_SECRET), SECRET),
    ];
    let mut exports = String::new();
    for (variable, file) in variables
        .into_iter()
        .chain(sign_in.map(|_| (of_file(environment::CLIENT_SECRET), CLIENT_SECRET)))
    {
        let file = std::path::absolute(path(file))?;
        exports.push_str(&format!(
            "     export {variable}={}\n",
            shlex::try_quote(&file.to_string_lossy())?
        ));
    }
    let model = match operator.review.model {
        Some(_) => "the key of the model's provider",
        None => "RETICENT_MODEL and its provider's key",
    };
    Ok(format!(
        "The App is created, with the id {}.\n\n\
             1. Install it on your repositories: {}\n\
             2. Set {model}, and these:\n{exports}\
             3. Run `reticent doctor`, and then `reticent serve`.\n",
        new.app.id,
        install_url(new),
    ))
}

fn write_private(path: &Path, text: &str) -> Result<()> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let written = options
        .write(true)
        .create_new(true)
        .open(path)
        .and_then(|mut file| file.write_all(text.as_bytes()));
    written.with_context(|| format!("cannot write {}", path.display()))
}
