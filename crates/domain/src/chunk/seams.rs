//! Where one function ends and the next begins. Layout tells that in almost any language.

use std::collections::BTreeMap;

use super::NUMBER_BYTES;
use crate::diff::{Edit, FileDiff, Side};

/// How many lines a seam may lie from a changed one.
const REACH: u32 = 40;

/// Unchanged lines of one file, by their numbers at the head.
pub type Surroundings = BTreeMap<u32, String>;

pub fn indentation(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// How deeply the break between two lines is nested, if there is one.
pub fn depth(above: &str, line: &str) -> Option<usize> {
    (above.trim().is_empty() && !line.trim().is_empty()).then(|| indentation(line))
}

/// The rest of the functions that the hunks lie in, if it fits in `room`, which it then takes up.
pub fn surroundings(diff: &FileDiff, head: &str, room: &mut usize) -> Surroundings {
    let lines = Vec::from_iter(head.lines());
    let end = lines.len() as u32 + 1;
    let text = |number: u32| lines.get(number as usize - 1).copied().unwrap_or_default();
    let outermost = |numbers: &mut dyn Iterator<Item = u32>| {
        let seam = |number: u32| match number {
            _ if number == 1 || number == end => Some((0, number)),
            _ => Some((depth(text(number - 1), text(number))?, number)),
        };
        numbers.filter_map(seam).min_by_key(|(depth, _)| *depth).map(|(_, number)| number)
    };

    let mut around = Surroundings::new();
    for hunk in &diff.hunks {
        let mut changed = hunk.numbered().filter(|line| line.edit != Edit::Kept);
        let Some(first) = changed.next() else { continue };
        let (from, to) = (first.head.max(1), changed.last().unwrap_or(first).following().1.max(1));
        let start = outermost(&mut (from.saturating_sub(REACH).max(1)..=from).rev());
        let stop = outermost(&mut (to..=end.min(to + REACH)));
        let numbers = start.unwrap_or(from)..stop.unwrap_or(to).min(end);
        around.extend(numbers.map(|number| (number, text(number).to_owned())));
    }
    for number in diff.lines().filter_map(|line| line.number(Side::Head)) {
        around.remove(&number);
    }
    match room.checked_sub(around.values().map(|line| line.len() + NUMBER_BYTES).sum()) {
        Some(left) => *room = left,
        None => around.clear(),
    }
    around
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::diff_of;

    #[test]
    fn a_hunk_is_shown_in_its_whole_function_while_there_is_room() {
        let body = |name: &str| String::from_iter((1..=12).map(|n| format!("    {name}{n}()\n")));
        let [a, b, c] = ["a", "b", "c"].map(|name| format!("def {name}():\n{}\n", body(name)));
        let base = [a, b, c].concat();
        let head = base.replace("b6()", "changed()");
        let (diff, mut room) = (diff_of("x.py", &base, &head), 150);

        let shown = diff.render_among(&surroundings(&diff, &head, &mut room));

        assert!(
            shown.starts_with("## x.py (modified)\n@@\n 15|def b():\n 16|    b1()\n"),
            "{shown}"
        );
        assert!(shown.ends_with(" 27|    b12()\n 28|\n") && shown.matches("@@").count() == 1);
        assert_eq!(shown.lines().count(), 2 + 14 + 1);
        assert!(surroundings(&diff, &head, &mut room).is_empty());
    }
}
