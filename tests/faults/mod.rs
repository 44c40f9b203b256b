//! Everything fails in a seeded order while pull requests, pushes, reactions and commands flow.
//!
//! `RETICENT_TEST_SEED` chooses the order, and `RETICENT_TEST_PULLS` the length.

mod audit;
mod mishaps;
mod traffic;

use std::time::Duration;

use fastrand::Rng;
use mishaps::{Machines, Mishap};
use reticent_testkit::OwnServer;
use traffic::Traffic;

use crate::world::{Deployment, Mode, number_in, shop};

const LEASE: Duration = Duration::from_secs(4);
const REPOSITORIES: [&str; 4] = [Deployment::REPO, "acme/two", "acme/three", FRUGAL];
/// It has a model of its own, so that its bill can be told apart, and a budget that runs out.
const FRUGAL: &str = "acme/frugal";
const FRUGAL_TOKENS_PER_PULL: u64 = 4000;
/// The list of mishaps is played once for about this many pull requests.
const PULLS_PER_ROUND: usize = 330;

/// The ledger is kept from learning, or the many 👎 of a long run would rightly silence a rule.
async fn deployment(machines: Option<&Machines>, ceiling: u64) -> Deployment {
    let settings = format!(
        "model = 'anthropic/main'\nlenses = ['correctness', 'security']\nlimits.max_output_tokens = 2000\n\
         github.writes_per_minute = 0\ngithub.writes_per_hour = 0\nrate_limits.anthropic.concurrency = 24\n\
         service.lease_seconds = {}\nservice.retry_milliseconds = 100\nservice.model_timeout_seconds = 4\n\
         service.redelivery_sweep_seconds = 4\nledger.min_outcomes = 1_000_000\n\
         groups.frugal = {{ repositories = ['{FRUGAL}'], month.tokens = {ceiling} }}",
        LEASE.as_secs()
    );
    let mut service = Deployment::prepare_on(machines.map(Machines::urls), &settings).await;
    service.is_quiet = true;
    service.model.hurry();
    service.github.state().limits.are_off = true;
    for name in &REPOSITORIES[1..] {
        let settings = if *name == FRUGAL { "model = 'anthropic/frugal'\n" } else { "" };
        service.github.create_repo(name, &[shop::BEFORE, &[(".reticent.toml", settings)]].concat());
    }
    service.launch().await;
    mishaps::until_the_queues_are_on_disk(&service).await;
    service
}

async fn nothing_is_lost_doubled_or_overspent(mode: Mode) {
    let (seed, pulls) = (number_in("RETICENT_TEST_SEED", 1), number_in("RETICENT_TEST_PULLS", 48));
    let (mut random, ceiling) = (Rng::with_seed(seed), pulls * FRUGAL_TOKENS_PER_PULL);
    let mut machines = match mode {
        Mode::OneNode => None,
        Mode::Fleet => {
            let [postgres, rabbitmq, redis] = ["postgres", "rabbitmq", "redis"].map(OwnServer::new);
            let (postgres, rabbitmq, redis) = tokio::join!(postgres, rabbitmq, redis);
            Some(Machines { postgres, rabbitmq, redis })
        }
    };
    let mut service = deployment(machines.as_ref(), ceiling).await;
    mishaps::make_the_model_unreliable(&service, random.fork());
    mishaps::fail_reviews_in_every_way(&service);
    let mut traffic = Traffic::new(&service, pulls as usize, random.fork());

    let _late_requests = service.github.land_late_requests_every(LEASE);

    let mut plan = Mishap::all(mode).repeat((pulls as usize).div_ceil(PULLS_PER_ROUND));
    random.shuffle(&mut plan);
    for (index, mishap) in plan.iter().enumerate() {
        let share = traffic.left().div_ceil(plan.len() - index);
        eprintln!("seed {seed}: {mishap:?}, with {} pull requests to come", traffic.left());
        traffic.until_caught_up(&service).await;
        mishaps::upset_github(&service, share, &mut random);
        traffic.flow(&service, share.div_ceil(2)).await;
        tokio::time::sleep(Duration::from_millis(random.u64(..1200))).await;
        mishap.strike(&mut service, machines.as_mut(), &mut traffic, &mut random).await;
        traffic.flow(&service, share / 2).await;
        tokio::time::sleep(mishap.duration()).await;
        mishap.pass(&mut service, machines.as_mut()).await;
    }
    if let Some(machines) = &machines {
        audit::a_poison_message_is_set_aside(&service, &machines.rabbitmq.url()).await;
    }

    traffic.until_all_is_sent().await;
    audit::until_all_is_well(&mut service, &traffic).await;
    let billed = service.model.billed("frugal");
    assert!((1..=ceiling).contains(&billed), "{billed} tokens of {ceiling}");
    eprintln!("seed {seed}: {}; {billed} of {ceiling} tokens", audit::summary(&service, &traffic));
}

on_both_back_ends!(nothing_is_lost_doubled_or_overspent);
