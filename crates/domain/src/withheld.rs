//! The paths that no model may see.

use std::sync::LazyLock;

use itertools::Itertools;

use crate::account::SkipKind;
use crate::glob::{self, Patterns};
use crate::route::is_source;
use crate::settings::ReviewSettings;
use crate::text::{original_of, split_path};

/// Files whose job is to hold secrets. No redaction can tell those from other values.
const FOR_SECRETS: &[&str] = &[
    "{.env,.env.*,.env-*,.env_*,*.env,.envrc,.dev.vars,.dev.vars.*,.secrets,.Renviron}",
    "{.flaskenv,env.production,env.staging,env.local,terraform.tfvars,secret*.tfvars}",
    "{.npmrc,.composer/auth.json,secrets.yaml,secrets.yml,secrets/*.txt}",
    "{.pgpass,pgpass.conf,.my.cnf,.netrc,_netrc,.git-credentials,.pypirc,.htpasswd}",
    "{.vault-token,.vault_pass,.vault_pass.txt,.s3cfg,.boto,.dockercfg,kubeconfig,*.kubeconfig}",
    "{*.key,*.pem,*.p8,*.p12,*.pfx,*.ppk,*.jks,*.keystore,id_rsa,id_dsa,id_ecdsa,id_ed25519}",
    "{*.tfstate,secrets.toml,secrets.json,credentials.json,client_secret*.json}",
    "{.aws/credentials,.cargo/credentials,.cargo/credentials.toml,.gem/credentials}",
    "{.docker/config.json,.kube/config}",
    // What `reticent setup` writes.
    "{webhook-secret,client-secret}",
];
const EXAMPLE_WORDS: &[&str] = &["example", "sample", "template", "tmpl", "dist", "defaults"];

static SECRET_FILES: LazyLock<globset::GlobSet> = LazyLock::new(|| {
    let globs = FOR_SECRETS.iter().map(|names| glob::compile(&format!("**/{names}")));
    let globs: Vec<_> = globs.try_collect().expect("valid built-in patterns");
    globset::GlobSet::new(globs).expect("valid built-in patterns")
});

pub struct Withheld(Patterns);

impl Withheld {
    pub fn new(settings: &ReviewSettings) -> Result<Self, globset::Error> {
        Patterns::new(&settings.never_send).map(Self)
    }

    /// Why the path is withheld, if it is.
    pub fn why(&self, path: &str) -> Option<SkipKind> {
        if self.0.matches(path) {
            Some(SkipKind::NeverSend)
        } else {
            holds_secrets(path).then_some(SkipKind::Secrets)
        }
    }

    pub fn covers(&self, path: &str) -> bool {
        self.why(path).is_some()
    }
}

fn holds_secrets(path: &str) -> bool {
    let path = original_of(path);
    // Composer's. Further down, a file of this name mostly holds translations.
    if path == "auth.json" {
        return true;
    }
    let name = split_path(path).1.to_lowercase();
    let is_an_example = name.split(['.', '-', '_']).any(|word| EXAMPLE_WORDS.contains(&word));
    // `example.com.key` is a key, whatever it is named after.
    let is_harmless = is_source(path) || (is_an_example && name.contains("env"));
    !is_harmless && SECRET_FILES.is_match(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn examples_and_code_are_not_taken_for_secrets() {
        let withheld = Withheld::new(&ReviewSettings::default()).unwrap();
        for path in [
            "a/.ENV",
            ".env.local",
            "prod.env",
            "example.com.key",
            ".env~",
            "master.key.bak",
            ".npmrc",
            "auth.json",
            "home/.aws/credentials",
        ] {
            assert_eq!(withheld.why(path), Some(SkipKind::Secrets), "{path}");
        }
        for path in [
            ".env.example",
            "sample.env",
            ".env.ts",
            ".env/bin/run",
            "id_rsa.pub",
            "en/auth.json",
            "key.rs",
        ] {
            assert_eq!(withheld.why(path), None, "{path}");
        }
    }
}
