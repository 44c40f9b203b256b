//! Who is asking, and what they may see. What they may not see does not exist for them.

use std::sync::Arc;

use axum::Extension;
use axum::extract::{Request, State};
use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use reticent_domain::identity::digest;
use reticent_domain::ids::RepoName;
use reticent_domain::settings::Lock;
use reticent_store::{Ledger, LedgerSummary, Run};

use crate::entrance::Visibility;
use crate::problem::{Problem, Result};
use crate::session::{Person, Session};
use crate::{Dashboard, Shared, api, sign_in};

pub const OPERATOR: &str = "the operator";

#[derive(Clone)]
pub struct Viewer {
    pub dashboard: Arc<Dashboard>,
    pub name: String,
    /// `None` for the operator, who sees everything.
    access: Option<Arc<Visibility>>,
    /// `None` for a request that bears the operator's token itself.
    pub form_token: Option<String>,
}

pub type Viewing = Extension<Viewer>;

/// Lets nothing through without a [`Viewer`].
pub async fn admit(State(dashboard): Shared, mut request: Request, next: Next) -> Response {
    let address = request.uri().path_and_query().map_or("/".into(), ToString::to_string);
    let is_api = address.starts_with(api::PREFIX);
    let (viewer, response) = match identify(&dashboard, request.headers()).await {
        Ok(viewer) if is_api && !viewer.is_operator() => {
            (None, Problem::OnlyOperators.into_response())
        }
        Ok(viewer) => {
            request.extensions_mut().insert(viewer.clone());
            (Some(viewer), next.run(request).await)
        }
        Err(problem) => (None, problem.into_response()),
    };
    match response.extensions().get::<Problem>() {
        None => response,
        Some(problem) if is_api => problem.as_json(),
        Some(Problem::Stranger) => sign_in::page(&dashboard.entrance, &address, None),
        Some(problem) => problem.as_page(viewer.as_ref()),
    }
}

async fn identify(dashboard: &Arc<Dashboard>, headers: &HeaderMap) -> Result<Viewer> {
    let entrance = &dashboard.entrance;
    let viewer = |name: &str, access, form_token| Viewer {
        dashboard: dashboard.clone(),
        name: name.into(),
        access,
        form_token,
    };
    let bearer = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    if bearer.is_some_and(|(scheme, token)| {
        scheme.eq_ignore_ascii_case("bearer") && entrance.is_operator_token(token)
    }) {
        return Ok(viewer(OPERATOR, None, None));
    }
    let Session { person, form_token } = entrance.cookies.read(headers).ok_or(Problem::Stranger)?;
    Ok(match person {
        Some(Person { login, token }) => {
            viewer(&login, Some(entrance.access(&token).await?), Some(form_token))
        }
        None => viewer(OPERATOR, None, Some(form_token)),
    })
}

impl Viewer {
    pub fn is_operator(&self) -> bool {
        self.access.is_none()
    }

    pub fn require_operator(&self) -> Result<()> {
        if self.is_operator() { Ok(()) } else { Err(Problem::OnlyOperators) }
    }

    pub fn check_form(&self, token: &str) -> Result<()> {
        let is_ours =
            self.form_token.as_ref().is_none_or(|own| digest([own.as_str()]) == digest([token]));
        if is_ours {
            Ok(())
        } else {
            Err(Problem::Refused("This form is out of date. Reload its page, and try again."))
        }
    }

    /// By id wherever there is one, since a name can pass to another repository.
    fn has(&self, name: &RepoName, repo_id: Option<i64>, is_for_writing: bool) -> bool {
        self.access.as_ref().is_none_or(|access| {
            let ids = if is_for_writing { &access.writable } else { &access.readable };
            repo_id.or(access.ids.get(name.as_str()).copied()).is_some_and(|id| ids.contains(&id))
        })
    }

    pub fn may_grade(&self, ledger: &Ledger) -> bool {
        self.has(&ledger.name, ledger.repo_id, true)
    }

    pub fn may_pin(&self, ledger: &Ledger) -> bool {
        self.is_operator()
            || (self.may_grade(ledger)
                && !self.dashboard.settings.review.locked.contains(&Lock::Ledger))
    }

    /// `None` for all.
    pub fn repo_ids(&self) -> Option<Vec<i64>> {
        self.access.as_ref().map(|access| access.readable.iter().copied().collect())
    }

    pub async fn ledgers(&self) -> Result<Vec<LedgerSummary>> {
        let mut ledgers = self.dashboard.store.ledgers.ledgers().await?;
        ledgers.retain(|ledger| self.has(&ledger.name, ledger.repo_id, false));
        Ok(ledgers)
    }

    pub async fn ledger(&self, name: &str) -> Result<Ledger> {
        let Dashboard { store, settings, .. } = &*self.dashboard;
        // Under settings of its own, a dashboard would regroup the cohorts that the workers go by.
        let adopted = store.ledgers.adopted_ledger_settings().await?;
        let name = name.parse().or(Err(Problem::NotFound))?;
        let ledger = store
            .ledgers
            .ledger(&name, adopted.as_ref().unwrap_or(&settings.review.ledger))
            .await?;
        ledger
            .filter(|ledger| self.has(&ledger.name, ledger.repo_id, false))
            .ok_or(Problem::NotFound)
    }

    pub async fn run(&self, uid: &str) -> Result<Run> {
        if !uid.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(Problem::NotFound);
        }
        let may_see = |run: &Run| {
            let repo = &run.target.pull.repo;
            self.has(&repo.name, Some(repo.key()), false)
        };
        self.dashboard
            .store
            .history
            .run_with_uid(uid)
            .await?
            .filter(may_see)
            .ok_or(Problem::NotFound)
    }
}
