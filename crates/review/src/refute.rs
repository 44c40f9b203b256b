//! The pass that tries to knock a lens's findings down. Only what it confirms is kept.

use reticent_domain::finding::{Fate, Finding};
use reticent_domain::job::Sifted;
use reticent_model::PassError;

use crate::answers::{Ruling, Verdicts};
use crate::reviewer::{Question, Reviewer};

const MAX_REASONING_CHARS: usize = 2000;

impl Reviewer<'_> {
    pub async fn refute(
        &mut self,
        chunk: usize,
        candidates: &[Finding],
    ) -> Result<Sifted, PassError> {
        let question = Question {
            pass: "refute",
            system: "system",
            chunk: Some(chunk),
            tail: self.tail_with("refute", "candidates", candidates),
        };
        let Verdicts { mut verdicts } =
            self.ask(question, |answer| judges_each_once(answer, candidates.len())).await?;

        verdicts.sort_by_key(|judgement| judgement.number);
        let mut sifted = Sifted::default();
        for (candidate, judgement) in candidates.iter().cloned().zip(verdicts) {
            let reasoning = self.remark(&judgement.reasoning, MAX_REASONING_CHARS);
            match judgement.verdict {
                Ruling::Confirmed => sifted.kept.push(Finding {
                    severity: candidate.severity.min(judgement.severity),
                    fix: candidate.fix.filter(|_| judgement.fix_is_right),
                    confirmation: Some(reasoning),
                    ..candidate
                }),
                Ruling::Refuted => {
                    sifted.dropped.push(candidate.dropped(Fate::Refuted { reasoning }))
                }
                Ruling::Unsure => {
                    sifted.dropped.push(candidate.dropped(Fate::Unconfirmed { reasoning }))
                }
            }
        }
        Ok(sifted)
    }
}

fn judges_each_once(answer: &Verdicts, candidates: usize) -> Result<(), String> {
    let mut numbers: Vec<_> = answer.verdicts.iter().map(|judgement| judgement.number).collect();
    numbers.sort_unstable();
    if numbers.into_iter().eq(1..=candidates) {
        Ok(())
    } else {
        Err(format!("there must be exactly one verdict for each number from 1 to {candidates}"))
    }
}
