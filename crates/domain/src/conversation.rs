//! What is on a pull request now, as the publisher has read it.

use std::collections::BTreeSet;

use crate::command::{self, Command};
use crate::memory::Known;
use crate::publish::marker::Marker;

#[derive(Clone, Debug, Default)]
pub struct Conversation {
    /// Oldest first.
    pub threads: Vec<Thread>,
    pub reviews: Vec<Remark>,
    /// The comments on the pull request as a whole.
    pub remarks: Vec<Remark>,
    /// Of the [`Self::actors`], those who have write access.
    pub writers: BTreeSet<String>,
}

#[derive(Clone, Debug)]
pub struct Thread {
    pub node_id: String,
    pub is_resolved: bool,
    pub resolved_by: Option<String>,
    /// Whether we may resolve it, or reopen it.
    pub can_toggle: bool,
    /// Never empty.
    pub comments: Vec<Remark>,
}

#[derive(Clone, Debug, Default)]
pub struct Remark {
    pub id: i64,
    pub node_id: String,
    pub author: String,
    pub is_bot: bool,
    pub body: String,
    /// Only read from what we wrote ourselves, since anyone can type a marker.
    pub marker: Option<Marker>,
    /// Who gave one, and when, in seconds since the epoch.
    pub thumbs_down: Vec<(String, i64)>,
}

impl Remark {
    pub fn command(&self) -> Option<Command> {
        command::parse(&self.body).filter(|_| !self.is_bot && self.marker.is_none())
    }
}

impl Thread {
    /// The findings of its first comment, as they stood when that was last written.
    pub fn shown(&self) -> &[Known] {
        match &self.comments[0].marker {
            Some(Marker::Comment { findings, .. }) => findings,
            _ => &[],
        }
    }

    pub fn showing(&self, id: &str) -> Option<&Known> {
        self.shown().iter().find(|known| known.finding.id == id)
    }
}

impl Conversation {
    pub fn comments(&self) -> impl Iterator<Item = &Remark> {
        self.threads.iter().flat_map(|thread| &thread.comments).chain(&self.remarks)
    }

    /// Everyone whose access decides something.
    pub fn actors(&self) -> BTreeSet<String> {
        let dismissers = self
            .comments()
            .filter(|remark| matches!(remark.command(), Some(Command::Dismiss { .. })));
        let reactors =
            self.comments().flat_map(|remark| &remark.thumbs_down).map(|(login, _)| login);
        let resolvers = self
            .threads
            .iter()
            .filter(|thread| !thread.shown().is_empty())
            .flat_map(|thread| &thread.resolved_by);
        dismissers.map(|remark| &remark.author).chain(reactors).chain(resolvers).cloned().collect()
    }

    pub fn thread_with(&self, comment: i64) -> Option<&Thread> {
        self.threads.iter().find(|thread| thread.comments.iter().any(|remark| remark.id == comment))
    }

    pub fn has_answered(&self, comment: i64) -> bool {
        self.comments().any(|remark| remark.marker == Some(Marker::Answer { to: comment }))
    }
}
