//! Seeded random changes, pushes and failures. After each push, green means read, and every high
//! finding that was confirmed is in view.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use reticent_testkit::github::{CheckRun, PullId};
use reticent_testkit::model::{Pass, Reply, Request, Reviewer, finding};
use serde_json::{Value, json};

use crate::world::{Deployment, Mode, number_in, utf_16};

const PUSHES: usize = 12;

#[tokio::test]
async fn green_means_read_and_a_confirmed_high_finding_is_in_view() {
    let mut conclusions = BTreeSet::new();
    for seed in 0..number_in("RETICENT_TEST_SEEDS", 3) {
        let mut story = Story::begin(seed).await;
        for push in 0..PUSHES {
            story.edit();
            let check = story.push().await;
            eprintln!("seed {seed}, push {push}: {}", check.title);
            story.check(&check);
            conclusions.insert((check.conclusion.unwrap(), check.title == "Review incomplete"));
        }
    }
    assert_eq!(conclusions.len(), 3, "some kind of ending was never met: {conclusions:?}");
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    Plain,
    NamedLikeVendored,
    MarkedGenerated,
    Wide,
    Utf16,
    Notebook,
    ForSecrets,
    WithNuls,
}

impl Form {
    const READABLE: [Self; 6] = [
        Self::Plain,
        Self::NamedLikeVendored,
        Self::MarkedGenerated,
        Self::Wide,
        Self::Utf16,
        Self::Notebook,
    ];

    fn path(self, number: usize) -> String {
        match self {
            Self::NamedLikeVendored => format!("app/vendor/pods/f{number}.py"),
            Self::Notebook => format!("f{number}.ipynb"),
            Self::ForSecrets => format!(".env.f{number}"),
            _ => format!("f{number}.py"),
        }
    }

    fn save(self, lines: &[String]) -> Vec<u8> {
        let text = lines.join("\n") + "\n";
        match self {
            Self::MarkedGenerated => format!("# @generated\n{text}").into(),
            Self::Wide => lines
                .iter()
                .flat_map(|line| format!("{}{line}\n", "pass; ".repeat(200)).into_bytes())
                .collect(),
            Self::Utf16 => utf_16(&text),
            Self::Notebook => {
                format!("{:#}", json!({"cells": [{"cell_type": "code", "source": lines}]})).into()
            }
            Self::WithNuls => format!("# \0\n{text}").into(),
            _ => text.into(),
        }
    }
}

/// A line is `fine_N()`, `bug_N()`, `guard_N()`, or `risk_N()`, which is a bug without its guard.
#[derive(Default)]
struct Truth {
    files: BTreeMap<String, (Form, Vec<String>)>,
    /// The kind of pass that fails during this push.
    failing: Option<&'static str>,
    read: BTreeSet<String>,
    confirmed: BTreeSet<String>,
}

impl Truth {
    fn has(&self, line: &str) -> bool {
        self.files.values().any(|(_, lines)| lines.iter().any(|own| own == line))
    }

    fn is_a_bug(&self, line: &str) -> bool {
        let is_unguarded = line.starts_with("risk_") && !self.has(&line.replace("risk_", "guard_"));
        self.has(line) && (line.starts_with("bug_") || is_unguarded)
    }

    /// As a model that is always right about what it is shown. A finding's title is its line.
    fn answer(&mut self, request: &Request) -> Reply {
        let title = |finding: &Value| finding["title"].as_str().unwrap().to_owned();
        match (&request.pass, self.failing) {
            (Pass::Lens(_), Some("lens"))
            | (Pass::Refute(_), Some("refute"))
            | (Pass::Merge(_), Some("merge"))
            | (Pass::Recheck(_), Some("recheck")) => Reply::error(400, "bad day"),
            (Pass::Lens(_), _) => {
                let diff = request.opening.rsplit_once("\n<diff-").unwrap().1;
                let mut findings = Vec::new();
                for (path, (_, lines)) in &self.files {
                    for line in lines.iter().filter(|line| diff.contains(*line)) {
                        self.read.insert(line.clone());
                        findings.extend(
                            self.is_a_bug(line)
                                .then(|| finding("correctness/other", "high", path, line, line)),
                        );
                    }
                }
                Reply::call("report_findings", json!({"findings": findings}))
            }
            (Pass::Recheck(findings), _) => {
                let judge = |finding: &Value| {
                    let status = if self.is_a_bug(&title(finding)) { "open" } else { "fixed" };
                    json!({"number": finding["number"], "evidence": "So.", "status": status})
                };
                Reply::call(
                    "report_rechecks",
                    json!({"rechecks": Value::from_iter(findings.iter().map(judge))}),
                )
            }
            (pass, _) => {
                if let Pass::Refute(candidates) = pass {
                    self.confirmed.extend(candidates.iter().map(title));
                }
                Reviewer::default().reply(request)
            }
        }
    }
}

struct Story {
    service: Deployment,
    pull: PullId,
    random: Rng,
    truth: Arc<Mutex<Truth>>,
    counter: usize,
}

impl Story {
    async fn begin(seed: u64) -> Self {
        let settings = "model = 'anthropic/main'\nlenses = ['correctness']\nmax_comments = 2\ngithub.writes_per_minute = 0";
        let service = Deployment::with_settings(Mode::OneNode, settings).await;
        let truth = Arc::<Mutex<Truth>>::default();
        let known = truth.clone();
        service.model.script(move |request| known.lock().unwrap().answer(request));
        let pull = service.github.open_pull(Deployment::REPO, "Much", &[]);
        Self { service, pull, random: Rng::with_seed(seed), truth, counter: 0 }
    }

    fn edit(&mut self) {
        let (mut truth, random) = (self.truth.lock().unwrap(), &mut self.random);
        let mut add = |files: &mut BTreeMap<_, _>, form: Form, kinds: &[&str]| {
            let first = self.counter + 1;
            self.counter += kinds.len() + 1;
            let lines = kinds.iter().zip(first..).map(|(kind, n)| format!("{kind}_{n}()"));
            let lines = Vec::from_iter(lines.chain([format!("fine_{}()", self.counter)]));
            files.insert(form.path(first), (form, lines));
            first
        };
        let form = random.choice(Form::READABLE).unwrap();
        let files = &mut truth.files;
        match random.usize(..12) {
            0 => drop(add(files, form, &[])),
            1 => drop(add(files, form, &["bug"])),
            2 => drop(add(files, form, &["bug"; 12])),
            3 => drop(add(files, random.choice([Form::ForSecrets, Form::WithNuls]).unwrap(), &[])),
            4 | 5 => {
                let number = add(files, form, &["risk"]);
                files.insert(
                    format!("g{number}.py"),
                    (Form::Plain, vec![format!("guard_{number}()")]),
                );
            }
            6 | 7 => files.retain(|path, _| !path.starts_with('g')),
            8 => files.retain(|_, _| random.bool()),
            _ => {
                let is_partial = random.usize(..3) == 0;
                let mended = Vec::from_iter(
                    truth
                        .files
                        .values()
                        .flat_map(|(_, lines)| lines.clone())
                        .filter(|line| truth.is_a_bug(line) && !(is_partial && random.bool())),
                );
                truth
                    .files
                    .values_mut()
                    .for_each(|(_, lines)| lines.retain(|line| !mended.contains(line)));
                truth.files.retain(|_, (form, _)| Form::READABLE.contains(form));
            }
        }
        truth.failing = ["lens", "refute", "merge", "recheck"].get(random.usize(..10)).copied();
    }

    async fn push(&self) -> CheckRun {
        let files = self.truth.lock().unwrap().files.clone();
        self.service.github.rewrite(&self.pull, |git| {
            git.git(&["read-tree", "--reset", "-u", "main"]);
            files.iter().for_each(|(path, (form, lines))| git.write(path, form.save(lines)));
            git.commit("More", &[]);
        });
        self.service.synchronize(&self.pull).await
    }

    fn check(&self, check: &CheckRun) {
        let truth = self.truth.lock().unwrap();
        let is_green = check.conclusion.as_deref() == Some("success");
        let pull = self.service.github.pull(&self.pull);
        let lines = pull.threads().into_iter().flat_map(|thread| thread.visible().lines());
        let open = lines.filter_map(|line| line.strip_prefix("#### High: ")).map(str::to_owned);
        let annotated = check.annotations.iter().map(|annotation| annotation["title"].to_string());
        let in_view = Vec::from_iter(open.chain(annotated)).join("\n").replace('\\', "");

        for (path, (form, lines)) in &truth.files {
            if !Form::READABLE.contains(form) {
                assert!(
                    !is_green && check.summary.contains(path),
                    "{path} is not named: {check:?}"
                );
                continue;
            }
            for line in lines {
                let is_a_bug = truth.is_a_bug(line);
                assert!(
                    !is_green || (truth.read.contains(line) && !is_a_bug),
                    "green on {line} in {form:?}"
                );
                // What a failure has kept from being read, the next sound push makes up for.
                let is_due = truth.confirmed.contains(line) || truth.failing.is_none();
                assert!(
                    !(is_a_bug && is_due) || in_view.contains(line),
                    "{line} in {form:?} is out of view, with {:?} failing: {check:?}\n{in_view}",
                    truth.failing
                );
            }
        }
    }
}
