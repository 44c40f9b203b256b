//! The commands that use the service's store or broker. Each asks only for the secrets that its role needs.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use reticent_github::GitHub;
use reticent_limits::{Cooldowns, Redis, Suppressions};
use reticent_model::Models;
use reticent_queue::Broker;
use reticent_repo::Mirrors;
use reticent_review::Operator;
use reticent_service::ingest::{self, Sink};
use reticent_service::{Bus, Publisher, Runner, Source, Worker};
use reticent_store::Store;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::environment::{AMQP_URL, DATABASE_URL, REDIS_URL, Secrets, WEBHOOK_SECRET};
use crate::operator::{self, Flags};

const STORE_FILE: &str = "reticent.db";

#[derive(Clone, Copy)]
pub enum Roles {
    All,
    Ingest,
    Worker,
    Publisher,
}

pub async fn run(roles: Roles, listen: Option<SocketAddr>, config: Option<&Path>) -> Result<()> {
    let process = Process::load(listen, config)?;
    let stop = CancellationToken::new();
    let work = async {
        match roles {
            Roles::All => process.serve(&stop).await?,
            Roles::Ingest => {
                process.secrets.require(WEBHOOK_SECRET)?;
                process.ingest(Sink::Broker(process.broker().await?), &stop).await?;
            }
            Roles::Worker => {
                let github = process.github()?;
                process.secrets.require(REDIS_URL)?;
                process.worker(process.fleet_bus().await?, github).await?.run(stop.clone()).await;
            }
            Roles::Publisher => {
                let github = process.github()?;
                process.publisher(process.fleet_bus().await?, github).run(stop.clone()).await;
            }
        }
        Ok(())
    };
    let on_signal = async {
        stop_signal().await;
        tracing::info!("stopping");
        stop.cancel();
        std::future::pending().await
    };
    tokio::select! {
        result = work => result,
        never = on_signal => never,
    }
}

pub async fn migrate(config: Option<&Path>) -> Result<()> {
    Process::load(None, config)?.store().await?;
    crate::output::print("The database is up to date.\n")
}

pub async fn why(subject: &str, config: Option<&Path>) -> Result<()> {
    let process = Process::load(None, config)?;
    let settings = &process.operator.settings;
    let has_store = process.secrets.get(DATABASE_URL).is_some()
        || settings.service.data_dir.join(STORE_FILE).exists();
    anyhow::ensure!(
        has_store,
        "there is no store here; set {DATABASE_URL} or RETICENT_DATA_DIR as the service has it"
    );
    crate::output::print(&super::why::tell(&process.store().await?, settings, subject).await?)
}

/// Waits for Ctrl-C or SIGTERM.
pub async fn stop_signal() {
    #[cfg(unix)]
    if let Ok(mut terminate) =
        tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())
    {
        tokio::select! {
            _ = terminate.recv() => return,
            _ = tokio::signal::ctrl_c() => return,
        }
    }
    let _ = tokio::signal::ctrl_c().await;
}

struct Process {
    operator: Operator,
    secrets: Secrets,
}

impl Process {
    fn load(listen: Option<SocketAddr>, config: Option<&Path>) -> Result<Self> {
        let secrets = Secrets::read()?;
        let operator = operator::load(config, Flags { listen, ..Flags::default() }, &secrets)?;
        operator.combine(&[], operator.prompts.clone())?;
        Ok(Self { operator, secrets })
    }

    async fn serve(&self, stop: &CancellationToken) -> Result<()> {
        self.secrets.require(WEBHOOK_SECRET)?;
        let github = self.github()?;
        let bus = Bus::new(self.store().await?, None, &self.operator.settings.service);
        let worker = self.worker(bus.clone(), github.clone()).await?;
        let publisher = self.publisher(bus.clone(), github);
        let runners = async {
            tokio::join!(worker.run(stop.clone()), publisher.run(stop.clone()));
            Ok(())
        };
        tokio::try_join!(self.ingest(Sink::Store(bus), stop), runners).map(drop)
    }

    async fn ingest(&self, sink: Sink, stop: &CancellationToken) -> Result<()> {
        let address = self.operator.settings.service.listen;
        let listener = TcpListener::bind(address)
            .await
            .with_context(|| format!("cannot listen on {address}"))?;
        Ok(ingest::serve(
            listener,
            self.secrets.require(WEBHOOK_SECRET)?.into(),
            sink,
            stop.clone(),
        )
        .await?)
    }

    async fn worker(&self, bus: Bus, github: Arc<GitHub>) -> Result<Runner> {
        let Operator { settings, redactor, .. } = &self.operator;
        let models = Models::new(settings, self.secrets.for_models(), redactor.clone());
        models.check(settings).map_err(anyhow::Error::msg)?;
        if settings.model.is_none() {
            tracing::warn!(
                "no model is set, so the lenses are off; set RETICENT_MODEL to switch them on"
            );
        }
        let redis = match self.secrets.get(REDIS_URL) {
            Some(url) => Some(Redis::connect(url, &settings.service.namespace).await?),
            None => None,
        };
        let directory = settings.service.data_dir.join("mirrors");
        let mirrors =
            Mirrors::new(&directory, settings.service.mirror_megabytes.saturating_mul(1_000_000));
        let source = Source::GitHub(
            github,
            mirrors.with_context(|| format!("cannot create {}", directory.display()))?,
        );
        let worker = Worker {
            bus: bus.clone(),
            operator: self.operator.clone(),
            models,
            cooldowns: Cooldowns::new(redis.clone()),
            suppressions: Suppressions::new(redis),
            source,
            remembers: true,
        };
        Ok(Runner::new(bus, worker, &self.operator))
    }

    fn publisher(&self, bus: Bus, github: Arc<GitHub>) -> Runner {
        let settings = self.operator.settings.clone();
        let publisher = Publisher {
            store: bus.store.clone(),
            github: Some(github),
            settings,
            needs_check: true,
        };
        Runner::new(bus, publisher, &self.operator)
    }

    fn github(&self) -> Result<Arc<GitHub>> {
        let settings = &self.operator.settings;
        Ok(Arc::new(GitHub::new(&settings.github, self.secrets.github_app(settings)?)?))
    }

    async fn store(&self) -> Result<Store> {
        if let Some(url) = self.secrets.get(DATABASE_URL) {
            return Store::open(url).await;
        }
        let directory = &self.operator.settings.service.data_dir;
        std::fs::create_dir_all(directory)
            .with_context(|| format!("cannot create {}", directory.display()))?;
        Store::in_file(&directory.join(STORE_FILE)).await
    }

    async fn broker(&self) -> Result<Arc<Broker>> {
        Ok(Arc::new(
            Broker::connect(
                self.secrets.require(AMQP_URL)?,
                &self.operator.settings.service.namespace,
            )
            .await?,
        ))
    }

    /// A fleet's process with a database of its own would take jobs that it cannot find.
    async fn fleet_bus(&self) -> Result<Bus> {
        self.secrets.require(DATABASE_URL)?;
        Ok(Bus::new(
            self.store().await?,
            Some(self.broker().await?),
            &self.operator.settings.service,
        ))
    }
}
