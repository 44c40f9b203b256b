//! A fleet under load: ingest, two publishers and some workers, with no pacing of writes.

use std::time::{Duration, Instant};

use reticent_testkit::github::PullId;

use crate::change::{self, USUAL, borrowed};
use crate::meter::cpu_time;
use crate::world::{Deployment, Mode, SEVEN_LENSES};

const PATIENCE: Duration = Duration::from_secs(900);

pub struct Fleet {
    pub service: Deployment,
    repositories: Vec<String>,
}

impl Fleet {
    pub async fn start(workers: usize, repositories: usize, settings: &str) -> Self {
        let no_ceiling = ["repository_day", "organisation_day", "organisation_month"]
            .map(|budget| format!("budgets.{budget}.tokens = 100_000_000_000\n"));
        let settings = format!(
            "model = 'anthropic/main'\n{SEVEN_LENSES}\ngithub.writes_per_minute = 0\ngithub.writes_per_hour = 0\n\
             service.retry_milliseconds = 500\n{}{settings}",
            no_ceiling.concat()
        );
        let mut service = Deployment::prepare(Mode::Fleet, &settings).await;
        (service.workers, service.is_quiet) = (workers, true);
        let servers = service.servers.as_mut().unwrap();
        for proxy in [&mut servers.postgres, &mut servers.rabbitmq, &mut servers.redis] {
            proxy.url = proxy.direct_url.clone();
        }
        service.github.state().limits.are_off = true;
        change::script(&service.model);
        let repositories =
            Vec::from_iter((0..repositories).map(|number| format!("acme/part-{number}")));
        for name in &repositories {
            service.github.create_repo(name, &borrowed(&USUAL.before()));
        }
        service.launch().await;
        Self { service, repositories }
    }

    /// Pull requests with the usual change, in turn on each repository, of which the fleet has not heard.
    pub fn pulls(&self, count: usize) -> Vec<PullId> {
        let each = count.div_ceil(self.repositories.len());
        let of = |name: &String| {
            let files = USUAL.after(&format!("{name} @PULL@"));
            self.service.github.open_pulls(name, each, &borrowed(&files))
        };
        let mut pulls = Vec::from_iter(self.repositories.iter().flat_map(of));
        pulls.sort_by_key(|pull| pull.number);
        pulls.truncate(count);
        pulls
    }

    /// Sends a webhook at each interval. Gives the time from each until its check was complete.
    pub async fn review(&self, pulls: &[PullId], interval: Duration, title: &str) -> Vec<Duration> {
        let (github, start) = (&self.service.github, Instant::now());
        let mut sent = Vec::new();
        for (pull, index) in pulls.iter().zip(0..) {
            tokio::time::sleep_until((start + interval * index).into()).await;
            sent.push(Instant::now());
            self.service.tell(pull, "opened").await;
        }
        let mut times = Vec::new();
        for (pull, sent) in pulls.iter().zip(sent) {
            let head = github.pull(pull).head;
            let (check, completed) = loop {
                let check = github.checks(&pull.repo, &head).pop().unwrap_or_default();
                if let Some(completed) = check.completed_at {
                    break (check, completed);
                }
                assert!(start.elapsed() < PATIENCE, "{pull:?} was not reviewed");
                tokio::time::sleep(Duration::from_millis(20)).await;
            };
            assert_eq!(check.title, title, "{}", check.summary);
            times.push(completed - sent);
        }
        times
    }

    /// Reviews a second, when all arrive at once.
    pub async fn rate(&self, pulls: &[PullId]) -> f64 {
        let start = Instant::now();
        self.review(pulls, Duration::ZERO, "2 findings").await;
        pulls.len() as f64 / start.elapsed().as_secs_f64()
    }

    /// Of all its processes, and of the git that they have run.
    pub fn cpu_time(&self) -> [Duration; 2] {
        [0, 1].map(|kind| {
            self.service.processes.iter().map(|process| cpu_time(process.id())[kind]).sum()
        })
    }
}
