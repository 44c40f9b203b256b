//! Stops a whole run from calling a model that is of no use.

use serde::{Deserialize, Serialize};

use crate::books::CallRecord;
use crate::job::Output;

/// Unusable replies tolerated before any pass has answered. One more than there are lenses, so
/// that each may need a repair.
const MAX_UNUSABLE_REPLIES: u64 = 8;
/// How far failed passes may outnumber answered ones.
const MAX_FAILED_PASSES_AHEAD: u64 = 3;

/// A run's record, over all its workers and models.
#[derive(Clone, Copy, Debug, Default)]
pub struct Health {
    pub answered_passes: u64,
    pub failed_passes: u64,
    pub unusable_replies: u64,
    pub tokens: u64,
}

impl Health {
    pub fn count_call(&mut self, call: &CallRecord) {
        self.unusable_replies += u64::from(!call.is_usable);
        self.tokens += call.usage.tokens.total();
    }

    /// A budget that has run out says nothing against the model.
    pub fn count_pass(&mut self, output: &Output) {
        self.answered_passes += u64::from(output.failure().is_none());
        self.failed_passes +=
            u64::from(matches!(output, Output::Failed(_) | Output::Unavailable(_)));
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Halt {
    #[error("the model kept giving unusable replies, so the run stopped calling it")]
    Nonsense,
    #[error("too many passes failed, so the run stopped calling the model")]
    Failing,
    #[error("the run reached limits.max_run_tokens")]
    OutOfTokens,
    #[error("the pull request has moved on")]
    Superseded,
    #[error("the review took longer than service.run_deadline_seconds")]
    Overdue,
}

pub fn halt(health: Health, max_tokens: u64) -> Option<Halt> {
    if health.answered_passes == 0 && health.unusable_replies >= MAX_UNUSABLE_REPLIES {
        Some(Halt::Nonsense)
    } else if health.failed_passes >= health.answered_passes + MAX_FAILED_PASSES_AHEAD {
        Some(Halt::Failing)
    } else if health.tokens >= max_tokens {
        Some(Halt::OutOfTokens)
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_that_has_answered_may_need_many_repairs() {
        let clumsy = Health { unusable_replies: 30, ..Health::default() };
        assert_eq!(halt(clumsy, 1), Some(Halt::Nonsense));
        assert_eq!(halt(Health { answered_passes: 1, ..clumsy }, 1), None);
        assert_eq!(
            halt(Health { answered_passes: 1, failed_passes: 4, ..clumsy }, 1),
            Some(Halt::Failing)
        );
    }
}
