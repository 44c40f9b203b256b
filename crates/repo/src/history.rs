//! The commits of a branch, each as one change to it.

use anyhow::{Context, Result};
use reticent_domain::ids::Sha;

use crate::local::LocalRepo;

/// Starts a commit's heading, where the names of its files come between the same separators.
const HEADING: char = '\u{1}';

pub struct Commit {
    pub id: Sha,
    /// Its first parent, or the empty tree.
    pub parent: Sha,
    /// Such as 2026-03-04.
    pub date: String,
    pub files: Vec<String>,
}

impl LocalRepo {
    /// The last `count` commits on the first-parent line, oldest first. A merge is the change that
    /// it brought in. The oldest commit of a shallow clone is left out, since its change is unknown.
    pub async fn history(&self, tip: &Sha, count: u32) -> Result<Vec<Commit>> {
        let flags = [
            "-z",
            "--first-parent",
            "--root",
            "--no-renames",
            "--no-relative",
            "--name-only",
            "--no-show-signature",
            "--reverse",
        ];
        let (format, count) =
            (format!("--format={HEADING}%cs %H %P"), format!("--max-count={count}"));
        let log =
            self.git("log").args(flags).args([&format, &count, tip.as_str(), "--"]).text().await?;
        let empty_tree = self.objects.empty_tree();
        let mut commits: Vec<Commit> = Vec::new();
        for field in log.split_terminator('\0') {
            match (field.strip_prefix(HEADING), commits.last_mut()) {
                (Some(heading), _) => {
                    let mut words = heading.split_whitespace();
                    let (date, id) =
                        words.next().zip(words.next()).context("git's log has no commit id")?;
                    let parent = words.next().map_or(Ok(empty_tree.clone()), str::parse)?;
                    commits.push(Commit {
                        id: id.parse()?,
                        parent,
                        date: date.into(),
                        files: Vec::new(),
                    });
                }
                (None, Some(commit)) => commit.files.push(field.trim_start_matches('\n').into()),
                (None, None) => {}
            }
        }
        commits.retain(|commit| !(self.is_shallow && commit.parent == empty_tree));
        Ok(commits)
    }
}
