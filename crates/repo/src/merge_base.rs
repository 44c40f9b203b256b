//! Finds where a branch began, for when the forge cannot say. A mirror is too shallow to know.

use anyhow::{Context, Result};
use reticent_domain::ids::Sha;

use crate::mirror::Remote;
use crate::objects::Objects;

impl Remote {
    /// With the first `count` commits of the branch and their messages, oldest first.
    pub async fn merge_base(
        &self,
        base: &Sha,
        head: &Sha,
        count: usize,
    ) -> Result<(Sha, Vec<(Sha, String)>)> {
        let history = Objects::scratch()?;
        let commits_only = ["--quiet", "--filter=tree:0", "--no-tags", "--no-auto-gc", "--"];
        let fetch = self.authorise(history.git("fetch")).args(commits_only);
        fetch.args([self.url.as_str(), base.as_str(), head.as_str()]).bytes().await?;

        let found =
            history.git("merge-base").args([base.as_str(), head.as_str()]).optional_sha().await?;
        let found = found.context("the pull request and its base have no common history")?;
        let log = history.git("log").args([
            "-z",
            "--reverse",
            "--format=%H %B",
            &format!("{base}..{head}"),
        ]);
        let log = log.text().await?;
        let commit = |entry: &str| {
            let (id, message) = entry.split_once(' ')?;
            Some((id.parse().ok()?, message.trim().to_owned()))
        };
        Ok((found, log.split_terminator('\0').filter_map(commit).take(count).collect()))
    }
}
