//! Makes one call to a model.

use std::collections::HashSet;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use eventsource_stream::Eventsource;
use futures::{StreamExt, stream};
use reqwest::Response;
use reqwest::header::CONTENT_TYPE;
use reticent_domain::redact::Redactor;
use reticent_domain::settings::{Api, Harness, ModelName, Provider, ReviewSettings, Settings};
use reticent_domain::text::{decode, root_cause};
use serde_json::Value;

use crate::conversation::{Reply, Request};
use crate::endpoint::{Endpoint, Environment};
use crate::failure::{CallError, broken_connection, classify, error_message, header};
use crate::pi::{PiProcess, Route};
use crate::prices::Prices;
use crate::truncation::ReadWhole;
use crate::wire::{chat, messages, responses};

const BEDROCK_VERSION: &str = "bedrock-2023-05-31";
const MAX_RESPONSE_BYTES: usize = 32 << 20;
const MAX_ERROR_CHARS: usize = 300;

pub struct Models {
    http: OnceLock<reqwest::Result<reqwest::Client>>,
    pub(crate) operator: Settings,
    pub(crate) environment: Environment,
    redactor: Redactor,
    /// The models that have refused an explicit cache breakpoint.
    without_breakpoints: Mutex<HashSet<String>>,
    pub(crate) prices: Prices,
    pub(crate) read_whole: ReadWhole,
    /// Doubles with each further retry.
    pub(crate) first_retry: Duration,
}

impl Models {
    pub fn new(operator: &Settings, environment: Environment, redactor: Redactor) -> Self {
        Self {
            http: OnceLock::new(),
            operator: operator.clone(),
            environment,
            redactor,
            without_breakpoints: Mutex::default(),
            prices: Prices::new(&operator.prices),
            read_whole: ReadWhole::default(),
            first_retry: operator.service.first_retry(),
        }
    }

    /// Made on first use, since loading the system's certificates takes longer than the parser rules.
    fn http(&self) -> Result<&reqwest::Client, CallError> {
        let client = self.http.get_or_init(|| {
            reqwest::Client::builder()
                .user_agent(concat!("reticent/", env!("CARGO_PKG_VERSION")))
                // A redirect would carry the key to a host that nobody configured.
                .redirect(reqwest::redirect::Policy::none())
                .connect_timeout(Duration::from_secs(10))
                .timeout(Duration::from_secs(
                    self.operator.service.model_timeout_seconds.get().into(),
                ))
                .build()
        });
        client.as_ref().map_err(|error| CallError::Rejected(root_cause(error)))
    }

    /// Whether every model that these settings name has its URL and key, and a price if it needs one.
    pub fn check(&self, settings: &ReviewSettings) -> Result<(), String> {
        if let Some((name, _)) = self.operator.prices.iter().find(|(_, price)| !price.is_valid()) {
            return Err(format!(
                "`prices.\"{name}\"`: expected US dollars per million tokens, from 0 up"
            ));
        }
        for model in settings.models() {
            match self.operator.harness {
                Harness::Builtin => drop(Endpoint::new(model, &self.operator, &self.environment)?),
                Harness::Pi => drop(Route::new(model, &self.operator, &self.environment)?),
            }
            if self.operator.budgets_money() && self.prices.of(model).is_none() {
                return Err(format!(
                    "{model} has no known price, so a budget in money could not hold; set `prices.\"{model}\"`"
                ));
            }
        }
        Ok(())
    }

    /// `pi` holds the pass's process of Pi, once it has one.
    pub(crate) async fn call(
        &self,
        model: &ModelName,
        request: &Request<'_>,
        pi: &mut Option<PiProcess>,
    ) -> Result<Reply, CallError> {
        let mut reply = match self.operator.harness {
            Harness::Builtin => self.call_provider(model, request).await?,
            Harness::Pi => self.call_pi(model, request, pi).await?,
        };
        // Some servers report zeros, but no prompt is free.
        reply.tokens.take_if(|tokens| tokens.input_tokens == 0);
        Ok(reply)
    }

    async fn call_provider(
        &self,
        model: &ModelName,
        request: &Request<'_>,
    ) -> Result<Reply, CallError> {
        let endpoint =
            Endpoint::new(model, &self.operator, &self.environment).map_err(CallError::Rejected)?;
        let reply = match endpoint.api {
            Api::Messages => {
                if !messages::leaves_room_to_answer(request) {
                    return Err(CallError::Rejected(
                        "thinking must be below limits.max_output_tokens".into(),
                    ));
                }
                let mut body = messages::request(request);
                if model.provider == Provider::Bedrock {
                    body["anthropic_version"] = BEDROCK_VERSION.into();
                } else {
                    body["model"] = model.name.as_str().into();
                    // Proxies drop connections that stay silent through minutes of thinking.
                    body["stream"] = true.into();
                }
                messages::reply(&self.post(&endpoint, body).await?)
            }
            Api::Responses => {
                responses::reply(&self.post_response(&endpoint, model, request).await?)
            }
            Api::Chat => {
                let is_openai = matches!(
                    model.provider,
                    Provider::Openai | Provider::Azure | Provider::Bedrock
                );
                let cap = if is_openai { "max_completion_tokens" } else { "max_tokens" };
                chat::reply(&self.post(&endpoint, chat::request(request, &model.name, cap)).await?)
            }
        };
        reply.ok_or(CallError::Garbled)
    }

    /// Learns from the provider whether a model takes breakpoints, so that no list of models is kept.
    async fn post_response(
        &self,
        endpoint: &Endpoint,
        model: &ModelName,
        request: &Request<'_>,
    ) -> Result<Value, CallError> {
        let refusers = || self.without_breakpoints.lock().expect("no panic while locked");
        if !refusers().contains(&model.to_string()) {
            match self.post(endpoint, responses::request(request, &model.name, true)).await {
                Err(CallError::Rejected(why)) if why.contains(responses::BREAKPOINT) => {
                    refusers().insert(model.to_string())
                }
                other => return other,
            };
        }
        self.post(endpoint, responses::request(request, &model.name, false)).await
    }

    async fn post(&self, endpoint: &Endpoint, body: Value) -> Result<Value, CallError> {
        let body = body.to_string().into_bytes();
        let mut request = self.http()?.post(&endpoint.url).header(CONTENT_TYPE, "application/json");
        for (name, value) in endpoint.headers(&body).map_err(CallError::Rejected)? {
            request = request.header(name, value);
        }
        let response = request.body(body).send().await.map_err(broken_connection)?;
        let (status, headers) = (response.status(), response.headers().clone());
        let body = read_body(response).await?;
        if !status.is_success() {
            let body = decode(&body);
            let message =
                format!("HTTP {}: {}", status.as_u16(), self.quotable(&error_message(&body)));
            return Err(classify(status, &headers, &body, message, self.first_retry * 10));
        }
        if header(&headers, "content-type")
            .is_some_and(|kind| kind.starts_with("text/event-stream"))
        {
            let events = stream::iter([Ok::<_, std::convert::Infallible>(body)]).eventsource();
            let events = events
                .filter_map(async |event| serde_json::from_str::<Value>(&event.ok()?.data).ok());
            return messages::assemble(&events.collect::<Vec<_>>().await)
                .map_err(|why| CallError::Interrupted(self.quotable(&why)));
        }
        serde_json::from_slice(&body).map_err(|_| CallError::Garbled)
    }

    /// Providers echo keys and prompts in their errors, and ours end up on the check.
    pub(crate) fn quotable(&self, message: &str) -> String {
        self.redactor.remark(message, MAX_ERROR_CHARS)
    }
}

async fn read_body(mut response: Response) -> Result<Vec<u8>, CallError> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(broken_connection)? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_RESPONSE_BYTES {
            return Err(CallError::Garbled);
        }
    }
    Ok(body)
}
