//! Reads files from a repository's objects, with as few processes as it can.

use anyhow::{Context, Result};
use reticent_domain::ids::Sha;
use reticent_domain::text::{decode, is_plain_path};

use crate::git::{Finished, TooMuchOutput};
use crate::objects::{Blob, Objects};

/// Git's own test for a binary file is a NUL byte within this many.
const BINARY_PROBE_BYTES: usize = 8000;
/// Up to this much is read without asking for the sizes first.
const UNASKED_BYTES: u64 = 4 << 20;

impl Objects {
    /// One blob for each path. A symbolic link reads as its target's name and is never followed.
    pub async fn read(
        &self,
        revision: &Sha,
        paths: &[impl AsRef<str>],
        max_bytes: u64,
    ) -> Result<Vec<Blob>> {
        let name = |path: &str| {
            if is_plain_path(path) { format!("{revision}:{path}") } else { "-".into() }
        };
        let names = Vec::from_iter(paths.iter().map(|path| name(path.as_ref())));
        let key = |name: &str| format!("{} {max_bytes} {name}", self.directory().display());
        let known = Vec::from_iter(names.iter().map(|name| self.recent.get(&key(name))));
        let unknown = names.iter().zip(&known).filter(|(_, blob)| blob.is_none());
        let mut read = self
            .read_unknown(&Vec::from_iter(unknown.map(|(name, _)| name.as_str())), max_bytes)
            .await?
            .into_iter();
        let mut fill =
            |name: &str| read.next().inspect(|blob| self.recent.keep(key(name), blob.clone()));
        let blobs = names.iter().zip(known).map(|(name, blob)| blob.or_else(|| fill(name)));
        blobs.collect::<Option<_>>().context("git cat-file stopped early")
    }

    pub async fn read_one(&self, revision: &Sha, path: &str, max_bytes: u64) -> Result<Blob> {
        Ok(self.read(revision, &[path], max_bytes).await?.remove(0))
    }

    async fn read_unknown(&self, names: &[&str], max_bytes: u64) -> Result<Vec<Blob>> {
        if let Some(blobs) = self.contents(names, max_bytes, Some(UNASKED_BYTES)).await? {
            return Ok(blobs);
        }
        let found = self.look_up(names, "blob").await?;
        let fits = |size: &u64| *size <= max_bytes;
        let wanted = Vec::from_iter(
            found.iter().flatten().filter(|(_, size)| fits(size)).map(|(id, _)| id.as_str()),
        );
        let mut contents =
            self.contents(&wanted, max_bytes, None).await?.ok_or(TooMuchOutput)?.into_iter();
        let blob = |found: &Option<(String, u64)>| match found {
            None => Some(Blob::Missing),
            Some((_, size)) if fits(size) => contents.next(),
            Some(_) => Some(Blob::TooLarge),
        };
        Ok(found.iter().map_while(blob).collect())
    }

    /// `None` when git could not give them all within `max_total` bytes, of output and of memory.
    async fn contents(
        &self,
        names: &[&str],
        max_bytes: u64,
        max_total: Option<u64>,
    ) -> Result<Option<Vec<Blob>>> {
        if names.is_empty() {
            return Ok(Some(Vec::new()));
        }
        let git = self.git("cat-file").args(["--buffer", "--batch=%(objecttype) %(objectsize)"]);
        let git = git.input(String::from_iter(names.iter().flat_map(|name| [name, "\n"])));
        let output = match max_total {
            None => git.bytes().await?,
            Some(bytes) => match git.max_output(bytes).max_allocation(bytes).finish().await? {
                Finished { code: Some(0), output, .. } => output,
                _ => return Ok(None),
            },
        };
        let mut rest = &output[..];
        Ok(Some(std::iter::from_fn(|| next_blob(&mut rest, max_bytes)).collect()))
    }

    /// The id and size of each name that is an object of this kind.
    pub(crate) async fn look_up(
        &self,
        names: &[impl AsRef<str>],
        kind: &str,
    ) -> Result<Vec<Option<(String, u64)>>> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let input: String = names.iter().flat_map(|name| [name.as_ref(), "\n"]).collect();
        let git = self
            .git("cat-file")
            .args(["--buffer", "--batch-check=%(objecttype) %(objectsize) %(objectname)"]);
        let output = git.input(input).text().await?;
        let parse = |line: &str| {
            let (size, id) = line.strip_prefix(kind)?.trim_start().split_once(' ')?;
            Some((id.to_owned(), size.parse().ok()?))
        };
        Ok(output.lines().map(parse).collect())
    }
}

/// An object is a line with its type and size, its bytes and a line break. Any other line says that there is none.
fn next_blob(rest: &mut &[u8], max_bytes: u64) -> Option<Blob> {
    let heading = decode(rest.split_off(..rest.iter().position(|&byte| byte == b'\n')? + 1)?);
    let sized = heading
        .trim_end()
        .split_once(' ')
        .and_then(|(kind, size)| Some((kind, size.parse::<usize>().ok()?)));
    let Some((kind, size)) = sized else { return Some(Blob::Missing) };
    let bytes = &rest.split_off(..size + 1)?[..size];
    Some(match kind {
        "blob" if size as u64 > max_bytes => Blob::TooLarge,
        "blob" => blob_of(bytes),
        _ => Blob::Missing,
    })
}

fn blob_of(bytes: &[u8]) -> Blob {
    let start = decode(&bytes[..bytes.len().min(BINARY_PROBE_BYTES)]);
    if !start.contains('\0') {
        return Blob::Text(decode(bytes));
    }
    // One NUL byte in a comment makes git call a script binary, and it would still run.
    let is_odd = |c: &char| {
        *c == char::REPLACEMENT_CHARACTER || (c.is_control() && !c.is_whitespace() && *c != '\0')
    };
    let letters = start.chars().filter(|c| c.is_alphanumeric()).count();
    let is_text = letters * 5 > start.len() && start.chars().filter(is_odd).count() * 100 < letters;
    if is_text { Blob::TextWithNuls } else { Blob::Binary }
}
