//! Searches the files of a commit.

use std::time::Duration;

use anyhow::Result;
use reticent_domain::ids::Sha;
use reticent_domain::text::decode;

use crate::git::Finished;
use crate::objects::Objects;

const SEARCH_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_SEARCH_BYTES: u64 = 4 << 20;

#[derive(Clone, Debug, PartialEq)]
pub struct Match {
    pub path: String,
    pub line: u32,
    pub text: String,
}

impl Objects {
    /// The files with one of these endings that hold all these texts, in any letter case.
    pub async fn containing(
        &self,
        revision: &Sha,
        texts: &[&str],
        endings: &[&str],
    ) -> Result<Vec<String>> {
        let git = self.git("grep").args(["-z", "-l", "-I", "-i", "-F", "--all-match"]);
        let git =
            git.args(texts.iter().flat_map(|text| ["-e", text])).args([revision.as_str(), "--"]);
        let found =
            match git.args(endings.iter().map(|ending| format!("*{ending}"))).finish().await? {
                Finished { code: Some(1), .. } => Vec::new(),
                finished => finished.succeeded()?,
            };
        Ok(decode(&found)
            .split('\0')
            .filter_map(|found| Some(found.split_once(':')?.1.to_owned()))
            .collect())
    }

    /// Lines that match an extended regular expression in the paths that `globs` name, or in all.
    /// The flag says whether these are all of them.
    /// Nothing in the result tells whether a line that is not shown matched.
    pub async fn search(
        &self,
        revision: &Sha,
        pattern: &str,
        globs: &[&str],
        is_shown: &(dyn Fn(&Match) -> bool + Sync),
    ) -> Result<(Vec<Match>, bool)> {
        let git = self.git("grep").timeout(SEARCH_TIMEOUT).max_output(MAX_SEARCH_BYTES);
        let git = git.args(["-z", "-n", "-I", "-E", "-e", pattern, revision.as_str(), "--"]);
        // The explicit top keeps a glob that starts with a colon from being read as magic.
        let git = git.args(globs.iter().map(|glob| format!(":(top){glob}")));
        let prefix = format!("{revision}:");
        let parse = |line: &str| {
            let mut fields = line.strip_suffix('\n')?.strip_prefix(&prefix)?.splitn(3, '\0');
            Some(Match {
                path: fields.next()?.to_owned(),
                line: fields.next()?.parse().ok()?,
                text: fields.next()?.trim_end().to_owned(),
            })
        };
        let is_kept = |line: &[u8]| parse(&decode(line)).is_some_and(|found| is_shown(&found));
        let (output, whole) = match git.finish_keeping(&is_kept).await? {
            Finished { code: code @ (None | Some(1)), output, .. } => (output, code.is_some()),
            finished => (finished.succeeded()?, true),
        };
        Ok((decode(&output).split_inclusive('\n').filter_map(parse).collect(), whole))
    }
}
