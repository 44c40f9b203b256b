//! The pass that tries to knock a lens's findings down. Only what it confirms is kept.

use std::collections::BTreeSet;

use reticent_domain::finding::{Fate, Finding, Source};
use reticent_domain::job::Sifted;
use reticent_model::PassError;

use crate::answers::{Ruling, Verdicts};
use crate::reviewer::{Describe, MAX_REASONING_CHARS, Question, Reviewer, covers_each_once};

/// Candidates in one conversation.
const BATCH: usize = 10;

impl Reviewer<'_> {
    /// `suppressed` holds the ids and fingerprints of the findings that people have silenced.
    pub(crate) async fn refute(
        &mut self,
        chunk: usize,
        raised: &[Finding],
        suppressed: &BTreeSet<String>,
    ) -> Result<Sifted, PassError> {
        let mut sifted = Sifted::default();
        let mut candidates = Vec::new();
        for candidate in raised.iter().cloned() {
            match self.known_fate(&candidate, suppressed) {
                Some(fate) => sifted.dropped.push(candidate.dropped(fate)),
                None => candidates.push(candidate),
            }
        }
        for batch in candidates.chunks(BATCH) {
            self.refute_batch(chunk, batch, &mut sifted).await?;
        }
        Ok(sifted)
    }

    async fn refute_batch(
        &mut self,
        chunk: usize,
        candidates: &[Finding],
        sifted: &mut Sifted,
    ) -> Result<(), PassError> {
        let tail =
            self.tail_with("refute", "candidates", candidates.iter().map(Describe::describe));
        let check = |answer: &Verdicts| {
            covers_each_once(
                answer.verdicts.iter().map(|judgement| judgement.number),
                candidates.len(),
            )
        };
        let Verdicts { mut verdicts } =
            self.ask(Question { system: "system", chunk: Some(chunk), tail }, check).await?;

        verdicts.sort_by_key(|judgement| judgement.number);
        for (candidate, judgement) in candidates.iter().cloned().zip(verdicts) {
            let reasoning = self.remark(&judgement.evidence, MAX_REASONING_CHARS);
            match judgement.verdict {
                Ruling::Confirmed => sifted.kept.push(Finding {
                    severity: candidate.severity.min(judgement.severity),
                    fix: candidate.fix.filter(|_| judgement.fix_is_right),
                    source: Source::Model(reasoning),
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
        Ok(())
    }

    /// The fate of a candidate that is not worth a refuter, as it is known already.
    fn known_fate(&self, candidate: &Finding, suppressed: &BTreeSet<String>) -> Option<Fate> {
        let known = self.reader.brief.earlier.iter().find(|known| {
            known.finding.fingerprint == candidate.fingerprint
                || known.aliases.contains(&candidate.id)
        });
        if suppressed.contains(&candidate.fingerprint)
            || known.is_some_and(|known| suppressed.contains(&known.finding.id))
        {
            return Some(Fate::Suppressed);
        }
        known
            .filter(|known| known.is_open() && known.stands_for(candidate.severity))
            .map(|known| Fate::Repeat { of: known.finding.id.clone() })
    }
}
