//! The only writer to GitHub. Each attempt reads what is there and writes the difference, so a
//! crash or a lost reply never doubles anything.

use std::sync::Arc;

use anyhow::Context;
use async_trait::async_trait;
use reticent_domain::event::PullTarget;
use reticent_domain::finding::Finding;
use reticent_domain::job::{Output, Role, Task};
use reticent_domain::publish::check::Check;
use reticent_domain::publish::comment::Links;
use reticent_domain::publish::{self, NewComment, Writes, summary};
use reticent_domain::report::Report;
use reticent_domain::settings::Settings;
use reticent_github::{Error, GitHub};
use reticent_store::{Claim, Run, RunState, Store};

use crate::failure::Failure;
use crate::runner::Handler;

pub struct Publisher {
    pub store: Store,
    /// Without one, a run's report is only stored.
    pub github: Option<Arc<GitHub>>,
    /// The operator's settings, for a run that failed before it had its own.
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
        if let (Task::WaveThrough { repo, head }, Some(github)) = (&claim.task, &self.github) {
            github.put_check(repo, head, "merge-queue", &Check::merge_queue()).await?;
        } else {
            let run = self.store.run(claim.run.context("the job has no run")?).await?;
            match claim.task {
                Task::Announce => self.announce(&run).await?,
                _ => self.publish(&run, claim.number > 1).await?,
            }
        }
        self.store.finish(claim, &Output::Done).await?;
        Ok(())
    }

    /// A check that is left running would look like a review that is still to come.
    async fn give_up(&self, claim: &Claim, reason: &str) {
        let Some(run) = claim.run.filter(|_| claim.task == Task::Publish) else { return };
        if let Ok(run) = self.store.run(run).await
            && let Some(pull) = self.pull(&run)
            && let Err(error) =
                self.put_check(&pull, &Check::unpublished(reason, &self.settings)).await
        {
            tracing::warn!(%error, "cannot complete the check");
        }
    }
}

impl Publisher {
    fn pull<'a>(&'a self, run: &'a Run) -> Option<PullWriter<'a>> {
        Some(PullWriter {
            github: self.github.as_deref()?,
            target: run.target.as_ref()?,
            uid: &run.uid,
        })
    }

    async fn announce(&self, run: &Run) -> Result<(), Failure> {
        let outputs = self.store.outputs(run.id).await?;
        if let (RunState::Running, Some(pull), Some(outline)) =
            (run.state, self.pull(run), outputs.outline())
        {
            self.put_check(&pull, &Check::under_way(outline)).await?;
        }
        Ok(())
    }

    async fn publish(&self, run: &Run, is_repeat: bool) -> Result<(), Failure> {
        if matches!(run.state, RunState::Complete | RunState::Incomplete) {
            return Ok(());
        }
        let outputs = self.store.outputs(run.id).await?;
        let mut report = outputs.report(run.halt, self.store.usage(run.id).await?);
        if let Some(pull) = self.pull(run) {
            if run.state == RunState::Superseded || pull.has_moved_on().await? {
                self.store.supersede_and_look_again(run.id).await?;
                self.put_check(&pull, &Check::superseded()).await?;
                return Ok(());
            }
            let settings = outputs.outline().map_or(&self.settings, |outline| &outline.settings);
            let uncommented = pull.reconcile_comments(&mut report, settings, is_repeat).await?;
            if !self.put_check(&pull, &Check::result(&report, settings, &uncommented)).await? {
                report.notes.push("This token cannot write checks, so findings without a comment are only shown here.".into());
            }
            tracing::info!(findings = report.findings.len(), status = ?report.status, "a review is published");
        }
        Ok(self.store.end_run(run.id, &report).await?)
    }

    /// Says whether the check was written.
    async fn put_check(&self, pull: &PullWriter<'_>, check: &Check) -> Result<bool, Error> {
        match pull
            .github
            .put_check(&pull.target.pull.repo, &pull.target.head, pull.uid, check)
            .await
        {
            Err(error) if error.status() == Some(403) && !self.needs_check => Ok(false),
            written => written.map(|()| true),
        }
    }
}

struct PullWriter<'a> {
    github: &'a GitHub,
    target: &'a PullTarget,
    uid: &'a str,
}

impl PullWriter<'_> {
    async fn has_moved_on(&self) -> Result<bool, Error> {
        let now = self.github.pull(&self.target.pull).await?;
        Ok(!now.is_open || !now.target.is_same_change(self.target))
    }

    async fn writes(&self, report: &Report, settings: &Settings) -> Result<Writes, Error> {
        let links = Links {
            repository: self.github.host.web_url(&self.target.pull.repo.name),
            base: report.base.clone().unwrap_or(self.target.base.clone()),
            head: self.target.head.clone(),
        };
        Ok(publish::plan(
            &report.findings,
            settings,
            &self.github.our_comments(&self.target.pull).await?,
            &links,
        ))
    }

    /// Gives the findings that no comment shows. If GitHub refuses the comments, that is all of
    /// them, and the report says so: the check must still be completed.
    async fn reconcile_comments(
        &self,
        report: &mut Report,
        settings: &Settings,
        is_repeat: bool,
    ) -> Result<Vec<Finding>, Error> {
        if report.findings.is_empty() {
            return Ok(Vec::new());
        }
        match self.write_comments(report, settings, is_repeat).await {
            Err(error @ Error::Refused { .. }) => {
                report.mark_incomplete(format!("The comments could not be posted. {error}"));
                Ok(report.findings.clone())
            }
            other => other,
        }
    }

    async fn write_comments(
        &self,
        report: &Report,
        settings: &Settings,
        is_repeat: bool,
    ) -> Result<Vec<Finding>, Error> {
        let (pull, head) = (&self.target.pull, &self.target.head);
        let Writes { create, edit, mut delete, mut annotate } =
            self.writes(report, settings).await?;
        for (id, body) in &edit {
            self.github.edit_comment(&pull.repo, *id, body).await?;
        }
        if !create.is_empty() {
            match self
                .github
                .create_review(pull, head, &summary::review_body(report), &create)
                .await
            {
                Err(error) if error.status() == Some(422) => {
                    annotate.extend(self.create_one_by_one(&create).await?)
                }
                created => created?,
            }
            // An earlier attempt's write may have landed between our read and this one.
            if is_repeat {
                delete = self.writes(report, settings).await?.delete;
            }
        }
        for id in delete {
            self.github.delete_comment(&pull.repo, id).await?;
        }
        Ok(annotate)
    }

    /// GitHub does not say which anchor it refused. Gives the findings that fit nowhere.
    async fn create_one_by_one(&self, comments: &[NewComment]) -> Result<Vec<Finding>, Error> {
        let (pull, head) = (&self.target.pull, &self.target.head);
        let was_refused = |created: Result<(), Error>| match created {
            Err(error) if error.status() == Some(422) => Ok(true),
            created => created.map(|()| false),
        };
        let mut homeless = Vec::new();
        for comment in comments {
            if was_refused(self.github.create_comment(pull, head, comment).await)?
                && was_refused(self.github.create_file_comment(pull, head, comment).await)?
            {
                homeless.extend_from_slice(&comment.findings);
            }
        }
        Ok(homeless)
    }
}
