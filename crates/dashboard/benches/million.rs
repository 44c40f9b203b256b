//! Times a voice look-up and every page, on a store with a million outcomes and a quarter's runs.
//!
//! It uses SQLite and, with the variables of `scripts/test servers`, PostgreSQL too.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use reticent_dashboard::{Dashboard, Entrance};
use reticent_domain::ledger::export::Export;
use reticent_domain::ledger::{Grouping, Outcome, Resolution, Voice, WHOLE};
use reticent_domain::settings::Settings;
use reticent_store::Store;
use reticent_testkit::github::{self, GitHub};
use reticent_testkit::servers;
use sqlx::{AnyConnection, AssertSqlSafe, Connection};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

const REPOSITORIES: usize = 5000;
/// As many again are spread over the other repositories.
const IN_THE_MONOREPO: usize = 500_000;
const MONOREPO: &str = "acme/r0";
const TOKEN: &str = "an-operator-token-of-32-characters";
const DAY: i64 = 24 * 3_600_000;
const ROUNDS: usize = 20;

#[tokio::main]
async fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    measure("SQLite", &format!("sqlite:{}/reticent.db?mode=rwc", folder.path().display())).await?;
    match std::env::var_os("RETICENT_TEST_POSTGRES_URL") {
        Some(_) => measure("PostgreSQL", &servers::new_database().await).await?,
        None => {
            println!("PostgreSQL is not measured: set the variables of `scripts/test servers`.")
        }
    }
    Ok(())
}

/// Over a year, on 60 rules. Low numbers are drawn most, as some paths and rules are the busiest.
fn outcomes(repository: usize, count: usize, patterns: usize) -> Result<Vec<Outcome>> {
    let (mut random, now) =
        (fastrand::Rng::with_seed(repository as u64), jiff::Timestamp::now().as_millisecond());
    let outcome = |index: usize| {
        let [directory, rule] =
            [patterns, 60].map(|kinds| (random.f64().powi(3) * kinds as f64) as usize);
        let number = index as i64 / 3 + 1;
        Ok(Outcome {
            id: None,
            repository: format!("acme/r{repository}").parse()?,
            number,
            pr_url: format!("https://github.com/acme/r{repository}/pull/{number}"),
            file_path: format!("src/d{directory}/file{}.ts", random.u8(..)),
            rule_id: format!("lens{}/rule{rule}", rule % 7),
            posted_at: now - 365 * DAY * (count - index) as i64 / count as i64,
            shown_as: if random.u8(..20) == 0 { Voice::Shadow } else { Voice::Comment },
            resolution: match random.usize(..100) {
                0..3 => None,
                3..8 => Some(Resolution::Rejected),
                draw if draw < 80 - rule => Some(Resolution::Accepted),
                _ => Some(Resolution::Ignored),
            },
            weight: WHOLE,
            reviewer_note: String::new(),
            title: "An empty cart divides by zero".into(),
            message: "With no items, `len(items)` is 0, and the checkout fails. ".repeat(4),
        })
    };
    (0..count).map(outcome).collect()
}

/// Each repository is reviewed on one day in three, and has twenty runs kept.
async fn add_reviews(url: &str) -> Result<()> {
    let (today, sha) = (jiff::Timestamp::now().as_millisecond() / DAY, "a".repeat(40));
    let days = "WITH RECURSIVE ago (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM ago WHERE n < 89)";
    let active = "FROM ledgers, ago WHERE (id + n) % 3 = 0";
    let sql = format!(
        r#"UPDATE ledgers SET repo_id = id;
        {days} INSERT INTO review_days SELECT {today} - n, id, 3, 2, 270000 {active};
        {days} INSERT INTO daily_usage SELECT {today} - n, name, 'anthropic/main', 30, 900000, 700000, 90000, 30000, 900000000, 0, 0, 0 {active};
        INSERT INTO accounts SELECT name, '"repository_day"', name, ({today} + 2) * CAST({DAY} AS BIGINT), 900000, 900000000, 0, 0, 0 FROM ledgers;
        {days} INSERT INTO runs (uid, generation, state, repo_id, created_at, target)
        SELECT CAST(1000000000000 + id * 100 + n AS TEXT), 0, 'complete', id, ({today} - n) * CAST({DAY} AS BIGINT),
               '{{"pull":{{"repo":{{"id":' || id || ',"name":"' || name || '"}},"number":1}},"base_branch":"main","base":"{sha}","head":"{sha}","title":"A change","body":""}}'
        FROM ledgers, ago WHERE n < 20;"#
    );
    let mut db = AnyConnection::connect(url).await?;
    sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut db).await?;
    // PostgreSQL does this by itself, a minute later.
    if url.starts_with("postgres") {
        sqlx::raw_sql("VACUUM ANALYZE").execute(&mut db).await?;
    }
    Ok(())
}

async fn time(name: &str, mut work: impl AsyncFnMut() -> Result<()>) -> Result<()> {
    let mut times = Vec::new();
    for _ in 0..ROUNDS {
        let start = Instant::now();
        work().await?;
        times.push(start.elapsed());
    }
    times.sort();
    let [median, slowest] =
        [times[ROUNDS / 2], times[ROUNDS - 1]].map(|time: Duration| time.as_secs_f64() * 1000.0);
    println!("{median:8.1} {slowest:8.1}  {name}");
    Ok(())
}

async fn measure(name: &str, url: &str) -> Result<()> {
    let (store, github, mut settings) =
        (Store::open(url).await?, GitHub::start().await, Settings::default());
    let start = Instant::now();
    let mut imported = 0;
    for repository in 0..=REPOSITORIES {
        let (count, patterns) = if repository == 0 {
            (IN_THE_MONOREPO, 500)
        } else {
            (IN_THE_MONOREPO / REPOSITORIES, 10)
        };
        let export = Export { outcomes: outcomes(repository, count, patterns)?, pins: Vec::new() };
        imported += store.ledgers.import(export, &settings.review.ledger).await?.new;
    }
    println!(
        "\n{name}: {imported} outcomes imported in {:.0?}\n  median  slowest  (ms, of {ROUNDS})",
        start.elapsed()
    );
    add_reviews(url).await?;

    for (repository, directories) in [(MONOREPO, 1), ("acme/r77", 1), (MONOREPO, 30)] {
        let look_up = async || {
            let ledger =
                store.ledgers.open_ledger(&repository.parse()?, &settings.review.ledger).await?;
            let paths: Vec<_> =
                (0..directories).map(|number| format!("src/d{number}/new.ts")).collect();
            let grouping = Grouping::new(&ledger.settings);
            let policy = store
                .ledgers
                .policy_for_review(
                    &ledger,
                    &paths.iter().map(|path| grouping.pattern(path)).collect(),
                )
                .await?;
            ensure!(
                paths.iter().all(|path| policy
                    .judge()
                    .decide(path, "lens0/rule0")
                    .evidence()
                    .accepted
                    > 0)
            );
            Ok(())
        };
        time(&format!("the voices on {directories} of the patterns of {repository}"), look_up)
            .await?;
    }

    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let origin = format!("http://{}", listener.local_addr()?);
    settings.github.api_url = github.api_url().parse().map_err(anyhow::Error::msg)?;
    settings.dashboard.url = origin.parse().ok();
    settings.dashboard.client_id = Some(github::CLIENT_ID.into());
    github.create_repo(MONOREPO, &[]);
    let model = github.state().repos[MONOREPO].clone();
    for ledger in store.ledgers.ledgers().await? {
        github
            .state()
            .repos
            .insert(ledger.name.to_string(), github::Repository { id: ledger.id, ..model.clone() });
    }
    github.state().people.callback_urls.push(format!("{origin}/auth/callback"));
    let entrance = Entrance::new(&settings, Some(github::CLIENT_SECRET), Some(TOKEN))?;
    tokio::spawn(
        Dashboard { store, broker: None, settings, entrance }
            .serve(listener, CancellationToken::new()),
    );
    time_pages(&origin).await
}

async fn time_pages(origin: &str) -> Result<()> {
    let client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).build()?;
    let (mut address, mut cookie) = (format!("{origin}/auth/github"), String::new());
    for _ in ["to GitHub", "back", "in"] {
        let response = client.get(&address).header("cookie", &cookie).send().await?;
        address = response.headers()["location"].to_str()?.into();
        if let Some(set) = response.headers().get("set-cookie") {
            cookie = set.to_str()?.split(';').take(1).collect();
        }
    }
    let cohort = format!("/ledger/{MONOREPO}/cohort?pattern=src/d0/**/*.ts&rule=lens0/rule0");
    let pages = [
        "/",
        "/?days=90",
        "/ledger",
        "/ledger/acme/r0",
        &cohort,
        "/ledger/acme/r0/shadow",
        "/ledger/acme/r0/outcomes/1",
        "/runs",
        "/runs/1000000000100",
    ];
    let visits = [
        ("the operator", "authorization", format!("Bearer {TOKEN}"), &["/spend", "/queues"][..]),
        ("a reader of all", "cookie", cookie, &[]),
    ];
    for (visitor, header, value, own_pages) in visits {
        for page in pages.iter().chain(own_pages) {
            let load = async || {
                client
                    .get(format!("{origin}{page}"))
                    .header(header, &value)
                    .send()
                    .await?
                    .error_for_status()?
                    .bytes()
                    .await?;
                Ok(())
            };
            time(&format!("{visitor}: {page}"), load).await?;
        }
    }
    Ok(())
}
