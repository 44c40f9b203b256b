//! The production engine, set up for many changes under one budget and one set of rate limits.

use std::cell::Cell;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures::{Stream, StreamExt, stream};
use reticent_domain::budget::Amount;
use reticent_domain::command::Depth;
use reticent_domain::ids::RunId;
use reticent_domain::memory::Memory;
use reticent_domain::report::Report;
use reticent_domain::text::one_line;
use reticent_domain::usage::Usage;
use reticent_limits::{Cooldowns, Suppressions};
use reticent_model::{Models, PassError};
use reticent_review::{Change, Operator, Reviewer, Trusted};
use reticent_service::{Bus, Publisher, SharedBudget, Source, Worker, one_shot};
use reticent_store::Store;
use tokio_util::task::AbortOnDropHandle;

use crate::args::BulkArgs;
use crate::environment::Secrets;
use crate::operator;

const DEFAULT_DOLLARS: f64 = 100.0;

pub struct Bench {
    pub operator: Operator,
    pub secrets: Secrets,
    /// By the passes of [`Self::consult`].
    pub usage: Cell<Usage>,
    /// After this long, a review ends with what it has verified.
    pub deadline: Option<Duration>,
    cooldowns: Cooldowns,
    budget: Option<SharedBudget>,
    jobs: usize,
}

pub struct Reviewed {
    pub store: Store,
    pub run: RunId,
    pub report: Report,
    pub time: Duration,
}

impl Bench {
    pub fn for_one(operator: Operator, secrets: Secrets) -> Result<Self> {
        let settings = operator.on_its_own()?.settings;
        let bench = Self {
            operator,
            secrets,
            usage: Cell::default(),
            deadline: None,
            cooldowns: Cooldowns::default(),
            budget: None,
            jobs: 1,
        };
        bench.models().check(&settings).map_err(anyhow::Error::msg)?;
        Ok(bench)
    }

    pub async fn open(args: &BulkArgs, lenses: Vec<String>, config: Option<&Path>) -> Result<Self> {
        let secrets = Secrets::read()?;
        let mut operator = operator::load(config, args.model.flags(lenses), &secrets)?;
        // No review may spend more than all of them, and a budget in money insists on prices.
        let of_a_run = &mut operator.settings.budgets.run.usd;
        *of_a_run = of_a_run.or(args.budget_usd);
        let ceiling = Amount::new(
            args.budget_tokens,
            args.budget_usd.map_or(DEFAULT_DOLLARS, |dollars| dollars.get()),
        );
        Ok(Self {
            budget: Some(SharedBudget::new(ceiling).await?),
            jobs: args.jobs.get(),
            ..Self::for_one(operator, secrets)?
        })
    }

    pub fn has_model(&self) -> bool {
        self.operator.settings.model.is_some() && !self.operator.no_model
    }

    fn models(&self) -> Models {
        self.secrets.models(&self.operator)
    }

    async fn worker(&self, change: Change) -> Result<Worker> {
        Ok(Worker {
            bus: Bus::new(Store::in_memory().await?, None, &self.operator.settings.service)
                .under(self.budget.clone()),
            operator: self.operator.clone(),
            models: self.models(),
            cooldowns: self.cooldowns.clone(),
            suppressions: Suppressions::default(),
            source: Source::Local(change.into()),
            remembers: false,
        })
    }

    pub async fn review(&self, change: Change) -> Result<Reviewed> {
        let (start, worker) = (Instant::now(), self.worker(change).await?);
        let store = worker.bus.store.clone();
        let publisher = Publisher {
            store: store.clone(),
            github: None,
            settings: self.operator.settings.clone(),
            needs_check: false,
        };
        let _timer = self.deadline.map(|deadline| {
            let store = store.clone();
            AbortOnDropHandle::new(tokio::spawn(async move {
                tokio::time::sleep(deadline).await;
                store.end_overdue_runs(Duration::ZERO).await
            }))
        });
        let (run, report) = one_shot::review(worker, publisher, None, |_| {}).await?;
        Ok(Reviewed { store, run, report, time: start.elapsed() })
    }

    /// Passes about a change that are no review of it. Its repository has no say in their model or prompts.
    pub async fn consult<T>(
        &self,
        mut change: Change,
        passes: impl AsyncFnOnce(&mut Reviewer<'_>) -> Result<T, PassError>,
    ) -> Result<T> {
        change.trusted = Trusted { revision: change.objects.empty_tree(), ..change.trusted };
        let (_, brief) =
            reticent_review::plan(&change, &self.operator, &Memory::default(), Depth::Full).await?;
        let objects = change.objects.clone();
        let (answer, usage) =
            one_shot::consult(&self.worker(change).await?, &brief, &objects, passes).await?;
        let mut total = self.usage.get();
        total += usage;
        self.usage.set(total);
        Ok(answer?)
    }

    /// Works on several items at once, and starts none after the budget has run out. Each result
    /// has a line, which is shown as progress.
    pub fn each<'a, I, T>(
        &'a self,
        items: &'a [(String, I)],
        work: &'a impl AsyncFn(&I) -> Result<(T, String)>,
    ) -> impl Stream<Item = (&'a I, Option<T>)> + 'a {
        let attempt = move |(name, item): &'a (String, I)| async move {
            let result = match &self.budget {
                Some(budget) if budget.has_run_out() => {
                    Err(anyhow::anyhow!("not begun, as the budget has run out"))
                }
                _ => work(item).await,
            };
            (name, item, result)
        };
        stream::iter(items).map(attempt).buffer_unordered(self.jobs).enumerate().map(
            move |(index, (name, item, result))| {
                let line = result
                    .as_ref()
                    .map_or_else(|error| format!("{error:#}"), |(_, line)| line.clone());
                anstream::eprintln!(
                    "[{}/{}] {name}: {}",
                    index + 1,
                    items.len(),
                    one_line(&self.operator.redactor.text(&line))
                );
                (item, result.ok().map(|(value, _)| value))
            },
        )
    }
}
