//! The rest of the repository, as rules see it.

use anyhow::Result;
use reticent_domain::diff::Side;

pub trait Tree {
    /// One text for each path. `None` for a file that is missing, binary or too large.
    fn read(&self, side: Side, paths: &[String]) -> Result<Vec<Option<String>>>;

    /// Every file below a directory, which ends in a slash unless it is the root.
    fn files(&self, side: Side, directory: &str) -> Result<Vec<String>>;

    /// The files at head that have one of these endings and hold all these texts, in any letter case.
    fn containing(&self, texts: &[&str], endings: &[&str]) -> Result<Vec<String>>;
}

impl dyn Tree + '_ {
    /// The paths that can be read, with their texts.
    pub(crate) fn texts(&self, side: Side, paths: Vec<String>) -> Result<Vec<(String, String)>> {
        let texts = self.read(side, &paths)?;
        Ok(paths.into_iter().zip(texts).filter_map(|(path, text)| Some((path, text?))).collect())
    }
}
