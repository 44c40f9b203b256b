//! Makes a pull request's runs agree with its state on GitHub.

use std::time::Duration;

use anyhow::Result;
use reticent_domain::admission::Capacity;
use reticent_domain::breaker::Halt;
use reticent_domain::command::Depth;
use reticent_domain::event::PullTarget;
use reticent_domain::ids::{PullRef, RunId, Sha};
use reticent_domain::intake::{self, Latest, Next, Situation};
use reticent_domain::job::{Output, Skip, Task};
use sqlx::{query, query_scalar};

use crate::claims::{self, Claim};
use crate::runs::{self, RunState, Tally};
use crate::{DAY, Store, jobs, millis, now, pulls, to_json};

const MAX_TAKEOVERS: i64 = 3;
/// Each waits twice as long as the last, so together they outlast most of a day.
const MAX_TRIES_IN_AN_OUTAGE: i64 = 8;
const TAKEOVER_DELAY: Duration = Duration::from_secs(300);

/// A pull request as an intake job found it on GitHub.
pub struct Sighted<'a> {
    pub target: &'a PullTarget,
    pub is_open: bool,
    pub is_draft: bool,
}

/// What the operator's settings and pauses mean for a pull request.
#[derive(Default)]
pub struct Terms {
    pub skip: Option<Skip>,
    pub is_shadow: bool,
    /// How long a run that interrupts another waits for further pushes.
    pub quiet: Duration,
}

impl Store {
    /// As [`Self::queue_pull`], where nothing is filtered out and nothing has to wait.
    pub async fn follow_pull(
        &self,
        claim: &Claim,
        now: &Sighted<'_>,
        asked: Option<Depth>,
    ) -> Result<Option<RunId>> {
        let run = self.queue_pull(claim, now, asked, &Terms::default()).await?;
        self.admit(Capacity::UNLIMITED).await?;
        Ok(run)
    }

    /// Ends an intake job, and gives the new run, which waits to be admitted.
    pub async fn queue_pull(
        &self,
        claim: &Claim,
        sighted: &Sighted<'_>,
        asked: Option<Depth>,
        terms: &Terms,
    ) -> Result<Option<RunId>> {
        let Sighted { target, is_open, is_draft } = *sighted;
        let pull = &target.pull;
        let mut tx = self.pool.begin().await?;
        // What a job read from GitHub before it lost its lease may be stale by now.
        if !claims::end(&mut tx, claim, &Output::Done).await? {
            return Ok(None);
        }
        let row = pulls::lock(&mut tx, pull).await?;
        let latest: Option<i64> =
            query_scalar("SELECT id FROM runs WHERE pull_id = $1 AND generation = $2")
                .bind(row.id)
                .bind(row.generation)
                .fetch_optional(&mut *tx)
                .await?;
        let latest = match latest {
            Some(latest) => Some(runs::tally(&mut tx, RunId(latest), Tally::default()).await?),
            None => None,
        };
        let decision = intake::decide(Situation {
            is_open,
            is_draft,
            is_paused: row.is_paused,
            skip: terms.skip,
            asked,
            latest: latest.as_ref().map(|run| Latest {
                stands_for_this_change: (terms.is_shadow || !run.is_shadow)
                    && run.target.as_ref().is_some_and(|old| old.is_same_change(target)),
                is_running: run.state == RunState::Running,
                is_complete: run.state == RunState::Complete,
                was_asked_for: run.asked.is_some(),
            }),
        });
        if let Some(latest) = latest.as_ref().filter(|_| decision.supersedes_latest) {
            runs::supersede(&mut tx, latest).await?;
        }
        let starts = matches!(decision.next, Next::Review { .. });
        let generation = row.generation + i64::from(starts);
        query("UPDATE pulls SET generation = $1, head = $2, held = $3 WHERE id = $4")
            .bind(generation)
            .bind(target.head.as_str())
            .bind(i64::from(decision.is_held))
            .bind(row.id)
            .execute(&mut *tx)
            .await?;
        let mut started = None;
        match decision.next {
            Next::Review { asked } => {
                let waits = decision.supersedes_latest && asked.is_none();
                let not_before = if waits { now() + millis(terms.quiet) } else { 0 };
                let run = runs::insert(
                    &mut tx,
                    Some(row.id),
                    generation,
                    Some(target),
                    asked,
                    not_before,
                );
                started = Some(run.await?);
            }
            Next::WaveThrough(why) => {
                let (repo, head) = (pull.repo.clone(), target.head.clone());
                jobs::insert(&mut tx, None, &Task::WaveThrough { repo, head, why }).await?;
            }
            Next::Nothing => {}
        }
        // Reactions are read one last time on closing, and their sweep resumes on reopening. Closing
        // also decides an experiment's trial, and the findings that had no comment.
        let awaited = query(
            "SELECT 1 FROM trials WHERE repo_id = $1 AND number = $2 UNION ALL
             SELECT 1 FROM outcomes JOIN ledgers ON ledgers.id = ledger_id WHERE repo_id = $1 AND number = $2 LIMIT 1",
        );
        let awaited = awaited.bind(pull.repo.id).bind(pull.number);
        let is_due = is_open != row.is_synced
            || (!is_open && awaited.fetch_optional(&mut *tx).await?.is_some());
        if is_due && !starts && latest.is_some() {
            jobs::insert(&mut tx, None, &Task::Sync { pull: pull.clone(), answer: None }).await?;
        }
        tx.commit().await?;
        Ok(started)
    }

    /// Whether a review of this commit has been posted, or is going to be.
    pub async fn has_review(&self, repo_id: i64, head: &Sha) -> Result<bool> {
        let review = query(
            "SELECT 1 FROM pulls JOIN runs ON runs.pull_id = pulls.id AND runs.generation = pulls.generation
             WHERE pulls.repo_id = $1 AND state <> 'superseded' AND shadow = 0 AND head = $2 AND target LIKE $3",
        );
        let review =
            review.bind(repo_id).bind(head.as_str()).bind(format!("%\"head\":\"{head}\"%"));
        Ok(review.fetch_optional(&self.pool).await?.is_some())
    }

    /// A run is most often overdue because it waited for a limit, so another takes over, unless
    /// several have met the same end within a day.
    pub async fn go_on_after_deadline(&self, pull: &PullRef) -> Result<()> {
        let overdue: i64 = query_scalar(
            "SELECT COUNT(*) FROM runs JOIN pulls ON pulls.id = pull_id
             WHERE pulls.repo_id = $1 AND number = $2 AND halt = $3 AND created_at > $4",
        )
        .bind(pull.repo.id)
        .bind(pull.number)
        .bind(to_json(&Halt::Overdue))
        .bind(now() - DAY)
        .fetch_one(&self.pool)
        .await?;
        if overdue <= MAX_TAKEOVERS {
            self.look_again_at(pull, now() + millis(TAKEOVER_DELAY)).await?;
        }
        Ok(())
    }

    /// For a run that is about to end as incomplete because something was away.
    pub async fn go_on_after_an_outage(&self, pull: &PullRef) -> Result<()> {
        let earlier: i64 = query_scalar(
            "SELECT COUNT(*) FROM runs JOIN pulls ON pulls.id = pull_id
             WHERE pulls.repo_id = $1 AND number = $2 AND state = 'incomplete' AND created_at > $3
               AND target LIKE '%' || pulls.head || '%'",
        )
        .bind(pull.repo.id)
        .bind(pull.number)
        .bind(now() - 2 * DAY)
        .fetch_one(&self.pool)
        .await?;
        if earlier < MAX_TRIES_IN_AN_OUTAGE {
            self.look_again_at(pull, now() + (millis(TAKEOVER_DELAY) << earlier)).await?;
        }
        Ok(())
    }

    /// Has the newest head looked at when the time comes, in milliseconds since the epoch.
    pub async fn look_again_at(&self, pull: &PullRef, time: i64) -> Result<()> {
        let intake = Task::intake(pull.clone(), None);
        jobs::insert_once(&mut *self.pool.acquire().await?, &intake, time).await
    }
}
