//! A file's text as it is reviewed, which for a notebook is not what git holds.

use anyhow::Result;
use reticent_domain::ids::Sha;
use reticent_domain::notebook;
use reticent_domain::produced::is_lfs_pointer;
use reticent_repo::{Blob, Objects};

/// A notebook whose source cannot be told from its outputs counts as binary.
pub async fn read(objects: &Objects, revision: &Sha, path: &str, max_bytes: u64) -> Result<Blob> {
    if !notebook::is_notebook(path) {
        return objects.read_one(revision, path, max_bytes).await;
    }
    Ok(match objects.read_one(revision, path, notebook::MAX_BYTES).await? {
        Blob::Text(json) if !json.trim().is_empty() && !is_lfs_pointer(&json) => {
            match notebook::source(&json) {
                Some(source) if source.lines().map(str::len).sum::<usize>() as u64 > max_bytes => {
                    Blob::TooLarge
                }
                Some(source) => Blob::Text(source),
                None => Blob::Binary,
            }
        }
        other => other,
    })
}

/// Whether a line of a text that [`read`] gave is one of the file's own, and no stand-in for an output.
pub fn is_own_line(path: &str) -> fn(&str) -> bool {
    if notebook::is_notebook(path) { |line| !line.is_empty() } else { |_| true }
}
