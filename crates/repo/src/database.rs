//! Reads trees, files and commits in this process.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use anyhow::{Context, Result};
use gix_hash::ObjectId;
use gix_object::tree::EntryKind;
use gix_object::{Find, FindExt, FindHeader, Kind, TreeRefIter};
use gix_odb::HandleArc;
use gix_traverse::commit::Simple;
use gix_traverse::commit::simple::{CommitTimeOrder, Sorting};
use reticent_domain::ids::Sha;
use reticent_domain::text::is_plain_path;

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct TreeEntry {
    pub kind: EntryKind,
    pub id: ObjectId,
}

/// By bytes, since two names that are not UTF-8 can read alike as text.
pub(crate) type Folder = BTreeMap<Vec<u8>, TreeEntry>;

/// For one piece of work, during which it remembers the folders that it has read.
pub(crate) struct Database {
    handle: HandleArc,
    folders: HashMap<ObjectId, Rc<Folder>>,
}

pub(crate) fn id_of(sha: &Sha) -> Result<ObjectId> {
    Ok(ObjectId::from_hex(sha.as_str().as_bytes())?)
}

impl Database {
    pub fn new(handle: HandleArc) -> Self {
        Self { handle, folders: HashMap::new() }
    }

    /// The tree of a commit, or the tree itself.
    pub fn root(&self, revision: &Sha) -> Result<ObjectId> {
        let (id, mut buffer) = (id_of(revision)?, Vec::new());
        if id == ObjectId::empty_tree(id.kind()) {
            return Ok(id);
        }
        let object = self.handle.find(&id, &mut buffer)?;
        Ok(object.try_into_commit_iter().map_or(Ok(id), |mut commit| commit.tree_id())?)
    }

    pub fn folder(&mut self, id: ObjectId) -> Result<Rc<Folder>> {
        if let Some(folder) = self.folders.get(&id) {
            return Ok(folder.clone());
        }
        let (mut folder, mut buffer) = (Folder::new(), Vec::new());
        if id != ObjectId::empty_tree(id.kind()) {
            for entry in
                TreeRefIter::from_bytes(self.handle.find(&id, &mut buffer)?.data, id.kind())
            {
                let entry = entry?;
                let found = TreeEntry { kind: entry.mode.kind(), id: entry.oid.to_owned() };
                folder.entry(entry.filename.to_vec()).or_insert(found);
            }
        }
        Ok(self.folders.entry(id).or_insert(folder.into()).clone())
    }

    /// The empty path is the root.
    pub fn find(&mut self, root: ObjectId, path: &str) -> Result<Option<TreeEntry>> {
        let mut entry = TreeEntry { kind: EntryKind::Tree, id: root };
        for name in path.split_terminator('/') {
            if entry.kind != EntryKind::Tree || !is_plain_path(name) {
                return Ok(None);
            }
            let Some(next) = self.folder(entry.id)?.get(name.as_bytes()).copied() else {
                return Ok(None);
            };
            entry = next;
        }
        Ok(Some(entry))
    }

    /// `None` for all but a file that is here. A partial clone lacks most.
    pub fn size(&self, entry: TreeEntry) -> Result<Option<u64>> {
        if matches!(entry.kind, EntryKind::Tree | EntryKind::Commit) {
            return Ok(None);
        }
        let header = self.handle.try_header(&entry.id)?;
        Ok(header.filter(|header| header.kind == Kind::Blob).map(|header| header.size))
    }

    pub fn bytes(&self, id: ObjectId) -> Result<Vec<u8>> {
        let mut buffer = Vec::new();
        Ok(self.handle.try_find(&id, &mut buffer)?.context("a file is gone")?.data.to_vec())
    }

    pub fn merge_base(&self, one: &Sha, other: &Sha) -> Result<Option<Sha>> {
        let mut graph = gix_revision::Graph::new(&self.handle, None);
        let bases = gix_revision::merge_base(id_of(one)?, &[id_of(other)?], &mut graph)?;
        Ok(bases.map(|bases| bases.first().to_string().parse()).transpose()?)
    }

    /// Of the last `count` commits after `base` that are no merges, oldest first.
    pub fn messages(&self, base: &Sha, head: &Sha, count: usize) -> Result<Vec<String>> {
        let walk = Simple::new([id_of(head)?], &self.handle)
            .sorting(Sorting::ByCommitTime(CommitTimeOrder::NewestFirst))?
            .hide([id_of(base)?])?;
        let (mut messages, mut buffer) = (Vec::new(), Vec::new());
        // A shallow clone may end in the middle of a branch that was merged in.
        for commit in
            walk.map_while(Result::ok).filter(|commit| commit.parent_ids.len() < 2).take(count)
        {
            let message = self.handle.find_commit(&commit.id, &mut buffer)?.message.to_string();
            messages.insert(0, message.trim().to_owned());
        }
        Ok(messages)
    }
}
