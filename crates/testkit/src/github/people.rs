//! The App's web flow, and what a person's token can list.

use std::collections::HashMap;

use axum::Json;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::{Url, form_urlencoded};

use super::auth::MAINTAINER;
use super::server::{Answer, Request};
use super::state::State;

pub const CLIENT_ID: &str = "Iv23standin";
pub const CLIENT_SECRET: &str = "a-client-secret-for-the-stand-in";

#[derive(Default)]
pub struct People {
    /// Who is signed in to GitHub in the browser. The maintainer, when absent.
    pub in_the_browser: Option<String>,
    pub callback_urls: Vec<String>,
    /// From token to login. Clearing this revokes them.
    pub tokens: HashMap<String, String>,
    /// From code to the login, the challenge and the callback URL.
    codes: HashMap<String, [String; 3]>,
}

fn fields(form: &[u8]) -> impl Fn(&str) -> String {
    let fields: HashMap<_, _> = form_urlencoded::parse(form).into_owned().collect();
    move |name| fields.get(name).cloned().unwrap_or_default()
}

/// As for a person who has authorised the App before.
pub fn authorize(people: &mut People, query: &str) -> Response {
    let field = fields(query.as_bytes());
    let callback = field("redirect_uri");
    if field("client_id") != CLIENT_ID
        || !people.callback_urls.contains(&callback)
        || field("code_challenge_method") != "S256"
    {
        return (
            StatusCode::BAD_REQUEST,
            "The redirect_uri is not associated with this application.",
        )
            .into_response();
    }
    let (code, login) = (
        format!("{:020x}", fastrand::u64(..)),
        people.in_the_browser.clone().unwrap_or(MAINTAINER.into()),
    );
    let back =
        Url::parse_with_params(&callback, [("code", &code), ("state", &field("state"))]).unwrap();
    people.codes.insert(code, [login, field("code_challenge"), callback]);
    Redirect::to(back.as_str()).into_response()
}

/// A refusal has status 200 too, and the answer is a form unless JSON is asked for.
pub fn redeem(people: &mut People, headers: &HeaderMap, form: &[u8]) -> Response {
    let field = fields(form);
    let challenge = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(field("code_verifier")));
    let (key, value) = match people.codes.remove(&field("code")) {
        _ if (field("client_id"), field("client_secret"))
            != (CLIENT_ID.into(), CLIENT_SECRET.into()) =>
        {
            ("error", "incorrect_client_credentials".into())
        }
        Some([login, expected, callback])
            if expected == challenge && callback == field("redirect_uri") =>
        {
            let token = format!("ghu_{:032x}", fastrand::u128(..));
            people.tokens.insert(token.clone(), login);
            ("access_token", token)
        }
        _ => ("error", "bad_verification_code".into()),
    };
    match crate::header(headers, "accept") {
        "application/json" => Json(json!({key: value})).into_response(),
        _ => format!("{key}={value}").into_response(),
    }
}

pub fn installations(state: &State) -> Answer {
    Ok((200, json!({"total_count": 1, "installations": [{"id": state.installation_id()}]})))
}

pub fn repositories(state: &State, login: &str, request: &Request) -> Answer {
    let can_read =
        |readers: &[String]| login == MAINTAINER || readers.iter().any(|reader| reader == login);
    let all: Vec<_> = state
        .repos
        .iter()
        .filter(|(_, repo)| repo.is_installed && can_read(&repo.readers))
        .collect();
    let size = request.number("per_page", 30).min(100);
    let permissions = json!({"admin": false, "push": login == MAINTAINER, "pull": true});
    let page = all.iter().skip((request.number("page", 1) - 1) * size).take(size);
    let page: Value = page
        .map(|(name, repo)| json!({"id": repo.id, "full_name": name, "permissions": permissions}))
        .collect();
    Ok((200, json!({"total_count": all.len(), "repositories": page})))
}
