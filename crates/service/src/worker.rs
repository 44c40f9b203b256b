//! The worker's jobs: follow a pull request, plan its review, and run the passes.

use anyhow::Context;
use async_trait::async_trait;
use reticent_domain::ids::PullRef;
use reticent_domain::job::{Output, Role, Task};
use reticent_limits::Cooldowns;
use reticent_model::Models;
use reticent_review::{Brief, Operator, PlanError, Reviewer};
use reticent_store::{Claim, Run};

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
    pub source: Source,
}

#[async_trait]
impl Handler for Worker {
    fn role(&self) -> Role {
        Role::Worker
    }

    async fn handle(&self, claim: &Claim) -> Result<(), Failure> {
        if let Task::Intake { pull } = &claim.task {
            return self.intake(claim, pull).await;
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
    /// The event only said where to look. What counts is the pull request as it is now.
    async fn intake(&self, claim: &Claim, pull: &PullRef) -> Result<(), Failure> {
        let Source::GitHub(github, _) = &self.source else {
            return Err(Failure::Permanent("this worker has no GitHub".into()));
        };
        let now = github.pull(pull).await?;
        let wanted = (now.is_open && !now.is_draft).then_some(&now.target);
        if let Some(run) = self.bus.store.follow_pull(claim, pull, wanted).await? {
            tracing::info!(run = run.0, repo = %pull.repo.name, pull = pull.number, head = %now.target.head, "a review starts");
        }
        Ok(())
    }

    async fn plan(&self, claim: &Claim, run: &Run) -> Result<(), Failure> {
        let store = &self.bus.store;
        let change = self.source.change(run).await?;
        let problem = match reticent_review::plan(&change, &self.operator).await {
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
                    Some(Output::Sifted(raised)) => {
                        reviewer.refute(focus.chunk, &raised.kept).await.map(Output::Sifted)
                    }
                    _ => return Err(Failure::Permanent("its lens left no result".into())),
                }
            }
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
