//! One process of Pi in its RPC mode, which ends when the value is dropped.

use std::fs::{self, File};
use std::io;
use std::path::absolute;
use std::process::Stdio;
use std::time::Duration;

use reticent_domain::settings::PiSettings;
use reticent_domain::text::decode;
use secrecy::ExposeSecret;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

use super::Route;
use crate::endpoint::Environment;

const START_TIMEOUT: Duration = Duration::from_secs(120);
const ERRORS_FILE: &str = "errors.log";

/// Nothing is loaded that is not named on the command line.
const FLAGS: &[&str] = &[
    "--mode",
    "rpc",
    "--no-session",
    "--offline",
    "--no-approve",
    "--no-tools",
    "--no-extensions",
    "--no-mcp",
    "--no-skills",
    "--no-prompt-templates",
    "--no-themes",
    "--no-context-files",
];

/// How to find Node, Pi's logins, proxies and certificates.
const INHERITED: &[&str] = &[
    "PATH",
    "HOME",
    "PI_CODING_AGENT_DIR",
    "PI_PACKAGE_DIR",
    "AWS_PROFILE",
    "HTTPS_PROXY",
    "https_proxy",
    "HTTP_PROXY",
    "http_proxy",
    "NO_PROXY",
    "no_proxy",
    "NODE_EXTRA_CA_CERTS",
];

pub struct PiProcess {
    input: ChildStdin,
    output: Lines<BufReader<ChildStdout>>,
    _child: Child,
    directory: TempDir,
}

impl PiProcess {
    /// Returns once the bridge is loaded, as Pi would take anything sent before that for a prompt.
    pub async fn start(
        settings: &PiSettings,
        environment: &Environment,
        route: &Route,
    ) -> Result<Self, String> {
        let mut process = Self::spawn(settings, environment, route).map_err(|error| {
            let command = settings.command.display();
            format!("cannot run {command}: {error}; install Pi, or set pi.command")
        })?;
        match tokio::time::timeout(START_TIMEOUT, process.news()).await {
            Ok(news) => news.map(|_| process),
            Err(_) => Err(format!("Pi did not start in {} seconds", START_TIMEOUT.as_secs())),
        }
    }

    fn spawn(settings: &PiSettings, environment: &Environment, route: &Route) -> io::Result<Self> {
        let directory = tempfile::Builder::new().prefix("reticent-pi-").tempdir()?;
        let bridge = directory.path().join("bridge.ts");
        fs::write(&bridge, include_str!("bridge.ts"))?;

        let is_path = settings.command.components().count() > 1;
        let program = if is_path { absolute(&settings.command)? } else { settings.command.clone() };
        let mut command = Command::new(program);
        command.args(FLAGS).current_dir(directory.path()).env_clear().kill_on_drop(true);
        for extension in settings.extensions.iter().chain([&bridge]) {
            command.arg("--extension").arg(absolute(extension)?);
        }
        let inherited =
            INHERITED.iter().copied().chain(settings.variables.iter().map(String::as_str));
        command.envs(inherited.filter_map(|name| Some((name, std::env::var_os(name)?))));
        // Pi's client for Bedrock takes no other word on retries.
        command.env("AWS_MAX_ATTEMPTS", "1");
        command.envs(environment.aws_region.iter().map(|region| ("AWS_REGION", region)));
        match &route.key {
            Some(key) => command.env("RETICENT_KEY", key.expose_secret()),
            None => command
                .envs(environment.secrets.iter().map(|(name, key)| (name, key.expose_secret()))),
        };

        let errors = File::create(directory.path().join(ERRORS_FILE))?;
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(errors).spawn()?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        Ok(Self { input, output: BufReader::new(output).lines(), _child: child, directory })
    }

    pub async fn ask(&mut self, call: &Value) -> Result<Value, String> {
        let command = json!({"type": "prompt", "message": format!("/reticent {call}")});
        // If Pi has stopped reading, the end of its output says so.
        let _ = self.input.write_all(format!("{command}\n").as_bytes()).await;
        self.news().await
    }

    /// The next thing that the bridge says.
    async fn news(&mut self) -> Result<Value, String> {
        while let Ok(Some(line)) = self.output.next_line().await {
            let record: Value = serde_json::from_str(&line).unwrap_or_default();
            if record["method"] == "notify"
                && let Some(news) =
                    record["message"].as_str().and_then(|text| text.strip_prefix("reticent "))
            {
                return serde_json::from_str(news)
                    .map_err(|error| format!("Pi's answer is broken: {error}"));
            }
        }
        let errors = fs::read(self.directory.path().join(ERRORS_FILE)).unwrap_or_default();
        Err(format!("Pi ended: {}", decode(&errors)))
    }
}
