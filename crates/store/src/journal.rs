//! All that the passes of one job have to record, and to ask for, in one transaction.

use anyhow::Result;
use reticent_domain::books::{CallRecord, Charge, Reservation, Settlement};
use reticent_domain::breaker::{Halt, Health};
use reticent_domain::budget::{Amount, Denial, Rank};
use reticent_domain::ids::RunId;
use reticent_domain::job::Output;
use reticent_domain::pass::Attempt;
use reticent_domain::pause::Pause;
use serde::Serialize;
use sqlx::AssertSqlSafe;

use crate::claims::Claim;
use crate::database::Connection;
use crate::rows;
use crate::sql::{Sql, cells};
use crate::{Runs, budgets, millis, pauses, runs, to_json};

#[derive(Default)]
pub struct Batch<Transcript> {
    pub calls: Vec<CallRecord>,
    pub attempts: Vec<Attempt<Transcript>>,
    pub settlements: Vec<(Reservation, Settlement)>,
    pub requests: Vec<(Charge, Rank)>,
}

pub struct Receipt {
    /// One for each request.
    pub grants: Vec<Result<Reservation, Denial>>,
    /// Why the job should start no further call.
    pub halt: Option<Halt>,
    pub pauses: Vec<Pause>,
    pub has_new_jobs: bool,
}

impl Runs {
    /// `billed` is the run on whose bill the calls go. They were paid for, and so are recorded even
    /// when the claim is over. Its attempts are not.
    pub async fn write<T: Serialize>(
        &self,
        claim: &Claim,
        billed: Option<RunId>,
        batch: &Batch<T>,
    ) -> Result<Receipt> {
        let mut tx = self.db.begin().await?;
        let mut held =
            String::from("SELECT 1 FROM jobs WHERE id = $1 AND claims = $2 AND state = 'running'");
        if let Some(run) = claim.run.filter(|_| self.db.is_postgres && !batch.attempts.is_empty()) {
            // Nobody may take the job over between this look and the commit. The run is locked first everywhere.
            runs::lock(&mut tx, run).await?;
            held += " FOR UPDATE";
        }
        let holds = tx.exists(AssertSqlSafe(held), &[&claim.job.0, &claim.number]).await?;
        let attempts = if holds { &batch.attempts[..] } else { &[] };
        let (mut halt, mut has_new_jobs) = ((!holds).then_some(Halt::Superseded), false);
        if let Some(id) = billed {
            let mut health = Health::default();
            batch.calls.iter().for_each(|call| health.count_call(call));
            attempts
                .iter()
                .flat_map(|attempt| &attempt.output)
                .for_each(|output| health.count_pass(output));
            let run = runs::tally(&mut tx, id, health).await?;
            record_calls(&mut tx, id, &batch.calls).await?;
            if claim.run.is_some() {
                record_passes(&mut tx, id, attempts).await?;
                halt = run.halt.or(halt);
                // The first answer lets the other chunks start.
                has_new_jobs = health.answered_passes > 0
                    && run.position.lens_jobs > 1
                    && runs::move_on(&mut tx, &run).await?;
            }
        }
        let transcripts = attempts.iter().map(|attempt| {
            cells(&[
                &claim.job.0,
                &attempt.pass.to_string(),
                &claim.number,
                &to_json(&attempt.transcript),
            ])
        });
        rows::insert(
            &mut tx,
            "transcripts",
            "ON CONFLICT DO NOTHING",
            transcripts.collect::<Vec<_>>(),
        )
        .await?;
        let pauses = pauses::all(&mut tx).await?;
        let grants =
            budgets::settle_and_reserve(&mut tx, claim, &batch.settlements, &batch.requests)
                .await?;
        tx.commit().await?;
        Ok(Receipt { grants, halt, pauses, has_new_jobs })
    }
}

async fn record_calls(db: &mut Connection, run: RunId, calls: &[CallRecord]) -> Result<()> {
    let time = db.now();
    let row = |CallRecord { pass, model, usage, .. }: &CallRecord| {
        let cost = usage.cost_usd.map(|dollars| Amount::new(0, dollars).nanodollars as i64);
        let tokens = usage.tokens;
        cells(&[
            &run,
            &pass.to_string(),
            model,
            &time,
            &cost,
            &tokens.input_tokens,
            &tokens.cache_read_tokens,
            &tokens.cache_write_tokens,
            &tokens.output_tokens,
        ])
    };
    let into = "calls (run_id, job_key, model, created_at, nanodollars,
        input_tokens, cache_read_tokens, cache_write_tokens, output_tokens)";
    rows::insert(db, into, "", calls.iter().map(row)).await
}

async fn record_passes<T>(db: &mut Connection, run: RunId, attempts: &[Attempt<T>]) -> Result<()> {
    let ended_at = db.now();
    let row = |Attempt { pass, output, took, .. }: &Attempt<T>| {
        let (state, started_at) =
            (output.as_ref().map_or("ready", Output::state), ended_at - millis(*took));
        cells(&[
            &run,
            &pass.to_string(),
            &to_json(pass),
            &state,
            &output.as_ref().map(to_json),
            &1_i64,
            &started_at,
            &started_at,
            &ended_at,
        ])
    };
    let conflict =
        "ON CONFLICT (run_id, key) DO UPDATE SET state = excluded.state, output = excluded.output,
        attempts = old.attempts + 1, started_at = excluded.started_at, ended_at = excluded.ended_at
        WHERE old.output IS NULL";
    rows::insert(db, "passes AS old", conflict, attempts.iter().map(row).collect::<Vec<_>>())
        .await?;
    let mentioned =
        attempts.iter().flat_map(|attempt| &attempt.output).flat_map(Output::mentions).collect();
    runs::mention(db, run, mentioned).await
}
