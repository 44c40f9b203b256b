//! Signing in and out. These are the only routes that a stranger reaches, and they show no data.

use anyhow::{Context, anyhow, ensure};
use axum::extract::{Query, State};
use axum::http::header::WWW_AUTHENTICATE;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use axum::{Extension, Form};
use maud::html;
use reticent_domain::text::one_line;
use serde::Deserialize;

use crate::problem::Result;
use crate::session::{PendingSignIn, Person, Session, unguessable};
use crate::viewer::Viewing;
use crate::{Entrance, Shared, layout, links};

const MAX_ADDRESS_BYTES: usize = 1500;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Fields {
    next: String,
    token: String,
    code: String,
    state: String,
    form_token: String,
}

/// Only an address on this host.
fn local(next: &str) -> &str {
    let is_plain = next.len() <= MAX_ADDRESS_BYTES
        && next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    let is_a_page = next.starts_with('/') && !next.starts_with("//") && !next.starts_with("/auth/");
    if is_plain && is_a_page { next } else { "/" }
}

pub fn page(entrance: &Entrance, next: &str, trouble: Option<&str>) -> Response {
    let body = html! {
        h1 { "Sign in" }
        @if let Some(trouble) = trouble { p.notice role="alert" { (trouble) } }
        @if entrance.sign_in.is_some() {
            p { "You will see the repositories that you can read on GitHub." }
            p { a.button.primary href=(links::with_query("/auth/github", &[("next", local(next))])) { "Sign in with GitHub" } }
        }
        @if entrance.has_operator() {
            form method="post" action="/auth/token" {
                input type="hidden" name="next" value=(local(next));
                label { "Operator token" input type="password" name="token" autocomplete="current-password" required; }
                button { "Sign in as the operator" }
            }
        }
    };
    (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, "Bearer")], layout::bare("Sign in", body))
        .into_response()
}

fn begin_session(
    entrance: &Entrance,
    person: Option<Person>,
    next: &str,
) -> anyhow::Result<Response> {
    let session = Session { person, form_token: unguessable()? };
    let cookies = AppendHeaders([
        entrance.cookies.write(&session),
        entrance.cookies.remove::<PendingSignIn>(),
    ]);
    Ok((cookies, Redirect::to(local(next))).into_response())
}

fn or_sign_in_again(
    entrance: &Entrance,
    next: &str,
    signed_in: anyhow::Result<Response>,
) -> Response {
    signed_in.unwrap_or_else(|error| {
        let why = one_line(&format!("{error:#}"));
        tracing::warn!(error = why, "a sign-in failed");
        page(entrance, next, Some(&format!("You are not signed in: {why}.")))
    })
}

pub async fn to_github(
    State(dashboard): Shared,
    Query(Fields { next, .. }): Query<Fields>,
) -> Response {
    let entrance = &dashboard.entrance;
    let leave = || {
        let sign_in = entrance.sign_in.as_ref().context("signing in with GitHub is not set up")?;
        let attempt = PendingSignIn {
            state: unguessable()?,
            verifier: unguessable()?,
            next: local(&next).into(),
        };
        Ok((
            [entrance.cookies.write(&attempt)],
            Redirect::to(&sign_in.url(&attempt.state, &attempt.verifier)),
        )
            .into_response())
    };
    or_sign_in_again(entrance, &next, leave())
}

pub async fn from_github(
    State(dashboard): Shared,
    headers: HeaderMap,
    Query(fields): Query<Fields>,
) -> Response {
    let entrance = &dashboard.entrance;
    let attempt = entrance
        .cookies
        .read::<PendingSignIn>(&headers)
        .filter(|attempt| attempt.state == fields.state);
    let Some((sign_in, PendingSignIn { verifier, next, .. })) =
        entrance.sign_in.as_ref().zip(attempt)
    else {
        return page(
            entrance,
            "/",
            Some("That sign-in has expired, or was begun in another browser."),
        );
    };
    let finish = async {
        ensure!(!fields.code.is_empty(), "it was cancelled on GitHub");
        let token = sign_in.redeem(&fields.code, &verifier).await?;
        let login = entrance.as_person(&token)?.own_login().await?;
        begin_session(entrance, Some(Person { login, token }), &next)
    };
    or_sign_in_again(entrance, &next, finish.await)
}

pub async fn with_token(
    State(dashboard): Shared,
    Form(Fields { next, token, .. }): Form<Fields>,
) -> Response {
    let entrance = &dashboard.entrance;
    let signed_in = if entrance.is_operator_token(&token) {
        begin_session(entrance, None, &next)
    } else {
        Err(anyhow!("that is not the operator's token"))
    };
    or_sign_in_again(entrance, &next, signed_in)
}

pub async fn sign_out(Extension(viewer): Viewing, Form(fields): Form<Fields>) -> Result<Response> {
    viewer.check_form(&fields.form_token)?;
    Ok(([viewer.dashboard.entrance.cookies.remove::<Session>()], Redirect::to("/")).into_response())
}
