//! A bounded cache of shallow mirrors, which processes may share.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use parking_lot::Mutex;
use reticent_domain::ids::Sha;
use secrecy::{ExposeSecret, SecretString};
use tokio::task::spawn_blocking;
use walkdir::WalkDir;

use crate::git::Git;
use crate::objects::Objects;

/// Weighing the mirrors reads every folder, so it gets one part in this many of the time.
const EVICTION_SHARE: u32 = 200;
const MAX_EVICTION_PAUSE: Duration = Duration::from_secs(60);
/// Each fetch tells the server of every commit fetched before, in 41 bytes each.
const MAX_SHALLOW_BYTES: u64 = 41 * 500;

/// A repository over HTTP.
pub struct Remote {
    pub url: String,
    pub token: Option<SecretString>,
}

impl Remote {
    /// The token travels in git's environment: never on disk, and never in an argument.
    pub(crate) fn authorise(&self, git: Git) -> Git {
        let mut settings = vec![("http.followRedirects", "false".to_owned())];
        if let Some(token) = &self.token {
            let credentials =
                BASE64_STANDARD.encode(format!("x-access-token:{}", token.expose_secret()));
            settings.push(("http.extraHeader", format!("Authorization: Basic {credentials}")));
        }
        let git = git
            .env("GIT_ALLOW_PROTOCOL", "http:https")
            .env("GIT_CONFIG_COUNT", settings.len().to_string());
        settings.iter().enumerate().fold(git, |git, (index, (key, value))| {
            git.env(format!("GIT_CONFIG_KEY_{index}"), key)
                .env(format!("GIT_CONFIG_VALUE_{index}"), value)
        })
    }
}

pub struct Mirrors {
    root: PathBuf,
    max_bytes: u64,
    /// Jobs of this process queue here, so that only one of them occupies a thread with waiting.
    turns: Mutex<HashMap<i64, Weak<tokio::sync::Mutex<()>>>>,
    next_eviction: Mutex<Instant>,
}

impl Mirrors {
    pub fn new(root: &Path, max_bytes: u64) -> io::Result<Self> {
        fs::create_dir_all(root)?;
        Ok(Self {
            root: root.canonicalize()?,
            max_bytes,
            turns: Mutex::default(),
            next_eviction: Instant::now().into(),
        })
    }

    /// The mirror of a repository, which is not evicted while the value lives. It may be empty.
    async fn open(&self, repo_id: i64) -> Result<Objects> {
        let git_dir = self.root.join(format!("{repo_id}.git"));
        let in_use = lock_file(&git_dir, "use")?;
        let in_use = spawn_blocking(move || in_use.lock_shared().map(|()| in_use)).await??;
        in_use.set_modified(SystemTime::now())?;
        Ok(Objects::new(git_dir, gix_hash::Kind::Sha1, in_use))
    }

    /// The tip of the default branch, or `None` for a repository with no commits.
    pub async fn default_branch(&self, remote: &Remote) -> Result<Option<Sha>> {
        let git = remote.authorise(Git::isolated(&self.root, "ls-remote"));
        let listing = git.args(["--", &remote.url, "HEAD"]).text().await?;
        Ok(listing
            .lines()
            .find_map(|line| line.strip_suffix("\tHEAD"))
            .map(str::parse)
            .transpose()?)
    }

    /// A mirror that holds these commits. `remote` is only awaited when some are missing.
    pub async fn with_commits(
        &self,
        repo_id: i64,
        commits: &[&Sha],
        remote: impl Future<Output = Result<Remote>>,
    ) -> Result<Objects> {
        let objects = self.open(repo_id).await?;
        if missing(&objects, commits).is_empty() {
            return Ok(objects);
        }
        // While we do not hold it, so that one busy repository cannot outgrow the limit for good.
        drop(objects);
        let turn = self.turn(repo_id);
        let _turn = turn.lock().await;
        if let Err(error) = self.make_room(repo_id).await {
            tracing::warn!(%error, "cannot evict mirrors");
        }
        let objects = self.open(repo_id).await?;
        let fetching = lock_file(objects.directory(), "fetch")?;
        let _fetching = spawn_blocking(move || fetching.lock().map(|()| fetching)).await??;
        let missing = missing(&objects, commits);
        if !missing.is_empty() {
            fetch(&objects, &remote.await?, &missing).await?;
        }
        Ok(objects)
    }

    async fn make_room(&self, repo_id: i64) -> Result<()> {
        let shallow = self.root.join(format!("{repo_id}.git/shallow"));
        if shallow.metadata().is_ok_and(|file| file.len() > MAX_SHALLOW_BYTES) {
            self.remove(repo_id).await?;
        }
        let start = Instant::now();
        if *self.next_eviction.lock() <= start {
            let (root, max_bytes) = (self.root.clone(), self.max_bytes);
            spawn_blocking(move || evict(&root, max_bytes)).await??;
            *self.next_eviction.lock() =
                start + MAX_EVICTION_PAUSE.min(start.elapsed() * EVICTION_SHARE);
        }
        Ok(())
    }

    /// Removes a repository's mirror, unless a job still has it open.
    pub async fn remove(&self, repo_id: i64) -> Result<()> {
        let git_dir = self.root.join(format!("{repo_id}.git"));
        spawn_blocking(move || Ok(git_dir.exists() && remove_if_unused(&git_dir)?)).await?.map(drop)
    }

    fn turn(&self, repo_id: i64) -> Arc<tokio::sync::Mutex<()>> {
        let mut turns = self.turns.lock();
        turns.retain(|_, turn| turn.strong_count() > 0);
        let turn = turns.get(&repo_id).and_then(Weak::upgrade).unwrap_or_default();
        turns.insert(repo_id, Arc::downgrade(&turn));
        turn
    }
}

/// Lock files stand beside the mirror, so that they outlive its eviction.
fn lock_file(git_dir: &Path, purpose: &str) -> io::Result<File> {
    File::options().create(true).append(true).open(git_dir.with_extension(purpose))
}

fn reference(commit: &Sha) -> String {
    format!("refs/fetched/{commit}")
}

/// Git writes a ref only after all its objects, so a ref's file proves that a fetch finished.
fn missing<'a>(objects: &Objects, commits: &[&'a Sha]) -> Vec<&'a Sha> {
    commits
        .iter()
        .copied()
        .filter(|commit| !objects.directory().join(reference(commit)).exists())
        .collect()
}

async fn fetch(objects: &Objects, remote: &Remote, commits: &[&Sha]) -> Result<()> {
    // We hold the mirror's lock, so any lock of git's was left by a process that was killed.
    let locks = commits.iter().map(|commit| reference(commit)).chain(["shallow".into()]);
    for stale in locks {
        let _ = fs::remove_file(objects.directory().join(format!("{stale}.lock")));
    }
    if !objects.directory().join("refs/fetched").exists() {
        objects.init()?;
    }
    let flags = [
        "--quiet",
        "--depth=1",
        "--no-tags",
        "--no-auto-gc",
        "--no-write-fetch-head",
        "--no-recurse-submodules",
        "--",
    ];
    let refspecs = commits.iter().map(|commit| format!("+{commit}:{}", reference(commit)));
    let git = remote.authorise(objects.git("fetch")).args(flags).args([&remote.url]).args(refspecs);
    git.bytes().await.map(drop)
}

/// Removes the least recently used mirrors that nobody has open, until the rest fit.
fn evict(root: &Path, max_bytes: u64) -> io::Result<()> {
    let mut mirrors = Vec::new();
    for entry in fs::read_dir(root)? {
        let git_dir = entry?.path();
        if git_dir.is_dir() {
            let last_used = lock_file(&git_dir, "use")?.metadata()?.modified()?;
            mirrors.push((last_used, size(&git_dir), git_dir));
        }
    }
    mirrors.sort();
    let mut total: u64 = mirrors.iter().map(|(_, size, _)| size).sum();
    for (_, size, git_dir) in mirrors {
        if total <= max_bytes {
            break;
        }
        if remove_if_unused(&git_dir)? {
            total -= size;
        }
    }
    Ok(())
}

fn remove_if_unused(git_dir: &Path) -> io::Result<bool> {
    let in_use = lock_file(git_dir, "use")?;
    if in_use.try_lock().is_err() {
        return Ok(false);
    }
    // The refs go first, so that a removal cut short does not leave a mirror that looks whole.
    let _ = fs::remove_dir_all(git_dir.join("refs"));
    fs::remove_dir_all(git_dir).map(|()| true)
}

/// Files that another process removes meanwhile count as nothing.
fn size(directory: &Path) -> u64 {
    let entries = WalkDir::new(directory).into_iter().flatten();
    let files = entries.filter(|entry| entry.file_type().is_file());
    files.filter_map(|file| file.metadata().ok()).map(|about| about.len()).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn eviction_takes_the_oldest_mirror_that_is_not_in_use() {
        let root = tempfile::tempdir().unwrap();
        let mirrors = Mirrors::new(root.path(), 0).unwrap();
        let mut open = Vec::new();
        for id in 1..=3 {
            let mirror = mirrors.open(id).await.unwrap();
            fs::create_dir(mirror.directory()).unwrap();
            fs::write(mirror.directory().join("pack"), [0; 100]).unwrap();
            let used = SystemTime::UNIX_EPOCH + std::time::Duration::from_secs(id as u64);
            lock_file(mirror.directory(), "use").unwrap().set_modified(used).unwrap();
            open.push(mirror);
        }
        open.truncate(1);

        evict(root.path(), 200).unwrap();

        let left = [1, 2, 3].map(|id| root.path().join(format!("{id}.git")).exists());
        assert_eq!(left, [true, false, true]);
    }
}
