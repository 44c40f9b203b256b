//! The store, on SQLite and on PostgreSQL.

use std::time::Duration;

use futures::future::join_all;
use reticent_domain::breaker::Halt;
use reticent_domain::budget::{self, Amount, Denial, Rank};
use reticent_domain::event::{Event, Hint, PullTarget};
use reticent_domain::ids::{PullRef, Repo, RunId};
use reticent_domain::job::{Outline, Output, Role, Sifted, Task};
use reticent_domain::settings::GitHubSettings;
use reticent_domain::usage::{Tokens, Usage};
use reticent_store::{Charge, Claim, RunState, Settlement, Sighted, Store};
use reticent_testkit::servers;

use crate::world::Mode;

const LEASE: Duration = Duration::from_secs(3600);

on_both_back_ends!(
    of_racing_claims_on_one_lane_one_wins,
    a_claim_that_was_taken_back_can_write_nothing,
    a_due_job_is_announced_once,
    going_back_to_an_earlier_head_is_a_new_run,
    lenses_that_end_together_publish_once,
    usage_adds_up_and_trips_the_breaker,
    racing_writes_are_spaced_after_the_first_few_of_a_minute,
    racing_reservations_fill_a_budget_exactly_and_settle_once,
);

async fn open(mode: Mode) -> Store {
    match mode {
        Mode::OneNode => Store::in_memory().await.unwrap(),
        Mode::Fleet => Store::open(&servers::new_database().await).await.unwrap(),
    }
}

fn pull() -> PullRef {
    PullRef {
        repo: Repo { id: 1 << 40, name: "acme/shop".parse().unwrap(), installation: Some(1) },
        number: 1,
    }
}

async fn accept(store: &Store, delivery: &str) -> bool {
    store
        .accept(&Event {
            delivery: delivery.into(),
            hint: Hint::PullChanged { pull: pull(), expected: None },
        })
        .await
        .unwrap()
}

async fn next(store: &Store) -> Claim {
    store.claim_next(Role::Worker, LEASE).await.unwrap().unwrap()
}

/// A run whose first lens has been claimed.
async fn planned(store: &Store) -> (RunId, Claim) {
    let run = store.start_run(None).await.unwrap();
    let outline =
        Outline { chunks: vec![(0..7).map(|n| n.to_string()).collect()], ..Outline::default() };
    store.finish_plan(&next(store).await, &Output::Planned(outline.into()), &()).await.unwrap();
    (run, next(store).await)
}

async fn of_racing_claims_on_one_lane_one_wins(mode: Mode) {
    let store = open(mode).await;
    assert_eq!(
        [accept(&store, "a").await, accept(&store, "a").await, accept(&store, "b").await],
        [true, false, true]
    );
    let jobs = store.take_unsent(LEASE).await.unwrap();

    let claims = join_all((0..10).map(|_| store.claim_announced(Role::Worker, LEASE))).await;
    assert!(store.claim(jobs[1].0, LEASE).await.unwrap().is_none());

    assert_eq!((jobs.len(), claims.into_iter().filter_map(Result::unwrap).count()), (2, 1));
}

async fn a_claim_that_was_taken_back_can_write_nothing(mode: Mode) {
    let store = open(mode).await;
    let run = store.start_run(None).await.unwrap();
    let stale = store.claim_next(Role::Worker, Duration::ZERO).await.unwrap().unwrap();
    tokio::time::sleep(Duration::from_millis(2)).await;
    store
        .put_back(&store.expired_claims().await.unwrap()[0], Duration::ZERO, Some("gone"))
        .await
        .unwrap();
    let fresh = next(&store).await;

    assert!(!store.renew(&stale, LEASE).await.unwrap());
    assert!(!store.finish(&stale, &Output::Failed("stale".into())).await.unwrap());
    assert!(store.finish(&fresh, &Output::Failed("fresh".into())).await.unwrap());
    assert_eq!(
        store.outputs(run).await.unwrap().get(&Task::Plan),
        Some(&Output::Failed("fresh".into()))
    );
    assert_eq!(fresh.failures, 1);
}

async fn a_due_job_is_announced_once(mode: Mode) {
    let store = open(mode).await;
    accept(&store, "a").await;
    let announced = async || {
        join_all((0..4).map(|_| store.take_unsent(LEASE)))
            .await
            .into_iter()
            .flat_map(Result::unwrap)
            .count()
    };
    assert_eq!(announced().await, 1);

    store.put_back(&next(&store).await, Duration::ZERO, None).await.unwrap();
    assert_eq!(announced().await, 1);

    store.put_back(&next(&store).await, LEASE, None).await.unwrap();
    assert_eq!(announced().await, 0);
    assert!(store.claim_next(Role::Worker, LEASE).await.unwrap().is_none());
}

async fn going_back_to_an_earlier_head_is_a_new_run(mode: Mode) {
    let store = open(mode).await;
    let mut runs = Vec::new();
    for (head, base_branch) in
        [("a", "main"), ("a", "main"), ("b", "main"), ("a", "main"), ("a", "release")]
    {
        accept(&store, &servers::unique_name()).await;
        let [base, head] = ["0", head].map(|digit| digit.repeat(40).parse().unwrap());
        let target = PullTarget {
            pull: pull(),
            base_branch: base_branch.into(),
            base,
            head,
            title: "\0".into(),
            body: String::new(),
        };
        runs.extend(
            store
                .follow_pull(
                    &next(&store).await,
                    &Sighted { target: &target, is_open: true, is_draft: false },
                    None,
                )
                .await
                .unwrap(),
        );
    }
    let states: Vec<_> = join_all(runs.iter().map(|run| store.run(*run)))
        .await
        .into_iter()
        .map(|run| run.unwrap().state)
        .collect();
    assert_eq!(
        states,
        [RunState::Superseded, RunState::Superseded, RunState::Superseded, RunState::Running]
    );
    assert_eq!(next(&store).await.run, runs.last().copied());
}

async fn lenses_that_end_together_publish_once(mode: Mode) {
    let store = open(mode).await;
    let (run, first) = planned(&store).await;
    store.mark_warm(&first).await.unwrap();
    let mut claims = vec![first];
    while let Some(claim) = store.claim_next(Role::Worker, LEASE).await.unwrap() {
        claims.push(claim);
    }

    let nothing = Output::Sifted(Sifted::default());
    let ended = join_all(claims.iter().map(|claim| store.finish(claim, &nothing))).await;

    assert_eq!(ended.into_iter().map(Result::unwrap).collect::<Vec<_>>(), [true; 7]);
    assert_eq!(
        store.jobs(run).await.unwrap().iter().filter(|job| job.task == Task::Publish).count(),
        1
    );
}

async fn usage_adds_up_and_trips_the_breaker(mode: Mode) {
    let store = open(mode).await;
    let (run, claim) = planned(&store).await;
    let tokens = |calls: u64| Tokens {
        input_tokens: 100 * calls,
        cache_read_tokens: 20 * calls,
        cache_write_tokens: 3 * calls,
        output_tokens: calls,
    };
    let call = |cost_usd| Usage { calls: 1, tokens: tokens(1), cost_usd };

    join_all((0..7).map(|_| store.record_call(&claim, "m", call(Some(0.1)), false))).await;
    assert_eq!(
        store.usage(run).await.unwrap(),
        Usage { calls: 7, tokens: tokens(7), cost_usd: Some(0.7) }
    );
    assert_eq!(store.run(run).await.unwrap().halt, None);

    store.record_call(&claim, "m", call(None), false).await.unwrap();
    assert_eq!(store.usage(run).await.unwrap().cost_usd, None);
    assert_eq!(store.run(run).await.unwrap().halt, Some(Halt::Nonsense));
}

async fn racing_reservations_fill_a_budget_exactly_and_settle_once(mode: Mode) {
    let store = open(mode).await;
    let (run, claim) = planned(&store).await;
    let settings = toml::from_str("budgets.repository_day.tokens = 5000").unwrap();
    let charge = Charge {
        accounts: budget::accounts(&settings, Some(run), Some(&pull()), jiff::Timestamp::now()),
        worst: Amount::new(100, 0.0),
        repository: "acme/shop".into(),
        model: "m".into(),
    };
    let reserve = async || store.reserve(&claim, &charge, Rank::Verifying).await.unwrap();

    let granted: Vec<_> =
        join_all((0..200).map(|_| reserve())).await.into_iter().flatten().collect();
    assert_eq!((granted.len(), reserve().await.err()), (50, Some(Denial::Crowded)));

    let twice = granted.iter().chain(&granted).map(|&one| store.settle(one, Settlement::Unknown));
    join_all(twice).await.into_iter().for_each(Result::unwrap);
    assert!(store.standings().await.unwrap().iter().all(|account| account.spent.tokens == 5000));
    assert!(matches!(reserve().await, Err(Denial::Spent(_))));
}

async fn racing_writes_are_spaced_after_the_first_few_of_a_minute(mode: Mode) {
    let store = open(mode).await;
    let limits = GitHubSettings { writes_per_minute: 4, ..GitHubSettings::default() };

    let waits =
        join_all([1, 1, 1, 1, 2].map(|installation| store.take_write(installation, 7, &limits)))
            .await;

    let waits: Vec<_> = waits.into_iter().filter_map(Result::unwrap).collect();
    assert!(
        waits.len() == 3 && waits.iter().all(|wait| *wait <= Duration::from_secs(20)),
        "{waits:?}"
    );
}
