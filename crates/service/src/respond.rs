//! Works out what a person's comment calls for. The publisher does the writing.

use std::collections::HashMap;

use reticent_domain::command::{self, Command, HELP};
use reticent_domain::conversation::{Remark, Thread};
use reticent_domain::ids::PullRef;
use reticent_domain::job::{Answer, Dismissal, Task};
use reticent_domain::memory::{Known, Memory};
use reticent_domain::pass::Pass;
use reticent_domain::publish::markdown::prose;
use reticent_domain::publish::marker::Marker;
use reticent_domain::publish::reply;
use reticent_domain::settings::Presence;
use reticent_engine::{Response, Work};
use reticent_store::Claim;

use crate::failure::{Failure, LOOKS};
use crate::intake::presence;
use crate::journal::StoredJournal;
use crate::pacer::check_limits;
use crate::worker::Worker;

const MAX_ANSWERS_PER_THREAD: usize = 3;
/// Past this, people are talking among themselves, and no model reads along.
const MAX_COMMENTS_PER_THREAD: usize = 20;

/// What to post, and what to dismiss with it.
type Said = (String, Option<Dismissal>);

impl Worker {
    pub(crate) async fn respond(
        &self,
        claim: &Claim,
        pull: &PullRef,
        comment: i64,
    ) -> Result<(), Failure> {
        let (forge, store) = (self.forge(), &self.bus.store);
        check_limits(&store.write_log, forge, &pull.repo, false).await?;
        if presence(forge, store, &self.settings().rollout, &pull.repo).await? != Presence::Live {
            return self.finish(claim).await;
        }
        let is_paused = store.pauses.is_paused(&pull.repo.name).await?;
        let conversation = forge.comments(pull).await?;
        // The API can lag behind the webhook. After the last look, the comment counts as deleted.
        if conversation.comments().all(|remark| remark.id != comment) && claim.failures + 1 < LOOKS
        {
            return Err(Failure::NotThereYet("GitHub does not show the comment".into()));
        }
        let thread = conversation.thread_with(comment).filter(|thread| !thread.shown().is_empty());
        let is_for_us = |remark: &&Remark| {
            !remark.is_bot
                && remark.marker.is_none()
                && (remark.command().is_some() || thread.is_some())
        };
        let remark = conversation.comments().find(|remark| remark.id == comment).filter(is_for_us);
        let remark = match remark {
            Some(remark)
                if !conversation.has_answered(comment)
                    && forge.can_write(&pull.repo, &remark.author).await? =>
            {
                remark
            }
            _ => return Ok(store.pulls.finish_response(claim, pull, None, &[]).await?),
        };

        // The stored memory, or else what the markers say.
        let mut memory = store.pulls.memory(pull).await?;
        if memory.absorbed.is_none() {
            memory.observe(&conversation);
        }
        let review = |asked| Some(Task::intake(pull.clone(), asked));
        let say = |markdown: &str| Some((markdown.to_owned(), None));
        let about = |id: &str, said: &dyn Fn(&Known) -> Said| {
            Some(
                memory
                    .get(id)
                    .filter(|known| !known.is_shadow())
                    .map_or((reply::unknown_finding(id), None), said),
            )
        };
        let (pause, work, said) = match (remark.command(), thread) {
            (Some(Command::Review(_) | Command::Describe), _) if is_paused => (
                None,
                None,
                say("The operator has paused reviews. Please ask again once they have resumed."),
            ),
            (Some(Command::Review(depth)), _) => (None, review(Some(depth)), None),
            (Some(Command::Describe), _) => {
                (None, Some(Task::Describe { pull: pull.clone(), asked_in: Some(comment) }), None)
            }
            (Some(Command::Pause), _) => (
                Some(true),
                review(None),
                say("Paused. Pushes are not reviewed until `/reticent resume`."),
            ),
            (Some(Command::Resume), _) => (Some(false), review(None), say("Resumed.")),
            (Some(Command::Help), _) => (None, None, say(HELP)),
            (Some(Command::Why { id }), _) => {
                (None, None, about(&id, &|known| (reply::why(known), None)))
            }
            (Some(Command::Dismiss { id, reason }), _) => {
                (None, None, about(&id, &|known| self.dismissal(&[known], remark, &reason)))
            }
            (None, Some(thread)) if !is_paused => {
                (None, None, self.read_reply(claim, pull, thread, remark, &memory).await?)
            }
            (None, _) => (None, None, None),
        };
        let sync = said.map(|(markdown, dismiss)| Task::Sync {
            pull: pull.clone(),
            answer: Some(Answer { to: comment, markdown, dismiss }),
        });
        Ok(store
            .pulls
            .finish_response(claim, pull, pause, &Vec::from_iter(work.into_iter().chain(sync)))
            .await?)
    }

    fn dismissal(&self, findings: &[&Known], remark: &Remark, reason: &str) -> Said {
        let ids = findings.iter().map(|known| known.finding.id.clone()).collect();
        let reason = command::reason(&self.engine.operator.redactor.text(reason));
        (reply::dismissed(findings), Some(Dismissal { ids, by: remark.author.clone(), reason }))
    }

    /// An outsider's reply could otherwise tell the model how to read what a maintainer says next.
    async fn without_outsiders(
        &self,
        pull: &PullRef,
        replies: &[Remark],
        writer: &str,
    ) -> Result<Vec<Remark>, Failure> {
        let (mut kept, mut can_write) = (Vec::new(), HashMap::from([(writer, true)]));
        for reply in replies {
            let is_ours = reply.marker.is_some();
            if !is_ours && !reply.is_bot && !can_write.contains_key(reply.author.as_str()) {
                can_write.insert(
                    &reply.author,
                    self.forge().can_write(&pull.repo, &reply.author).await?,
                );
            }
            if is_ours || (!reply.is_bot && can_write[reply.author.as_str()]) {
                kept.push(reply.clone());
            }
        }
        Ok(kept)
    }

    async fn read_reply(
        &self,
        claim: &Claim,
        pull: &PullRef,
        thread: &Thread,
        remark: &Remark,
        memory: &Memory,
    ) -> Result<Option<Said>, Failure> {
        let store = &self.bus.store;
        let findings: Vec<_> = thread
            .shown()
            .iter()
            .filter_map(|shown| memory.get(&shown.finding.id))
            .filter(|known| known.is_open())
            .collect();
        let position = thread.comments.iter().position(|other| other.id == remark.id).unwrap_or(0);
        let is_worth_reading =
            !findings.is_empty() && (1..MAX_COMMENTS_PER_THREAD).contains(&position);
        let Some(run) = store.pulls.latest_planned_run(pull).await?.filter(|_| is_worth_reading)
        else {
            return Ok(None);
        };
        let brief = self.brief(run).await?;
        if brief.settings.model.is_none() {
            return Ok(None);
        }
        let objects = self.fetcher.commits(&pull.repo, &[&brief.base, &brief.head]).await?;
        // The calls are counted with the run, though they come after it.
        let journal = StoredJournal::open(self, claim, pull, Some(run)).await?;
        let mut reviewer =
            Work { engine: &self.engine, brief: &brief, objects: &objects, journal: &journal }
                .reviewer(Pass::Reply)?;
        let replies =
            self.without_outsiders(pull, &thread.comments[1..=position], &remark.author).await?;
        let response = reviewer.read_reply(&findings, &replies).await;
        reviewer.checkpoint(None).await?;

        let answers = thread
            .comments
            .iter()
            .filter(|other| matches!(other.marker, Some(Marker::Answer { .. })))
            .count();
        Ok(match response? {
            Response::Dismiss(ids) => Some(self.dismissal(
                &Vec::from_iter(ids.iter().filter_map(|id| memory.get(id))),
                remark,
                &remark.body,
            )),
            Response::Answer(text) if answers < MAX_ANSWERS_PER_THREAD => {
                Some((prose(&text), None))
            }
            Response::Answer(_) | Response::Nothing => None,
        })
    }
}
