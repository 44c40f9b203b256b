//! The store, on SQLite and on PostgreSQL.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use reticent_domain::admission::Capacity;
use reticent_domain::books::{CallRecord, Charge, Settlement};
use reticent_domain::breaker::Halt;
use reticent_domain::budget::{self, Amount, Denial, Rank};
use reticent_domain::event::{Event, Hint, PullTarget};
use reticent_domain::ids::{PullRef, Repo, RunId};
use reticent_domain::job::{Outline, Output, Role, Sifted};
use reticent_domain::pass::{Attempt, Focus, Pass};
use reticent_domain::settings::GitHubSettings;
use reticent_domain::usage::{Tokens, Usage};
use reticent_store::{Batch, Claim, Receipt, RunState, Sighted, Store, Terms};
use reticent_testkit::servers;

use crate::world::Mode;

const LEASE: Duration = Duration::from_secs(3600);

on_both_back_ends!(
    of_racing_claims_on_one_lane_one_wins,
    a_claim_that_was_taken_back_can_write_nothing,
    a_due_job_is_announced_once,
    going_back_to_an_earlier_head_is_a_new_run,
    lenses_that_end_together_conclude_once,
    a_pass_is_kept_once_and_only_under_a_claim_that_holds,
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
    PullRef { repo: Repo::on_github(1 << 40, "acme/shop".parse().unwrap(), Some(1)), number: 1 }
}

async fn accept(store: &Store, delivery: &str) -> bool {
    store
        .jobs
        .accept(&Event {
            delivery: delivery.into(),
            hint: Hint::PullChanged { pull: pull(), expected: None },
        })
        .await
        .unwrap()
}

async fn next(store: &Store) -> Claim {
    store.jobs.claim_next(Role::Worker, LEASE).await.unwrap().unwrap()
}

/// Follows the pull request to this head and base branch.
async fn follow(store: &Store, head: &str, base_branch: &str) -> Option<RunId> {
    accept(store, &servers::unique_name()).await;
    let [base, head] = ["0", head].map(|digit| digit.repeat(40).parse().unwrap());
    let target = PullTarget {
        pull: pull(),
        base_branch: base_branch.into(),
        base,
        head,
        title: "\0".into(),
        body: String::new(),
    };
    let sighted = Sighted { target: &target, is_open: true, is_draft: false };
    store.pulls.queue_pull(&next(store).await, &sighted, None, &Terms::default()).await.unwrap()
}

async fn admit(store: &Store) {
    store.runs.admit(Capacity { per_repository: 1, per_installation: 1 }).await.unwrap();
}

async fn started(store: &Store) -> RunId {
    let run = follow(store, "a", "main").await.unwrap();
    admit(store).await;
    run
}

/// A run of seven chunks, whose first lens job has been claimed.
async fn planned(store: &Store) -> (RunId, Claim) {
    let run = started(store).await;
    let outline = Outline { chunks: vec![vec![focus().lens]; 7], ..Outline::default() };
    store.jobs.finish_plan(&next(store).await, outline, (&(), &()), None).await.unwrap();
    (run, next(store).await)
}

fn focus() -> Focus {
    Focus { chunk: 0, lens: String::from("security").into() }
}

async fn write(store: &Store, claim: &Claim, batch: Batch<()>) -> Receipt {
    store.runs.write(claim, claim.run, &batch).await.unwrap()
}

async fn checkpoint(store: &Store, claim: &Claim, output: Output) -> Receipt {
    let attempt = Attempt {
        pass: Pass::Lens(focus()),
        output: Some(output),
        transcript: (),
        took: Duration::ZERO,
    };
    write(store, claim, Batch { attempts: vec![attempt], ..Batch::default() }).await
}

async fn of_racing_claims_on_one_lane_one_wins(mode: Mode) {
    let store = open(mode).await;
    assert_eq!(
        [accept(&store, "a").await, accept(&store, "a").await, accept(&store, "b").await],
        [true, false, true]
    );
    let jobs = store.jobs.take_unsent(LEASE).await.unwrap();

    let claims = join_all((0..10).map(|_| store.jobs.claim_announced(Role::Worker, LEASE))).await;
    assert!(store.jobs.claim_next(Role::Worker, LEASE).await.unwrap().is_none());

    assert_eq!((jobs.len(), claims.into_iter().filter_map(Result::unwrap).count()), (2, 1));
}

async fn a_claim_that_was_taken_back_can_write_nothing(mode: Mode) {
    let store = open(mode).await;
    let run = started(&store).await;
    let stale = next(&store).await;
    let later = jiff::Timestamp::now() + LEASE * 2;
    let store = store.with_clock(Arc::new(move || later.as_millisecond()));
    store
        .jobs
        .put_back(&store.jobs.expired_claims().await.unwrap()[0], Duration::ZERO, Some("gone"))
        .await
        .unwrap();
    let fresh = next(&store).await;

    assert!(!store.jobs.renew(&stale, LEASE).await.unwrap());
    assert!(!store.jobs.finish(&stale, &Output::Failed("stale".into())).await.unwrap());
    assert!(store.jobs.finish(&fresh, &Output::Failed("fresh".into())).await.unwrap());
    assert_eq!(store.runs.outputs(run).await.unwrap().plan, Some(Output::Failed("fresh".into())));
    assert_eq!(fresh.failures, 1);
}

async fn a_due_job_is_announced_once(mode: Mode) {
    let store = open(mode).await;
    accept(&store, "a").await;
    let announced = async || {
        join_all((0..4).map(|_| store.jobs.take_unsent(LEASE)))
            .await
            .into_iter()
            .flat_map(Result::unwrap)
            .count()
    };
    assert_eq!(announced().await, 1);

    store.jobs.put_back(&next(&store).await, Duration::ZERO, None).await.unwrap();
    assert_eq!(announced().await, 1);

    store.jobs.put_back(&next(&store).await, LEASE, None).await.unwrap();
    assert_eq!(announced().await, 0);
    assert!(store.jobs.claim_next(Role::Worker, LEASE).await.unwrap().is_none());
}

async fn going_back_to_an_earlier_head_is_a_new_run(mode: Mode) {
    let store = open(mode).await;
    let mut runs = Vec::new();
    for (head, base_branch) in
        [("a", "main"), ("a", "main"), ("b", "main"), ("a", "main"), ("a", "release")]
    {
        runs.extend(follow(&store, head, base_branch).await);
    }
    admit(&store).await;
    let states: Vec<_> = join_all(runs.iter().map(|run| store.runs.run(*run)))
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

async fn lenses_that_end_together_conclude_once(mode: Mode) {
    let store = open(mode).await;
    let (run, first) = planned(&store).await;
    assert!(checkpoint(&store, &first, Output::Sifted(Sifted::default())).await.has_new_jobs);
    let mut claims = vec![first];
    while let Some(claim) = store.jobs.claim_next(Role::Worker, LEASE).await.unwrap() {
        claims.push(claim);
    }

    let ended = join_all(claims.iter().map(|claim| store.jobs.finish(claim, &Output::Done))).await;

    assert_eq!(ended.into_iter().map(Result::unwrap).collect::<Vec<_>>(), [true; 7]);
    let steps = store.history.steps(run).await.unwrap();
    assert_eq!(steps.iter().filter(|step| step.key == "conclude").count(), 1);
}

async fn a_pass_is_kept_once_and_only_under_a_claim_that_holds(mode: Mode) {
    let store = open(mode).await;
    let (run, stale) = planned(&store).await;
    store.jobs.put_back(&stale, Duration::ZERO, Some("gone")).await.unwrap();
    let fresh = next(&store).await;
    let failed = |why: &str| Output::Failed(why.into());

    assert_eq!(checkpoint(&store, &stale, failed("stale")).await.halt, Some(Halt::Superseded));
    assert_eq!(checkpoint(&store, &fresh, failed("fresh")).await.halt, None);
    checkpoint(&store, &fresh, failed("again")).await;

    assert_eq!(
        store.runs.outputs(run).await.unwrap().passes,
        [(Pass::Lens(focus()), failed("fresh"))].into()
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
    let record = |cost_usd| {
        let usage = Usage { calls: 1, tokens: tokens(1), cost_usd };
        let call =
            CallRecord { pass: Pass::Lens(focus()), model: "m".into(), usage, is_usable: false };
        write(&store, &claim, Batch { calls: vec![call], ..Batch::default() })
    };

    join_all((0..7).map(|_| record(Some(0.1)))).await;
    assert_eq!(
        store.runs.usage(run).await.unwrap(),
        Usage { calls: 7, tokens: tokens(7), cost_usd: Some(0.7) }
    );
    assert_eq!(store.runs.run(run).await.unwrap().halt, None);

    record(None).await;
    assert_eq!(store.runs.usage(run).await.unwrap().cost_usd, None);
    assert_eq!(store.runs.run(run).await.unwrap().halt, Some(Halt::Nonsense));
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
    let reserve = async |count| {
        let requests = vec![(charge.clone(), Rank::Verifying); count];
        write(&store, &claim, Batch { requests, ..Batch::default() }).await.grants
    };

    let grants = join_all((0..70).map(|_| reserve(3))).await;
    let granted = Vec::from_iter(grants.into_iter().flatten().flatten());
    assert_eq!((granted.len(), reserve(1).await), (50, vec![Err(Denial::Crowded)]));

    let settle = |some: &[_]| {
        let settlements = some.iter().map(|&one| (one, Settlement::Unknown)).collect();
        write(&store, &claim, Batch { settlements, ..Batch::default() })
    };
    join_all(granted.chunks(3).chain(granted.chunks(4)).map(settle)).await;
    assert!(
        store
            .accounts
            .standings()
            .await
            .unwrap()
            .iter()
            .all(|account| account.spent.tokens == 5000)
    );
    assert!(matches!(reserve(1).await[..], [Err(Denial::Spent(_))]));
}

async fn racing_writes_are_spaced_after_the_first_few_of_a_minute(mode: Mode) {
    let store = open(mode).await;
    let limits = GitHubSettings { writes_per_minute: 4, ..GitHubSettings::default() };

    let waits = join_all(
        [1, 1, 1, 1, 2].map(|installation| store.write_log.take_write(installation, 7, &limits)),
    )
    .await;

    let waits: Vec<_> = waits.into_iter().filter_map(Result::unwrap).collect();
    assert!(
        waits.len() == 3 && waits.iter().all(|wait| *wait <= Duration::from_secs(20)),
        "{waits:?}"
    );
}
