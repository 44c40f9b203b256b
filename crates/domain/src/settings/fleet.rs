//! Which repositories and pull requests the service reviews, and how long it keeps the record.

use globset::{GlobBuilder, GlobMatcher};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ids::RepoName;

/// A glob over a whole name, such as `release/*`. Letter case is ignored.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String")]
pub struct NamePattern(GlobMatcher);

impl NamePattern {
    pub fn matches(&self, name: &str) -> bool {
        self.0.is_match(name)
    }
}

impl PartialEq for NamePattern {
    fn eq(&self, other: &Self) -> bool {
        self.0.glob() == other.0.glob()
    }
}

impl TryFrom<String> for NamePattern {
    type Error = String;

    fn try_from(pattern: String) -> Result<Self, String> {
        if pattern.starts_with('!') {
            return Err(format!("`{pattern}`: patterns cannot be negated"));
        }
        let glob = GlobBuilder::new(&pattern).case_insensitive(true).build();
        Ok(Self(glob.map_err(|error| format!("`{pattern}`: {}", error.kind()))?.compile_matcher()))
    }
}

impl From<NamePattern> for String {
    fn from(pattern: NamePattern) -> Self {
        pattern.0.glob().glob().to_owned()
    }
}

/// A glob over `owner/name`, such as `acme/pay-*`. Letter case is ignored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct RepoPattern(NamePattern);

impl RepoPattern {
    pub fn as_str(&self) -> &str {
        self.0.0.glob().glob()
    }

    pub fn matches(&self, repo: &RepoName) -> bool {
        self.0.matches(repo.as_str())
    }
}

impl TryFrom<String> for RepoPattern {
    type Error = String;

    fn try_from(pattern: String) -> Result<Self, String> {
        let has_both_parts = matches!(pattern.split('/').collect_tuple(), Some((owner, name))
            if !owner.is_empty() && !name.is_empty());
        if pattern != "*" && (!has_both_parts || pattern.contains(char::is_whitespace)) {
            return Err(format!(
                "`{pattern}`: expected owner/name, such as `acme/shop` or `acme/*`"
            ));
        }
        pattern.try_into().map(Self)
    }
}

/// What the service does in a repository.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Presence {
    /// It reviews and posts.
    Live,
    /// It reviews, and writes nothing to GitHub.
    Shadow,
    /// It does nothing.
    Off,
}

/// A repository is chosen when any of `repositories`, `topics` and `percent` takes it in. When
/// none of them is set, all are chosen.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Rollout {
    pub repositories: Option<Vec<RepoPattern>>,
    pub topics: Option<Vec<String>>,
    /// A share of all repositories. Raising it only ever adds some.
    pub percent: Option<Percent>,
    /// Off, whatever else is set.
    pub except: Vec<RepoPattern>,
    /// What happens in the chosen repositories.
    pub mode: Presence,
    /// What happens in the rest.
    pub others: Presence,
}

impl Default for Rollout {
    fn default() -> Self {
        Self {
            repositories: None,
            topics: None,
            percent: None,
            except: Vec::new(),
            mode: Presence::Live,
            others: Presence::Off,
        }
    }
}

/// From 0 to 100.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "u64")]
pub struct Percent(pub(crate) u64);

impl TryFrom<u64> for Percent {
    type Error = &'static str;

    fn try_from(percent: u64) -> Result<Self, Self::Error> {
        (percent <= 100).then_some(Self(percent)).ok_or("expected a number from 0 to 100")
    }
}

/// Pull requests that get a skipped check. `/reticent review` reviews them all the same.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Filters {
    /// Skip what any bot has opened.
    pub skip_bots: bool,
    /// Logins, such as `dependabot[bot]`.
    pub skip_authors: Vec<String>,
    pub skip_labels: Vec<String>,
    /// Review only pull requests with one of these labels. All, when empty.
    pub only_labels: Vec<String>,
    /// Review only pull requests into these branches. All, when empty.
    pub base_branches: Vec<NamePattern>,
    /// On a public repository, also review what someone without write access has opened.
    pub review_outsiders: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    /// How long what was said to models is kept.
    pub transcript_days: u16,
    /// How long ended runs are kept, with their diffs and findings.
    pub run_days: u16,
}

impl Default for Retention {
    fn default() -> Self {
        Self { transcript_days: 7, run_days: 90 }
    }
}
