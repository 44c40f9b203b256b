//! The Redis set of a pull request's silenced findings.

use std::collections::BTreeSet;

use reticent_limits::{Redis, Suppressions};
use reticent_testkit::servers;

#[tokio::test]
#[ignore = "needs servers: run scripts/test"]
async fn the_set_is_trusted_only_when_it_is_whole_and_current() {
    let namespace = servers::unique_name();
    let cache =
        Suppressions::new(Some(Redis::connect(&servers::redis_url(), &namespace).await.unwrap()));
    let get = async |pull: &str, version: i64, in_database: &[&str]| {
        let load =
            async { Ok(in_database.iter().map(|&id| id.to_owned()).collect::<BTreeSet<_>>()) };
        Vec::from_iter(cache.get(pull, version, load).await.unwrap())
    };
    assert_eq!(get("1", 1, &["a", "b"]).await, ["a", "b"]);
    assert_eq!(get("1", 1, &["not read"]).await, ["a", "b"]);
    assert_eq!(get("2", 1, &[]).await, [""; 0]);

    redis::cmd("SREM")
        .arg(format!("{namespace}:suppressed:1"))
        .arg("b")
        .exec_async(&mut servers::redis().await)
        .await
        .unwrap();
    assert_eq!(get("1", 1, &["a", "b"]).await, ["a", "b"]);
    assert_eq!(get("1", 2, &["c"]).await, ["c"]);
    servers::flush_redis(&namespace).await;
    assert_eq!(get("1", 2, &["c", "d"]).await, ["c", "d"]);
}
