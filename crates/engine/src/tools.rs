//! The three things that a model can do: read, search and list, on git objects alone.

use std::fmt::Write;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use async_trait::async_trait;
use reticent_domain::diff::Side;
use reticent_domain::ids::Sha;
use reticent_domain::notebook::is_notebook;
use reticent_domain::redact::{PLACEHOLDER, Redactor};
use reticent_domain::text::{clip, is_plain_path};
use reticent_domain::withheld::Withheld;
use reticent_model::{ToolCall, Toolbox, Worth};
use reticent_repo::{Blob, Match, Objects};

use crate::answers::{Arguments, ListFiles, ReadFile, Search};
use crate::brief::Brief;
use crate::texts;

const MAX_LINES: usize = 400;
const MAX_READ_BYTES: usize = 40_000;
const MAX_MATCHES: usize = 60;
const MAX_MATCH_CHARS: usize = 240;
/// Each has to be read, to tell a match in its source from one in its outputs.
const MAX_SEARCHED_NOTEBOOKS: usize = 20;
const MAX_ENTRIES: usize = 300;
const WITHHELD: &str = "This path is withheld.";

/// The repository as a model may see it: without withheld paths, and without secrets.
pub struct ReadTools<'a> {
    pub objects: &'a Objects,
    pub brief: &'a Brief,
    pub withheld: Withheld,
    pub redactor: &'a Redactor,
}

#[async_trait]
impl Toolbox for ReadTools<'_> {
    async fn run(&self, call: &ToolCall) -> (Worth, String) {
        let answer = async {
            match call.name.as_str() {
                ReadFile::NAME => Ok(self.read_file(ReadFile::parse(&call.arguments)?).await),
                Search::NAME => Ok(self.search(Search::parse(&call.arguments)?).await),
                ListFiles::NAME => Ok(self.list_files(ListFiles::parse(&call.arguments)?).await),
                other => Err(format!("`{}` is not a tool of this pass", clip(other, 60))),
            }
        };
        match answer.await {
            Ok(Ok(found)) => (Worth::Useful, found),
            Ok(Err(why_not)) => (Worth::Fruitless, why_not),
            Err(problem) => (Worth::Unusable, problem),
        }
    }
}

/// Each tool gives what it found, or why it found nothing.
impl ReadTools<'_> {
    pub fn withholds(&self, path: &str) -> bool {
        self.withheld.covers(path.trim_end_matches('/')) || self.brief.withheld.contains(path)
    }

    fn revision(&self, side: Side) -> &Sha {
        match side {
            Side::Base => &self.brief.base,
            Side::Head => &self.brief.head,
        }
    }

    /// A file with its secrets redacted, which is the text that quotes are taken from.
    pub async fn file(&self, side: Side, path: &str) -> anyhow::Result<Blob> {
        let max_bytes = self.brief.settings.limits.max_file_bytes.get();
        Ok(match texts::read(self.objects, self.revision(side), path, max_bytes).await? {
            Blob::Text(text) => Blob::Text(self.redactor.text(&text)),
            other => other,
        })
    }

    async fn read_file(&self, request: ReadFile) -> Result<String, String> {
        let path = inside(&request.path)?;
        if self.withholds(path) {
            return Err(WITHHELD.into());
        }
        let text = match self.file(request.side, path).await.map_err(|error| error.to_string())? {
            Blob::Text(text) => text,
            Blob::Binary | Blob::TextWithNuls => return Err("This file is binary.".into()),
            Blob::TooLarge => {
                return Err("This file is too large to read, but it can be searched.".into());
            }
            Blob::Missing => return Err("There is no such file on this side.".into()),
        };
        let first = request.start_line.unwrap_or(1).max(1) as usize;
        let last = request.end_line.map_or(usize::MAX, |line| line as usize);
        let mut out = String::new();
        let mut shown = first - 1;
        let is_own = texts::is_own_line(path);
        let lines = (1..).zip(text.lines()).take(last).skip(first - 1);
        for (number, line) in lines.filter(|(_, line)| is_own(line)).take(MAX_LINES) {
            shown = number;
            let _ = writeln!(out, "{number}|{}", clip(line, MAX_READ_BYTES));
            if out.len() > MAX_READ_BYTES {
                break;
            }
        }
        let total = text.lines().count();
        if !out.is_empty() && shown < total.min(last) {
            let _ = write!(out, "(That is all for one call. Go on from line {}.) ", shown + 1);
        }
        if out.is_empty() || shown < total {
            let _ = write!(out, "(The file has {total} lines.)");
        }
        Ok(out)
    }

    async fn search(&self, request: Search) -> Result<String, String> {
        let glob = Some(inside(request.path.as_deref().unwrap_or_default())?)
            .filter(|glob| !glob.is_empty());
        let kept = AtomicUsize::new(0);
        // Whether a line with a secret matches would give the secret away, one guess at a time.
        let is_shown = |found: &Match| {
            // Lines past the limit are only counted, so they need no redaction.
            let is_shown = kept.load(Relaxed) > MAX_MATCHES
                || (!self.withholds(&found.path) && self.redactor.text(&found.text) == found.text);
            kept.fetch_add((is_shown && !is_notebook(&found.path)).into(), Relaxed);
            is_shown
        };
        let (revision, globs) = (self.revision(request.side), glob.as_slice());
        let found = self.objects.search(revision, &request.pattern, globs, &is_shown).await;
        let (matches, whole) = found.map_err(|error| error.to_string())?;
        let (matches, are_all) =
            self.without_outputs(request.side, matches).await.map_err(|error| error.to_string())?;
        let mut out = String::new();
        for found in matches.iter().take(MAX_MATCHES) {
            let _ = writeln!(
                out,
                "{}:{}|{}",
                found.path,
                found.line,
                clip(&found.text, MAX_MATCH_CHARS)
            );
        }
        if matches.len() > MAX_MATCHES || !whole || !are_all {
            out.push_str("(There are more matches. Narrow the pattern or the path.)");
        }
        if out.is_empty() { Err("No matches.".into()) } else { Ok(out) }
    }

    /// Leaves out the matches in notebooks' outputs. The flag says whether every notebook was looked at.
    async fn without_outputs(
        &self,
        side: Side,
        matches: Vec<Match>,
    ) -> anyhow::Result<(Vec<Match>, bool)> {
        let (mut kept, mut notebooks) = (Vec::new(), 0);
        for of_file in matches.chunk_by(|a, b| a.path == b.path) {
            let path = &of_file[0].path;
            if !is_notebook(path) {
                kept.extend_from_slice(of_file);
                continue;
            }
            notebooks += 1;
            if notebooks <= MAX_SEARCHED_NOTEBOOKS {
                let source = self.file(side, path).await?.into_text().unwrap_or_default();
                let lines = Vec::from_iter(source.lines());
                kept.extend(of_file.iter().filter_map(|found| {
                    let line = lines.get(found.line as usize - 1)?;
                    let is_shown = !line.is_empty() && !line.contains(PLACEHOLDER);
                    is_shown.then(|| Match { text: (*line).into(), ..found.clone() })
                }));
            }
        }
        Ok((kept, notebooks <= MAX_SEARCHED_NOTEBOOKS))
    }

    async fn list_files(&self, request: ListFiles) -> Result<String, String> {
        let path = inside(request.path.as_deref().unwrap_or_default())?;
        let directory = if path.is_empty() { String::new() } else { format!("{path}/") };
        let below = async |directories: &[&str]| {
            let listed = self.objects.list(self.revision(request.side), directories).await;
            let mut entries = listed.map_err(|error| error.to_string())?;
            entries.retain(|entry| !self.withholds(entry));
            Ok::<_, String>(entries)
        };
        let mut entries = below(&[&directory]).await?;
        // A level at a time, for as long as all of it fits.
        while entries.len() <= MAX_ENTRIES && entries.iter().any(|entry| entry.ends_with('/')) {
            let (folders, files): (Vec<_>, Vec<_>) =
                entries.iter().map(String::as_str).partition(|entry| entry.ends_with('/'));
            let mut deeper = below(&folders).await?;
            if files.len() + deeper.len() > MAX_ENTRIES {
                break;
            }
            deeper.extend(files.into_iter().map(str::to_owned));
            deeper.sort();
            entries = deeper;
        }
        let more = entries.split_off(entries.len().min(MAX_ENTRIES)).len();
        entries.extend((more > 0).then(|| format!("(And {more} more.)")));
        if entries.is_empty() {
            Err("There is no such directory on this side.".into())
        } else {
            Ok(entries.join("\n"))
        }
    }
}

/// One spelling for each path, so that `never_send` cannot be passed by another. Empty for the root.
pub fn inside(path: &str) -> Result<&str, String> {
    match path.trim_start_matches("./").trim_matches('/') {
        "" | "." => Ok(""),
        path if is_plain_path(path) => Ok(path),
        _ => Err("a path is relative to the repository's root, without `.` or `..`".into()),
    }
}
