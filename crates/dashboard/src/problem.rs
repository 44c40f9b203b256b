//! Why a request gets no answer.

use axum::http::StatusCode;
use axum::http::header::WWW_AUTHENTICATE;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use maud::html;
use serde_json::json;

use crate::layout::{self, Tab};
use crate::viewer::Viewer;

pub type Result<T> = std::result::Result<T, Problem>;

#[derive(Clone)]
pub enum Problem {
    Stranger,
    NotFound,
    OnlyOperators,
    Refused(&'static str),
    Invalid(String),
    GitHubIsAway,
    Failed,
}

impl From<anyhow::Error> for Problem {
    fn from(error: anyhow::Error) -> Self {
        let of_github = error.downcast_ref::<reticent_forge::Error>();
        if let Some(reticent_forge::Error::Unauthenticated(_)) = of_github {
            return Self::Stranger;
        }
        tracing::warn!(error = format!("{error:#}"), "cannot serve a page");
        if of_github.is_some() { Self::GitHubIsAway } else { Self::Failed }
    }
}

/// Only a mark: the layer that knows the viewer makes a page of it.
impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.parts().0, Extension(self)).into_response()
    }
}

impl Problem {
    pub fn parts(&self) -> (StatusCode, &str) {
        match self {
            Self::Stranger => {
                (StatusCode::UNAUTHORIZED, "Send the operator's token as `Authorization: Bearer`.")
            }
            Self::NotFound => (
                StatusCode::NOT_FOUND,
                "There is no such page, or it is of a repository that you cannot read. Old runs are deleted.",
            ),
            Self::OnlyOperators => (StatusCode::FORBIDDEN, "This needs the operator's token."),
            Self::Refused(why) => (StatusCode::FORBIDDEN, why),
            Self::Invalid(why) => (StatusCode::BAD_REQUEST, why),
            Self::GitHubIsAway => (
                StatusCode::BAD_GATEWAY,
                "GitHub did not say what you may read. Try again shortly.",
            ),
            Self::Failed => (
                StatusCode::INTERNAL_SERVER_ERROR,
                "Something failed. The dashboard's log says what.",
            ),
        }
    }

    pub fn as_json(&self) -> Response {
        let (status, error) = self.parts();
        let challenge = matches!(self, Self::Stranger).then_some([(WWW_AUTHENTICATE, "Bearer")]);
        (status, challenge, Json(json!({"error": error}))).into_response()
    }

    pub fn as_page(&self, viewer: Option<&Viewer>) -> Response {
        let (status, why) = self.parts();
        let title = status.canonical_reason().unwrap_or_default();
        let body = html! { h1 { (title) } p { (why) } };
        let page = match viewer {
            Some(viewer) => layout::page(viewer, Tab::None, title, body),
            None => layout::bare(title, body),
        };
        (status, page).into_response()
    }
}
