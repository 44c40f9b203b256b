//! Small helpers for text and paths.

use std::borrow::Cow;

/// Decodes a file as UTF-8, or as its byte order mark says. Invalid bytes never move a line.
pub fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

/// As [`decode`], for data that must not be mangled. The error is the first line that is not text.
pub fn decode_exactly(bytes: &[u8]) -> Result<String, u32> {
    let (text, _, had_errors) = encoding_rs::UTF_8.decode(bytes);
    match text.find(|c| c == '\0' || (had_errors && c == char::REPLACEMENT_CHARACTER)) {
        Some(offset) => Err(line_at(&text, offset)),
        None => Ok(text.into_owned()),
    }
}

/// Whether a whole file could be the name of another, which is how git stores a symbolic link.
pub fn is_a_path(text: &str) -> bool {
    let text = text.trim();
    let is_dotted = text.trim_end_matches('.').contains(['/', '.']);
    is_dotted && !text.contains(char::is_whitespace) && (text.is_ascii() || text.ends_with(".md"))
}

/// The file of which this is a backup, or else the path itself.
pub fn original_of(path: &str) -> &str {
    let endings = ["~", ".bak", ".backup", ".orig", ".old", ".save"];
    endings.iter().find_map(|ending| path.strip_suffix(ending)).unwrap_or(path)
}

/// At most `max` characters, the last being an ellipsis when something was cut.
pub fn clip(text: &str, max: usize) -> Cow<'_, str> {
    if text.chars().nth(max).is_none() {
        return text.into();
    }
    text.chars().take(max.saturating_sub(1)).chain(['…']).collect::<String>().into()
}

/// As [`clip`], but it ends between words, and says how much is missing.
pub fn shorten(text: &str, max: usize) -> Cow<'_, str> {
    let Some((end, _)) = text.char_indices().nth(max) else { return text.into() };
    let gap = text[..end].rfind(char::is_whitespace).filter(|gap| *gap > end / 2);
    let (kept, rest) = text.split_at(gap.unwrap_or(end));
    format!("{kept} [{} left out]", count(rest.chars().count(), "character")).into()
}

/// One line that cannot steer a terminal or reorder the text around it.
pub fn one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || is_hidden_control(c));
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

/// Control characters and the marks that override the direction of text.
pub fn is_hidden_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// "1 file", "2 files".
pub fn count(number: usize, noun: &str) -> String {
    let plural = if noun.ends_with('s') { "es" } else { "s" };
    format!("{number} {noun}{}", if number == 1 { "" } else { plural })
}

/// The candidate that is spelt most like `word`.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let likeness = |candidate: &str| strsim::jaro_winkler(&word, candidate);
    candidates.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}

/// The line, counted from 1, that holds a byte offset.
pub fn line_at(text: &str, offset: usize) -> u32 {
    text.bytes().take(offset).filter(|&byte| byte == b'\n').count() as u32 + 1
}

/// A path's directory (empty at the root) and file name.
pub fn split_path(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// The directories above a path, outermost first, each ready to have a name appended.
pub fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    std::iter::once("").chain(path.match_indices('/').map(|(slash, _)| &path[..=slash]))
}

/// The path that `relative` means when it is written in the file at `path`.
pub fn sibling_path(path: &str, relative: &str) -> String {
    let mut parts: Vec<_> = path.split('/').collect();
    for part in std::iter::once("..").chain(relative.split('/')) {
        match part {
            "." => {}
            ".." => parts.truncate(parts.len().saturating_sub(1)),
            name => parts.push(name),
        }
    }
    parts.join("/")
}

/// Guidelines and attributes are looked for in every directory above a file, each from the root.
const MAX_PATH_DEPTH: usize = 100;

/// Whether a path names something inside a repository, in git's own spelling.
pub fn is_plain_path(path: &str) -> bool {
    !path.contains(|c| is_hidden_control(c) || c == char::REPLACEMENT_CHARACTER)
        && path.split('/').all(|part| !matches!(part, "" | "." | ".." | ".git"))
        && path.split('/').nth(MAX_PATH_DEPTH).is_none()
}

/// The first line of an error's deepest cause, which is where HTTP clients keep what went wrong.
pub fn root_cause(error: &dyn std::error::Error) -> String {
    let deepest =
        std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error);
    deepest.to_string().lines().next().unwrap_or_default().to_owned()
}
