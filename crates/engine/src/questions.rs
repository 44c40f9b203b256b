//! The pack rules that need judgement: a model is asked about one file and a few rules.

use reticent_domain::glob::Patterns;
use reticent_domain::settings::ReviewSettings;
use reticent_packs::{PACKS, Packs};

use crate::prompts::Prompts;

/// Knows which packs have something to ask about a file.
pub struct Questions<'a> {
    settings: &'a ReviewSettings,
    prompts: &'a Prompts,
    pub built_in: Packs,
    added: Vec<(String, Patterns)>,
    /// The lenses that name their paths.
    confined: Vec<(String, Patterns)>,
}

impl<'a> Questions<'a> {
    pub fn new(settings: &'a ReviewSettings, prompts: &'a Prompts) -> anyhow::Result<Self> {
        let with_paths = |names: Vec<String>| {
            let mut all = Vec::new();
            for name in names {
                let paths = prompts.paths(&name).map_err(anyhow::Error::msg)?;
                if !paths.is_empty() {
                    all.push((name, Patterns::new(&paths)?));
                }
            }
            anyhow::Ok(all)
        };
        let (added, confined) = (with_paths(prompts.added_packs())?, with_paths(prompts.lenses())?);
        Ok(Self { settings, prompts, built_in: Packs::new(settings)?, added, confined })
    }

    /// The full ids of a pack's rules that are open on this file.
    pub fn rules(&self, pack: &str, path: &str) -> Vec<String> {
        let listed =
            self.prompts.rules(pack).into_iter().filter(|rule| self.settings.is_enabled(rule));
        match PACKS.into_iter().find(|known| known.name() == pack) {
            Some(pack) if self.built_in.covers(pack, path) => {
                // A team that rewrites a built-in pack's prompt may add rules of its own to it.
                let open = pack.open_rules(path, &self.settings.packs);
                listed
                    .filter(|rule| {
                        open.contains(&rule.as_str()) || !pack.rules().contains(&rule.as_str())
                    })
                    .collect()
            }
            None if self.added.iter().any(|(name, paths)| name == pack && paths.matches(path)) => {
                listed.collect()
            }
            _ => Vec::new(),
        }
    }

    /// The full ids of the rules under which a lens may report.
    pub fn lens_rules(&self, lens: &str) -> Vec<String> {
        self.prompts.open_rules(lens, self.settings)
    }

    pub fn is_confined(&self, lens: &str) -> bool {
        self.confined.iter().any(|(name, _)| name == lens)
    }

    pub fn lens_reads(&self, lens: &str, path: &str) -> bool {
        self.confined.iter().all(|(name, paths)| name != lens || paths.matches(path))
    }

    /// The rules of the built-in packs that cover this file.
    pub fn parser_rules(&self, path: &str) -> Vec<String> {
        let packs = PACKS.into_iter().filter(|&pack| self.built_in.covers(pack, path));
        let rules = packs.flat_map(|pack| pack.rules());
        rules.filter(|rule| self.settings.is_enabled(rule)).map(|&rule| rule.to_owned()).collect()
    }

    /// The packs that ask a model about this file.
    pub fn packs(&self, path: &str) -> Vec<String> {
        let mut packs =
            if self.settings.model.is_some() { self.prompts.packs() } else { Vec::new() };
        packs.retain(|pack| !self.rules(pack, path).is_empty());
        packs
    }
}
