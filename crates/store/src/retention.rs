//! Deletes what is past its time.

use anyhow::Result;
use reticent_domain::settings::Retention;

use crate::database::Connection;
use crate::sql::Sql;
use crate::{Chores, DAY};

/// Enterprise Server can deliver a webhook again for seven days.
const DELIVERY_DAYS: u16 = 8;

impl Chores {
    /// In small batches, so that nothing else waits long for it.
    pub async fn prune(&self, retention: Retention) -> Result<()> {
        let Retention { transcript_days, run_days } = retention;
        let deletions = [
            (
                transcript_days,
                "DELETE FROM transcripts WHERE job_id IN (
                     SELECT job_id FROM transcripts JOIN jobs ON jobs.id = job_id WHERE ended_at < $1 LIMIT 500)",
            ),
            (
                run_days,
                "DELETE FROM runs WHERE id IN (SELECT id FROM runs WHERE ended_at < $1 AND NOT EXISTS (
                     SELECT 1 FROM jobs WHERE run_id = runs.id AND state IN ('ready', 'running')) LIMIT 100)",
            ),
            (
                run_days,
                "DELETE FROM jobs WHERE id IN (SELECT id FROM jobs WHERE run_id IS NULL AND ended_at < $1 LIMIT 500)",
            ),
            // The sweep of reactions makes more jobs than all else. Only the last week's are looked through.
            (
                1,
                "DELETE FROM jobs WHERE id IN (SELECT id FROM jobs WHERE run_id IS NULL AND key = 'sync'
                     AND state = 'done' AND ended_at BETWEEN $1 - 604800000 AND $1 LIMIT 500)",
            ),
            // An outcome stays, without the code that it was about.
            (
                run_days,
                "UPDATE outcomes SET quote = '' WHERE id IN (
                     SELECT id FROM outcomes WHERE quote <> '' AND posted_at < $1 LIMIT 500)",
            ),
            // An open pull request with comments keeps its memory, however quiet it is.
            (
                run_days,
                "DELETE FROM pulls WHERE id IN (
                     SELECT id FROM pulls WHERE synced_at IS NULL AND paused = 0 AND held = 0 AND seen_at < $1
                        AND NOT EXISTS (SELECT 1 FROM runs WHERE pull_id = pulls.id) LIMIT 500)",
            ),
            (
                DELIVERY_DAYS,
                "DELETE FROM deliveries WHERE guid IN (SELECT guid FROM deliveries WHERE received_at < $1 LIMIT 500)",
            ),
            (DELIVERY_DAYS, "DELETE FROM missed_deliveries WHERE not_before < $1"),
            (1, "DELETE FROM github_writes WHERE written_at < $1"),
            (1, "DELETE FROM accounts WHERE renews_at < $1"),
            // Longer than a month, so that no budget is refilled early.
            (run_days.max(32), "DELETE FROM accounts WHERE charged_at < $1"),

        ];
        for (days, deletion) in deletions {
            let before = self.db.now() - i64::from(days) * DAY;
            while self.db.execute(deletion, &[&before]).await? > 0 {}
        }
        crate::Repositories::of(&self.db).purge_those_long_gone().await?;
        forget_unused_prompts(&mut self.db.acquire().await?).await
    }
}

pub(crate) async fn forget_unused_prompts(db: &mut Connection) -> Result<()> {
    db.execute(
        "DELETE FROM prompts WHERE NOT EXISTS (SELECT 1 FROM runs WHERE runs.prompts = hash)",
        &[],
    )
    .await?;
    Ok(())
}
