//! Rate limits, in one process and through Redis.

use std::time::Duration;

use reticent_domain::settings::{RateLimit, ServiceSettings};
use reticent_limits::{Admission, Busy, Permit, Redis, Throttle};
use reticent_testkit::servers;

use crate::world::Mode;

on_both_back_ends!(
    requests_are_spaced_and_a_long_wait_is_given_back,
    tokens_beyond_the_estimate_are_paid_by_the_next_call,
    a_place_is_free_again_when_its_call_ends,
);

/// Two callers: of one process, or of two.
async fn callers(mode: Mode) -> [std::sync::Arc<Throttle>; 2] {
    if mode == Mode::OneNode {
        let throttle = std::sync::Arc::<Throttle>::default();
        return [throttle.clone(), throttle];
    }
    let redis = Redis::connect(&servers::redis_url(), &servers::unique_name()).await.unwrap();
    [(); 2].map(|()| Throttle::new(Some(redis.clone())).into())
}

async fn ask(
    throttle: &Throttle,
    limit: &str,
    tokens: u64,
    patience: u64,
) -> Result<Permit, Duration> {
    let limit: RateLimit = toml::from_str(limit).unwrap();
    let (patience, service) = (Duration::from_secs(patience), &ServiceSettings::default());
    throttle
        .wait(&Admission { limits: &[("model", limit)], tokens, patience, service })
        .await
        .map_err(|Busy(wait)| wait)
}

async fn requests_are_spaced_and_a_long_wait_is_given_back(mode: Mode) {
    let ([a, b], limit) = (callers(mode).await, "requests_per_minute = 1");
    assert!(ask(&a, limit, 0, 1).await.is_ok());
    assert!((30..=60).contains(&ask(&b, limit, 0, 1).await.err().unwrap().as_secs()));
}

async fn tokens_beyond_the_estimate_are_paid_by_the_next_call(mode: Mode) {
    let ([a, b], limit) = (callers(mode).await, "tokens_per_minute = 1000");
    ask(&a, limit, 100, 1).await.unwrap().used(700);
    assert!(ask(&a, limit, 100, 1).await.is_ok());
    assert!(ask(&b, limit, 100, 1).await.is_ok());
    assert!(ask(&b, limit, 700, 1).await.is_err());
}

async fn a_place_is_free_again_when_its_call_ends(mode: Mode) {
    let ([a, b], limit) = (callers(mode).await, "concurrency = 1");
    let first = ask(&a, limit, 0, 1).await.unwrap();
    assert!(ask(&b, limit, 0, 1).await.is_err());
    drop(first);
    assert!(ask(&b, limit, 0, 30).await.is_ok());
}
