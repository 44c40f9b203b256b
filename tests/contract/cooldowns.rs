//! Waits that a provider asked for, in one process and through Redis.

use std::time::Duration;

use reticent_limits::{Cooldowns, Redis};
use reticent_testkit::servers;

const HOUR: Duration = Duration::from_secs(3600);

async fn a_wait_is_only_ever_lengthened(told: &Cooldowns, asked: &Cooldowns) {
    told.start("a", HOUR).await;
    told.start("a", Duration::from_secs(1)).await;
    assert!(asked.remaining("a").await > HOUR / 2);
    assert_eq!(asked.remaining("b").await, Duration::ZERO);
}

#[tokio::test]
async fn in_one_process() {
    let cooldowns = Cooldowns::default();
    a_wait_is_only_ever_lengthened(&cooldowns, &cooldowns).await;
}

#[tokio::test]
#[ignore = "needs servers: run scripts/test"]
async fn between_processes() {
    let (url, namespace) = (servers::redis_url(), servers::unique_name());
    let connect = async || Cooldowns::new(Some(Redis::connect(&url, &namespace).await.unwrap()));
    a_wait_is_only_ever_lengthened(&connect().await, &connect().await).await;
}
