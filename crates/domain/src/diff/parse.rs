//! Reads the output of `git diff`, `git format-patch` and `diff -u`.

use diffy::patch_set::{FileMode, FileOperation, FilePatch, ParseOptions, PatchSet};
use itertools::Itertools;

use super::intact::{first_damage, first_lost_hunk};
use super::{Content, Edit, FileChange, FileDiff, FileStatus, Hunk, Line};
use crate::text::decode;

/// Over all files. It bounds the memory that forged hunk headers can ask for.
const MAX_LINES: u64 = 5_000_000;

#[derive(Debug, thiserror::Error)]
pub enum DiffError {
    #[error("not a unified diff: {0}")]
    Malformed(String),
    #[error("line {0}: {1}")]
    Damaged(usize, &'static str),
    #[error("its hunks lie in files of more than {MAX_LINES} lines in all")]
    TooLong,

    #[error("the diff holds colour codes; make it with `git diff --no-color`")]
    Coloured,
}

pub fn parse(diff: &[u8]) -> Result<Vec<FileDiff>, DiffError> {
    let text = decode(diff).replace("\r\n", "\n");
    if text.starts_with("\x1b[") || text.contains("\n\x1b[") {
        return Err(DiffError::Coloured);
    }
    if text.trim().is_empty() {
        return Ok(Vec::new());
    }
    if !text.contains('\n') && text.contains('\r') {
        return Err(DiffError::Damaged(1, "its lines end in CR alone; save it with LF or CRLF"));
    }
    let from_git = text.lines().any(|line| line.starts_with("diff --git "));
    let options = if from_git { ParseOptions::gitdiff() } else { ParseOptions::unidiff() };
    if let Some((line, problem)) = first_damage(&text) {
        return Err(DiffError::Damaged(line, problem));
    }
    // As bytes, because git may quote a path that is not UTF-8.
    let patches = PatchSet::parse_bytes(text.as_bytes(), options).map_ok(|patch| file_diff(&patch));
    let diffs: Vec<_> =
        patches.try_collect().map_err(|error| DiffError::Malformed(error.to_string()))?;
    if diffs.is_empty() {
        return Err(DiffError::Malformed("it names no file".into()));
    }
    if let Some(line) = first_lost_hunk(&text, &diffs) {
        return Err(DiffError::Damaged(
            line,
            "this hunk belongs to no file, as a header above it is damaged",
        ));
    }
    let reach = |diff: &FileDiff| {
        diff.hunks.iter().map(|hunk| u64::from(hunk.base_start.max(hunk.head_start))).max()
    };
    if diffs.iter().filter_map(reach).sum::<u64>() > MAX_LINES {
        return Err(DiffError::TooLong);
    }
    Ok(diffs)
}

/// The messages in the output of `git format-patch`.
pub fn commit_messages(diff: &[u8]) -> Vec<String> {
    let text = decode(diff).replace("\r\n", "\n");
    let mails = text.split("\nSubject: ").skip(1);
    mails.filter_map(|mail| Some(mail.split_once("\n---\n")?.0.trim().to_owned())).collect()
}

fn file_diff(patch: &FilePatch<'_, [u8]>) -> FileDiff {
    let (path, status) = match patch.operation() {
        FileOperation::Create(path) => (unprefixed(path), FileStatus::Added),
        FileOperation::Delete(path) => (unprefixed(path), FileStatus::Deleted),
        FileOperation::Modify { original, modified } => {
            (modified_path(&decode(original), &decode(modified)), FileStatus::Modified)
        }
        // The hunks of a copy are relative to its source, as those of a rename are.
        FileOperation::Rename { from, to } | FileOperation::Copy { from, to } => {
            (decode(to), FileStatus::Renamed { from: decode(from) })
        }
    };
    let hunks: Vec<_> =
        patch.patch().as_text().map_or(&[][..], |text| text.hunks()).iter().map(hunk).collect();
    let is_pointer =
        |hunk: &Hunk| hunk.lines.iter().all(|line| line.1.starts_with("Subproject commit "));
    let content = match patch.new_mode().or(patch.old_mode()) {
        Some(FileMode::Symlink) => Content::Symlink,
        _ if matches!(&hunks[..], [only] if is_pointer(only)) => Content::Submodule,
        _ if patch.patch().is_binary() => Content::Binary,
        _ => Content::Text,
    };
    FileDiff { file: FileChange { path, status, content }, hunks }
}

/// With `diff.mnemonicPrefix`, git writes other letters than `a` and `b`.
fn unprefixed(path: &[u8]) -> String {
    let path = decode(path);
    ["a/", "b/", "c/", "i/", "w/", "./"]
        .iter()
        .find_map(|prefix| path.strip_prefix(prefix))
        .unwrap_or(&path)
        .to_owned()
}

/// Two names that differ in their first directory have a prefix there: `a/` and `b/`, or others.
fn modified_path(original: &str, modified: &str) -> String {
    let path = match (original.split_once('/'), modified.split_once('/')) {
        (Some((old, _)), Some((new, rest))) if old != new => rest,
        _ => modified,
    };
    path.trim_start_matches("./").to_owned()
}

fn hunk(hunk: &diffy::Hunk<'_, [u8]>) -> Hunk {
    // An empty range is numbered after the line before it.
    let start = |range: diffy::HunkRange| {
        range.start().saturating_add(usize::from(range.is_empty())).clamp(1, i32::MAX as usize)
    };
    let line = |line: &diffy::Line<'_, [u8]>| {
        let (edit, text) = match line {
            diffy::Line::Context(text) => (Edit::Kept, text),
            diffy::Line::Insert(text) => (Edit::Added, text),
            diffy::Line::Delete(text) => (Edit::Removed, text),
        };
        Line(edit, decode(text).trim_end_matches(['\n', '\r']).to_owned())
    };
    Hunk {
        base_start: start(hunk.old_range()) as u32,
        head_start: start(hunk.new_range()) as u32,
        lines: hunk.lines().iter().map(line).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PATCH: &str = "diff --git a/a.txt b/a.txt\n--- a/a.txt\n+++ b/a.txt\n\
        @@ -4,2 +4,2 @@\n one\n-two\n+too\n\\ No newline at end of file\n";

    #[test]
    fn lines_are_numbered_on_their_own_side() {
        let rendered = parse(PATCH.as_bytes()).unwrap()[0].render();
        assert_eq!(rendered, "## a.txt (modified)\n@@\n 4|one\n-5|two\n+5|too\n");
    }

    #[test]
    fn a_patch_reads_the_same_however_it_was_made_and_saved() {
        let plain = PATCH.split_once('\n').unwrap().1;
        let variants = [
            format!("\u{feff}{}", PATCH.replace('\n', "\r\n")),
            format!("From 1 Mon Sep 17\nSubject: x\n\n---\n a.txt | 2 +-\n\n{PATCH}-- \n2.47.3\n"),
            plain.to_owned(),
            plain.replace(" a/", " old/").replace(" b/", " new/"),
            PATCH.replace(" a/", " ").replace(" b/", " "),
        ];
        for variant in variants {
            assert_eq!(parse(variant.as_bytes()).unwrap(), parse(PATCH.as_bytes()).unwrap());
        }
    }

    #[test]
    fn renames_binaries_and_quoted_names_are_understood() {
        let diff = "diff --git a/old.rs b/new.rs\nsimilarity index 100%\nrename from old.rs\n\
            rename to new.rs\ndiff --git \"a/caf\\303\\251.png\" \"b/caf\\303\\251.png\"\n\
            new file mode 100644\nBinary files /dev/null and \"b/caf\\303\\251.png\" differ\n";
        let files = parse(diff.as_bytes()).unwrap();
        assert_eq!(files[0].file.heading(), "new.rs (renamed from old.rs)");
        assert_eq!(files[1].file.heading(), "café.png (added)");
        assert_eq!(files[1].file.content, Content::Binary);
    }

    #[test]
    fn what_is_not_a_readable_diff_is_refused_with_its_cause() {
        let error = |bytes: &[u8]| parse(bytes).unwrap_err().to_string();
        assert!(error(b"hello\n").starts_with("not a unified diff"));
        assert!(error(b"--- a/x \n+++ b/x \n@@ -1 +1 @@ \n-a \n+b \n").contains("ends in a space"));
        assert!(error(b"\x1b[1mdiff --git").contains("--no-color"));
        assert!(error(PATCH.replace("+4,2", "+4000000000,2").as_bytes()).contains("lines in all"));
        assert!(
            error(PATCH.replace("+too\n", "+too\n+more\n").as_bytes())
                .starts_with("line 4: this hunk has more")
        );
        assert!(
            error(PATCH.replace("-two\n", "").as_bytes()).starts_with("line 4: this hunk does not")
        );
        assert!(
            error(PATCH.replace("@@ -", "@@\u{a0}-").as_bytes())
                .starts_with("line 4: expected a hunk")
        );
        assert!(error(PATCH.replace('\n', "\r").as_bytes()).contains("CR alone"));
        assert!(error(b"diff --cc a.txt\n").contains("merge"));
    }
}
