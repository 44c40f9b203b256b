//! Takes in what people have done, and what our own markers say.

use std::collections::BTreeSet;

use super::{Known, Memory, Notice, Placement, Positions, Silence};
use crate::command::Command;
use crate::conversation::{Conversation, Remark, Thread};
use crate::publish::marker::Marker;

impl Memory {
    /// Observing the same conversation again changes nothing.
    pub fn observe(&mut self, conversation: &Conversation) {
        self.adopt(conversation);
        let in_reviews = conversation.reviews.iter().flat_map(|review| match &review.marker {
            Some(Marker::Review { findings, .. }) => findings.as_slice(),
            _ => &[],
        });
        let was_posted = |id: &str| in_reviews.clone().any(|known| known.finding.id == id);
        let homes_with_news = self.homes_with_news(conversation);
        for known in &mut self.findings {
            let was_silenced = known.silence.is_some();
            let id = known.finding.id.clone();
            match conversation
                .threads
                .iter()
                .find_map(|thread| Some((thread, thread.showing(&id)?)))
            {
                Some((thread, shown)) => {
                    // We reopen a thread for its news, and then write into it what had been resolved.
                    let is_reopened_by_us = shown.silence == Some(Silence::Resolved)
                        || homes_with_news.contains(&known.home);
                    if !thread.is_resolved && !is_reopened_by_us {
                        known.silence.take_if(|silence| *silence == Silence::Resolved);
                    }
                    known.observe(thread, shown, conversation);
                }
                // Its comment is still there, so an older edit has landed late and wiped it.
                None if conversation
                    .threads
                    .iter()
                    .any(|thread| Some(thread.comments[0].id) == known.comment) =>
                {
                    known.shown_since = None
                }
                None if known.shown_since.is_some() || was_posted(&id) => {
                    known.silence.get_or_insert(Silence::Deleted);
                }
                None => {}
            }
            // Silenced findings are not rechecked, so one that speaks again may be out of date.
            self.owes_recheck |= was_silenced && known.is_open();
        }
        // Read here, and not only from webhooks, so that they also count for one-shot reviews.
        for remark in
            conversation.comments().filter(|remark| conversation.writers.contains(&remark.author))
        {
            if let Some(Command::Dismiss { id, reason }) = remark.command() {
                self.dismiss(&id, &remark.author, &reason);
            }
        }
    }

    /// The files whose comment is about to get a finding that it does not show as open.
    fn homes_with_news(&self, conversation: &Conversation) -> BTreeSet<String> {
        let is_news = |known: &&Known| {
            let mut threads = conversation.threads.iter();
            let shown = threads.find_map(|thread| thread.showing(&known.finding.id));
            known.is_open()
                && known.voice == Placement::Comment
                && shown.map_or(known.is_located, |shown| shown.fixed_in.is_some())
        };
        self.findings.iter().filter(is_news).map(|known| known.home.clone()).collect()
    }

    /// Learns from markers what this memory lacks: all of it, for a one-shot review.
    fn adopt(&mut self, conversation: &Conversation) {
        // Comments are edited and reviews are not, so a comment's record of a finding goes first.
        let remarks = conversation
            .threads
            .iter()
            .map(|thread| &thread.comments[0])
            .chain(&conversation.reviews);
        let mut newest = None;
        for marker in remarks.filter_map(|remark| remark.marker.as_ref()) {
            let (Marker::Comment { findings, covered, .. } | Marker::Review { findings, covered }) =
                marker
            else {
                continue;
            };
            for known in findings {
                if self.get(&known.finding.id).is_none() {
                    self.findings.push(Known { is_located: false, ..known.clone() });
                }
            }
            newest = newest.into_iter().chain(covered).max_by_key(|covered| covered.at);
        }
        if let Some(covered) =
            newest.filter(|_| self.absorbed.is_none() && self.coverage.is_empty())
        {
            self.coverage = covered.coverage.clone();
            if let Some((base, head)) = &covered.change {
                (self.positions, self.head) =
                    (Positions::new(base, BTreeSet::new()), Some(head.clone()));
            }
        }
    }
}

impl Known {
    /// `shown` is this finding as the thread's marker has it.
    fn observe(&mut self, thread: &Thread, shown: &Known, conversation: &Conversation) {
        if self.shown_since.is_none() || shown.relapses > 0 {
            self.is_buried = shown.is_buried;
        }
        self.is_buried &= thread.is_resolved;
        self.shown_since = shown.shown_since;
        self.origin = shown.origin.clone();

        self.comment = Some(thread.comments[0].id);

        // Until it is deleted, a double is as good a place for a 👎 as the original.
        let copies = conversation.threads.iter().filter_map(|thread| {
            Some((&thread.comments[0], thread.showing(&self.finding.id)?.shown_since))
        });
        let mut reactions: Vec<_> = copies
            .flat_map(|(comment, since)| {
                comment.thumbs_down.iter().filter(move |(_, at)| Some(*at) > since)
            })
            .collect();
        for Remark { marker, thumbs_down, .. } in &thread.comments {
            let Some(Marker::Status { notices }) = marker else { continue };
            let ours: Vec<_> = notices
                .iter()
                .filter(|notice| notice.split(' ').nth(1) == Some(&self.finding.id))
                .collect();
            reactions.extend(
                thumbs_down
                    .iter()
                    .filter(|_| ours.iter().any(|notice| notice.starts_with("announced"))),
            );
            self.told.extend(ours.into_iter().cloned());
        }
        if thread.is_resolved && self.fixed_in.is_some() {
            self.told.insert(self.notice(Notice::Resolved));
        }
        // The author of a fork can resolve threads too. That leaves the thread closed, and the finding on the check.
        let is_by_a_writer =
            thread.resolved_by.as_ref().is_some_and(|login| conversation.writers.contains(login));
        let was_resolved = thread.is_resolved
            && is_by_a_writer
            && shown.fixed_in.is_none()
            && self.fixed_in.is_none()
            && !self.is_buried;
        if matches!(self.silence, None | Some(Silence::ThumbsDown { .. } | Silence::Deleted)) {
            let by = reactions
                .iter()
                .map(|(login, _)| login)
                .find(|login| conversation.writers.contains(*login));
            self.silence = by
                .map(|by| Silence::ThumbsDown { by: by.clone() })
                .or(was_resolved.then_some(Silence::Resolved));
        }
    }
}
