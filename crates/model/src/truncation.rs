//! Notices a server that drops part of a prompt to fit its context window, and answers all the same.
//!
//! Only its count of tokens tells. Some servers leave cached tokens out of that count, so a low one
//! is checked with the same prompt behind a start that no cache can hold.

use std::collections::HashMap;
use std::sync::Mutex;

use reticent_domain::settings::ModelName;

use crate::conversation::{Request, Turn};

/// No window is smaller, so a count below this is no count of the prompt at all.
pub const SMALLEST_WINDOW: u64 = 256;
/// More than any tokenizer gets into a token, on average.
const MOST_BYTES_PER_TOKEN: u64 = 6;
const FRESH_WORDS: usize = 16;

/// No server that reads all of this request can count fewer.
pub fn fewest_tokens(request: &Request<'_>) -> u64 {
    let results = request.turns.iter().flat_map(|turn| match turn {
        Turn::Feedback { results, .. } => &results[..],
        Turn::Replay(_) | Turn::Said(_) => &[],
    });
    let prompt = request.prompt;
    let texts = [prompt.system, prompt.shared, prompt.tail]
        .into_iter()
        .chain(results.map(|result| &*result.text));
    let of_text = |text: &str| {
        let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        (words.count() as u64).min(text.len() as u64 / MOST_BYTES_PER_TOKEN)
    };
    texts.map(of_text).sum()
}

/// Windows are powers of two. A prompt that is cut to one, or to half of one, is a few tokens off it.
fn fills_a_window(tokens: u64) -> bool {
    (10..=20).any(|power| tokens.abs_diff(1 << power) <= 4)
}

pub fn with_a_fresh_start(system: &str) -> String {
    let words = Vec::from_iter((0..FRESH_WORDS).map(|_| format!("{:08x}", fastrand::u32(..))));
    format!("{}\n\n{system}", words.join(" "))
}

/// One call: the fewest tokens that its prompt can have, and those that the server counted.
#[derive(Clone, Copy, Default)]
pub struct Count {
    pub fewest: u64,
    pub counted: u64,
}

impl Count {
    /// Of a provider that refuses a prompt which is too long.
    pub const ANY: Self = Self { fewest: u64::MAX, counted: u64::MAX };

    /// `whole` is the most that the model is known to have read whole.
    pub fn looks_cut(self, whole: Self) -> bool {
        // The lenses of one chunk differ a little in size, and need no check each.
        let is_larger = self.fewest > whole.fewest.saturating_add(whole.fewest / 10);
        (self.counted < self.fewest && is_larger)
            || (fills_a_window(self.counted) && self.counted >= whole.counted)
    }
}

/// For each model, the most that it is known to have read whole.
#[derive(Default)]
pub struct ReadWhole(Mutex<HashMap<String, Count>>);

impl ReadWhole {
    pub fn note(&self, model: &ModelName, count: Count) {
        let mut counts = self.0.lock().expect("no panic while locked");
        let known = counts.entry(model.to_string()).or_default();
        *known = Count {
            fewest: known.fewest.max(count.fewest),
            counted: known.counted.max(count.counted),
        };
    }

    pub fn of(&self, model: &ModelName) -> Count {
        self.0
            .lock()
            .expect("no panic while locked")
            .get(&model.to_string())
            .copied()
            .unwrap_or_default()
    }
}
