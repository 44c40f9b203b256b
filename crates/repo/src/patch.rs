//! Turns a patch into a base and a head tree, so that it is reviewed like any other change.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;

use anyhow::{Result, bail};
use reticent_domain::diff::{Content, Edit, FileDiff, FileStatus, Side};
use reticent_domain::ids::Sha;
use reticent_domain::notebook;
use reticent_domain::text::is_plain_path;

use crate::blobs::Blob;
use crate::objects::Objects;

pub struct Patched {
    pub base: Sha,
    pub head: Sha,
    /// The files of which only the hunks are known, with blank lines standing for the rest.
    pub sketched: Vec<String>,
    /// The patch itself, unless it is a series whose sum git has to work out.
    pub diffs: Option<Vec<FileDiff>>,
}

/// Contents by path. `None` is a file that does not exist.
type Files = BTreeMap<String, Option<String>>;

impl Objects {
    /// `parent` supplies the rest of the repository, whether or not it holds the patch already.
    pub async fn import_patch(
        &self,
        parent: &Sha,
        diffs: Vec<FileDiff>,
        max_file_bytes: u64,
    ) -> Result<Patched> {
        let paths: Vec<&str> = diffs.iter().flat_map(|diff| diff.file.paths()).collect();
        if let Some(path) = paths.iter().find(|path| !is_plain_path(path)) {
            bail!("the patch names {path:?}, which is not a plain path inside a repository");
        }
        let mut blobs = self.read(parent, &paths, max_file_bytes).await?;
        for (path, blob) in paths.iter().zip(&mut blobs) {
            if *blob == Blob::TooLarge && notebook::is_notebook(path) {
                *blob = self.read_one(parent, path, notebook::MAX_BYTES).await?;
            }
        }
        let present: HashMap<&str, String> = paths
            .iter()
            .zip(blobs)
            .filter_map(|(path, blob)| Some((*path, blob.into_text()?)))
            .collect();

        let present = before_the_patch(&diffs, present);
        let (mut base, mut head) = (Files::new(), Files::new());
        let mut sketched = Vec::new();
        let mut is_series = false;
        for diff in &diffs {
            is_series |=
                matches!(head.get(diff.file.paths().next().unwrap_or_default()), Some(Some(_)));
            let known = |side| {
                let path = diff.file.path_at(side)?;
                head.get(path).map_or(present.get(path), Option::as_ref)
            };
            let (old, new) = whole_sides(diff, known(Side::Base), known(Side::Head))
                .unwrap_or_else(|| {
                    sketched.push(diff.file.path.clone());
                    (diff.sketch(Side::Base), diff.sketch(Side::Head))
                });
            if let Some(path) = diff.file.path_at(Side::Base) {
                base.entry(path.to_owned()).or_insert(Some(old));
                head.insert(path.to_owned(), None);
            }
            if let Some(path) = diff.file.path_at(Side::Head) {
                base.entry(path.to_owned()).or_insert(None);
                head.insert(path.to_owned(), Some(new));
            }
        }
        if is_series && let Some(path) = sketched.first() {
            bail!(
                "the patch is a series of commits, and does not apply to {path}; give its repository \
                 and base with --repo and --base, or one diff of the whole change"
            );
        }
        Ok(Patched {
            base: self.write_tree(parent, &base).await?,
            head: self.write_tree(parent, &head).await?,
            sketched,
            diffs: (!is_series).then_some(diffs),
        })
    }

    async fn write_tree(&self, parent: &Sha, files: &Files) -> Result<Sha> {
        let tree = self.tree_of(parent).await?;
        let mut stream = format!(
            "commit refs/patch\nmark :1\ncommitter Reticent <> 0 +0000\ndata 0\nM 040000 {tree} \"\"\n"
        );
        for (path, text) in files {
            let path = format!("\"{}\"", path.replace('\\', "\\\\").replace('"', "\\\""));
            match text {
                Some(text) => {
                    writeln!(stream, "M 100644 inline {path}\ndata {}\n{text}", text.len())?
                }
                None => writeln!(stream, "D {path}")?,
            }
        }
        stream.push_str("\nget-mark :1\n");
        self.git("fast-import").args(["--quiet", "--force"]).input(stream).sha().await
    }
}

/// Takes the patch back out of files that hold it already. A patch that only appends would
/// otherwise apply a second time.
fn before_the_patch<'a>(
    diffs: &'a [FileDiff],
    present: HashMap<&'a str, String>,
) -> HashMap<&'a str, String> {
    let undo = |mut files: HashMap<&'a str, String>, diff: &'a FileDiff| {
        let old = match diff.file.path_at(Side::Head).filter(|_| diff.file.content == Content::Text)
        {
            Some(path) => diff.other_side(Side::Head, &files.remove(path)?)?,
            None => diff.sketch(Side::Base),
        };
        files.extend(diff.file.path_at(Side::Base).map(|path| (path, old)));
        Some(files)
    };
    let adds_lines = diffs.iter().flat_map(FileDiff::lines).any(|line| line.edit == Edit::Added);
    diffs
        .iter()
        .rev()
        .filter(|diff| diff.file.content != Content::Binary)
        .try_fold(present.clone(), undo)
        .filter(|_| adds_lines)
        .unwrap_or(present)
}

/// The whole file before and after, when the patch or the repository gives them.
fn whole_sides(
    diff: &FileDiff,
    old: Option<&String>,
    new: Option<&String>,
) -> Option<(String, String)> {
    match (&diff.file.status, diff.file.content) {
        (_, Content::Binary) => {
            Some((old.cloned().unwrap_or("\0\x01before".into()), "\0\x01after".into()))
        }
        (FileStatus::Added | FileStatus::Deleted, _) => {
            Some((diff.sketch(Side::Base), diff.sketch(Side::Head)))
        }
        _ => {
            let forwards =
                old.and_then(|old| Some((old.clone(), diff.other_side(Side::Base, old)?)));
            let backwards =
                || new.and_then(|new| Some((diff.other_side(Side::Head, new)?, new.clone())));
            forwards.or_else(backwards)
        }
    }
}
