//! Diffs and listings of a bare repository's objects.

use std::any::Any;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use reticent_domain::diff::{self, Content, FileChange, FileDiff, Status};
use reticent_domain::ids::Sha;
use reticent_domain::text::decode;

use crate::git::Git;
use crate::recent::Recent;

/// Keeps a command line far below every system's limit.
const MAX_ARGUMENT_BYTES: usize = 24_000;
/// A few trees that name each other over and over can stand for billions of files.
const MAX_CHANGED_FILES: usize = 200_000;
/// Git lists every change in memory before it writes one. This ends that list at about a million.
const MAX_LISTING_ALLOCATION: u64 = 8 << 20;

#[derive(Debug, thiserror::Error)]
#[error("the change touches more than {MAX_CHANGED_FILES} files")]
pub struct TooManyFiles;

/// A bare repository. Every revision given to it is a commit or a tree.
#[derive(Clone)]
pub struct Objects {
    git_dir: PathBuf,
    pub(crate) recent: Arc<Recent>,
    /// Whatever keeps the directory from being removed while it is in use.
    _keep: Arc<dyn Any + Send + Sync>,
}

#[derive(Clone, Debug)]
pub struct ChangedFile {
    pub file: FileChange,
    /// The size of its larger side.
    pub bytes: u64,
    /// Only the name or the mode changed.
    pub same_content: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Blob {
    Text(String),
    Binary,
    /// Binary to git, and text in all else.
    TextWithNuls,
    TooLarge,
    /// No file has that path.
    Missing,
}

impl Blob {
    pub fn into_text(self) -> Option<String> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }
}

impl Objects {
    pub(crate) fn new(git_dir: PathBuf, recent: Arc<Recent>, keep: impl Any + Send + Sync) -> Self {
        Self { git_dir, recent, _keep: Arc::new(keep) }
    }

    /// An empty repository that lasts as long as the value and its clones.
    pub async fn scratch(object_format: &str) -> Result<Self> {
        let directory = tempfile::Builder::new().prefix("reticent-").tempdir()?;
        let objects = Self::new(directory.path().to_owned(), Arc::default(), directory);
        objects.init(object_format).await?;
        Ok(objects)
    }

    pub(crate) async fn init(&self, object_format: &str) -> Result<()> {
        let format = format!("--object-format={object_format}");
        self.git("init").args(["--bare", "--quiet", "--template=", &format]).bytes().await.map(drop)
    }

    pub(crate) fn git(&self, name: &'static str) -> Git {
        Git::isolated(&self.git_dir, name)
    }

    pub(crate) fn directory(&self) -> &Path {
        &self.git_dir
    }

    pub async fn empty_tree(&self) -> Result<Sha> {
        self.git("mktree").sha().await
    }

    /// What changed, found without reading any file beyond what following renames needs.
    pub async fn changed_files(&self, base: &Sha, head: &Sha) -> Result<Vec<ChangedFile>> {
        let listing = |renames| {
            self.git("diff-tree").args(["-r", "-z", renames, base.as_str(), head.as_str()])
        };
        let plain = listing("--no-renames").max_allocation(MAX_LISTING_ALLOCATION).finish().await?;
        let fields = plain.output.iter().filter(|&&byte| byte == 0).count();
        if plain.has_met_a_limit() || fields / 2 > MAX_CHANGED_FILES {
            bail!(TooManyFiles);
        }
        let mut raw = decode(&plain.succeeded()?);
        if raw.contains(" A\0") && raw.contains(" D\0") {
            raw = decode(&listing("-M").bytes().await?);
        }
        let mut fields = raw.split_terminator('\0');
        let mut files = Vec::new();
        let mut blobs = Vec::new();
        while let Some(entry) = fields.next() {
            let [old_mode, new_mode, old, new, letter] =
                entry[1..].split(' ').collect::<Vec<_>>()[..]
            else {
                bail!("git diff-tree wrote {entry:?}");
            };
            let mut path =
                || fields.next().map(str::to_owned).context("git diff-tree left out a path");
            let status = match &letter[..1] {
                "A" => Status::Added,
                "D" => Status::Deleted,
                "R" => Status::Renamed { from: path()? },
                _ => Status::Modified,
            };
            let content = match if status == Status::Deleted { old_mode } else { new_mode } {
                "120000" => Content::Symlink,
                "160000" => Content::Submodule,
                _ => Content::Text,
            };
            let file = FileChange { path: path()?, status, content };
            files.push(ChangedFile { file, bytes: 0, same_content: old == new });
            blobs.extend([old, new]);
        }
        for (file, sides) in files.iter_mut().zip(self.look_up(&blobs, "blob").await?.chunks(2)) {
            file.bytes = sides.iter().flatten().map(|(_, size)| *size).max().unwrap_or(0);
        }
        Ok(files)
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
            files.iter().partition(|file| matches!(file.status, Status::Renamed { .. }));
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

    /// The entries of directories, by their full paths. Directories end in a slash, both here and
    /// in the result, but the root is empty.
    pub async fn list(&self, revision: &Sha, directories: &[&str]) -> Result<Vec<String>> {
        self.list_tree("--full-tree", revision, directories).await
    }

    /// Every file below a directory.
    pub async fn files(&self, revision: &Sha, directory: &str) -> Result<Vec<String>> {
        self.list_tree("-r", revision, &[directory]).await
    }

    async fn list_tree(
        &self,
        flag: &str,
        revision: &Sha,
        directories: &[&str],
    ) -> Result<Vec<String>> {
        let key = format!("{} {flag} {revision} {directories:?}", self.git_dir.display());
        let list = async {
            let directories =
                directories.iter().map(|name| if name.is_empty() { "." } else { name });
            let git = self.git("ls-tree").env("GIT_LITERAL_PATHSPECS", "1");
            git.args([flag, "-z", revision.as_str(), "--"]).args(directories).bytes().await
        };
        let listing = self.remembered(key, list).await?;
        let entry = |entry: &str| {
            let (about, path) = entry.split_once('\t')?;
            Some(format!("{path}{}", if about.contains(" tree ") { "/" } else { "" }))
        };
        Ok(listing.split('\0').filter_map(entry).collect())
    }

    pub(crate) async fn remembered(
        &self,
        key: String,
        output: impl Future<Output = Result<Vec<u8>>>,
    ) -> Result<String> {
        if let Some(text) = self.recent.get(&key).and_then(Blob::into_text) {
            return Ok(text);
        }
        let text = decode(&output.await?);
        self.recent.keep(key, Blob::Text(text.clone()));
        Ok(text)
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
