//! What differs between two revisions. The hunks are git's own, since a forge anchors comments on those.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Context, Result, ensure};
use gix_object::tree::EntryKind;
use reticent_domain::diff::{self, Content, FileChange, FileDiff, FileStatus};
use reticent_domain::ids::Sha;
use reticent_domain::text::decode;

use crate::database::{Database, TreeEntry};
use crate::objects::{MAX_LISTING_BYTES, Objects};

/// Keeps a command line far below every system's limit.
const MAX_ARGUMENT_BYTES: usize = 24_000;
/// A few trees that name each other over and over can stand for billions of files.
const MAX_CHANGED_FILES: usize = 200_000;

#[derive(Debug, thiserror::Error)]
#[error("the change touches more than {MAX_CHANGED_FILES} files")]
pub struct TooManyFiles;

#[derive(Clone, Debug)]
pub struct ChangedFile {
    pub file: FileChange,
    /// The size of its larger side.
    pub bytes: u64,
    /// Only the name or the mode changed.
    pub same_content: bool,
}

/// By path, what is there before and after.
type Differences = BTreeMap<String, [Option<TreeEntry>; 2]>;

fn differences(database: &mut Database, base: &Sha, head: &Sha) -> Result<Differences> {
    let mut to_compare =
        vec![(String::new(), [Some(database.root(base)?), Some(database.root(head)?)])];
    let (mut found, mut folders, mut bytes) = (Differences::new(), 0, 0);
    while let Some((folder, ids)) = to_compare.pop() {
        let [old, new] = ids.map(|id| id.map(|id| database.folder(id)).transpose());
        let sides = [old?.unwrap_or_default(), new?.unwrap_or_default()];
        for name in BTreeSet::from_iter(sides.iter().flat_map(|side| side.keys())) {
            let entries = sides.each_ref().map(|side| side.get(name).copied());
            let name = String::from_utf8_lossy(name);
            let part = |is_tree| {
                entries
                    .map(|entry| entry.filter(|entry| (entry.kind == EntryKind::Tree) == is_tree))
            };
            let (trees, files) = (part(true), part(false));
            if trees[0] != trees[1] {
                to_compare.push((format!("{folder}{name}/"), trees.map(|tree| Some(tree?.id))));
                folders += 1;
            }
            if files[0] != files[1] {
                found.insert(format!("{folder}{name}"), files);
            }
            bytes += folder.len() + name.len();
            ensure!(
                found.len().max(folders) <= MAX_CHANGED_FILES && bytes <= MAX_LISTING_BYTES,
                TooManyFiles
            );
        }
    }
    Ok(found)
}

fn describe(
    database: &Database,
    path: String,
    [old, new]: [Option<TreeEntry>; 2],
    from: Option<String>,
) -> Result<ChangedFile> {
    let status = match (from, old, new) {
        (Some(from), ..) => FileStatus::Renamed { from },
        (_, None, _) => FileStatus::Added,
        (_, _, None) => FileStatus::Deleted,
        _ => FileStatus::Modified,
    };
    let content = match new.or(old).map(|entry| entry.kind) {
        Some(EntryKind::Link) => Content::Symlink,
        Some(EntryKind::Commit) => Content::Submodule,
        _ => Content::Text,
    };
    let size = |entry: Option<TreeEntry>| entry.map_or(Ok(None), |entry| database.size(entry));
    Ok(ChangedFile {
        file: FileChange { path, status, content },
        bytes: size(old)?.max(size(new)?).unwrap_or(0),
        same_content: old.map(|entry| entry.id) == new.map(|entry| entry.id),
    })
}

impl Objects {
    /// What changed, found without reading any file beyond what following renames needs.
    pub async fn changed_files(&self, base: &Sha, head: &Sha) -> Result<Vec<ChangedFile>> {
        let sides = (base.clone(), head.clone());
        let mut found =
            self.in_process(move |database| differences(database, &sides.0, &sides.1)).await?;
        let mut former_names = HashMap::new();
        if [0, 1].iter().all(|&side| found.values().any(|sides| sides[side].is_none())) {
            let flags = [
                "-r",
                "-z",
                "-M",
                "--diff-filter=R",
                "--name-status",
                base.as_str(),
                head.as_str(),
            ];
            let renames = decode(&self.git("diff-tree").args(flags).bytes().await?);
            for [_, from, to] in Vec::from_iter(renames.split_terminator('\0')).as_chunks().0 {
                // Such a name is no key, and is refused in any case.
                if from.contains(char::REPLACEMENT_CHARACTER) {
                    continue;
                }
                let old = found.remove(*from).and_then(|[old, _]| old);
                found.get_mut(*to).context("git renames a file that has not changed")?[0] = old;
                former_names.insert(to.to_string(), from.to_string());
            }
        }
        self.in_process(move |database| {
            let with_its_former_name = |(path, sides)| {
                let from = former_names.remove(&path);
                describe(database, path, sides, from)
            };
            found.into_iter().map(with_its_former_name).collect()
        })
        .await
    }

    /// The diffs of these files. Fails with [`crate::TooMuchOutput`] past `max_bytes`.
    pub async fn diff(
        &self,
        base: &Sha,
        head: &Sha,
        files: &[FileChange],
        max_bytes: u64,
    ) -> Result<Vec<FileDiff>> {
        // Past its limit git finds no renames, and must not find any among a batch's few paths either.
        let (renamed, others): (Vec<_>, Vec<_>) =
            files.iter().partition(|file| matches!(file.status, FileStatus::Renamed { .. }));
        // Renames come last and so win, as a deleted file's path also matches a folder that replaced it.
        let batches =
            [("--no-renames", others), ("-M", renamed)].into_iter().flat_map(|(flag, files)| {
                batches(files.into_iter().map(FileChange::paths))
                    .into_iter()
                    .map(move |paths| (flag, paths))
            });
        let mut by_path = HashMap::new();
        let mut left = max_bytes;
        for (renames, paths) in Vec::from_iter(batches) {
            let git = self.git("diff-tree").env("GIT_LITERAL_PATHSPECS", "1").max_output(left);
            let git =
                git.args(["-r", "-p", renames, base.as_str(), head.as_str(), "--"]).args(paths);
            let patch = git.bytes().await?;
            left -= patch.len() as u64;
            // A link that became a file is a removal and then an addition: the addition stays.
            by_path.extend(
                diff::parse(&patch)?.into_iter().map(|diff| (diff.file.path.clone(), diff)),
            );
        }
        let diff_of = |file: &FileChange| {
            by_path
                .remove(&file.path)
                .with_context(|| format!("git gave no diff for {}", file.path))
        };
        files.iter().map(diff_of).collect()
    }
}

/// Command lines of bounded length, which keep each group of paths together.
fn batches<'a>(groups: impl Iterator<Item = impl Iterator<Item = &'a str>>) -> Vec<Vec<&'a str>> {
    let (mut batches, mut used) = (Vec::<Vec<_>>::new(), MAX_ARGUMENT_BYTES);
    for group in groups {
        if used >= MAX_ARGUMENT_BYTES {
            batches.push(Vec::new());
            used = 0;
        }
        let batch = batches.last_mut().expect("just pushed");
        batch.extend(group.inspect(|path| used += path.len()));
    }
    batches
}
