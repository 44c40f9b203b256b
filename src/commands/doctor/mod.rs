//! `reticent doctor`: tries all that a role depends on, and says how to mend what fails.

mod github;
mod models;
mod servers;

use std::path::Path;

use anyhow::Result;
use reticent_domain::redact::Redactor;
use reticent_domain::text::{count, one_line};

use crate::Exit;
use crate::commands::service::Roles;
use crate::environment::{AMQP_URL, DATABASE_URL, PRIVATE_KEY, REDIS_URL, Secrets, WEBHOOK_SECRET};
use crate::output::print;
use crate::process::Process;

/// What a check found.
enum Verdict {
    Good(String),
    /// What is amiss, and how to mend it. Reviews work all the same.
    Doubtful(String, String),
    Bad(String, String),
}

fn bad(problem: impl Into<anyhow::Error>, remedy: impl Into<String>) -> Verdict {
    Verdict::Bad(format!("{:#}", problem.into()), remedy.into())
}

/// Prints each verdict as it comes, since some checks take a while.
#[derive(Default)]
struct Chart {
    redactor: Redactor,
    problems: usize,
}

impl Chart {
    fn note(&mut self, subject: &str, verdict: Verdict) -> Result<()> {
        self.problems += usize::from(matches!(verdict, Verdict::Bad(..)));
        let (mark, finding, remedy) = match verdict {
            Verdict::Good(finding) => ("ok", finding, None),
            Verdict::Doubtful(finding, remedy) => ("warn", finding, Some(remedy)),
            Verdict::Bad(finding, remedy) => ("FAIL", finding, Some(remedy)),
        };
        let clean = |text: &str| one_line(&self.redactor.text(text));
        let remedy = remedy.map(|remedy| format!("      {}\n", clean(&remedy))).unwrap_or_default();
        print(&format!("{mark:4}  {subject}: {}\n{remedy}", clean(&finding)))
    }
}

pub async fn run(role: Option<Roles>, config: Option<&Path>) -> Result<Exit> {
    let mut chart = Chart::default();
    match Process::load(None, config) {
        Ok(process) => {
            chart.redactor = process.operator.redactor.clone();
            examine(role.unwrap_or(likely_role(&process.secrets)), &process, &mut chart).await?;
        }
        Err(error) => chart
            .note("Settings", bad(error, "Nothing else can be checked until this is mended."))?,
    }
    match chart.problems {
        0 => print("\nNothing is wrong.\n").map(|()| Exit::Done),
        problems => {
            print(&format!("\n{} to mend.\n", count(problems, "problem"))).map(|()| Exit::WrongCall)
        }
    }
}

fn likely_role(secrets: &Secrets) -> Roles {
    if secrets.open_the_dashboard() && !secrets.has(WEBHOOK_SECRET) && !secrets.has(PRIVATE_KEY) {
        return Roles::Dashboard;
    }
    match [AMQP_URL, DATABASE_URL, REDIS_URL].map(|name| secrets.has(name)) {
        [false, ..] => Roles::Serve,
        [true, false, _] => Roles::Ingest,
        [true, true, true] => Roles::Worker,
        [true, true, false] => Roles::Publisher,
    }
}

async fn examine(role: Roles, process: &Process, chart: &mut Chart) -> Result<()> {
    use Roles::{Dashboard, Ingest, Publisher, Serve, Worker};
    let secrets = &process.secrets;
    let reviews = matches!(role, Serve | Worker);
    let name = clap::ValueEnum::to_possible_value(&role).unwrap_or_default();
    chart.note(
        "Settings",
        Verdict::Good(format!("valid; checking what `reticent {}` needs", name.get_name())),
    )?;
    if matches!(role, Serve | Ingest) {
        let secret = secrets.require(WEBHOOK_SECRET);
        let remedy = "It is the secret in the App's webhook settings.";
        chart.note(
            "Webhook secret",
            secret.map_or_else(|error| bad(error, remedy), |_| Verdict::Good("set".into())),
        )?;
    }
    if role == Dashboard || (role == Serve && secrets.open_the_dashboard()) {
        chart.note("Dashboard", dashboard(process))?;
    }
    if matches!(role, Ingest | Worker | Publisher) || (role == Dashboard && secrets.has(AMQP_URL)) {
        chart.note("RabbitMQ", servers::broker(process).await)?;
    }
    if matches!(role, Worker | Publisher)
        || (matches!(role, Serve | Dashboard) && secrets.has(DATABASE_URL))
    {
        chart.note("Database", servers::database(process).await)?;
    }
    if role == Worker || (role == Serve && secrets.has(REDIS_URL)) {
        chart.note("Redis", servers::redis(process).await)?;
    }
    if reviews {
        chart.note("Data folder", servers::data_folder(process))?;
        chart.note("git", servers::git().await)?;
    }
    if !matches!(role, Ingest | Dashboard) {
        github::examine(process, reviews, chart).await?;
    }
    if reviews {
        models::examine(process, chart).await?;
        servers::trackers(process, chart)?;
    }
    Ok(())
}

/// GitHub tells nobody an App's callback URLs, so only a sign-in tries them.
fn dashboard(process: &Process) -> Verdict {
    match (process.entrance(), &process.settings().dashboard.url) {
        (Err(error), _) => bad(error, "The manual's page on the dashboard lists what it needs."),
        (Ok(_), None) => {
            Verdict::Doubtful("checks do not link to it".into(), "Set dashboard.url.".into())
        }
        (Ok(_), Some(url)) => Verdict::Good(format!("set up for {}", url.as_str())),
    }
}
