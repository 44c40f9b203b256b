//! Two configurations, between which the service splits pull requests.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Depth, ModelName, PassSettings, Percent, RepoPattern, Thinking};
use crate::identity::percentile;
use crate::ids::PullRef;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Experiment {
    /// Its results are kept under this. Another name draws the pull requests anew.
    pub name: String,
    /// Those that take part. All, when absent.
    pub repositories: Option<Vec<RepoPattern>>,
    /// The share of pull requests that get `b`.
    #[serde(default = "half")]
    pub percent: Percent,
    /// What differs from the usual settings in each arm.
    #[serde(default)]
    pub a: ArmSettings,
    pub b: ArmSettings,
}

fn half() -> Percent {
    Percent(50)
}

/// These are laid over the operator's and the repository's settings of the same names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ArmSettings {
    pub model: Option<ModelName>,
    pub fallback_model: Option<ModelName>,
    pub thinking: Option<Thinking>,
    pub passes: Option<BTreeMap<String, PassSettings>>,
    pub depth: Option<Depth>,
    pub lenses: Option<Vec<String>>,
    pub ensemble: Option<Vec<ModelName>>,
    pub max_comments: Option<usize>,
    /// A folder of prompts laid over the operator's.
    pub prompts_dir: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Arm {
    A,
    B,
}

impl Arm {
    pub const BOTH: [Self; 2] = [Self::A, Self::B];

    pub fn name(self) -> &'static str {
        ["a", "b"][self as usize]
    }
}

impl Experiment {
    pub fn settings(&self, arm: Arm) -> &ArmSettings {
        [&self.a, &self.b][arm as usize]
    }

    /// `None` for a pull request that takes no part.
    pub fn draw(&self, pull: &PullRef) -> Option<Arm> {
        let takes_part = self
            .repositories
            .as_ref()
            .is_none_or(|all| all.iter().any(|glob| glob.matches(&pull.repo.name)));
        takes_part.then(|| {
            if percentile(["experiment", &self.name, &pull.to_string()]) < self.percent.0 {
                Arm::B
            } else {
                Arm::A
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ids::Repo;

    #[test]
    fn a_draw_is_stable_near_its_share_and_unrelated_to_another_experiments() {
        let experiment = |name: &str| -> Experiment {
            toml::from_str(&format!("name = '{name}'\npercent = 20\nb = {{}}")).unwrap()
        };
        let (first, second) = (experiment("first"), experiment("second"));
        let repo = Repo::on_github(7, "acme/shop".parse().unwrap(), None);
        let in_b = |experiment: &Experiment, number| {
            experiment.draw(&PullRef { repo: repo.clone(), number }) == Some(Arm::B)
        };
        assert!((900..1100).contains(&(0..5000).filter(|&number| in_b(&first, number)).count()));
        assert!((150..250).contains(
            &(0..5000).filter(|&number| in_b(&first, number) && in_b(&second, number)).count()
        ));
    }
}
