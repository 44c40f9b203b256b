//! What the publisher says on a pull request. It saves what it means to say, reads what is there,
//! and writes the difference, so a crash or a lost reply neither loses nor doubles anything.

use std::collections::BTreeMap;

use reticent_domain::event::PullTarget;
use reticent_domain::ids::{PullRef, Sha};
use reticent_domain::job::Answer;
use reticent_domain::ledger::PullState;
use reticent_domain::memory::{Memory, News};
use reticent_domain::outputs::Outputs;
use reticent_domain::publish::check::Check;
use reticent_domain::publish::{self, reply};
use reticent_domain::report::Report;
use reticent_domain::settings::{Layout, ReviewSettings};
use reticent_forge::{Error, Forge};
use reticent_store::Claim;

use crate::failure::Failure;
use crate::publisher::Publisher;
use crate::reconciler::Reconciler;

impl Reconciler<'_> {
    /// The pull request may have changed or closed with no webhook.
    pub async fn has_moved_on(&self, target: &PullTarget) -> Result<bool, Error> {
        let now = self.forge.pull(self.pull).await?;
        Ok(!now.is_open || !now.target.is_same_change(target))
    }

    /// Writes the comments of the run with this id. Gives the report on the whole pull request, and
    /// the check that says it.
    pub async fn post(
        &self,
        memory: &mut Memory,
        (uid, target): (&str, &PullTarget),
        outputs: &Outputs,
        settings: &ReviewSettings,
        mut report: Report,
    ) -> Result<(Report, Check), Failure> {
        match outputs.outline() {
            Some(_) => self.converse(memory, (uid, target), outputs, &mut report).await?,
            None => *memory = Memory::default(),
        }
        let check = Check::result(&report, settings, &publish::uncommented(memory), uid);
        Ok((report, check))
    }

    /// Takes the run into the pull request's memory, and brings the comments into line with that.
    async fn converse(
        &self,
        memory: &mut Memory,
        (uid, target): (&str, &PullTarget),
        outputs: &Outputs,
        report: &mut Report,
    ) -> Result<(), Failure> {
        // The last word on what is silenced is the database's and GitHub's, never a cache's.
        let conversation = self.observe(memory).await?;
        let fix_commits = fix_commits(self.forge, target, outputs, memory, report).await?;
        let base = report.base.as_ref().unwrap_or(&target.base);
        memory.absorb(&News { run: uid, base, head: &target.head, outputs, report, fix_commits });
        // A dismissal may name an annotation, which a one-shot review only knows again now.
        memory.observe(&conversation);
        memory.complete(report);
        if let Some(refusal) =
            self.write(memory, conversation, Some((&target.head, report))).await?
        {
            report.mark_incomplete(format!("The comments could not be posted. {refusal}"));
        }
        Ok(())
    }
}

impl Publisher {
    /// Reads reactions and shows what they silenced, outside any run.
    pub(crate) async fn sync(
        &self,
        claim: &Claim,
        pull: &PullRef,
        answer: Option<&Answer>,
    ) -> Result<(), Failure> {
        // No comment is opened or merged here, whichever layout the repository has.
        let (forge, reconciler) = (&*self.forge, self.reconciler(claim, pull, Layout::PerFinding));
        let mut memory = self.store.pulls.memory(pull).await?;
        let conversation = reconciler.observe(&mut memory).await?;
        if let Some(Answer { dismiss: Some(dismissal), .. }) = answer {
            dismissal
                .ids
                .iter()
                .for_each(|id| memory.dismiss(id, &dismissal.by, &dismissal.reason));
        }
        if let Some(answer) = answer.filter(|answer| !conversation.has_answered(answer.to)) {
            let body = reply::answer(answer.to, &answer.markdown);
            match conversation.thread_with(answer.to) {
                Some(thread) => forge.reply(pull, thread.comments[0].id, &body).await?,
                None => forge.remark(pull, &body).await?,
            }
        }
        let now = forge.pull(pull).await?;
        if now.is_open {
            reconciler.write(&mut memory, conversation, None).await?;
        } else {
            reconciler.save(&memory, false).await?;
        }
        let state = match (now.is_merged, now.is_open) {
            (true, _) => PullState::Merged { head: &now.target.head },
            (_, true) => PullState::Open,
            _ => PullState::Closed,
        };
        self.record_outcomes(claim, &now.target.pull, &memory, state).await?;
        self.conclude_trial(&now, &memory, state).await
    }
}

/// For each fixed finding, the last commit to the file that holds the fix, if it is a new one.
async fn fix_commits(
    forge: &dyn Forge,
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
        let commit = forge.last_commit_to(&target.pull.repo, &target.head, &file).await?;
        commits.extend(commit.filter(is_new).map(|commit| (id, commit)));
    }
    Ok(commits)
}
