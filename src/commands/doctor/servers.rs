//! The machine, and the servers beside it.

use anyhow::{Result, anyhow};
use reticent_domain::settings::Tracker;
use reticent_limits::Redis;
use reticent_store::Store;
use reticent_tickets::{JIRA_TOKEN, LINEAR_KEY};

use super::{Chart, Verdict, bad};
use crate::environment::{AMQP_URL, DATABASE_URL, REDIS_URL};
use crate::process::Process;

const OLDEST_GIT: [u32; 2] = [2, 31];

fn remedy(variable: &str, certificates: &str) -> String {
    format!(
        "Check {variable}, and that this machine may reach the server. For a private certificate authority, set {certificates}."
    )
}

pub async fn broker(process: &Process) -> Verdict {
    match process.broker().await {
        Ok(_) => Verdict::Good("reached, and its queues are declared".into()),
        Err(error) => bad(
            error,
            remedy(AMQP_URL, "SSL_CERT_DIR")
                + " The user must be allowed to configure, read and write.",
        ),
    }
}

pub async fn database(process: &Process) -> Verdict {
    let pending = async { Store::pending_migrations(process.secrets.require(DATABASE_URL)?).await };
    match pending.await {
        Ok(0) => Verdict::Good("reached, and up to date".into()),
        Ok(_) => Verdict::Doubtful(
            "reached, but its schema is behind".into(),
            "Run `reticent migrate`, or start the service.".into(),
        ),
        Err(error) => bad(error, remedy(DATABASE_URL, "PGSSLROOTCERT")),
    }
}

pub async fn redis(process: &Process) -> Verdict {
    let namespace = &process.settings().service.namespace;
    match async { Redis::connect(process.secrets.require(REDIS_URL)?, namespace).await }.await {
        Ok(_) => Verdict::Good("reached".into()),
        Err(error) => bad(error, remedy(REDIS_URL, "SSL_CERT_DIR")),
    }
}

/// No ticket is known to try, so only what is set can be checked.
pub fn trackers(process: &Process, chart: &mut Chart) -> Result<()> {
    let tickets = &process.settings().tickets;
    let is_used = |tracker| tickets.projects.values().any(|project| project.tracker == tracker);
    let needs = [
        (Tracker::Jira, "`tickets.jira_url`", tickets.jira_url.is_some()),
        (Tracker::Jira, JIRA_TOKEN, process.secrets.has(JIRA_TOKEN)),
        (Tracker::Linear, LINEAR_KEY, process.secrets.has(LINEAR_KEY)),
    ];
    for (tracker, name, is_set) in needs {
        if is_used(tracker) && !is_set {
            chart.note(
                "Tickets",
                Verdict::Bad(
                    format!("{name} is not set"),
                    "A project in `tickets.projects` needs it.".into(),
                ),
            )?;
        }
    }
    Ok(())
}

/// One that does not exist yet is not created.
pub fn data_folder(process: &Process) -> Verdict {
    let folder = &process.settings().service.data_dir;
    let nearest = folder.ancestors().find(|folder| folder.exists()).unwrap_or(".".as_ref());
    match tempfile::tempfile_in(nearest) {
        Ok(_) => Verdict::Good(format!("{} can be written", folder.display())),
        Err(error) => bad(
            anyhow!("{}: {error}", folder.display()),
            "Set RETICENT_DATA_DIR to a folder that this user may write.",
        ),
    }
}

pub async fn git() -> Verdict {
    let remedy =
        format!("Install git {}.{} or later, and put it on PATH.", OLDEST_GIT[0], OLDEST_GIT[1]);
    let said = match tokio::process::Command::new("git").arg("version").output().await {
        Ok(output) => String::from_utf8_lossy(&output.stdout).into_owned(),
        Err(error) => return bad(error, remedy),
    };
    let version: Vec<u32> =
        said.split([' ', '.', '\n']).filter_map(|part| part.parse().ok()).collect();
    if version[..] >= OLDEST_GIT[..] { Verdict::Good(said) } else { Verdict::Bad(said, remedy) }
}
