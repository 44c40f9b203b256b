//! Recent answers by their ETags. GitHub does not count a request whose answer has not changed.

use std::num::NonZeroUsize;
use std::sync::Arc;

use http::HeaderValue;
use lru::LruCache;
use parking_lot::Mutex;

/// Together, at most 64 MB.
const MAX_ANSWERS: NonZeroUsize = NonZeroUsize::new(1000).expect("not zero");
const MAX_ANSWER_BYTES: usize = 64_000;

/// An installation and a path.
pub type Resource = (Option<i64>, String);
pub type Tagged = (HeaderValue, Arc<str>);

pub struct ETags(Mutex<LruCache<Resource, Tagged>>);

impl ETags {
    pub fn new() -> Self {
        Self(Mutex::new(LruCache::new(MAX_ANSWERS)))
    }
    pub fn get(&self, key: &Resource) -> Option<Tagged> {
        self.0.lock().get(key).cloned()
    }

    pub fn keep(&self, key: Resource, etag: &HeaderValue, body: &str) {
        if body.len() <= MAX_ANSWER_BYTES {
            self.0.lock().put(key, (etag.clone(), body.into()));
        }
    }
}
