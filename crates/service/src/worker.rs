//! The worker: it plans reviews and runs their passes.

use std::collections::BTreeSet;

use anyhow::Context;
use async_trait::async_trait;
use reticent_domain::command::Depth;
use reticent_domain::ids::{PullRef, RepoName};
use reticent_domain::job::{Output, Role, Task};
use reticent_domain::memory::Memory;
use reticent_domain::pause::Pause;
use reticent_domain::settings::{Settings, split_member};
use reticent_github::GitHub;
use reticent_limits::{Cooldowns, Suppressions};
use reticent_model::Models;
use reticent_review::{Operator, PlanError, Reviewer};
use reticent_store::{Claim, Run};

use crate::bus::Bus;
use crate::failure::Failure;
use crate::handler::Handler;
use crate::ledger::StoredLedger;
use crate::pacer::check_limits;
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
            Task::Intake { pull, asked, expected } => {
                return self.intake(claim, pull, *asked, expected.as_ref()).await;
            }
            Task::Respond { pull, comment } => return self.respond(claim, pull, *comment).await,
            Task::Describe { pull: Some(pull), asked_in } => {
                return self.describe_pull(claim, pull, *asked_in).await;
            }
            Task::Survey { installation } => return self.survey(claim, *installation).await,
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

    async fn tidy(&self) -> anyhow::Result<()> {
        if let Source::GitHub(_, mirrors) = &self.source {
            for repo in self.bus.store.removed_repositories().await? {
                mirrors.remove(repo.id).await?;
            }
        }
        Ok(())
    }
}

impl Worker {
    pub(crate) fn github(&self) -> Result<&GitHub, Failure> {
        match &self.source {
            Source::GitHub(github, _) => Ok(github),
            Source::Local(_) => Err(Failure::Permanent("this worker has no GitHub".into())),
        }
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
        let repo = run.target.as_ref().map(|target| &target.pull.repo);
        if let Some(repo) = repo {
            check_limits(store, self.github()?, repo, run.asked.is_none()).await?;
        }
        let pull = run.target.as_ref().map(|target| &target.pull);
        let operator = self.operator_for(pull).await?;
        let mut change =
            self.source.change_with_tickets(run.target.as_ref(), &self.operator).await?;
        let memory = self.memory(claim, run).await?;
        if let Some((repo, last)) = repo.zip(memory.last_change()) {
            self.source.add_last_reviewed(&mut change, repo, last).await;
        }
        let names = self.locked_names(pull).await?;
        let depth = run.asked.unwrap_or(Depth::New);
        let ledger = StoredLedger { worker: self, pull };
        let problem =
            match reticent_review::plan_with(&ledger, &change, &operator, &memory, depth).await {
                Ok((mut outline, mut brief)) => match self
                    .check_models(&mut outline.settings, &names)
                {
                    Ok(()) => {
                        let pauses = store.pauses().await?;
                        let is_on = |lens: &String| {
                            !pauses.contains(&Pause::Rule(format!("{}/*", split_member(lens).0)))
                        };
                        outline
                            .chunks
                            .iter_mut()
                            .chain([&mut outline.lenses])
                            .for_each(|lenses| lenses.retain(is_on));
                        brief.settings = outline.settings.clone();
                        let output = Output::Planned(outline.into());
                        return Ok(store.finish_plan(claim, &output, &brief).await.map(drop)?);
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

    /// The names by which a provider lock may hold. It follows a repository through renames.
    pub(crate) async fn locked_names(
        &self,
        pull: Option<&PullRef>,
    ) -> anyhow::Result<Vec<RepoName>> {
        match pull.filter(|_| self.operator.settings.locks_providers()) {
            Some(pull) => self.bus.store.names_of(&pull.repo).await,
            None => Ok(Vec::new()),
        }
    }

    pub(crate) fn check_models(
        &self,
        settings: &mut Settings,
        names: &[RepoName],
    ) -> Result<(), String> {
        settings.restrict_providers(&self.operator.settings, names)?;
        self.models.check(settings)
    }

    async fn pass(&self, claim: &Claim, run: &Run) -> Result<(), Failure> {
        let store = &self.bus.store;
        let brief = self.bus.briefs.of(run, store).await?;
        let objects = self.source.objects(run, &brief).await?;
        let supervisor =
            RunSupervisor::new(self, claim, run.target.as_ref().map(|target| &target.pull));
        let mut reviewer =
            Reviewer::new(&brief, &objects, &self.operator.redactor, &self.models, &supervisor)?;
        let output = match &claim.task {
            Task::Lens(focus) => reviewer.lens(focus).await.map(Output::Sifted),
            Task::Refute(focus) => match store.output(run.id, &Task::Lens(focus.clone())).await? {
                Some(Output::Sifted(raised)) => reviewer
                    .refute(focus.chunk, &raised.kept, &self.suppressed(run).await?)
                    .await
                    .map(Output::Sifted),
                _ => return Err(Failure::Permanent("its lens left no result".into())),
            },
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
