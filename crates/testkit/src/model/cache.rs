//! A prompt cache that only hits on an exact prefix. A token is four bytes.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

pub const TIME_TO_FIRST_TOKEN: Duration = Duration::from_millis(15);
/// Spent on every reply.
pub const THINKING_TOKENS: u64 = 20;
const MIN_CACHED_TOKENS: u64 = 1024;

pub fn tokens(text: &str) -> u64 {
    text.len().div_ceil(4) as u64
}

/// A piece of a prompt, in the order in which the provider reads them.
pub struct Segment {
    pub text: String,
    /// Whether the prefix that ends here is written to the cache.
    pub is_breakpoint: bool,
}

/// The three kinds of input do not overlap.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Bill {
    pub uncached: u64,
    pub written: u64,
    pub read: u64,
    pub output: u64,
}

impl Bill {
    pub fn input(self) -> u64 {
        self.uncached + self.written + self.read
    }

    /// The input in tokens at the full price: a write costs 1.25 of one, and a read 0.1.
    pub fn weighted_input(self) -> f64 {
        self.uncached as f64 + self.written as f64 * 1.25 + self.read as f64 * 0.1
    }
}

/// How a server departs from a hosted one in the tokens that it reports.
#[derive(Clone, Copy, Default)]
pub struct Counting {
    /// It reads no more of a prompt than this, and answers all the same.
    pub window: Option<u64>,
    pub omits_cached: bool,
}

impl Counting {
    pub(super) fn of(self, bill: Bill) -> Bill {
        if self.window.is_none() && !self.omits_cached {
            return bill;
        }
        let input = bill.input().min(self.window.unwrap_or(u64::MAX));
        let omitted = if self.omits_cached { bill.read } else { 0 };
        Bill {
            uncached: input.saturating_sub(omitted).max(1),
            output: bill.output,
            ..Bill::default()
        }
    }
}

#[derive(Default)]
pub struct Cache(HashSet<u64>);

impl Cache {
    pub fn bill(&self, model: &str, segments: &[Segment]) -> Bill {
        let prefixes = prefixes(model, segments);
        let longest = |is_wanted: &dyn Fn(&Prefix) -> bool| {
            prefixes.iter().filter(|p| is_wanted(p)).map(|p| p.tokens).max().unwrap_or(0)
        };
        let read = longest(&|prefix| self.0.contains(&prefix.hash));
        let written = longest(&|prefix| prefix.is_cacheable).saturating_sub(read);
        Bill { uncached: longest(&|_| true) - read - written, written, read, output: 0 }
    }

    pub fn write(&mut self, model: &str, segments: &[Segment]) {
        self.0.extend(
            prefixes(model, segments)
                .iter()
                .filter(|prefix| prefix.is_cacheable)
                .map(|prefix| prefix.hash),
        );
    }
}

struct Prefix {
    hash: u64,
    tokens: u64,
    is_cacheable: bool,
}

fn prefixes(model: &str, segments: &[Segment]) -> Vec<Prefix> {
    let mut hasher = DefaultHasher::new();
    model.hash(&mut hasher);
    let mut total = 0;
    let prefix = |segment: &Segment| {
        segment.text.hash(&mut hasher);
        total += tokens(&segment.text);
        Prefix {
            hash: hasher.finish(),
            tokens: total,
            is_cacheable: segment.is_breakpoint && total >= MIN_CACHED_TOKENS,
        }
    };
    segments.iter().map(prefix).collect()
}
