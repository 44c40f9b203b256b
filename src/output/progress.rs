//! A live line for each lens, on standard error and only on a terminal.

use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use reticent_domain::finding::Finding;
use reticent_domain::job::Output;
use reticent_domain::outputs::Outputs;
use reticent_domain::pass::{Focus, Pass};
use reticent_domain::text::count;
use reticent_engine::Chronicle;
use tokio::sync::watch;

const TICK: Duration = Duration::from_millis(100);

/// Clears its lines when it is dropped.
pub struct Progress {
    lines: MultiProgress,
    overall: ProgressBar,
    lenses: Vec<ProgressBar>,
}

impl Progress {
    pub async fn during<T>(
        review: impl Future<Output = T>,
        mut chronicle: watch::Receiver<Chronicle>,
    ) -> T {
        let lines = MultiProgress::new();
        let mut progress = Self { overall: add_line(&lines, "review"), lines, lenses: Vec::new() };
        progress.overall.set_message("reading the change");
        let show = async {
            while !progress.lines.is_hidden() && chronicle.changed().await.is_ok() {
                progress.show(&chronicle.borrow().outputs);
            }
            std::future::pending().await
        };
        tokio::select! {
            result = review => result,
            never = show => never,
        }
    }

    fn show(&mut self, outputs: &Outputs) {
        let Some(outline) = outputs.outline() else { return };
        self.overall.set_message(count(outline.chunks.len(), "chunk"));
        for lens in outline.focuses().map(|focus| focus.lens.to_string()) {
            if self.lenses.iter().all(|line| line.prefix() != lens) {
                self.lenses.push(add_line(&self.lines, &lens));
            }
        }
        for line in &self.lenses {
            let (text, is_over) = describe(
                outline.focuses().filter(|focus| focus.lens.to_string() == line.prefix()).collect(),
                outputs,
            );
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
fn describe(focuses: Vec<Focus>, outputs: &Outputs) -> (String, bool) {
    let lens = |focus: &Focus| outputs.passes.get(&Pass::Lens(focus.clone()));
    let read = Vec::from_iter(focuses.iter().filter_map(lens));
    let refuted = Vec::from_iter(focuses.iter().filter_map(|focus| outputs.refutation(focus)));
    let is_its_own =
        |found: &&Finding| focuses.iter().any(|one| found.raised_by.contains(&one.lens));
    let kept = |output: &&Output| match output {
        Output::Sifted(sifted) => sifted.kept.iter().filter(is_its_own).count(),
        _ => 0,
    };
    let (raised, confirmed): (usize, usize) =
        (read.iter().map(kept).sum(), refuted.iter().map(kept).sum());
    if read.len() < focuses.len() {
        (
            if focuses.len() > 1 {
                format!("reading ({}/{})", read.len(), focuses.len())
            } else {
                "reading".into()
            },
            false,
        )
    } else if refuted.len() < read.iter().filter(|output| kept(output) > 0).count() {
        (format!("trying to refute {}", count(raised, "candidate")), false)
    } else if read.iter().chain(&refuted).any(|output| output.failure().is_some()) {
        ("failed".into(), true)
    } else if raised == 0 {
        ("nothing found".into(), true)
    } else {
        (format!("{confirmed} of {raised} confirmed"), true)
    }
}
