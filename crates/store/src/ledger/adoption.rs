//! The service's own `[ledger]` settings, kept for the commands that are run without them.

use anyhow::Result;
use reticent_domain::ledger::Grouping;
use reticent_domain::settings::LedgerSettings;

use super::Key;
use crate::sql::Sql;
use crate::{Ledgers, from_json, from_optional_json, to_json};

impl Ledgers {
    pub async fn adopt_ledger_settings(&self, operator: &LedgerSettings) -> Result<()> {
        let upsert = "INSERT INTO service_settings VALUES ('ledger', $1) ON CONFLICT (name) DO UPDATE SET settings = $1";
        self.db.execute(upsert, &[&to_json(operator)]).await?;
        Ok(())
    }

    /// `None` for a store that no service has run on.
    pub async fn adopted_ledger_settings(&self) -> Result<Option<LedgerSettings>> {
        from_optional_json(
            self.db
                .optional_value("SELECT settings FROM service_settings WHERE name = 'ledger'", &[])
                .await?,
        )
    }

    /// A repository can only inherit from those that are grouped as it is, so after a change of the
    /// settings none may wait for its next review.
    pub async fn regroup_ledgers(&self, operator: &LedgerSettings) -> Result<()> {
        let ledgers: Vec<(i64, String, String)> =
            self.db.rows("SELECT id, own_settings, grouped_by FROM ledgers", &[]).await?;
        let usual = Grouping::new(operator).key();
        for (id, own_settings, grouped_by) in ledgers {
            let own: serde_json::Map<_, _> = from_json(&own_settings)?;
            let wanted = if own.is_empty() {
                usual.clone()
            } else {
                Grouping::new(&operator.with(own)?).key()
            };
            if grouped_by != wanted {
                self.find_ledger(Key::Id(id), operator).await?;
            }
        }
        Ok(())
    }
}
