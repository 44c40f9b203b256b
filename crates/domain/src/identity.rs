//! Recognises a finding again after it was reworded or its lines moved.

use sha2::{Digest, Sha256};

use crate::anchor::Span;

/// Hex SHA-256 over parts that cannot run into each other.
pub fn digest<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hex::encode(hasher.finalize())
}

/// From 0 to 99, evenly, and always the same for the same parts.
pub fn percentile<'a>(parts: impl IntoIterator<Item = &'a str>) -> u64 {
    u64::from_str_radix(&digest(parts)[..12], 16).expect("a digest is hexadecimal") % 100
}

/// Built from the file, the enclosing block, the code and the rule: never from the message or a
/// line number. Identical code under an identical heading is told apart by its order.
pub fn fingerprint(path: &str, text: &str, span: Span, rule: &str) -> String {
    let lines: Vec<&str> = text.lines().collect();
    let start = span.start as usize - 1;
    let length = (span.end - span.start) as usize + 1;
    let code = |at: usize| lines.iter().skip(at).take(length).flat_map(|l| l.split_whitespace());
    let scopes = enclosing(&lines[..lines.len().min(start + 1)]);
    let scope = scopes.get(start).copied().unwrap_or_default();
    let is_twin = |&at: &usize| {
        !lines[at].trim().is_empty() && scopes[at] == scope && code(at).eq(code(start))
    };
    let earlier_twins = (0..start.min(lines.len())).filter(is_twin).count().to_string();
    let code: String = code(start).collect();
    format!("1:{}", &digest([path, scope, &code, &earlier_twins, rule])[..24])
}

/// For a further problem with the same code and rule.
pub fn twin(fingerprint: &str, number: usize) -> String {
    format!("1:{}", &digest([fingerprint, &number.to_string()])[..24])
}

/// The short name by which people refer to a finding.
pub fn mint_id(fingerprint: &str) -> String {
    digest([fingerprint])[..8].to_owned()
}

/// For each line, the nearest above that is indented less: the head of the block, in almost any language.
fn enclosing<'a>(lines: &[&'a str]) -> Vec<&'a str> {
    let mut open: Vec<(usize, &str)> = Vec::new();
    let mut head_of = |line: &'a str| {
        let depth = line.len() - line.trim_start().len();
        let outer = open.partition_point(|(other, _)| *other < depth);
        let head = open[..outer].last().map_or("", |(_, head)| *head);
        if !line.trim().is_empty() {
            open.truncate(outer);
            open.push((depth, line.trim()));
        }
        head
    };
    lines.iter().map(|line| head_of(line)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(text: &str, line: u32) -> String {
        fingerprint("a.py", text, Span { start: line, end: line }, "security/injection")
    }

    #[test]
    fn moving_or_reindenting_code_keeps_its_fingerprint() {
        assert_eq!(at("def a():\n  run(x)\n", 2), at("import os\n\ndef a():\r\n\trun( x )\r\n", 4));
    }

    #[test]
    fn version_one_is_what_it_was_when_it_was_first_stored() {
        let text = "a:\n  b:\n      x\n\n    x\n  x\n  b:\n    x\n";
        let expected = |scope, twins| {
            format!("1:{}", &digest(["a.py", scope, "x", twins, "security/injection"])[..24])
        };
        assert_eq!(
            [3, 5, 6, 8].map(|line| at(text, line)),
            [expected("b:", "0"), expected("b:", "1"), expected("a:", "0"), expected("b:", "2")]
        );
    }

    #[test]
    fn the_same_code_in_another_place_is_another_finding() {
        let text = "def a():\n  run(x)\n  run(x)\ndef b():\n  run(x)\n";
        assert_ne!(at(text, 2), at(text, 3));
        assert_ne!(at(text, 2), at(text, 5));
    }
}
