//! The arguments of the commands that set up and operate the service.

use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};
use jiff::civil::Date;
use reticent_domain::settings::{HttpUrl, RepoPattern};
use reticent_store::Actor;

use super::ledger::repositories;
use crate::environment::variable;

#[derive(Args)]
pub struct SetupArgs {
    /// Where GitHub will reach the service, such as https://reticent.example.com
    #[arg(long)]
    pub url: HttpUrl,
    /// Where people will reach the dashboard, so that they can sign in to it with GitHub
    #[arg(long, value_name = "URL")]
    pub dashboard_url: Option<HttpUrl>,
    /// The organisation that owns the App [default: your own account]
    #[arg(long, value_name = "NAME", value_parser = login)]
    pub org: Option<String>,
    /// The App's name, which must be free on its GitHub
    #[arg(long)]
    pub name: Option<String>,
    /// Also ask for write access to code, without which fixed threads stay unresolved
    #[arg(long)]
    pub resolve_threads: bool,
    /// Where to save reticent.toml, app.pem and webhook-secret
    #[arg(long, value_name = "DIR", default_value = ".")]
    pub dir: PathBuf,
    /// The loopback port for the browser [default: any free one]
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    pub port: u16,
}

fn login(name: &str) -> Result<String, &'static str> {
    let is_login = !name.is_empty()
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    is_login.then(|| name.to_owned()).ok_or("expected the name as it is in the organisation's URL")
}

#[derive(Args)]
pub struct ActorArgs {
    /// Who is doing this, for the audit log [env: RETICENT_ACTOR] [default: $USER]
    #[arg(long = "as", value_name = "NAME")]
    name: Option<String>,
    /// Why, for the audit log
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

impl From<ActorArgs> for Actor {
    fn from(args: ActorArgs) -> Self {
        let name =
            args.name.or(["RETICENT_ACTOR", "USER", "USERNAME"].into_iter().find_map(variable));
        Self { name: name.unwrap_or("unknown".into()), reason: args.reason.unwrap_or_default() }
    }
}

#[derive(Args)]
pub struct PauseArgs {
    /// Only this repository, or those that a glob such as `acme/*` matches
    #[arg(long, value_name = "OWNER/NAME", group = "subject")]
    pub repo: Option<String>,
    /// Only this rule, or all of one lens or pack, such as `sql/*`
    #[arg(long, value_name = "ID", group = "subject")]
    pub rule: Option<String>,
    /// Only this model, or all of one provider
    #[arg(long, value_name = "PROVIDER[/NAME]", group = "subject")]
    pub model: Option<String>,
    #[command(flatten)]
    pub actor: ActorArgs,
}

#[derive(Args)]
pub struct RepositoryArgs {
    /// The repository by its present name, or those that a glob such as `acme/*` matches
    #[arg(long, value_name = "OWNER/NAME", value_parser = repositories)]
    pub repo: RepoPattern,
    #[command(flatten)]
    pub actor: ActorArgs,
}

#[derive(Subcommand)]
pub enum QueueCommand {
    /// Count the jobs and runs that are waiting, and list the pauses
    Status,
    /// List the jobs that failed for good, and the broker's dead letters
    Dead,
    /// Try them again
    Retry {
        /// Ids from `reticent queue dead` [default: all jobs and dead letters]
        jobs: Vec<i64>,
        /// Delete the dead letters that cannot be read
        #[arg(long, conflicts_with = "jobs")]
        discard_unreadable: bool,
        #[command(flatten)]
        actor: ActorArgs,
    },
}

#[derive(Args)]
pub struct UsageArgs {
    /// What to add up by
    #[arg(long, value_delimiter = ',', ignore_case = true, default_value = "group,repository")]
    pub by: Vec<Breakdown>,
    /// Another month than this one
    #[arg(long, value_name = "YYYY-MM", value_parser = first_of_month)]
    pub month: Option<Date>,
    #[arg(long, value_enum, default_value_t = TableFormat::Table, ignore_case = true)]
    pub format: TableFormat,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Breakdown {
    Group,
    Repository,
    Day,
    Model,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum TableFormat {
    Table,
    Csv,
}

fn first_of_month(month: &str) -> Result<Date, &'static str> {
    format!("{month}-01").parse().map_err(|_| "expected a month such as 2027-01")
}
