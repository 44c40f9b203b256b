//! A live line for each lens, on standard error and only on a terminal.

use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use reticent_domain::job::{Progress as JobProgress, Task};
use reticent_domain::text::count;
use reticent_store::JobStatus;

const TICK: Duration = Duration::from_millis(100);

/// Clears its lines when it is dropped.
pub struct Progress {
    lines: MultiProgress,
    overall: ProgressBar,
    lenses: Vec<ProgressBar>,
}

impl Progress {
    pub fn on_terminal() -> Self {
        let lines = MultiProgress::new();
        let overall = add_line(&lines, "review");
        Self { lines, overall, lenses: Vec::new() }
    }

    pub fn show(&mut self, jobs: &[JobStatus]) {
        let has = |task: Task| jobs.iter().any(|job| job.task == task);
        let planned = jobs.iter().find_map(|job| match &job.progress {
            JobProgress::Planned { chunks, .. } => Some(chunks),
            _ => None,
        });
        self.overall.set_message(match planned {
            _ if has(Task::Publish) => "finishing".into(),
            _ if has(Task::Merge) => "merging the findings".into(),
            Some(chunks) => count(chunks.len(), "chunk"),
            None => "reading the change".into(),
        });
        let passes = planned.map(|chunks| chunks.concat()).unwrap_or_default();
        for lens in &passes {
            if self.lenses.iter().all(|line| line.prefix() != *lens) {
                self.lenses.push(add_line(&self.lines, lens));
            }
        }
        for line in &self.lenses {
            let lens = line.prefix();
            let (text, is_over) =
                describe(&lens, passes.iter().filter(|pass| **pass == lens).count(), jobs);
            line.set_message(text);
            if is_over {
                line.set_style(style("  "));
            }
        }
    }
}

fn style(lead: &str) -> ProgressStyle {
    ProgressStyle::with_template(&format!("{lead}{{prefix:12.bold}} {{msg}}"))
        .expect("a valid template")
}

fn add_line(lines: &MultiProgress, name: &str) -> ProgressBar {
    let line = lines.add(
        ProgressBar::new_spinner()
            .with_style(style("{spinner:.cyan} "))
            .with_finish(ProgressFinish::AndClear),
    );
    line.set_prefix(name.to_owned());
    if !lines.is_hidden() {
        line.enable_steady_tick(TICK);
    }
    line
}

/// What a lens and its refuters are doing, and whether they are through.
fn describe(lens: &str, chunks: usize, jobs: &[JobStatus]) -> (String, bool) {
    let reading: Vec<_> = jobs
        .iter()
        .filter(|job| matches!(&job.task, Task::Lens(focus) if focus.lens == lens))
        .collect();
    let refuting: Vec<_> = jobs
        .iter()
        .filter(|job| matches!(&job.task, Task::Refute(focus) if focus.lens == lens))
        .collect();
    let findings = |jobs: &[&JobStatus]| -> usize {
        jobs.iter()
            .map(|job| if let JobProgress::Done { findings } = job.progress { findings } else { 0 })
            .sum()
    };
    let read = reading.iter().filter(|job| job.progress.has_ended()).count();
    if read < chunks {
        let doing = if reading.iter().any(|job| job.is_running) { "reading" } else { "waiting" };
        (if chunks > 1 { format!("{doing} ({read}/{chunks})") } else { doing.into() }, false)
    } else if refuting.iter().any(|job| !job.progress.has_ended()) {
        (format!("trying to refute {}", count(findings(&reading), "candidate")), false)
    } else if reading.iter().chain(&refuting).any(|job| job.progress == JobProgress::Failed) {
        ("failed".into(), true)
    } else if refuting.is_empty() {
        ("nothing found".into(), true)
    } else {
        (format!("{} of {} confirmed", findings(&refuting), findings(&reading)), true)
    }
}
