//! A description as Markdown that can neither close an issue nor ping anyone.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::{Captures, Regex};

use super::{Description, DiagramKind, Graph, Section};
use crate::publish::markdown::{fenced, prose};
use crate::text::count;

pub(super) const BREAK: char = '\u{200b}';
const LEGEND: &str = "🟩 added · 🟥 removed (dashed) · 🟧 changed · ⬜ unchanged";
const FOOTER: &str = "Reticent keeps this section up to date, and replaces what is edited in it.";

/// A pull request's body becomes a commit message when it is squashed, and there even code closes
/// an issue. Jira and Linear act on their keys after words like these, too.
pub(super) fn without_references(text: &str) -> String {
    static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
        let keyword =
            r"(?:clos|fix|resolv|complet|implement)\w*\W+(?:[a-z]\w*-\d+\W+(?:and\W+)?)*[a-z]\w*-";
        Regex::new(&format!(r"(?i)(#|\bgh-|\b{keyword})(\d)|(@)(\w)|(:/)(/)")).expect("valid")
    });
    let split = |found: &Captures<'_>| {
        let Some((before, after)) =
            found.iter().skip(1).flatten().map(|part| part.as_str()).collect_tuple()
        else {
            return found[0].to_owned();
        };
        format!(
            "{}{BREAK}{after}",
            before.replace('-', &format!("-{BREAK}")).trim_end_matches(BREAK)
        )
    };
    REFERENCE.replace_all(text, split).into_owned()
}

fn text(text: &str) -> String {
    without_references(&prose(text))
}

fn picture(graph: &Graph) -> String {
    format!("{}\n\n{}", text(&graph.title), fenced("mermaid", &graph.to_mermaid()))
}

impl Description {
    pub fn to_markdown(&self) -> String {
        let mut parts = vec!["## What this changes".to_owned()];
        let summary: Vec<_> = self.section(Section::Summary).into_iter().map(text).collect();
        parts.extend((!summary.is_empty()).then(|| summary.join(" ")));
        parts.extend(
            self.since.as_ref().map(|since| format!("**Since the last version:** {}", text(since))),
        );
        for (section, heading) in Section::LISTS {
            let items = self
                .section(section)
                .into_iter()
                .map(|item| format!("- {}", text(item)))
                .join("\n");
            parts.extend((!items.is_empty()).then(|| format!("### {heading}\n\n{items}")));
        }
        let mut has_pictures = false;
        for (kind, heading) in [(DiagramKind::Flow, "Behaviour"), (DiagramKind::Path, "Code paths")]
        {
            let mut pictures: Vec<_> = self.diagrams(kind).into_iter().map(picture).collect();
            // Several pictures would push the conversation off the screen.
            if kind == DiagramKind::Path && pictures.len() > 1 {
                let rest = pictures.split_off(1);
                let more = count(rest.len(), "more function");
                pictures.push(format!(
                    "<details><summary>{more}</summary>\n\n{}\n\n</details>",
                    rest.join("\n\n")
                ));
            }
            has_pictures |= !pictures.is_empty();
            parts.extend(
                (!pictures.is_empty())
                    .then(|| format!("### {heading}\n\n{}", pictures.join("\n\n"))),
            );
        }
        let legend = has_pictures.then(|| LEGEND.to_owned());
        let small = legend
            .into_iter()
            .chain(self.notes.iter().map(|note| text(note)))
            .chain([FOOTER.into()])
            .join("<br>");
        parts.push(format!("<sub>{small}</sub>"));
        parts.join("\n\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_spelling_of_a_reference_survives_even_in_code() {
        for (text, live) in [
            ("`fixes #12`", "#1"),
            ("`Closes: acme/shop#12`", "#1"),
            ("see GH-12", "-1"),
            ("Fixes ENG-12, ENG-13 and ENG-14", "-1"),
            ("`resolves https://github.com/a/b/issues/1`", "://"),
            ("`@team`", "@t"),
        ] {
            let safe = super::text(text);
            assert!(!safe.contains(live), "{safe}");
            assert_eq!(safe.replace(BREAK, ""), text);
        }
        assert_eq!(
            text("Implements SHA256 for UTF-8 text, as ENG-12 asks."),
            "Implements SHA256 for UTF-8 text, as ENG-12 asks."
        );
    }
}
