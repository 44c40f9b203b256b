//! `reticent why`: the story of a run or a finding, from the store.

use std::fmt::Write;

use anyhow::{Context, Result, ensure};
use reticent_domain::finding::{Dropped, Finding};
use reticent_domain::ids::{RepoName, RunId};
use reticent_domain::memory::RecheckVerdict;
use reticent_domain::settings::Settings;
use reticent_domain::text::one_line;
use reticent_github::Host;
use reticent_store::{RunState, Store};

const MIN_ID_LENGTH: usize = 6;

/// `subject` is a pull request's URL or `OWNER/REPO#NUMBER`, or the id of a run or a finding.
pub async fn tell(store: &Store, settings: &Settings, subject: &str) -> Result<String> {
    let id = subject.trim().to_lowercase();
    let is_id = id.len() >= MIN_ID_LENGTH && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    let runs = if is_id {
        store.history.runs_about(&id).await?
    } else {
        let (repo, number) = if subject.contains("://") {
            Host::new(&settings.github.api_url).parse_pull_url(subject)?
        } else {
            short_form(subject).context(
                "expected a pull request's URL, OWNER/REPO#NUMBER, or the id of a run or a finding",
            )?
        };
        store.history.runs_of(&repo, number).await?
    };
    ensure!(!runs.is_empty(), "the store knows nothing of {subject}");
    let mut stories = Vec::new();
    for run in runs {
        stories.push(story(store, run, is_id.then_some(&id)).await?);
    }
    Ok(stories.join("\n"))
}

fn short_form(pull: &str) -> Option<(RepoName, i64)> {
    let (repo, number) = pull.trim().split_once('#')?;
    Some((repo.parse().ok()?, number.parse().ok()?))
}

/// With the `id` of a finding, only that finding's part in the run.
async fn story(store: &Store, run: RunId, id: Option<&str>) -> Result<String> {
    let run = store.runs.run(run).await?;
    let (outputs, report) = store.history.own_report(&run).await?;
    let finding_id = id.filter(|id| !run.uid.starts_with(id));
    let is_wanted = |id: &str| finding_id.is_none_or(|wanted| wanted == id);
    let mut out = format!("Run {}", run.short_uid());
    let target = &run.target;
    write!(out, " of {}#{} at {}", target.pull.repo.name, target.pull.number, target.head.short())?;
    let memory = store.pulls.memory(&target.pull).await?;
    let state =
        format!("{}{}", run.state.name(), if run.is_shadow { ", in shadow mode" } else { "" });
    writeln!(out, ": {state}")?;
    if finding_id.is_none() {
        writeln!(
            out,
            "  {}; settings {}\n  {}",
            report.coverage(),
            report.settings_hash,
            report.usage
        )?;
        let reasons = report.reasons.iter().filter(|_| run.state != RunState::Running);
        let skipped =
            report.skipped.iter().map(|file| format!("Skipped {}: {}", file.file, file.reason));
        for line in report
            .readers()
            .iter()
            .chain(reasons)
            .chain(&report.notes)
            .cloned()
            .chain(report.withheld())
            .chain(skipped)
        {
            writeln!(out, "  {}", one_line(&line))?;
        }
    }

    for finding in &report.findings {
        let known = memory.known_as(finding);
        let id = known.map_or(&finding.id, |known| &known.finding.id);
        if is_wanted(id) {
            let now =
                known.map_or(format!("not posted, as its run is {state}"), |known| known.status());
            out.push_str(&verified(id, finding, &now));
        }
    }
    for Dropped { id, rule, file, title, quote, fate } in
        report.dropped.iter().filter(|dropped| is_wanted(&dropped.id))
    {
        out.push_str(&entry(
            id,
            title,
            &[
                ("Raised by", &format!("{rule} in {file}")),
                ("Evidence", quote),
                ("Not posted", &fate.to_string()),
            ],
        ));
    }
    for recheck in outputs.rechecks().iter().filter(|recheck| is_wanted(&recheck.id)) {
        let verdict = match recheck.verdict {
            RecheckVerdict::Fixed { .. } => "rechecked: fixed",
            RecheckVerdict::Open(_) => "rechecked: open",
            RecheckVerdict::Unsure => "rechecked: unsure",
        };
        out.push_str(&entry(&recheck.id, verdict, &[("Reasoning", &recheck.reasoning)]));
    }
    Ok(out)
}

fn verified(id: &str, finding: &Finding, now: &str) -> String {
    let mut raised =
        format!("{} in {}, {} ({})", finding.rule, finding.file, finding.place(), finding.severity);
    raised
        .extend(finding.also_at.iter().map(|place| format!("; {}, {}", place.file, place.lines())));
    if !finding.raised_by.is_empty() {
        let lenses = Vec::from_iter(finding.raised_by.iter().map(ToString::to_string));
        raised += &format!(", through {}", lenses.join(" and "));
    }
    let check = finding.source.confirmation().unwrap_or("not needed, as a parser found it");
    entry(
        id,
        &finding.title,
        &[
            ("Raised by", &raised),
            ("Claim", &finding.message),
            ("Evidence", &finding.quote),
            ("Refuter", check),
            ("Now", now),
        ],
    )
}

fn entry(id: &str, title: &str, facts: &[(&str, &str)]) -> String {
    let facts: String =
        facts.iter().map(|(label, text)| format!("    {label}: {}\n", one_line(text))).collect();
    format!("\n  {}\n{facts}", one_line(&format!("{id} {title}")))
}
