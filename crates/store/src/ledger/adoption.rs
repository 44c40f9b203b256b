//! The service's own `[ledger]` settings, kept for the commands that are run without them.

use anyhow::Result;
use reticent_domain::ledger::Grouping;
use reticent_domain::settings::LedgerSettings;
use sqlx::{query, query_as, query_scalar};

use super::Key;
use crate::{Ledgers, from_json, from_optional_json, to_json};

impl Ledgers {
    pub async fn adopt_ledger_settings(&self, operator: &LedgerSettings) -> Result<()> {
        let upsert = "INSERT INTO service_settings VALUES ('ledger', $1) ON CONFLICT (name) DO UPDATE SET settings = $1";
        query(upsert).bind(to_json(operator)).execute(&self.db.pool).await?;
        Ok(())
    }

    /// `None` for a store that no service has run on.
    pub async fn adopted_ledger_settings(&self) -> Result<Option<LedgerSettings>> {
        let select = query_scalar("SELECT settings FROM service_settings WHERE name = 'ledger'");
        from_optional_json(select.fetch_optional(&self.db.pool).await?)
    }

    /// A repository can only inherit from those that are grouped as it is, so after a change of the
    /// settings none may wait for its next review.
    pub async fn regroup_ledgers(&self, operator: &LedgerSettings) -> Result<()> {
        let ledgers: Vec<(i64, String, String)> =
            query_as("SELECT id, own_settings, grouped_by FROM ledgers")
                .fetch_all(&self.db.pool)
                .await?;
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
