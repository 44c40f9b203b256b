//! The worker's jobs: follow a pull request, plan its review, and run the passes.

use std::collections::BTreeSet;

use anyhow::Context;
use async_trait::async_trait;
use reticent_domain::command::Depth;
use reticent_domain::ids::PullRef;
use reticent_domain::job::{Output, Role, Task};
use reticent_domain::memory::Memory;
use reticent_github::GitHub;
use reticent_limits::{Cooldowns, Suppressions};
use reticent_model::Models;
use reticent_review::{Brief, Operator, PlanError, Reviewer};
use reticent_store::{Claim, Run, Sighted};

use crate::bus::Bus;
use crate::failure::Failure;
use crate::runner::Handler;
use crate::source::Source;
use crate::supervisor::RunSupervisor;

pub struct Worker {
    pub bus: Bus,
    pub operator: Operator,
    pub models: Models,
    pub cooldowns: Cooldowns,
    pub suppressions: Suppressions,
    pub source: Source,
    /// Whether a review builds on what was posted before. One that is only printed does not.
    pub remembers: bool,
}

#[async_trait]
impl Handler for Worker {
    fn role(&self) -> Role {
        Role::Worker
    }

    async fn handle(&self, claim: &Claim) -> Result<(), Failure> {
        match &claim.task {
            Task::Intake { pull, asked } => return self.intake(claim, pull, *asked).await,
            Task::Respond { pull, comment } => return self.respond(claim, pull, *comment).await,
            Task::Rerun { repo, head } => {
                return Ok(self.bus.store.rerun(claim, repo.id, head).await?);
            }
            _ => {}
        }
        let run = self.bus.store.run(claim.run.context("the job has no run")?).await?;
        if claim.task == Task::Plan {
            self.plan(claim, &run).await
        } else {
            self.pass(claim, &run).await
        }
    }
}

impl Worker {
    pub(crate) fn github(&self) -> Result<&GitHub, Failure> {
        match &self.source {
            Source::GitHub(github, _) => Ok(github),
            Source::Local(_) => Err(Failure::Permanent("this worker has no GitHub".into())),
        }
    }

    /// The event only said where to look. What counts is the pull request as it is now.
    async fn intake(
        &self,
        claim: &Claim,
        pull: &PullRef,
        asked: Option<Depth>,
    ) -> Result<(), Failure> {
        let now = self.github()?.pull(pull).await?;
        let sighted = Sighted { target: &now.target, is_open: now.is_open, is_draft: now.is_draft };
        if let Some(run) = self.bus.store.follow_pull(claim, &sighted, asked).await? {
            tracing::info!(run = run.0, repo = %pull.repo.name, pull = pull.number, head = %now.target.head, "a review starts");
        }
        Ok(())
    }

    /// With a 👎 given since the last publish already counted, so that nothing is spent on it.
    async fn memory(&self, claim: &Claim, run: &Run) -> Result<Memory, Failure> {
        let Some(target) = run.target.as_ref().filter(|_| self.remembers) else {
            return Ok(Memory::default());
        };
        let mut memory = self.bus.store.memory(&target.pull).await?;
        if memory.absorbed.is_none() || !memory.findings.is_empty() {
            match self.github()?.conversation(&target.pull).await {
                Ok(conversation) => memory.observe(&conversation),
                // The publisher meets the same refusal, and reports it.
                Err(error) if error.status().is_some() => {}
                Err(error) => return Err(error.into()),
            }
            self.bus.store.save_memory(claim, &target.pull, &memory, true).await?;
        }
        Ok(memory)
    }

    async fn suppressed(&self, run: &Run) -> anyhow::Result<BTreeSet<String>> {
        let Some(pull) = run.target.as_ref().map(|target| &target.pull) else {
            return Ok(BTreeSet::new());
        };
        let store = &self.bus.store;
        let load = async { Ok(store.memory(pull).await?.suppressed()) };
        self.suppressions.get(&pull.to_string(), store.memory_version(pull).await?, load).await
    }

    async fn plan(&self, claim: &Claim, run: &Run) -> Result<(), Failure> {
        let store = &self.bus.store;
        let change = self.source.change(run).await?;
        let memory = self.memory(claim, run).await?;
        let depth = run.asked.unwrap_or(Depth::New);
        let problem = match reticent_review::plan(&change, &self.operator, &memory, depth).await {
            Ok((outline, brief)) => match self.models.check(&outline.settings) {
                Ok(()) => {
                    return Ok(store
                        .finish_plan(claim, &Output::Planned(outline.into()), &brief)
                        .await
                        .map(drop)?);
                }
                Err(problem) => problem,
            },
            Err(PlanError::Settings(error)) => error.to_string(),
            Err(error @ PlanError::TooLarge(_)) => {
                return Err(Failure::Permanent(error.to_string()));
            }
            Err(PlanError::Git(error)) => return Err(error.into()),
        };
        store.finish(claim, &Output::Misconfigured(self.operator.redactor.text(&problem))).await?;
        Ok(())
    }

    async fn pass(&self, claim: &Claim, run: &Run) -> Result<(), Failure> {
        let store = &self.bus.store;
        let brief: Brief = store.brief(run.id).await?.context("the run has no plan")?;
        let objects = self.source.objects(run, &brief).await?;
        let supervisor = RunSupervisor {
            bus: &self.bus,
            cooldowns: &self.cooldowns,
            claim,
            run: run.id,
            is_warm: false.into(),
        };
        let mut reviewer =
            Reviewer::new(&brief, &objects, &self.operator.redactor, &self.models, &supervisor)?;
        let output = match &claim.task {
            Task::Lens(focus) => reviewer.lens(focus).await.map(Output::Sifted),
            Task::Refute(focus) => {
                match store.outputs(run.id).await?.get(&Task::Lens(focus.clone())) {
                    Some(Output::Sifted(raised)) => reviewer
                        .refute(focus.chunk, &raised.kept, &self.suppressed(run).await?)
                        .await
                        .map(Output::Sifted),
                    _ => return Err(Failure::Permanent("its lens left no result".into())),
                }
            }
            Task::Recheck => reviewer.recheck().await.map(Output::Rechecked),
            Task::Merge => {
                reviewer.merge(store.outputs(run.id).await?.verified()).await.map(Output::Merged)
            }
            other => return Err(Failure::Permanent(format!("{other} is not a worker's job"))),
        };
        store.save_transcript(claim, &reviewer.transcript).await?;
        store.finish(claim, &output?).await?;
        Ok(())
    }
}
