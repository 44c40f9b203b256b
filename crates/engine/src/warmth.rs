//! One call writes a prefix to a provider's cache, and the passes that share it wait for that call.

use std::sync::{Arc, Mutex};

use reticent_domain::pass::Pass;
use reticent_domain::settings::{ModelName, Thinking};
use tokio::sync::OwnedMutexGuard;

use crate::brief::Brief;
use crate::work::Postponed;

/// Tells the caches of one chunk apart.
#[derive(PartialEq)]
pub(crate) struct Cache {
    model: ModelName,
    thinking: Option<Thinking>,
    /// A pack has a system prompt of its own.
    is_a_packs: bool,
}

impl Brief {
    pub(crate) fn cache_of(&self, pass: &Pass) -> Option<Cache> {
        let choice = self.settings.model_for(pass)?;
        let is_a_packs =
            matches!(pass, Pass::Lens(focus) if self.prompts.is_pack(&focus.lens.name));
        Some(Cache { model: choice.model, thinking: choice.thinking, is_a_packs })
    }
}

#[derive(Default)]
pub(crate) enum Warmth {
    #[default]
    Cold,
    Warm,
    /// Its model is away, which the other passes need not find out for themselves.
    Unreachable(Postponed),
}

/// Keeps the other passes waiting. If it is dropped while the cache is cold, the next one tries.
pub(crate) type Warming = OwnedMutexGuard<Warmth>;

type Gate = Arc<tokio::sync::Mutex<Warmth>>;

#[derive(Default)]
pub(crate) struct Caches(Mutex<Vec<(Option<Cache>, Gate)>>);

impl Caches {
    /// Returns once the cache is warm, or it is the caller's turn to warm it.
    pub async fn wait_for(&self, cache: Option<Cache>) -> Result<Option<Warming>, Postponed> {
        let warmth = self.gate(cache).lock_owned().await;
        match &*warmth {
            Warmth::Cold => Ok(Some(warmth)),
            Warmth::Warm => Ok(None),
            Warmth::Unreachable(postponed) => Err(postponed.clone()),
        }
    }

    fn gate(&self, cache: Option<Cache>) -> Gate {
        let mut gates = self.0.lock().expect("no panic while locked");
        let place = gates.iter().position(|(known, _)| *known == cache).unwrap_or_else(|| {
            gates.push((cache, Gate::default()));
            gates.len() - 1
        });
        gates[place].1.clone()
    }
}
