//! A process of the service, or a command that works on it. Each asks only for the secrets that it needs.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use reticent_dashboard::Entrance;
use reticent_domain::settings::Settings;
use reticent_engine::Operator;
use reticent_queue::Broker;
use reticent_store::Store;

use crate::environment::{AMQP_URL, CLIENT_SECRET, DATABASE_URL, OPERATOR_TOKEN, Secrets};
use crate::operator::{self, Flags};

const STORE_FILE: &str = "reticent.db";

pub struct Process {
    pub operator: Operator,
    pub secrets: Secrets,
}

impl Process {
    pub fn load(listen: Option<SocketAddr>, config: Option<&Path>) -> Result<Self> {
        let secrets = Secrets::read()?;
        let operator = operator::load(config, Flags { listen, ..Flags::default() }, &secrets)?;
        operator.on_its_own()?;
        operator.arms()?;
        Ok(Self { operator, secrets })
    }

    pub fn settings(&self) -> &Settings {
        &self.operator.settings
    }

    pub async fn store(&self) -> Result<Store> {
        if let Some(url) = self.secrets.get(DATABASE_URL) {
            return Store::open(url).await;
        }
        let directory = &self.settings().service.data_dir;
        operator::create_folder(directory)?;
        Store::in_file(&directory.join(STORE_FILE)).await
    }

    pub fn has_store(&self) -> bool {
        self.secrets.has(DATABASE_URL) || self.settings().service.data_dir.join(STORE_FILE).exists()
    }

    pub fn no_store(&self) -> String {
        format!(
            "there is no store at {}; set RETICENT_DATABASE_URL or RETICENT_DATA_DIR as the service has it",
            self.settings().service.data_dir.join(STORE_FILE).display()
        )
    }

    /// A pause in a new, empty store would look as if it had worked.
    pub async fn existing_store(&self) -> Result<Store> {
        ensure!(self.has_store(), self.no_store());
        self.store().await
    }

    pub fn entrance(&self) -> Result<Entrance> {
        Entrance::new(
            self.settings(),
            self.secrets.get(CLIENT_SECRET),
            self.secrets.get(OPERATOR_TOKEN),
        )
    }

    pub async fn broker(&self) -> Result<Arc<Broker>> {
        let url = self.secrets.require(AMQP_URL)?;
        Ok(Arc::new(Broker::connect(url, &self.settings().service.namespace).await?))
    }
}
