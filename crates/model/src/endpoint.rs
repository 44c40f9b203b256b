//! Where each provider is, and how it wants to be authenticated.

use std::collections::HashMap;
use std::time::SystemTime;

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reticent_domain::settings::{Api, HttpUrl, ModelName, Provider, Settings};
use secrecy::{ExposeSecret, SecretString};

const ANTHROPIC_VERSION: &str = "2026-10-21";
const NEEDS_PI: &str = "a model named pi/... needs `harness = \"pi\"`";
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// Every variable that can hold a provider's secret.
pub const SECRET_VARIABLES: &[&str] = &[
    "ANTHROPIC_API_KEY",
    "OPENAI_API_KEY",
    "OPENAI_COMPATIBLE_API_KEY",
    "AZURE_OPENAI_API_KEY",
    "GEMINI_API_KEY",
    "GOOGLE_API_KEY",
    "OLLAMA_API_KEY",
    "AWS_BEARER_TOKEN_BEDROCK",
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
];

#[derive(Default)]
pub struct Environment {
    /// By the names in [`SECRET_VARIABLES`].
    pub secrets: HashMap<&'static str, SecretString>,
    pub aws_region: Option<String>,
}

pub struct Endpoint {
    pub api: Api,
    pub url: String,
    auth: Auth,
}

enum Auth {
    None,
    Bearer(SecretString),
    Header(&'static str, SecretString),
    Aws { credentials: Credentials, region: String },
}

impl Endpoint {
    /// The error says what to set.
    pub fn new(
        model: &ModelName,
        operator: &Settings,
        environment: &Environment,
    ) -> Result<Self, String> {
        let provider = model.provider;
        let base = match configured_url(model, operator)? {
            Some(url) => url.as_str().to_owned(),
            None => default_url(provider, environment)?,
        };
        let api = operator.providers.get(&provider).and_then(|own| own.api);
        let api = api.unwrap_or(match provider {
            Provider::Anthropic | Provider::Bedrock => Api::Messages,
            Provider::Openai | Provider::Azure => Api::Responses,
            Provider::OpenaiCompatible | Provider::Gemini | Provider::Ollama | Provider::Pi => {
                Api::Chat
            }
        });
        Ok(Self { api, url: full_url(&base, model, api), auth: auth(provider, environment)? })
    }

    pub fn key(&self) -> Option<SecretString> {
        match &self.auth {
            Auth::Bearer(key) | Auth::Header(_, key) => Some(key.clone()),
            Auth::None | Auth::Aws { .. } => None,
        }
    }

    /// The headers that authenticate a request with this body.
    pub fn headers(&self, body: &[u8]) -> Result<Vec<(String, String)>, String> {
        let mut headers = match &self.auth {
            Auth::None => Vec::new(),
            Auth::Bearer(key) => {
                vec![("authorization".into(), format!("Bearer {}", key.expose_secret()))]
            }
            Auth::Header(name, key) => vec![((*name).into(), key.expose_secret().into())],
            Auth::Aws { credentials, region } => signature(&self.url, body, credentials, region)
                .map_err(|e| format!("cannot sign the request: {e}"))?,
        };
        if self.api == Api::Messages && !self.url.ends_with("/invoke") {
            headers.push(("anthropic-version".into(), ANTHROPIC_VERSION.into()));
        }
        Ok(headers)
    }
}

pub fn configured_url<'a>(
    model: &ModelName,
    operator: &'a Settings,
) -> Result<Option<&'a HttpUrl>, String> {
    // A repository may choose another provider, whose key must not go to this URL.
    let is_main = match &operator.review.model {
        Some(main) => main.provider == model.provider,
        None if operator.model_url.is_none() || model.provider == Provider::OpenaiCompatible => {
            true
        }
        None => {
            return Err(format!(
                "the model's URL may not be meant for {model}; set the model beside the URL"
            ));
        }
    };
    let own = operator.providers.get(&model.provider).and_then(|own| own.url.as_ref());
    Ok(operator.model_url.as_ref().filter(|_| is_main).or(own))
}

fn region(environment: &Environment) -> Result<&str, String> {
    environment.aws_region.as_deref().ok_or_else(|| "bedrock needs a region: set AWS_REGION".into())
}

fn default_url(provider: Provider, environment: &Environment) -> Result<String, String> {
    Ok(match provider {
        Provider::Anthropic => "https://api.anthropic.com".into(),
        Provider::Openai => "https://api.openai.com".into(),
        Provider::Gemini => "https://generativelanguage.googleapis.com".into(),
        Provider::Pi => return Err(NEEDS_PI.into()),
        Provider::Ollama => "http://127.0.0.1:11434".into(),
        Provider::Bedrock => {
            format!("https://bedrock-runtime.{}.amazonaws.com", region(environment)?)
        }
        Provider::Azure | Provider::OpenaiCompatible => {
            let name = provider.name();
            return Err(format!(
                "{name} needs a URL: set --model-url, RETICENT_MODEL_URL or providers.{name}.url"
            ));
        }
    })
}

/// A bare host gets the provider's usual path; a base that has a path is taken as it is.
fn full_url(base: &str, model: &ModelName, api: Api) -> String {
    let is_bare_host = base.matches('/').count() == 2;
    let version = match model.provider {
        _ if !is_bare_host => "",
        Provider::Azure | Provider::Bedrock => "/openai/v1",
        Provider::Gemini => "/v1beta/openai",
        _ => "/v1",
    };
    match api {
        Api::Messages if model.provider == Provider::Bedrock => {
            format!("{base}/model/{}/invoke", utf8_percent_encode(&model.name, RESERVED))
        }
        Api::Messages => format!("{}/v1/messages", base.trim_end_matches("/v1")),
        Api::Responses => format!("{base}{version}/responses"),
        Api::Chat => format!("{base}{version}/chat/completions"),
    }
}

fn auth(provider: Provider, environment: &Environment) -> Result<Auth, String> {
    let optional = |name: &str| environment.secrets.get(name).cloned();
    let required = |name: &str| {
        optional(name).ok_or_else(|| format!("{} needs a key: set {name}", provider.name()))
    };
    Ok(match provider {
        Provider::Anthropic => Auth::Header("x-api-key", required("ANTHROPIC_API_KEY")?),
        Provider::Openai => Auth::Bearer(required("OPENAI_API_KEY")?),
        Provider::Azure => Auth::Header("api-key", required("AZURE_OPENAI_API_KEY")?),
        Provider::Gemini => Auth::Bearer(
            required("GEMINI_API_KEY").or_else(|e| optional("GOOGLE_API_KEY").ok_or(e))?,
        ),
        Provider::OpenaiCompatible => {
            optional("OPENAI_COMPATIBLE_API_KEY").map_or(Auth::None, Auth::Bearer)
        }
        Provider::Pi => return Err(NEEDS_PI.into()),
        Provider::Ollama => optional("OLLAMA_API_KEY").map_or(Auth::None, Auth::Bearer),
        Provider::Bedrock => {
            match (optional("AWS_BEARER_TOKEN_BEDROCK"), optional("AWS_ACCESS_KEY_ID")) {
                (Some(token), _) => Auth::Bearer(token),
                (None, Some(id)) => {
                    let secret = required("AWS_SECRET_ACCESS_KEY")?;
                    let session =
                        optional("AWS_SESSION_TOKEN").map(|token| token.expose_secret().to_owned());
                    let credentials = Credentials::new(
                        id.expose_secret(),
                        secret.expose_secret(),
                        session,
                        None,
                        "environment",
                    );
                    Auth::Aws { credentials, region: region(environment)?.to_owned() }
                }
                (None, None) => {
                    return Err(
                        "bedrock needs a key: set AWS_BEARER_TOKEN_BEDROCK or AWS_ACCESS_KEY_ID"
                            .into(),
                    );
                }
            }
        }
    })
}

fn signature(
    url: &str,
    body: &[u8],
    credentials: &Credentials,
    region: &str,
) -> Result<Vec<(String, String)>, Box<dyn std::error::Error>> {
    let identity = credentials.clone().into();
    let parameters = SigningParams::builder()
        .identity(&identity)
        .region(region)
        .name("bedrock")
        .time(SystemTime::now())
        .settings(SigningSettings::default())
        .build()?;
    let request = SignableRequest::new("POST", url, std::iter::empty(), SignableBody::Bytes(body))?;
    let (instructions, _) = sign(request, &parameters.into())?.into_parts();
    Ok(instructions.headers().map(|(name, value)| (name.to_owned(), value.to_owned())).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_model_url_only_serves_the_provider_of_the_main_model() {
        let operator = Settings {
            review: reticent_domain::settings::ReviewSettings {
                model: "openai-compatible/local".parse().ok(),
                ..Default::default()
            },
            model_url: "http://127.0.0.1:8000/v1/".parse().ok(),
            ..Settings::default()
        };
        let secrets = SECRET_VARIABLES.iter().map(|name| (*name, "key".into())).collect();
        let environment = Environment { secrets, aws_region: Some("eu-west-1".into()) };
        let url = |model: &str| {
            Endpoint::new(&model.parse().unwrap(), &operator, &environment).unwrap().url
        };

        assert_eq!(url("openai-compatible/other"), "http://127.0.0.1:8000/v1/chat/completions");
        assert_eq!(url("anthropic/a"), "https://api.anthropic.com/v1/messages");
        assert_eq!(url("openai/a"), "https://api.openai.com/v1/responses");
        assert_eq!(
            url("gemini/a"),
            "https://generativelanguage.googleapis.com/v1beta/openai/chat/completions"
        );
        assert_eq!(
            url("bedrock/a.b:0/../c"),
            "https://bedrock-runtime.eu-west-1.amazonaws.com/model/a.b%3A0%2F..%2Fc/invoke"
        );
    }
}
