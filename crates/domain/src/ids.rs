//! Names of things, checked once so that they are safe in a URL, a path or a git argument.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

#[derive(Debug, thiserror::Error)]
#[error("{value:?} is not {expected}")]
pub struct InvalidId {
    value: String,
    expected: &'static str,
}

macro_rules! checked_string {
    ($(#[$doc:meta])* $name:ident, $expected:literal, $is_valid:expr) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl TryFrom<String> for $name {
            type Error = InvalidId;

            fn try_from(value: String) -> Result<Self, InvalidId> {
                if $is_valid(&value) { Ok(Self(value)) } else { Err(InvalidId { value, expected: $expected }) }
            }
        }

        impl FromStr for $name {
            type Err = InvalidId;

            fn from_str(value: &str) -> Result<Self, InvalidId> {
                value.to_owned().try_into()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }
    };
}

checked_string!(
    /// The full id of a git object.
    Sha,
    "a full git object id",
    is_object_id
);
checked_string!(
    /// `owner/name`, with any subgroups between the two.
    RepoName,
    "a repository's owner/name",
    is_repo_name
);

fn is_object_id(value: &str) -> bool {
    matches!(value.len(), 40 | 64) && value.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn is_repo_name(value: &str) -> bool {
    let is_part = |part: &str| {
        !matches!(part, "" | "." | "..")
            && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
    };
    // `github.com/acme/shop` is part of an address.
    let starts_with_a_host = |owner: &str, rest: &str| owner.contains('.') && rest.contains('/');
    value.split('/').all(is_part)
        && value.split_once('/').is_some_and(|(owner, rest)| !starts_with_a_host(owner, rest))
}

impl Sha {
    pub fn short(&self) -> &str {
        &self.0[..7]
    }
}

impl RepoName {
    /// The owner, and the rest.
    pub fn parts(&self) -> (&str, &str) {
        self.0.split_once('/').expect("checked when it was made")
    }

    pub fn in_lower_case(&self) -> Self {
        Self(self.0.to_lowercase())
    }

    /// The repository that holds the owner's shared settings.
    pub fn organisation_defaults(&self) -> Self {
        Self(format!("{}/.github", self.parts().0))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ForgeKind {
    #[default]
    GitHub = 0,
}

impl ForgeKind {
    fn is_the_default(&self) -> bool {
        *self == Self::default()
    }
}

/// A repository's key has its forge above this many bits of its id.
const ID_BITS: u32 = 56;

/// A repository, and the App installation through which it is reached.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repo {
    #[serde(default, skip_serializing_if = "ForgeKind::is_the_default")]
    pub forge: ForgeKind,
    /// The forge's id for it, which survives renames and transfers.
    pub id: i64,
    pub name: RepoName,
    /// Absent when a plain token is used in place of an App.
    pub installation: Option<i64>,
}

impl Repo {
    pub fn on_github(id: i64, name: RepoName, installation: Option<i64>) -> Self {
        Self { forge: ForgeKind::GitHub, id, name, installation }
    }

    /// What the store, the budgets and the mirrors know it by. No two forges share one.
    pub fn key(&self) -> i64 {
        (self.forge as i64) << ID_BITS | self.id
    }

    pub fn from_key(key: i64, name: &str, installation: Option<i64>) -> Result<Self, InvalidId> {
        match key >> ID_BITS {
            0 => Ok(Self::on_github(key, name.parse()?, installation)),
            _ => Err(InvalidId {
                value: key.to_string(),
                expected: "the key of a repository on a known forge",
            }),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PullRef {
    pub repo: Repo,
    pub number: i64,
}

/// A key that survives a rename of the repository.
impl fmt::Display for PullRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}#{}", self.repo.key(), self.number)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RunId(pub i64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct JobId(pub i64);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_would_escape_a_url_or_pass_for_a_flag_are_refused() {
        for name in
            ["acme", "acme/..", "acme/a/../b", "github.com/acme/shop", "acme/shop?x=1", "/shop"]
        {
            assert!(name.parse::<RepoName>().is_err(), "{name}");
        }
        assert!("--upload-pack=x".parse::<Sha>().is_err());
        assert_eq!("acme/.github".parse::<RepoName>().unwrap().parts(), ("acme", ".github"));
        assert_eq!("acme/pay/api".parse::<RepoName>().unwrap().parts(), ("acme", "pay/api"));
    }
}
