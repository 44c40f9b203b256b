//! What was said to models, and what it cost.

use anyhow::{Context, Result};
use reticent_domain::ids::RunId;
use reticent_domain::usage::{Tokens, Usage};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::{query, query_as};

use crate::claims::Claim;
use crate::runs::{self, Tally};
use crate::{Store, from_json, now, to_json};

const NANOS: f64 = 1e9;

impl Store {
    /// A call is recorded even when its claim is over, since it was paid for.
    pub async fn record_call(
        &self,
        claim: &Claim,
        model: &str,
        usage: Usage,
        usable: bool,
    ) -> Result<()> {
        let run = claim.run.context("only the jobs of a run call models")?;
        let tokens = usage.tokens;
        let mut tx = self.pool.begin().await?;
        let tally = Tally {
            unusable_replies: (!usable).into(),
            tokens: tokens.total() as i64,
            ..Tally::default()
        };
        runs::tally(&mut tx, run, tally).await?;
        query(
            "INSERT INTO calls (run_id, job_key, model, input_tokens, cache_read_tokens, cache_write_tokens,
                                output_tokens, nanodollars, created_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
        )
        .bind(run.0)
        .bind(claim.task.to_string())
        .bind(model)
        .bind(tokens.input_tokens as i64)
        .bind(tokens.cache_read_tokens as i64)
        .bind(tokens.cache_write_tokens as i64)
        .bind(tokens.output_tokens as i64)
        .bind(usage.cost_usd.map(|dollars| (dollars * NANOS).round() as i64))
        .bind(now())
        .execute(&mut *tx)
        .await?;
        Ok(tx.commit().await?)
    }

    pub async fn usage(&self, run: RunId) -> Result<Usage> {
        let rows: Vec<(i64, i64, i64, i64, Option<i64>)> = query_as(
            "SELECT input_tokens, cache_read_tokens, cache_write_tokens, output_tokens, nanodollars
             FROM calls WHERE run_id = $1",
        )
        .bind(run.0)
        .fetch_all(&self.pool)
        .await?;
        let mut total = Usage::default();
        for (input, read, written, output, nanodollars) in rows {
            let tokens = Tokens {
                input_tokens: input as u64,
                cache_read_tokens: read as u64,
                cache_write_tokens: written as u64,
                output_tokens: output as u64,
            };
            total +=
                Usage { calls: 1, tokens, cost_usd: nanodollars.map(|nanos| nanos as f64 / NANOS) };
        }
        total.cost_usd = total.cost_usd.map(|dollars| (dollars * NANOS).round() / NANOS);
        Ok(total)
    }

    pub async fn save_transcript(&self, claim: &Claim, entries: &impl Serialize) -> Result<()> {
        query("INSERT INTO transcripts (job_id, claim, entries) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING")
            .bind(claim.job.0)
            .bind(claim.number)
            .bind(to_json(entries))
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// Each attempt's transcript, with its job's key.
    pub async fn transcripts<T: DeserializeOwned>(&self, run: RunId) -> Result<Vec<(String, T)>> {
        let rows: Vec<(String, String)> = query_as(
            "SELECT jobs.key, transcripts.entries FROM transcripts JOIN jobs ON jobs.id = transcripts.job_id
             WHERE jobs.run_id = $1 ORDER BY jobs.id, transcripts.claim",
        )
        .bind(run.0)
        .fetch_all(&self.pool)
        .await?;
        rows.into_iter().map(|(key, entries)| Ok((key, from_json(&entries)?))).collect()
    }
}
