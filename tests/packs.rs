//! The packs in a whole review. Each parser rule has its cases beside its code.

use reticent_testkit::model::{Pass, Reviewer, finding};

use crate::world::{Desk, assert_contains, shop};

const ROUTE: (&str, &str) = (
    "app/api/users/route.ts",
    "export async function POST(req) {\n  await prisma.user.create({ data: await req.json() });\n}\n",
);
const JOB: (&str, &str) = (
    "app/jobs/pay.ts",
    "await stripe.payouts.create({ amount });\nwhile (!(await fetch(url)).ok) {}\n",
);

#[tokio::test]
async fn every_parser_rule_runs_without_a_model_however_the_files_were_saved() {
    let settings = "[packs.route]\nauth_helpers = ['auth']\nadmin_helpers = ['admin']\nprotected_tables = ['users']\ntransactional_tables = ['users']\n";
    let base = [
        (".reticent.toml", settings),
        (
            "db/migrations/1.sql",
            "CREATE TABLE IF NOT EXISTS a (x int);\nCREATE TABLE IF NOT EXISTS b (x int);\n",
        ),
        ("report.py", "run('SELECT x FROM a')\n"),
        ("schema.prisma", "model A {\n  x Int\n}\n"),
    ];
    let change = [
        (
            "db/migrations/2.sql",
            "create index if not exists i on A (x);\nALTER TABLE a DROP COLUMN X;\n",
        ),
        ("schema.prisma", "model A {\n  x Int @unique\n}\nmodel B {\n  a A\n}\n"),
        ("app/api/admin/route.ts", "export const GET = () => list();\n"),
        ROUTE,
        JOB,
    ];
    for saved in [
        |text: &str| text.to_owned(),
        |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n")),
    ] {
        let desk = Desk::with(&base, &[]).await;
        change.iter().for_each(|(path, text)| desk.repo.write(path, saved(text)));

        let outcome = desk.review(&["--no-model"]).await.exits(0);

        let mut found = outcome.list("findings", &["rule", "start_line"]);
        found.sort();
        assert_eq!(
            found,
            [
                "job/call-without-timeout 2",
                "job/missing-idempotency-key 1",
                "prisma/missing-inverse-relation 5",
                "prisma/unique-on-existing-data 2",
                "route/admin-auth-first 1",
                "route/missing-auth 1",
                "route/unvalidated-body 2",
                "route/write-outside-transaction 2",
                "sql/drops-referenced-column 2",
                "sql/index-not-concurrent 1",
                "sql/missing-if-not-exists 2",
            ]
        );
        let is_found = |rule: &str| found.iter().any(|line| line.starts_with(&format!("{rule} ")));
        let left_to_a_model = reticent_packs::rules().filter(|rule| !is_found(rule));
        assert_eq!(Vec::from_iter(left_to_a_model), ["job/missing-retry-budget"]);
    }
}

#[tokio::test]
async fn with_the_packs_as_the_whole_policy_a_model_sees_one_file_and_only_the_open_rules() {
    let settings = "scope = 'packs'\npacks.route.transactional_tables = ['payments']";
    let desk = Desk::with(&[(".reticent.toml", settings)], &[ROUTE, JOB, shop::AFTER[0]]).await;
    let findings = vec![
        finding(
            "route/missing-auth",
            "high",
            ROUTE.0,
            "export async function POST(req) {",
            "No auth",
        ),
        finding("route/write-outside-transaction", "high", ROUTE.0, "await prisma", "Not asked"),
        finding("job/missing-retry-budget", "medium", JOB.0, "while (", "Wrong"),
    ];
    desk.model.plays(Reviewer { findings, refuted: vec!["Wrong"] });

    let outcome = desk.review(&[]).await.exits(0);

    assert!(outcome.findings().contains(&"app/api/users/route.ts 1 route/missing-auth".to_owned()));
    let mut fates = outcome.list("dropped", &["title", "fate"]);
    fates.sort();
    assert_eq!(fates, ["Not asked rule_off", "Wrong refuted"]);
    let asked: Vec<_> = desk
        .model
        .requests()
        .into_iter()
        .filter(|request| matches!(request.pass, Pass::Lens(_)))
        .collect();
    let route = asked.iter().find(|request| request.is_lens("route")).unwrap();
    assert!(
        asked.len() == 2
            && route.shows(ROUTE.0)
            && !route.shows(JOB.0)
            && !desk.model.has_seen("def average")
    );
    assert!(
        route.opening.contains("`missing-auth`")
            && !route.opening.contains("`write-outside")
            && !route.opening.contains("`admin-auth")
    );
    assert!(route.opening.len() + route.body["system"].to_string().len() < 4000);
}

#[tokio::test]
async fn a_team_adds_a_pack_with_one_markdown_file() {
    let pack = "# Infra\n\n## Paths\n- `*.tf`\n\n## Rules\n- `public-bucket`: anyone can read it.\n\n## Examples\nBad: `acl = \"public-read\"`\n";
    let base = [(".reticent/prompts/packs/infra.md", pack), (".reticent.toml", "scope = 'packs'")];
    let desk =
        Desk::with(&base, &[("deploy/s3.tf", "acl = \"public-read\"\n"), shop::AFTER[0]]).await;
    desk.model.plays(Reviewer::finding([finding(
        "infra/public-bucket",
        "high",
        "deploy/s3.tf",
        "acl =",
        "Public",
    )]));

    let outcome = desk.review(&[]).await.exits(0);

    assert_eq!(outcome.findings(), ["deploy/s3.tf 1 infra/public-bucket"]);
    assert_contains(&desk.model.requests()[0].opening, "## Examples");
    assert_eq!(desk.model.requests().len(), 3);
}

#[tokio::test]
async fn a_waiver_needs_a_reason_and_one_that_the_change_adds_is_listed() {
    let migration = "-- reticent-ignore sql/index-not-concurrent: twelve rows\nCREATE INDEX a ON plans (a);\n\n\
        -- reticent-ignore sql/index-not-concurrent\nCREATE INDEX b ON orders (b);\n";
    let desk = Desk::with(
        &[],
        &[
            ("migrations/1.sql", migration),
            ("a.py", "eval(code)  # reticent-ignore security/*: our own\n"),
        ],
    )
    .await;
    desk.model.plays(Reviewer::finding([finding(
        "security/injection",
        "high",
        "a.py",
        "eval(code)",
        "Injection",
    )]));

    let outcome = desk.review(&["--lens", "security"]).await.exits(0);

    assert_eq!(outcome.findings(), ["migrations/1.sql 5 sql/index-not-concurrent"]);
    assert_eq!(
        outcome.list("dropped", &["fate", "reason"]),
        ["waived twelve rows", "waived our own"]
    );
    assert_contains(
        outcome.notes(),
        "waives `sql/index-not-concurrent` at `migrations/1.sql:1`: twelve rows",
    );
    assert_contains(outcome.notes(), "`migrations/1.sql:4` gives no reason");
}

#[tokio::test]
async fn rules_are_switched_off_by_id_or_by_pack_and_a_misspelt_one_is_an_error() {
    let desk = Desk::with(&[], &[JOB, shop::MIGRATION, ROUTE]).await;
    desk.configure("scope = 'packs'\ndisabled_rules = ['job/*', 'sql/index-not-concurrent', 'route/missing-auth', 'route/write-outside-transaction']");
    assert_eq!(
        desk.review(&[]).await.exits(0).findings(),
        ["app/api/users/route.ts 2 route/unvalidated-body"]
    );
    assert!(desk.model.requests().is_empty());

    desk.configure("disabled_rules = ['sql/index-not-concurent']");
    assert_contains(
        desk.review(&[]).await.exits(2).stderr,
        "line 2: unknown rule `sql/index-not-concurent`; the nearest is `sql/index-not-concurrent`",
    );
}

#[tokio::test]
async fn files_that_do_not_parse_or_nest_absurdly_cost_the_others_nothing() {
    let nested = |open: &str, close: &str| format!("{}1{}", open.repeat(3000), close.repeat(3000));
    let change = [
        shop::MIGRATION,
        ("db/migrations/003.sql", "CREATE INDEX ON ON;\n"),
        ("db/migrations/004.sql", &format!("SELECT {};\n", nested("(", ")"))),
        ("app/jobs/a.ts", "function {\n"),
        ("app/jobs/b.ts", &format!("x = {};\n", nested("[", "]"))),
        ("a.prisma", "model {\n"),
    ];
    let desk = Desk::with(&[], &change).await;

    let outcome = desk.review(&["--no-model"]).await.exits(3);

    assert_eq!(outcome.findings(), ["db/migrations/002_index.sql 1 sql/index-not-concurrent"]);
    assert_eq!(
        outcome.skipped(),
        [
            "a.prisma unparsable",
            "app/jobs/a.ts unparsable",
            "app/jobs/b.ts unparsable",
            "db/migrations/003.sql unparsable",
            "db/migrations/004.sql unparsable"
        ]
    );
}

#[test]
fn the_reference_has_an_entry_for_every_rule() {
    let reference = include_str!("../docs/rules.md");
    for rule in reticent_packs::rules() {
        let entry = reference
            .split("\n### ")
            .find(|entry| entry.starts_with(&format!("`{rule}`")))
            .unwrap_or_default();
        for part in ["Bad", "Good", "Off"] {
            assert!(entry.contains(&format!("**{part}")), "{rule} lacks {part}");
        }
    }
}
