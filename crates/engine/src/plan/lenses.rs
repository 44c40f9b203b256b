//! The lenses of one review: those that the settings name, or else those that the change is worth.

use reticent_domain::diff::FileDiff;
use reticent_domain::effort::{self, Choice};
use reticent_domain::settings::ReviewSettings;

use crate::prompts::Prompts;

/// `allowed` are those that may run at all.
pub fn choose(
    allowed: &[String],
    settings: &ReviewSettings,
    prompts: &Prompts,
    change: &[FileDiff],
) -> Vec<Choice> {
    if settings.lenses.is_some() || allowed.is_empty() {
        return allowed.iter().map(|name| Choice::new(name, "named in the settings")).collect();
    }
    let (mut own, built_in): (Vec<_>, Vec<_>) =
        allowed.iter().cloned().partition(|name| prompts.is_a_teams_own(name));
    let mut chosen = effort::choose(settings.depth, &built_in, change);
    own.retain(|name| chosen.iter().all(|choice| choice.lens.name != *name));
    chosen.extend(own.iter().map(|name| Choice::new(name, "your own")));
    chosen
}
