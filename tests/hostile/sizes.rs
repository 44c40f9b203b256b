//! Files and trees that are made to exhaust memory, the stack or time.

use reticent_testkit::model::{Reviewer, finding};
use tokio::process::Command;

use crate::world::{Desk, Outcome, assert_contains};

/// In KiB of data, thread stacks included, and in seconds of CPU for a debug build. Past either,
/// the system ends the process, and the test fails.
const CAPS: &str = "ulimit -d 1500000 && ulimit -t 100";

async fn under_caps(desk: &Desk, args: &[&str]) -> Outcome {
    let plain = desk.review_command(&[]);
    let mut capped = Command::new("bash");
    capped
        .args(["-c", &format!("{CAPS} && exec \"$@\""), "bash"])
        .arg(plain.as_std().get_program());
    capped.args(args).args(["--format", "json"]).current_dir(desk.repo.path()).env_clear();
    capped.envs(plain.as_std().get_envs().filter_map(|(name, value)| Some((name, value?))));
    Outcome::of(&mut capped).await
}

fn borrowed(files: &[(String, String)]) -> Vec<(&str, &str)> {
    files.iter().map(|(path, text)| (path.as_str(), text.as_str())).collect()
}

fn nested(open: &str, core: &str, close: &str, depth: usize) -> String {
    format!("{}{core}{}\n", open.repeat(depth), close.repeat(depth))
}

#[tokio::test]
async fn deep_minified_and_huge_files_end_in_a_review_that_names_what_it_left_out() {
    let route = |body: String| format!("export async function POST(request) {{\n{body}}}\n");
    let files = [
        ("huge.py", "x = 1\n".repeat(5_000_000)),
        ("app/api/calls/route.ts", route(nested("f(", "request", ")", 20_000))),
        ("app/api/blocks/route.ts", route(nested("if(a){", "db.user.delete()", "}", 10_000))),
        ("app/api/chain/route.ts", route(format!("db{};", ".a()".repeat(20_000)))),
        ("app/api/minified/route.ts", route("a=b?c:d;".repeat(20_000))),
        ("jobs/wide.ts", "await fetch(url);\n".repeat(20_000)),
        ("wide.py", format!("def f():\n{}", "  if a: return b()\n".repeat(20_000))),
        ("jobs/unclosed.ts", "([{`${".repeat(10_000)),
        ("db/migrations/002.sql", format!("SELECT {}", nested("(", "1", ")", 40_000))),
        ("db/migrations/003.sql", format!("SELECT 1{};", "+1".repeat(40_000))),
        (
            "prisma/schema.prisma",
            format!("model A {{\n id Int @default({})\n}}\n", nested("f(", "1", ")", 20_000)),
        ),
        ("deep.rs", format!("fn f() {{ {} }}", nested("if a { ", "return;", "}", 10_000))),
        ("app/api/tags/route.ts", format!("// {}\n", "sql<".repeat(200_000))),
        ("passwords.ini", "password=".repeat(20_000)),
        (&format!("{}deep.py", "d/".repeat(1500)), "x = 1\n".into()),
    ];
    let desk = Desk::with(
        &[("README.md", "Hello\n")],
        &Vec::from_iter(files.iter().map(|(path, text)| (*path, text.as_str()))),
    )
    .await;

    let review = under_caps(&desk, &["review", "--lens", "security"]).await.exits(3);
    assert!(review.skipped().contains(&"huge.py too_large".to_owned()), "{}", review.stdout);
    assert_eq!(
        review.reasons(),
        r#"["12 files could not be reviewed"]"#,
        "{:#?}",
        review.list("skipped", &["file", "reason"])
    );
    assert_eq!(review.stdout.matches("it nests too deeply").count(), 6);
    assert_contains(review.stdout, "it is too long");
    under_caps(&desk, &["describe"]).await.exits(0);
}

#[tokio::test]
async fn one_line_repeated_to_the_limit_is_still_reviewed() {
    let (flat, indexes) = (
        format!("def f():\n{}", " a()\n".repeat(150_000)),
        "CREATE INDEX ON orders (a);\n".repeat(20_000),
    );
    let desk = Desk::with(
        &[("flat.py", &flat)],
        &[("flat.py", &format!("{flat} a()\n")), ("db/migrations/002.sql", &indexes)],
    )
    .await;
    let mut found = finding("security/other", "high", "flat.py", "a()", "Once too often");
    found["line"] = 150_002.into();
    desk.model.plays(Reviewer::finding([found]));

    let review = under_caps(&desk, &["review", "--lens", "security"]).await;

    assert!(matches!(review.code, 0 | 3), "{}", review.stderr);
    assert!(review.findings().contains(&"flat.py 150002 security/other".to_owned()));
}

#[tokio::test]
async fn thousands_of_drops_cost_a_bounded_number_of_searches() {
    let drops = String::from_iter((0..5000).map(|n| format!("ALTER TABLE t DROP COLUMN c{n};\n")));
    let desk = Desk::with(&[], &[("db/migrations/002.sql", &drops)]).await;
    let review = under_caps(&desk, &["review", "--no-model"]).await.exits(3);
    assert_contains(review.stdout, "only the first 200 drops");
}

#[tokio::test]
async fn more_renames_than_git_follows_are_reviewed_as_new_files() {
    let file = |ending: &str, n: usize| {
        (format!("m/{n}.{ending}"), format!("export const a{n} = 1;\n").repeat(9) + ending)
    };
    let [before, after] =
        ["js", "ts"].map(|ending| Vec::from_iter((0..1100).map(|n| file(ending, n))));
    let desk = Desk::with(&borrowed(&before), &borrowed(&after)).await;
    desk.repo.git(&["rm", "--quiet", "m/*.js"]);
    desk.repo.commit("Move to TypeScript", &[]);
    let settings = desk.repo.path().join(".git/reticent.toml");
    std::fs::write(&settings, "limits = { max_files = 3000, max_chunks = 100 }").unwrap();

    let arguments = ["--config", settings.to_str().unwrap(), "--lens", "security"];
    assert_eq!(desk.review(&arguments).await.exits(0).json()["files_reviewed"], 2200);
}

#[tokio::test]
async fn attributes_still_count_among_thousands_of_new_folders() {
    let mut files = Vec::from_iter((0..5100).map(|n| (format!("a/{n}/x.png"), "\0".to_owned())));
    files.push(("z/made.py".into(), "x = 1\n".into()));
    let desk =
        Desk::with(&[("z/.gitattributes", "*.py linguist-generated\n")], &borrowed(&files)).await;
    let review = under_caps(&desk, &["review"]).await.exits(0);
    assert!(review.skipped().contains(&"z/made.py generated".to_owned()));
}

#[tokio::test]
async fn a_few_objects_that_unfold_to_a_billion_files_are_refused() {
    let desk = Desk::new().await;
    let mut entry =
        format!("100644 blob {}", desk.repo.git(&["rev-parse", "main:requirements.txt"]));
    for _ in 0..9 {
        let entries = String::from_iter((0..10).map(|name| format!("{entry}\t{name}\n")));
        let made =
            Outcome::with_input(Command::from(desk.repo.command()).arg("mktree"), &entries).await;
        entry = format!("040000 tree {}", made.stdout.trim());
    }
    let head = desk.repo.git(&[
        "commit-tree",
        "-p",
        "main",
        "-m",
        "Unfold",
        entry.rsplit(' ').next().unwrap(),
    ]);

    let review = under_caps(&desk, &["review", "--head", &head]).await.exits(3);

    assert_contains(review.reasons(), "more than 200000 files");
}
