//! Ceilings on what is spent, and on how fast.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ModelName, Provider, RepoPattern, Settings};
use crate::ids::RepoName;

/// A sum of US dollars.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
pub struct Dollars(f64);

impl Dollars {
    pub fn get(self) -> f64 {
        self.0
    }
}

impl TryFrom<f64> for Dollars {
    type Error = &'static str;

    fn try_from(dollars: f64) -> Result<Self, Self::Error> {
        let is_a_sum = (0.0..=1e9).contains(&dollars);
        is_a_sum.then_some(Self(dollars)).ok_or("expected US dollars, from 0 to 1,000,000,000")
    }
}

/// A ceiling. What it leaves out keeps its default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Budget {
    /// Input and output tokens, cached ones included.
    pub tokens: Option<u64>,
    /// US dollars. Once this is set, every model must have a price.
    pub usd: Option<Dollars>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Budgets {
    /// One review.
    pub run: Budget,
    /// All reviews of one pull request, and the answers on it.
    pub pull_request: Budget,
    /// One repository, from midnight UTC.
    pub repository_day: Budget,
    /// One organisation, from midnight UTC.
    pub organisation_day: Budget,
    /// One organisation, from the first of the month.
    pub organisation_month: Budget,
}

/// Repositories that share a budget, a list of providers or a line of `reticent usage`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Group {
    pub repositories: Vec<RepoPattern>,
    /// What they may spend together from midnight UTC.
    #[serde(default)]
    pub day: Budget,
    /// What they may spend together from the first of the month.
    #[serde(default)]
    pub month: Budget,
    /// The only providers that may see their code, fallbacks included.
    pub providers: Option<Vec<Provider>>,
}

/// A limit for the whole fleet. What it leaves out is not limited.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RateLimit {
    pub requests_per_minute: Option<NonZeroU32>,
    /// Input and output tokens, cached ones included.
    pub tokens_per_minute: Option<NonZeroU32>,
    /// Calls in flight.
    pub concurrency: Option<NonZeroU32>,
}

/// A provider, such as `anthropic`, or one model as `provider/name`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct ModelScope(String);

impl ModelScope {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn covers(&self, model: &ModelName) -> bool {
        self.0 == model.provider.name() || self.0 == model.to_string()
    }
}

impl TryFrom<String> for ModelScope {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Ok(Self(if text.contains('/') {
            text.parse::<ModelName>()?.to_string()
        } else {
            format!("{text}/any").parse::<ModelName>()?.provider.name().to_owned()
        }))
    }
}

impl super::ReviewSettings {
    /// Drops the fallbacks and ensemble members that the `operator` forbids in this repository. A forbidden first
    /// choice is an error, as nothing can stand in for it.
    pub fn restrict_providers(
        &mut self,
        operator: &Settings,
        names: &[RepoName],
    ) -> Result<(), String> {
        self.ensemble.retain(|model| operator.forbids(names, model).is_none());
        let of_passes = self.passes.values_mut().map(|pass| &mut pass.fallback_model);
        for fallback in of_passes.chain([&mut self.fallback_model]) {
            fallback.take_if(|model| operator.forbids(names, model).is_some());
        }
        self.models()
            .into_iter()
            .find_map(|model| operator.forbids(names, model))
            .map_or(Ok(()), Err)
    }
}

impl Settings {
    pub fn groups_of<'a>(
        &'a self,
        repo: &'a RepoName,
    ) -> impl Iterator<Item = (&'a String, &'a Group)> {
        self.groups
            .iter()
            .filter(|(_, group)| group.repositories.iter().any(|pattern| pattern.matches(repo)))
    }

    pub fn locks_providers(&self) -> bool {
        self.groups.values().any(|group| group.providers.is_some())
    }

    /// Why the code of a repository that has had these names may not go to this model, if it may not.
    pub fn forbids(&self, names: &[RepoName], model: &ModelName) -> Option<String> {
        let (name, _) = names.iter().flat_map(|name| self.groups_of(name)).find(|(_, group)| {
            group.providers.as_ref().is_some_and(|allowed| !allowed.contains(&model.provider))
        })?;
        Some(format!("{model} may not be used here, by the operator's `groups.{name}.providers`"))
    }

    /// Whether the operator has set any ceiling in money.
    pub fn budgets_money(&self) -> bool {
        let Budgets { run, pull_request, repository_day, organisation_day, organisation_month } =
            self.budgets;
        let of_groups = self.groups.values().flat_map(|group| [group.day, group.month]);
        [run, pull_request, repository_day, organisation_day, organisation_month]
            .into_iter()
            .chain(of_groups)
            .any(|budget| budget.usd.is_some())
    }

    /// The limits that a call to this model is under: its provider's, and its own.
    pub fn rate_limits_of(&self, model: &ModelName) -> Vec<(&str, RateLimit)> {
        let covering = self.rate_limits.iter().filter(|(scope, _)| scope.covers(model));
        covering.map(|(scope, limit)| (scope.as_str(), *limit)).collect()
    }
}
