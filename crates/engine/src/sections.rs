//! Reads the little structure that a lens or a pack has: the lists below its headings.

use itertools::Itertools;

/// The list items below the heading that starts with `title`, each with its line's index.
fn items<'a>(markdown: &'a str, title: &str) -> Vec<(usize, &'a str)> {
    let lines: Vec<&str> = markdown.lines().collect();
    let is_underline =
        |line: &&str, mark: char| !line.is_empty() && line.trim_end().chars().all(|c| c == mark);
    let mut section_level = None;
    let mut open_fence = None;
    let mut found = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        open_fence = match (open_fence, fence(line)) {
            (Some(open), Some(marks)) if marks == line.trim() && marks.starts_with(open) => None,
            (open, opening) => open.or(opening),
        };
        let next = lines.get(index + 1).filter(|_| !line.trim().is_empty() && item(line).is_none());
        let underlined = ['=', '-']
            .into_iter()
            .position(|mark| next.is_some_and(|next| is_underline(next, mark)))
            .map(|level| level + 1);
        let level = Some(line.len() - line.trim_start_matches('#').len())
            .filter(|&hashes| hashes > 0)
            .or(underlined);
        match level {
            _ if open_fence.is_some() => {}
            Some(level)
                if line.trim_start_matches(['#', ' ']).to_lowercase().starts_with(title) =>
            {
                section_level = Some(level)
            }
            Some(level) => section_level = section_level.filter(|&section| level > section),
            None => found
                .extend(item(line).filter(|_| section_level.is_some()).map(|text| (index, text))),
        }
    }
    found
}

/// The backticks or tildes with which this line could open or close a block of code.
fn fence(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let marks = |mark: char| &line[..line.len() - line.trim_start_matches(mark).len()];
    ['`', '~'].map(marks).into_iter().find(|marks| marks.len() >= 3)
}

/// An item of the outermost list, without its bullet or number.
fn item(line: &str) -> Option<&str> {
    let (marker, text) = line.split_once([' ', '\t'])?;
    let is_number =
        marker.strip_suffix(['.', ')']).is_some_and(|number| number.parse::<u32>().is_ok());
    (is_number || matches!(marker, "-" | "*" | "+")).then_some(text.trim())
}

pub fn is_id(word: &str) -> bool {
    (1..=40).contains(&word.len())
        && word
            .bytes()
            .all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-')
}

/// Each item below "Rules" starts with an id.
pub fn rules(markdown: &str) -> Vec<(usize, String)> {
    let id = |(index, text): (usize, &str)| {
        let word = text
            .split([' ', ':'])
            .next()?
            .trim_matches(['`', '*'])
            .rsplit('/')
            .next()?
            .to_lowercase();
        is_id(&word).then_some((index, word))
    };
    items(markdown, "rule").into_iter().filter_map(id).collect()
}

/// The text without the items that start on these lines, however many lines each takes.
pub fn without_items(markdown: &str, first_lines: &[usize]) -> String {
    let (mut is_within, mut follows_a_gap) = (false, false);
    let stays = |&(index, line): &(usize, &str)| {
        let is_at_the_margin = line.starts_with(|first: char| !first.is_whitespace());
        let ends_it =
            is_at_the_margin && (follows_a_gap || item(line).is_some() || line.starts_with('#'));
        is_within = first_lines.contains(&index) || (is_within && !ends_it);
        follows_a_gap = line.trim().is_empty();
        !is_within || follows_a_gap
    };
    markdown.lines().enumerate().filter(stays).map(|(_, line)| line).join("\n")
}

/// Each item below "Paths" is a glob.
pub fn paths(markdown: &str) -> Vec<&str> {
    items(markdown, "path")
        .into_iter()
        .map(|(_, text)| {
            text.strip_prefix('`').and_then(|code| code.split('`').next()).unwrap_or(text)
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_item_goes_with_all_its_lines() {
        let markdown = "- a: one\n  two\nlazy\n- b: stays\n  too\n- c: one\n\n  more\n\nThe end";
        assert_eq!(without_items(markdown, &[0, 5]), "- b: stays\n  too\n\n\nThe end");
    }

    #[test]
    fn lists_are_found_however_the_markdown_is_written() {
        let spellings = [
            "- no\n## Rules\n- `a-b`: x\n  - nested\n- c: y\n## Examples\n- no",
            "Rule ids\n---\n1. **A-B** x\n### More\n2) `pack/c`",
            "# Rules:\n* a-b\n```sh\n# comment\n- no\n```\n+ c",
            "```\n  ~~~~^^^\n```\n## Rules\n- a-b\n````md\n```\n- no\n````\n- c",
        ];
        for markdown in spellings {
            assert_eq!(
                Vec::from_iter(rules(markdown).into_iter().map(|(_, id)| id)),
                ["a-b", "c"],
                "{markdown}"
            );
        }
        assert_eq!(
            paths("## Paths\n- `infra/**/*.tf`, all of them\n- *.hcl"),
            ["infra/**/*.tf", "*.hcl"]
        );
    }
}
