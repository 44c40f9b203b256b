//! The store, and the settings under which a command may look at its ledgers.

use anyhow::{Result, ensure};
use reticent_domain::ledger::Grouping;
use reticent_domain::settings::LedgerSettings;
use reticent_store::Store;

use crate::output::warn;
use crate::process::Process;

pub struct Access {
    pub store: Store,
    pub settings: LedgerSettings,
}

impl Access {
    /// A `[ledger]` table in the command's own settings shows what those would do, where that
    /// needs no outcome to be moved under the service's feet.
    pub async fn to_read(process: &Process) -> Result<Self> {
        let store = if process.has_store() {
            process.store().await?
        } else {
            warn(&process.no_store());
            Store::in_memory().await?
        };
        let (mut access, own) =
            (Self::to_write(store, process).await?, &process.settings().review.ledger);
        if process.operator.file.sets(&["ledger"]) {
            ensure!(
                Grouping::new(own).key() == Grouping::new(&access.settings).key(),
                "the service groups outcomes by other `ledger.patterns` or another `ledger.directory_depth`; \
                 restart it with these, or try them on an export in an empty RETICENT_DATA_DIR"
            );
            access.settings = own.clone();
        }
        Ok(access)
    }

    /// The changes of voice that are recorded must be the service's, once there is one.
    pub async fn to_write(store: Store, process: &Process) -> Result<Self> {
        let settings = store
            .ledgers
            .adopted_ledger_settings()
            .await?
            .unwrap_or(process.settings().review.ledger.clone());
        store.ledgers.regroup_ledgers(&settings).await?;
        Ok(Self { store, settings })
    }
}
