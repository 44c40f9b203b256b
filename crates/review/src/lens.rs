//! A lens: one angle on one chunk. Its findings are candidates until a refuter has seen them.

use std::cmp::Reverse;

use reticent_domain::anchor::locate;
use reticent_domain::finding::{Claim, Dropped, Fate, Finding};
use reticent_domain::job::{Focus, Sifted};
use reticent_model::PassError;

use crate::answers::{Findings, Reported};
use crate::reviewer::{Question, Reviewer};
use crate::tools::inside;

const MAX_FINDINGS: usize = 10;
const MAX_DROPPED_CHARS: usize = 500;

impl Reviewer<'_> {
    pub async fn lens(&mut self, focus: &Focus) -> Result<Sifted, PassError> {
        let prompts = &self.reader.brief.prompts;
        let tail = format!("{}\n\n{}", prompts.get("lens"), prompts.lens(&focus.lens));
        let question = Question { pass: &focus.lens, chunk: Some(focus.chunk), tail };
        let Findings { mut findings } = self.ask(question, says_something).await?;

        findings.sort_by_key(|reported| Reverse(reported.severity));
        let mut sifted = Sifted::default();
        for (index, reported) in findings.iter().enumerate() {
            let rule = prompts.rule_id(&focus.lens, &reported.rule);
            let grounded = if index < MAX_FINDINGS {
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
                    sifted.dropped.push(Dropped { rule, file, title, quote, fate });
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
        let side = reported.side;
        let text = match diff.file.path_at(side) {
            Some(path) => self.reader.file(side, path).await?.into_text().unwrap_or_default(),
            None => String::new(),
        };
        let Some(located) = locate(&text, &reported.quote, reported.line) else {
            return Ok(Err(Fate::QuoteNotFound));
        };
        let redactor = self.reader.redactor;
        let claim = Claim {
            rule: rule.to_owned(),
            severity: reported.severity,
            title: redactor.text(&reported.title),
            message: redactor.text(&reported.message),
            fix: reported
                .fix
                .as_deref()
                .filter(|_| located.whole_lines)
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
