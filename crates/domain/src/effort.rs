//! Which lenses a change is worth, by its size, its kinds of file and its risk.

use serde::{Deserialize, Serialize};

use crate::diff::FileDiff;
use crate::file_kind::FileKind;
use crate::pass::Lens;
use crate::settings::Depth;
use crate::text::count;

/// The lens that no subject confines. It reports under the rules of all the others.
pub const BROAD: &str = "broad";
/// The pass that looks between the chunks of a large change.
pub const ACROSS: &str = "across";

/// Changed lines, prose aside, that one reading is enough for.
const TINY: usize = 10;

/// A lens, and why it runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    pub lens: Lens,
    pub why: String,
}

impl Choice {
    pub fn new(lens: &str, why: impl Into<String>) -> Self {
        Self { lens: Lens::from(lens.to_owned()), why: why.into() }
    }
}

fn kind(diff: &FileDiff) -> FileKind {
    FileKind::of(&diff.file.path)
}

/// Of the built-in `lenses`. It goes by the whole change, so that every push is read alike.
pub fn choose(depth: Depth, lenses: &[String], change: &[FileDiff]) -> Vec<Choice> {
    let twice = format!("{BROAD}.2");
    match depth {
        Depth::Quick => vec![Choice::new(BROAD, "quick depth")],
        Depth::Standard => {
            let code = change.iter().filter(|diff| kind(diff) > FileKind::Prose);
            let lines: usize = code.map(|diff| diff.changed_lines().count()).sum();
            let reader = if lines > TINY { &twice } else { BROAD };
            let mut chosen = vec![Choice::new(reader, count(lines, "changed line") + " of code")];
            let sensitive = change.iter().filter(|diff| kind(diff) == FileKind::Sensitive).count();
            let why = || count(sensitive, "sensitive path");
            chosen.extend((sensitive > 0).then(|| Choice::new("security", why())));
            chosen
        }
        Depth::Thorough => {
            let all = lenses.iter().chain([&twice]);
            all.map(|name| Choice::new(name, "thorough depth")).collect()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::diff_of;

    fn chosen(depth: Depth, files: &[(&str, usize)]) -> String {
        let diff = |&(path, lines): &(&str, usize)| diff_of(path, "", &"line\n".repeat(lines));
        let lenses = [BROAD, "correctness", "tests"].map(String::from);
        let chosen = choose(depth, &lenses, &Vec::from_iter(files.iter().map(diff)));
        Vec::from_iter(chosen.iter().map(|choice| choice.lens.to_string())).join(" ")
    }

    #[test]
    fn effort_grows_with_the_code_and_its_risk_but_not_with_prose() {
        let standard = |files| chosen(Depth::Standard, files);
        assert_eq!(standard(&[("README.md", 900), ("a.py", 10)]), "broad");
        assert_eq!(standard(&[("a.py", 11)]), "broad.2");
        assert_eq!(standard(&[("a.py", 6), ("a_test.py", 5)]), "broad.2");
        assert_eq!(standard(&[("auth/a.py", 1)]), "broad security");
    }

    #[test]
    fn the_other_depths_do_not_look_at_the_change() {
        assert_eq!(chosen(Depth::Quick, &[("auth/a.py", 900)]), "broad");
        assert_eq!(chosen(Depth::Thorough, &[("a.md", 1)]), "broad correctness tests broad.2");
    }
}
