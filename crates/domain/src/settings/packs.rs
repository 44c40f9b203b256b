//! The settings of the rule packs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ReviewSettings;
use crate::glob::Pattern;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// The lenses and the packs.
    All,
    /// Only the packs: no lens runs, and no other file is reviewed.
    Packs,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PackSettings {
    pub sql: SqlSettings,
    pub prisma: PrismaSettings,
    pub route: RouteSettings,
    pub job: JobSettings,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SqlSettings {
    /// The migrations, in place of the usual paths.
    pub paths: Option<Vec<Pattern>>,
    /// Whether statements need `IF [NOT] EXISTS`. When absent, the folder's habit decides.
    pub require_if_not_exists: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PrismaSettings {
    /// The schema files, in place of every `.prisma` file.
    pub paths: Option<Vec<Pattern>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RouteSettings {
    /// The route files, in place of the usual paths.
    pub paths: Option<Vec<Pattern>>,
    /// Functions and wrappers that establish who is calling.
    pub auth_helpers: Vec<String>,
    /// Functions and wrappers that admit only administrators.
    pub admin_helpers: Vec<String>,
    /// Functions that validate a body, beyond those whose names say so.
    pub validators: Vec<String>,
    /// Tables or models that a handler may only touch after an auth check.
    pub protected_tables: Vec<String>,
    /// Tables or models that a handler may only write inside a transaction.
    pub transactional_tables: Vec<String>,
}

impl RouteSettings {
    /// Whether a parser can tell that an auth check is missing.
    pub fn decides_auth(&self) -> bool {
        !self.auth_helpers.is_empty() && !self.protected_tables.is_empty()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct JobSettings {
    /// The jobs, in place of the usual paths.
    pub paths: Option<Vec<Pattern>>,
    /// Calls that move money, beyond Stripe's, such as `payments.send`.
    pub payment_calls: Vec<String>,
}

impl ReviewSettings {
    pub fn is_enabled(&self, rule: &str) -> bool {
        !self.disabled_rules.iter().any(|name| names_rule(name, rule))
    }
}

/// Whether `name` is this rule's id, or its pack or lens followed by `/*`.
pub fn names_rule(name: &str, rule: &str) -> bool {
    let name = name.to_lowercase();
    name == rule
        || name.strip_suffix("/*").is_some_and(|group| rule.split('/').next() == Some(group))
}
