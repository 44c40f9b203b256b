//! A GitHub's addresses, all derived from the one that the operator configured.

use anyhow::{Context, bail};
use reticent_domain::ids::RepoName;
use reticent_domain::settings::HttpUrl;
use url::Url;

#[derive(Clone, Debug, PartialEq)]
pub struct Host {
    pub(crate) api_origin: String,
    pub(crate) rest_prefix: String,
    pub(crate) graphql_path: String,
    pub(crate) web_origin: String,
}

impl Host {
    pub fn new(api_url: &HttpUrl) -> Self {
        let url = api_url.to_url();
        let api_origin = url.origin().ascii_serialization();
        let rest_prefix = url.path().trim_end_matches('/').to_owned();
        let web_origin = if rest_prefix.is_empty() {
            api_origin.replacen("://api.", "://", 1)
        } else {
            api_origin.clone()
        };
        let graphql_path = format!("{}/graphql", rest_prefix.trim_end_matches("/v3"));
        Self { api_origin, rest_prefix, graphql_path, web_origin }
    }

    pub fn web_url(&self, repo: &RepoName) -> String {
        format!("{}/{repo}", self.web_origin)
    }

    /// Where a browser posts the manifest of an App for this organisation, or for its user.
    pub fn new_app_url(&self, organisation: Option<&str>, state: &str) -> String {
        let owner = organisation.map(|name| format!("/organizations/{name}")).unwrap_or_default();
        format!("{}{owner}/settings/apps/new?state={state}", self.web_origin)
    }

    pub fn git_url(&self, repo: &RepoName) -> String {
        format!("{}.git", self.web_url(repo))
    }

    /// A pull request's repository and number. Another host is refused, as it would get our token.
    pub fn parse_pull_url(&self, text: &str) -> anyhow::Result<(RepoName, i64)> {
        let expected = || {
            format!("expected a pull request's URL, such as {}/OWNER/REPO/pull/1", self.web_origin)
        };
        let url = Url::parse(text).ok().filter(Url::has_host).with_context(expected)?;
        let [owner, name, "pull", number, ..] =
            url.path_segments().into_iter().flatten().collect::<Vec<_>>()[..]
        else {
            bail!(expected());
        };
        let origin = url.origin().ascii_serialization();
        if origin.replacen("://www.", "://", 1) != self.web_origin {
            bail!(
                "{origin} is not the configured GitHub; if you trust it, set RETICENT_GITHUB_API_URL={origin}/api/v3"
            );
        }
        Ok((format!("{owner}/{name}").parse()?, number.parse().ok().with_context(expected)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn host(api_url: &str) -> Host {
        Host::new(&api_url.parse().unwrap())
    }

    #[test]
    fn every_address_follows_from_the_rest_api() {
        let repo = "acme/shop".parse().unwrap();
        let cloud = host("https://api.github.com");
        assert_eq!(
            (cloud.graphql_path.as_str(), cloud.git_url(&repo).as_str()),
            ("/graphql", "https://github.com/acme/shop.git")
        );
        let server = host("https://api.corp.example/api/v3/");
        assert_eq!(server.graphql_path, "/api/graphql");
        assert_eq!(server.git_url(&repo), "https://api.corp.example/acme/shop.git");
    }

    #[test]
    fn only_a_pull_request_on_the_configured_host_is_accepted() {
        let cloud = host("https://api.github.com");
        let (repo, number) =
            cloud.parse_pull_url("https://GitHub.com/acme/shop/pull/12/files?w=1#diff").unwrap();
        assert_eq!((repo.as_str(), number), ("acme/shop", 12));
        let error = |url| cloud.parse_pull_url(url).unwrap_err().to_string();
        assert!(
            error("https://github.com.example/acme/shop/pull/12")
                .contains("not the configured GitHub")
        );
        assert!(error("https://github.com/acme/shop/issues/12").starts_with("expected"));
    }
}
