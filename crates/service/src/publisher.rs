//! The only writer to GitHub. It saves what it means to say, reads what is there, and writes the
//! difference, so a crash or a lost reply neither loses nor doubles anything.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Context;
use async_trait::async_trait;
use reticent_domain::event::PullTarget;
use reticent_domain::ids::{PullRef, Sha};
use reticent_domain::job::{Answer, Output, Role, Skip, Task};
use reticent_domain::memory::{Memory, News};
use reticent_domain::outputs::Outputs;
use reticent_domain::publish::check::Check;
use reticent_domain::publish::{self, reply};
use reticent_domain::report::Report;
use reticent_domain::settings::{Layout, Settings};
use reticent_github::{Error, GitHub};
use reticent_store::{Claim, Run, RunState, Store};

use crate::failure::Failure;
use crate::reconciler::Reconciler;
use crate::runner::Handler;

pub struct Publisher {
    pub store: Store,
    /// Without one, a run's report is only stored.
    pub github: Option<Arc<GitHub>>,
    /// The operator's settings, for when there are none of a run.
    pub settings: Settings,
    /// A person's token cannot write checks, which is no reason to fail their review.
    pub needs_check: bool,
}

#[async_trait]
impl Handler for Publisher {
    fn role(&self) -> Role {
        Role::Publisher
    }

    async fn handle(&self, claim: &Claim) -> Result<(), Failure> {
        match (&claim.task, self.github.as_deref()) {
            (Task::WaveThrough { repo, head, why }, Some(github)) => {
                let uid = if *why == Skip::Paused { "paused" } else { "merge-queue" };
                github.put_check(repo, head, uid, &Check::skipped(*why)).await?;
            }
            (Task::Sync { pull, answer }, Some(github)) => {
                self.sync(claim, github, pull, answer.as_ref()).await?
            }
            (task, _) => {
                let run = self.store.run(claim.run.context("the job has no run")?).await?;
                if *task == Task::Announce {
                    self.announce(&run).await?
                } else {
                    self.publish(claim, &run).await?
                }
            }
        }
        self.store.finish(claim, &Output::Done).await?;
        Ok(())
    }

    /// A check that is left running would look like a review that is still to come.
    async fn give_up(&self, claim: &Claim, reason: &str) {
        let Some(run) = claim.run.filter(|_| claim.task == Task::Publish) else { return };
        if let Ok(run) = self.store.run(run).await
            && let Err(error) =
                self.put_check(&run, &Check::unpublished(reason, &self.settings)).await
        {
            tracing::warn!(%error, "cannot complete the check");
        }
    }
}

impl Publisher {
    async fn announce(&self, run: &Run) -> Result<(), Failure> {
        if let (RunState::Running, Some(outline)) =
            (run.state, self.store.outputs(run.id).await?.outline())
        {
            self.put_check(run, &Check::under_way(outline)).await?;
        }
        Ok(())
    }

    async fn publish(&self, claim: &Claim, run: &Run) -> Result<(), Failure> {
        if matches!(run.state, RunState::Complete | RunState::Incomplete) {
            return Ok(());
        }
        let outputs = self.store.outputs(run.id).await?;
        let mut report = outputs.report(run.halt, self.store.usage(run.id).await?);
        if let Some((github, target)) = self.github.as_deref().zip(run.target.as_ref()) {
            if run.state == RunState::Superseded || has_moved_on(github, target).await? {
                self.store.supersede_and_look_again(run.id).await?;
                self.put_check(run, &Check::superseded()).await?;
                return Ok(());
            }
            let settings = outputs.outline().map_or(&self.settings, |outline| &outline.settings);
            let reconciler = Reconciler {
                github,
                store: &self.store,
                claim,
                pull: &target.pull,
                layout: settings.layout,
            };
            let uncommented = match outputs.outline() {
                Some(_) => publish::uncommented(
                    &self.converse(&reconciler, run, target, &outputs, &mut report).await?,
                ),
                None => Vec::new(),
            };
            if !self
                .put_check(run, &Check::result(&report, settings, &uncommented, run.short_uid()))
                .await?
            {
                report.notes.push(
                    "This token cannot write checks, so findings without a comment are \
                     only shown here."
                        .into(),
                );
            }
            tracing::info!(findings = report.findings.len(), status = ?report.status, "a review is published");
        }
        Ok(self.store.end_run(run.id, &report).await?)
    }

    /// Takes the run into the pull request's memory, and brings the comments into line with that.
    async fn converse(
        &self,
        reconciler: &Reconciler<'_>,
        run: &Run,
        target: &PullTarget,
        outputs: &Outputs,
        report: &mut Report,
    ) -> Result<Memory, Failure> {
        // The last word on what is silenced is the database's and GitHub's, never a cache's.
        let (mut memory, conversation) = reconciler.observe().await?;
        let fix_commits = fix_commits(reconciler.github, target, outputs, &memory, report).await?;
        let base = report.base.as_ref().unwrap_or(&target.base);
        memory.absorb(&News {
            run: &run.uid,
            base,
            head: &target.head,
            outputs,
            report,
            fix_commits,
        });
        // A dismissal may name an annotation, which a one-shot review only knows again now.
        memory.observe(&conversation);
        memory.complete(report);
        if let Some(refusal) =
            reconciler.write(&mut memory, conversation, Some((&target.head, report))).await?
        {
            report.mark_incomplete(format!("The comments could not be posted. {refusal}"));
        }
        Ok(memory)
    }

    /// Reads reactions and shows what they silenced, outside any run.
    async fn sync(
        &self,
        claim: &Claim,
        github: &GitHub,
        pull: &PullRef,
        answer: Option<&Answer>,
    ) -> Result<(), Failure> {
        // No comment is opened or merged here, whichever layout the repository has.
        let layout = Layout::PerFinding;
        let reconciler = Reconciler { github, store: &self.store, claim, pull, layout };
        let (mut memory, conversation) = reconciler.observe().await?;
        if let Some(Answer { dismiss: Some(dismissal), .. }) = answer {
            dismissal
                .ids
                .iter()
                .for_each(|id| memory.dismiss(id, &dismissal.by, &dismissal.reason));
        }
        if let Some(answer) = answer.filter(|answer| !conversation.has_answered(answer.to)) {
            let body = reply::answer(answer.to, &answer.markdown);
            match conversation.thread_with(answer.to) {
                Some(thread) => github.reply(pull, thread.comments[0].id, &body).await?,
                None => github.remark(pull, &body).await?,
            }
        }
        if github.pull(pull).await?.is_open {
            reconciler.write(&mut memory, conversation, None).await?;
        } else {
            reconciler.save(&memory, false).await?;
        }
        Ok(())
    }

    /// Says whether the check was written, or there is nowhere to write it.
    async fn put_check(&self, run: &Run, check: &Check) -> Result<bool, Error> {
        let Some((github, target)) = self.github.as_deref().zip(run.target.as_ref()) else {
            return Ok(true);
        };
        match github.put_check(&target.pull.repo, &target.head, &run.uid, check).await {
            Err(error) if error.status() == Some(403) && !self.needs_check => Ok(false),
            written => written.map(|()| true),
        }
    }
}

async fn has_moved_on(github: &GitHub, target: &PullTarget) -> Result<bool, Error> {
    let now = github.pull(&target.pull).await?;
    Ok(!now.is_open || !now.target.is_same_change(target))
}

/// For each fixed finding, the last commit to the file that holds the fix, if it is a new one.
async fn fix_commits(
    github: &GitHub,
    target: &PullTarget,
    outputs: &Outputs,
    memory: &Memory,
    report: &Report,
) -> Result<BTreeMap<String, Sha>, Error> {
    let all = outputs.outline().map_or(&[][..], |outline| &outline.recall.commits);
    let mut commits = BTreeMap::new();
    for (id, file) in memory.fixes(outputs, report) {
        let last_seen_open =
            memory.head.as_ref().or(memory.get(&id).map(|known| &known.origin.commit));
        let is_new = |commit: &Sha| {
            all.iter()
                .rev()
                .take_while(|other| Some(*other) != last_seen_open)
                .any(|new| new == commit)
        };
        let commit = github.last_commit_to(&target.pull.repo, &target.head, &file).await?;
        commits.extend(commit.filter(is_new).map(|commit| (id, commit)));
    }
    Ok(commits)
}
