//! A lens, or a pack's questions, on one chunk. Its findings are candidates until a refuter has seen them.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use reticent_domain::anchor::locate;
use reticent_domain::finding::{Assertion, Dropped, Fate, Finding, Source};
use reticent_domain::job::Sifted;
use reticent_domain::ledger::{Decision, Example, Voice};
use reticent_domain::notebook::is_notebook;
use reticent_domain::pass::Focus;
use reticent_domain::text::clip;
use reticent_domain::waiver;
use reticent_model::PassError;
use serde_json::json;

use crate::answers::{Findings, Reported};
use crate::brief::{Brief, blocks};
use crate::questions::Questions;
use crate::reviewer::{Question, Reviewer};
use crate::tools::inside;

/// More than an answer has room for. A pass that reports more counts as unfinished.
const MAX_FINDINGS: usize = 100;
const MAX_EXAMPLES: usize = 4;
const MAX_EXAMPLE_CHARS: usize = 600;
const MAX_DROPPED_CHARS: usize = 500;

impl Brief {
    /// What a lens or a pack is asked, and for a pack the rules that are open on its file.
    pub(crate) fn question(
        &self,
        focus: &Focus,
    ) -> Result<(Question<'static>, Option<Vec<String>>), PassError> {
        let (prompts, name) = (&self.prompts, focus.lens.name.as_str());
        let (system, tail, open_rules) =
            match self.chunks.get(focus.chunk).and_then(|chunk| chunk.first()) {
                Some(diff) if prompts.is_pack(name) => {
                    let questions = Questions::new(&self.settings, prompts)
                        .map_err(|error| PassError::Failed(error.to_string()))?;
                    let rules = questions.rules(name, &diff.file.path);
                    ("pack", prompts.brief_for(name, &rules), Some(rules))
                }
                _ => {
                    ("system", format!("{}\n\n{}", prompts.get("lens"), prompts.brief(name)), None)
                }
            };
        let again =
            self.again.contains(&focus.chunk).then(|| format!("\n\n{}", prompts.get("again")));
        let tail = tail + &self.examples_for(focus) + &again.unwrap_or_default();
        Ok((Question { system, chunk: Some(focus.chunk), tail }, open_rules))
    }

    /// They differ from lens to lens, so they stand behind the prefix that all lenses share.
    fn examples_for(&self, focus: &Focus) -> String {
        let judge = self.policy.judge();
        let chunk = self.chunks.get(focus.chunk).into_iter().flatten();
        let patterns: BTreeSet<_> = chunk.map(|diff| judge.pattern(&diff.file.path)).collect();
        let fits = |Example { cohort, .. }: &&Example| {
            cohort.rule.split('/').next() == Some(focus.lens.name.as_str())
                && patterns.contains(&cohort.pattern)
        };
        let fitting: Vec<_> = self.examples.iter().filter(fits).collect();
        // The newest of each cohort first, so that one rule does not take every place.
        let mut ranked: Vec<_> = fitting
            .chunk_by(|a, b| a.cohort == b.cohort)
            .flat_map(|cohort| cohort.iter().enumerate())
            .collect();
        ranked.sort_by_key(|(rank, _)| *rank);
        let describe = |(_, example): &(usize, &&Example)| {
            let [title, message] =
                [&example.title, &example.message].map(|text| clip(text, MAX_EXAMPLE_CHARS));
            json!({"rule": example.cohort.rule, "file": example.file, "title": title, "message": message})
        };
        let examples: Vec<_> = ranked.iter().take(MAX_EXAMPLES).map(describe).collect();
        if examples.is_empty() {
            return String::new();
        }
        let block = blocks(&[("examples", &format!("{:#}", json!(examples)))]);
        format!("\n\n{}\n\n{block}", self.prompts.get("examples"))
    }
}

impl Reviewer<'_> {
    pub(crate) async fn lens(&mut self, focus: &Focus) -> Result<Sifted, PassError> {
        let brief @ Brief { prompts, settings, .. } = self.reader.brief;
        let name = focus.lens.name.as_str();
        let (question, open_rules) = brief.question(focus)?;
        let Findings { mut findings } = self.ask(question, says_something).await?;

        findings.sort_by_key(|reported| Reverse(reported.severity));
        let mut sifted = Sifted::default();
        for (index, reported) in findings.iter().enumerate() {
            let rule = prompts.rule_id(name, &reported.rule);
            let is_on =
                open_rules.as_ref().map_or(settings.is_enabled(&rule), |open| open.contains(&rule));
            let grounded = if !is_on {
                Err(Fate::RuleOff)
            } else if index < MAX_FINDINGS {
                let grounded = self.ground(reported, &rule).await;
                grounded.map_err(|error| PassError::Unavailable {
                    reason: error.to_string(),
                    wait: None,
                })?
            } else {
                Err(Fate::OverLimit)
            };
            match grounded {
                Ok(finding) => sifted.kept.push(finding),
                Err(fate) => {
                    let [file, title, quote] = [&reported.file, &reported.title, &reported.quote]
                        .map(|text| self.remark(text, MAX_DROPPED_CHARS));
                    sifted.dropped.push(Dropped {
                        id: String::new(),
                        rule: rule.as_str().into(),
                        file,
                        title,
                        quote,
                        fate,
                    });
                }
            }
        }
        Ok(sifted)
    }

    /// The model quotes code, and we find the lines.
    async fn ground(
        &self,
        reported: &Reported,
        rule: &str,
    ) -> anyhow::Result<Result<Finding, Fate>> {
        let Some(diff) =
            inside(&reported.file).ok().and_then(|path| self.reader.brief.diff_of(path))
        else {
            return Ok(Err(Fate::OutsideChange));
        };
        if let Decision { voice: Voice::Off, reason, .. } =
            self.reader.brief.policy.judge().decide(&diff.file.path, rule)
        {
            return Ok(Err(Fate::Voiceless { reason }));
        }
        let side = reported.side;
        let text = match diff.file.path_at(side) {
            Some(path) => self.reader.file(side, path).await?.into_text().unwrap_or_default(),
            None => String::new(),
        };
        let Some(located) = locate(&text, &reported.quote, reported.line) else {
            return Ok(Err(Fate::QuoteNotFound));
        };
        // A later push is no occasion for new points on code that has been reviewed.
        let is_shown = diff
            .lines()
            .any(|line| line.number(side).is_some_and(|number| located.span.contains(number)));
        if !is_shown && self.reader.brief.begun.contains(&diff.file.path) {
            return Ok(Err(Fate::OutsideChange));
        }
        if !self.reader.brief.is_by_an_outsider
            && let Some(reason) = waiver::reason(&text, located.span, rule)
        {
            return Ok(Err(Fate::Waived { reason }));
        }
        let redactor = self.reader.redactor;
        let claim = Assertion {
            source: Source::Model(String::new()),
            rule: rule.into(),
            severity: reported.severity,
            title: redactor.text(&reported.title),
            message: redactor.text(&reported.message),
            fix: reported
                .fix
                .as_deref()
                // In a notebook, code is JSON text, which a plain fix would break.
                .filter(|_| located.whole_lines && !is_notebook(&diff.file.path))
                .map(|fix| redactor.text(fix)),
        };
        Ok(Finding::new(claim, &diff, side, &text, located.span).ok_or(Fate::OutsideChange))
    }
}

fn says_something(answer: &Findings) -> Result<(), String> {
    let is_blank =
        |finding: &Reported| finding.title.trim().is_empty() || finding.message.trim().is_empty();
    match answer.findings.iter().position(is_blank) {
        Some(index) => Err(format!("findings[{index}] needs a title and a message")),
        None => Ok(()),
    }
}
