//! The `reticent` command.

mod args;
mod commands;
mod environment;
mod operator;
mod output;

use std::io::IsTerminal;
use std::process::ExitCode;
use std::time::Duration;

use clap::{CommandFactory, Parser};
use reticent_domain::text::one_line;
use tracing_subscriber::EnvFilter;

use crate::args::{Cli, Command};
use crate::commands::service::{self, Roles};

/// The exit status.
#[derive(Clone, Copy)]
enum Exit {
    Done = 0,
    FindingReachedThreshold = 1,
    WrongCall = 2,
    Incomplete = 3,
    Interrupted = 130,
}

fn main() -> std::io::Result<ExitCode> {
    let cli = Cli::parse();
    // Some dependencies ask rustls for its default. This only fails when it has one already.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    start_logging(&cli.command);
    let runtime = tokio::runtime::Runtime::new()?;
    let exit = runtime.block_on(run(cli)).unwrap_or_else(|error| {
        anstream::eprintln!("error: {}", one_line(&format!("{error:#}")));
        match error.downcast_ref::<reticent_github::Error>() {
            Some(error) if error.status().is_none() => Exit::Incomplete,
            _ => Exit::WrongCall,
        }
    });
    // This drops the tasks, and their temporary files, but does not wait for a read of standard input.
    runtime.shutdown_timeout(Duration::from_millis(200));
    Ok(ExitCode::from(exit as u8))
}

async fn run(Cli { command, config }: Cli) -> anyhow::Result<Exit> {
    let config = config.as_deref();
    match command {
        Command::Review(args) => {
            // Returning, where the signal's default would kill us, removes the temporary files.
            return tokio::select! {
                exit = commands::review::run(*args, config) => exit,
                () = service::stop_signal() => Ok(Exit::Interrupted),
            };
        }
        Command::Serve(args) => service::run(Roles::All, args.listen, config).await?,
        Command::Ingest(args) => service::run(Roles::Ingest, args.listen, config).await?,
        Command::Worker => service::run(Roles::Worker, None, config).await?,
        Command::Publisher => service::run(Roles::Publisher, None, config).await?,
        Command::Why { subject } => service::why(&subject, config).await?,
        Command::Migrate => service::migrate(config).await?,
        Command::Config(command) => commands::config::run(command, config)?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "reticent", &mut script);
            output::print(&String::from_utf8_lossy(&script))?;
        }
    }
    Ok(Exit::Done)
}

/// Logs go to standard error: readable on a terminal, and JSON lines otherwise.
fn start_logging(command: &Command) {
    let default = match command {
        // The report says all that went wrong.
        Command::Review(_) => "off",
        _ => "warn,reticent=info,lapin=off",
    };
    let filter = EnvFilter::new(environment::variable("RETICENT_LOG").unwrap_or(default.into()));
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr);
    if std::io::stderr().is_terminal() {
        logs.with_target(false).init();
    } else {
        logs.json().flatten_event(true).with_span_list(false).init();
    }
}
