//! Webhooks that GitHub says it has sent, and that never reached the database.

use std::time::Duration;

use anyhow::Result;

use crate::sql::Sql;
use crate::{Deliveries, millis};

const READ_UP_TO: &str = "read deliveries";
/// With waits that double from five minutes, these outlast the three days that GitHub allows.
const MAX_ATTEMPTS: i64 = 10;
const MAX_ASKED_AT_ONCE: i64 = 200;

impl Deliveries {
    /// Up to when GitHub's list has been read, in milliseconds since the epoch.
    pub async fn deliveries_read_until(&self) -> Result<i64> {
        crate::Chores::of(&self.db).last_done(READ_UP_TO).await
    }

    /// Notes a part of GitHub's list. `expected` should be in the database once `grace` is over;
    /// `turned_down` reached us, and were not wanted.
    pub async fn note_deliveries(
        &self,
        expected: &[(String, i64)],
        turned_down: &[String],
        read_until: i64,
        grace: Duration,
    ) -> Result<()> {
        for (guid, id) in expected {
            self.db.execute(
                "INSERT INTO missed_deliveries (guid, delivery_id, not_before) SELECT $1, $2, $3
                 WHERE NOT EXISTS (SELECT 1 FROM deliveries WHERE guid = $1) ON CONFLICT DO NOTHING",
                &[&guid, &id, &(self.db.now() + millis(grace))],
            )
            .await?;
        }
        for guid in turned_down {
            self.db.execute("DELETE FROM missed_deliveries WHERE guid = $1", &[&guid]).await?;
        }
        self.db
            .execute("UPDATE chores SET done_at = $1 WHERE name = $2", &[&read_until, &READ_UP_TO])
            .await?;
        Ok(())
    }

    /// The GUIDs and ids of those that are still missing, and due to be asked for.
    pub async fn missed_deliveries(&self) -> Result<Vec<(String, i64)>> {
        self.db.execute(
            "DELETE FROM missed_deliveries
             WHERE EXISTS (SELECT 1 FROM deliveries WHERE deliveries.guid = missed_deliveries.guid)",
            &[],
        )
        .await?;
        let due = "SELECT guid, delivery_id FROM missed_deliveries
                   WHERE not_before <= $1 AND attempts < $2 ORDER BY delivery_id LIMIT $3";
        self.db.rows(due, &[&self.db.now(), &MAX_ATTEMPTS, &MAX_ASKED_AT_ONCE]).await
    }

    /// Each further wait is twice as long.
    pub async fn asked_for_delivery(&self, guid: &str, first_wait: Duration) -> Result<()> {
        self.db
            .execute(
                "UPDATE missed_deliveries SET attempts = attempts + 1,
                        not_before = $1 + ($2 << CAST(attempts AS INTEGER)) WHERE guid = $3",
                &[&self.db.now(), &millis(first_wait), &guid],
            )
            .await?;
        Ok(())
    }
}
