//! Rewrites serde's complaints about a settings file for the person who wrote it.

use super::Settings;
use crate::text::nearest;

const SECRET_ENDINGS: [&str; 4] = ["api_key", "private_key", "secret", "password"];

pub(super) fn of(complaint: &str) -> String {
    let complaint = complaint.trim();
    let Some((found, expected)) = complaint.rsplit_once(", expected ") else {
        return complaint.to_owned();
    };
    let quoted = |prefix| found.strip_prefix(prefix)?.strip_suffix('`');
    let advice = match (quoted("unknown field `"), quoted("unknown variant `")) {
        (Some(key), _) => on_key(key, expected),
        (_, Some(value)) => nearest_valid("value", value, expected),
        _ => in_plain_words(expected).map(|expected| format!("{found}, expected {expected}")),
    };
    advice.unwrap_or_else(|| complaint.to_owned())
}

pub(super) fn on_key(key: &str, expected: &str) -> Option<String> {
    if Settings::schema()["properties"].get(key).is_some() {
        Some(format!("unknown key `{key}` in this table; it belongs above the first table"))
    } else if SECRET_ENDINGS.iter().any(|ending| key.to_lowercase().ends_with(ending)) {
        Some(format!(
            "unknown key `{key}`; secrets come from variables, never from a settings file"
        ))
    } else {
        nearest_valid("key", key, expected)
    }
}

/// `expected` has the valid words in backticks.
fn nearest_valid(kind: &str, word: &str, expected: &str) -> Option<String> {
    let nearest = nearest(word, expected.split('`').skip(1).step_by(2))?;
    Some(format!("unknown {kind} `{word}`; the nearest valid {kind} is `{nearest}`"))
}

fn in_plain_words(rust_type: &str) -> Option<&str> {
    match rust_type {
        "usize" | "u32" | "u64" => Some("a whole number, 0 or more"),
        "a nonzero usize" | "a nonzero u32" | "a nonzero u64" => Some("a whole number, 1 or more"),
        "a sequence" => Some("a list in square brackets"),
        _ => None,
    }
}
