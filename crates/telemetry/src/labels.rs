//! Keeps the values of a label few, although repositories can name their own lenses and models.

use std::collections::{HashMap, HashSet};
use std::sync::{LazyLock, Mutex};

use opentelemetry::KeyValue;

use crate::metrics::Labels;

const MAX_VALUES: usize = 50;
const MAX_VALUE_BYTES: usize = 128;

#[derive(Default)]
struct Seen(HashMap<&'static str, HashSet<String>>);

impl Seen {
    fn admit<'a>(&mut self, label: &'static str, value: &'a str) -> &'a str {
        let values = self.0.entry(label).or_default();
        if values.len() < MAX_VALUES && value.len() <= MAX_VALUE_BYTES {
            values.insert(value.to_owned());
        }
        if values.contains(value) { value } else { "other" }
    }
}

/// After its first [`MAX_VALUES`] values, a label reads `other`.
pub fn bounded(labels: &Labels<'_>) -> Vec<KeyValue> {
    static SEEN: LazyLock<Mutex<Seen>> = LazyLock::new(Mutex::default);
    let mut seen = SEEN.lock().expect("no panic while locked");
    labels
        .iter()
        .map(|&(label, value)| KeyValue::new(label, seen.admit(label, value).to_owned()))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_past_the_limit_are_counted_as_one() {
        let mut seen = Seen::default();
        let values: HashSet<_> =
            (0..500).map(|n| seen.admit("lens", &n.to_string()).to_owned()).collect();
        assert_eq!(values.len(), MAX_VALUES + 1);
        assert_eq!((seen.admit("lens", "0"), seen.admit("model", "499")), ("0", "499"));
    }
}
