//! Whether a repository, and a pull request in it, is reviewed unasked.

use sha2::{Digest, Sha256};

use crate::ids::{Repo, RepoName};
use crate::job::Skip;
use crate::settings::{Filters, Presence, Rollout};

impl Rollout {
    /// A rename does not bring a repository in that `except` names.
    pub fn presence(&self, repo: &Repo, former_names: &[RepoName], topics: &[String]) -> Presence {
        let mut names = former_names.iter().chain([&repo.name]);
        if names.any(|name| self.except.iter().any(|pattern| pattern.matches(name))) {
            return Presence::Off;
        }
        let choices = [
            self.repositories.as_ref().map(|all| all.iter().any(|glob| glob.matches(&repo.name))),
            self.topics.as_ref().map(|chosen| any_among(topics, chosen)),
            self.percent.map(|percent| percentile(repo.id) < percent.0),
        ];
        let is_chosen = choices.contains(&Some(true)) || choices == [None; 3];
        if is_chosen { self.mode } else { self.others }
    }
}

/// By id, which a rename keeps.
fn percentile(repo_id: i64) -> u64 {
    let digest = Sha256::digest(repo_id.to_be_bytes());
    digest[..7].iter().fold(0, |number, &byte| number << 8 | u64::from(byte)) % 100
}

fn any_among(names: &[String], list: &[String]) -> bool {
    names.iter().any(|name| is_among(name, list))
}

fn is_among(name: &str, list: &[String]) -> bool {
    list.iter().any(|listed| listed.to_lowercase() == name.to_lowercase())
}

/// Who opened a pull request, and how it is labelled.
#[derive(Clone, Debug, Default)]
pub struct Provenance {
    pub author: String,
    pub is_bot: bool,
    pub labels: Vec<String>,
    /// It comes from a fork of a public repository, by someone who is not known to belong there.
    pub may_be_outsider: bool,
}

impl Filters {
    pub fn skip(&self, pull: &Provenance, base_branch: &str) -> Option<Skip> {
        let lacks_label =
            !self.only_labels.is_empty() && !any_among(&pull.labels, &self.only_labels);
        let is_other_base = !self.base_branches.is_empty()
            && !self.base_branches.iter().any(|pattern| pattern.matches(base_branch));
        let reasons = [
            (self.skip_bots && pull.is_bot, Skip::Author),
            (is_among(&pull.author, &self.skip_authors), Skip::Author),
            (lacks_label || any_among(&pull.labels, &self.skip_labels), Skip::Label),
            (is_other_base, Skip::BaseBranch),
            (pull.may_be_outsider && !self.review_outsiders, Skip::Outsider),
        ];
        reasons.into_iter().find_map(|(applies, why)| applies.then_some(why))
    }

    pub fn names_label(&self, label: &str) -> bool {
        is_among(label, &self.skip_labels) || is_among(label, &self.only_labels)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn presence(rollout: &str, id: i64, name: &str, topics: &[String]) -> Presence {
        let repo = Repo::on_github(id, name.parse().unwrap(), None);
        toml::from_str::<Rollout>(rollout).unwrap().presence(&repo, &[], topics)
    }

    #[test]
    fn any_selector_takes_a_repository_in_and_an_exception_wins() {
        let rollout = "repositories = ['acme/pay-*']\ntopics = ['Pilot']\n\
            except = ['*/pay-vault']\nothers = 'shadow'";
        assert_eq!(presence(rollout, 1, "ACME/pay-api", &[]), Presence::Live);
        assert_eq!(presence(rollout, 1, "acme/shop", &["pilot".into()]), Presence::Live);
        assert_eq!(presence(rollout, 1, "acme/shop", &[]), Presence::Shadow);
        assert_eq!(presence(rollout, 1, "acme/pay-vault", &[]), Presence::Off);
        assert_eq!(presence("", 1, "acme/shop", &[]), Presence::Live);
        assert_eq!(presence("repositories = []", 1, "acme/shop", &[]), Presence::Off);
    }

    #[test]
    fn a_percentage_is_near_its_share_and_raising_it_drops_nobody() {
        let chosen = |percent: u8| -> Vec<_> {
            let rollout = format!("percent = {percent}");
            (0..2000).filter(|&id| presence(&rollout, id, "a/b", &[]) == Presence::Live).collect()
        };
        let (few, more) = (chosen(10), chosen(30));
        assert!((160..240).contains(&few.len()), "{}", few.len());
        assert!(few.iter().all(|id| more.contains(id)));
        assert_eq!((chosen(0).len(), chosen(100).len()), (0, 2000));
    }
}
