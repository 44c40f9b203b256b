//! Gathers a run's settings and prompts from places that the change cannot touch.

use reticent_domain::identity::digest;
use reticent_domain::ids::Sha;
use reticent_domain::redact::Redactor;
use reticent_domain::settings::{
    self, Arm, Layer, Lock, SETTINGS_FILE, Scope, Settings, SettingsError, names_rule,
};
use reticent_domain::text::nearest;
use reticent_repo::{Blob, Objects};
use reticent_tickets::TrackerKeys;

use crate::plan::PlanError;
use crate::prompts::{MAX_PROMPT_BYTES, PROMPTS_DIRECTORY, Prompts};

pub(crate) const MAX_SETTINGS_BYTES: u64 = 64_000;

/// What whoever runs Reticent has chosen.
#[derive(Clone, Default)]
pub struct Operator {
    pub file: Layer,
    /// From flags and variables.
    pub overrides: Layer,
    /// The two together.
    pub settings: Settings,
    /// Switches the lenses off, whatever any file says.
    pub no_model: bool,
    pub prompts: Prompts,
    /// Those of each arm of the experiment that has prompts of its own.
    pub arm_prompts: [Option<Prompts>; 2],
    pub redactor: Redactor,
    pub tracker_keys: TrackerKeys,
    /// What the change is meant to do, when it is given in place of a ticket.
    pub spec: Option<String>,
}

/// A commit whose settings count: the default branch of a repository or of its organisation.
#[derive(Clone)]
pub struct Trusted {
    pub objects: Objects,
    pub revision: Sha,
    /// Goes in front of its paths in errors.
    pub label: String,
}

pub struct Configured {
    pub settings: Settings,
    pub prompts: Prompts,
    /// The lenses that may run, in their order.
    pub lenses: Vec<String>,
}

impl Configured {
    pub fn hash(&self) -> String {
        let json = serde_json::json!([self.settings.review, self.prompts]);
        digest([json.to_string().as_str()])[..16].to_owned()
    }
}

impl Operator {
    /// An arm has the last word, or the repositories that choose for themselves would blur its results.
    pub fn in_arm(&self, arm: Arm) -> Result<Self, SettingsError> {
        let mut operator = self.clone();
        let Some(own) =
            self.settings.experiment.as_ref().map(|experiment| experiment.settings(arm))
        else {
            return Ok(operator);
        };
        let overrides = &mut operator.overrides;
        overrides.set("model", own.model.as_ref())?;
        overrides.set("fallback_model", own.fallback_model.as_ref())?;
        overrides.set("thinking", own.thinking)?;
        overrides.set("passes", own.passes.as_ref())?;
        overrides.set("depth", own.depth)?;
        overrides.set("lenses", own.lenses.as_ref())?;
        overrides.set("ensemble", own.ensemble.as_ref())?;
        overrides.set("max_comments", own.max_comments)?;
        operator.prompts = self.arm_prompts[arm as usize].clone().unwrap_or(operator.prompts);
        Ok(operator)
    }

    /// The settings of each arm of the experiment, if there is one.
    pub fn arms(&self) -> Result<Vec<Settings>, SettingsError> {
        let of_arm = |arm: Arm| {
            let operator = self.in_arm(arm)?;
            Ok(operator
                .on_its_own()
                .map_err(|error| self.file.error_at(&["experiment", arm.name()], error.problem))?
                .settings)
        };
        Arm::BOTH.into_iter().filter(|_| self.settings.experiment.is_some()).map(of_arm).collect()
    }

    /// For a repository that chooses nothing.
    pub fn on_its_own(&self) -> Result<Configured, SettingsError> {
        self.combine(&[], self.prompts.clone())
    }

    /// Later sources win.
    pub async fn configure(&self, sources: &[&Trusted]) -> Result<Configured, PlanError> {
        let mut layers = Vec::new();
        let mut prompts = self.prompts.clone();
        for Trusted { objects, revision, label } in sources {
            let name = format!("{label}{SETTINGS_FILE}");
            if let Some(text) = text_of(
                objects.read_one(revision, SETTINGS_FILE, MAX_SETTINGS_BYTES).await?,
                &name,
            )? {
                layers.push(Layer::parse(&name, &text)?);
            }
            let mut paths = objects.files(revision, PROMPTS_DIRECTORY).await?;
            paths.retain(|path| {
                Prompts::is_prompt(path) && !self.settings.review.locked.contains(&Lock::Prompts)
            });
            for (path, blob) in
                paths.iter().zip(objects.read(revision, &paths, MAX_PROMPT_BYTES).await?)
            {
                let text = text_of(blob, &format!("{label}{path}"))?.unwrap_or_default();
                prompts.set(
                    &format!("{label}{PROMPTS_DIRECTORY}"),
                    &path[PROMPTS_DIRECTORY.len()..],
                    &text,
                )?;
            }
        }
        Ok(self.combine(&layers, prompts)?)
    }

    /// The operator's choices, with repositories' layers and prompts already read.
    pub fn combine(&self, layers: &[Layer], prompts: Prompts) -> Result<Configured, SettingsError> {
        let mut settings = settings::resolve(&self.file, layers, &self.overrides)?;
        settings.review.model.take_if(|_| self.no_model);
        let unknown = |key: &[&str], kind: &str, name: &str, known: &[String]| {
            let group = format!("{name}/*");
            let nearest = match known.iter().any(|rule| names_rule(&group, rule)) && kind == "rule"
            {
                true => &group,
                false => nearest(name, known.iter().map(String::as_str)).unwrap_or_default(),
            };
            let problem = format!("unknown {kind} `{name}`; the nearest is `{nearest}`");
            let mut files = layers.iter().rev().chain([&self.file]);
            match files.find(|layer| layer.sets(key) && layer.mentions(name)) {
                Some(layer) => layer.error_at(key, problem),
                None if kind == "lens" => SettingsError::new(
                    "--lens",
                    format!("{problem}. A repository's own lens counts once it is merged"),
                ),
                None => SettingsError::new("--lens", problem),
            }
        };
        let (mut lenses, passes) = (prompts.lenses(), prompts.passes());
        if let Some(name) =
            settings.review.lenses.iter().flatten().find(|name| !lenses.contains(name))
        {
            return Err(unknown(&["lenses"], "lens", name, &lenses));
        }
        if let Some(name) = settings.review.passes.keys().find(|name| !passes.contains(name)) {
            return Err(unknown(&["passes", name], "pass", name, &passes));
        }
        let mut rules: Vec<String> = reticent_packs::rules().map(str::to_owned).collect();
        rules.extend(
            lenses
                .iter()
                .map(|lens| format!("{lens}/other"))
                .chain(passes.iter().flat_map(|pass| prompts.rules(pass))),
        );
        if let Some(name) = settings
            .review
            .disabled_rules
            .iter()
            .find(|name| !rules.iter().any(|rule| names_rule(name, rule)))
        {
            return Err(unknown(&["disabled_rules"], "rule", name, &rules));
        }
        if settings.review.locked.contains(&Lock::Lenses) {
            lenses = self.prompts.lenses();
        }
        let chosen = |lens: &String| {
            settings.review.lenses.as_ref().is_none_or(|chosen| chosen.contains(lens))
        };
        lenses.retain(|lens| {
            settings.review.model.is_some() && settings.review.scope == Scope::All && chosen(lens)
        });
        Ok(Configured { settings, prompts, lenses })
    }
}

pub(crate) fn text_of(blob: Blob, name: &str) -> Result<Option<String>, SettingsError> {
    match blob {
        Blob::Text(text) => Ok(Some(text)),
        Blob::Missing => Ok(None),
        Blob::Binary | Blob::TextWithNuls => {
            Err(SettingsError::new(name, "it is not UTF-8 text; save it as UTF-8"))
        }
        Blob::TooLarge => Err(SettingsError::new(name, "it is too large")),
    }
}
