//! What people can do to a ledger: pin a voice, grade a shadow finding, and take the outcomes away.

use axum::Form;
use axum::extract::Path;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Redirect};
use reticent_domain::command;
use reticent_domain::ledger::{Pin, Resolution, Voice};
use reticent_store::Actor;
use serde::Deserialize;

use super::{InLedger, OutcomeId};
use crate::links;
use crate::problem::{Problem, Result};

#[derive(Deserialize)]
pub struct Pinning {
    #[serde(default)]
    form_token: String,
    pattern: String,
    rule: String,
    /// Without one, the pin is removed.
    voice: Option<Voice>,
    #[serde(default)]
    reason: String,
}

pub async fn pin(
    InLedger(viewer, ledger): InLedger,
    Form(form): Form<Pinning>,
) -> Result<Redirect> {
    viewer.check_form(&form.form_token)?;
    if !viewer.may_pin(&ledger) {
        return Err(Problem::Refused(
            "Pinning needs write access, and a ledger that the operator has not locked.",
        ));
    }
    let actor = Actor { name: viewer.name.clone(), reason: command::reason(&form.reason) };
    let pin = Pin::new(&form.pattern, &form.rule, form.voice.unwrap_or(Voice::Comment))
        .map_err(Problem::Invalid)?;
    let (store, cohort) = (&viewer.dashboard.store, pin.cohort());
    if form.voice.is_some() {
        let at = jiff::Timestamp::now().as_millisecond();
        store
            .ledgers
            .pin(&ledger, &Pin { by: actor.name, reason: actor.reason, at, ..pin })
            .await?;
    } else {
        store.ledgers.unpin(&ledger, &cohort, &actor).await?;
    }
    Ok(Redirect::to(&links::cohort(&ledger.name, &cohort)))
}

#[derive(Deserialize)]
pub struct Grading {
    #[serde(default)]
    form_token: String,
    resolution: Resolution,
    #[serde(default)]
    reason: String,
}

pub async fn grade(
    InLedger(viewer, ledger): InLedger,
    Path(OutcomeId { id }): Path<OutcomeId>,
    Form(form): Form<Grading>,
) -> Result<Redirect> {
    viewer.check_form(&form.form_token)?;
    if !viewer.may_grade(&ledger) {
        return Err(Problem::Refused("Grading needs write access to the repository."));
    }
    let actor = Actor { name: viewer.name.clone(), reason: command::reason(&form.reason) };
    if !viewer.dashboard.store.ledgers.grade(&ledger, id, form.resolution, &actor).await? {
        return Err(Problem::Invalid("Only a shadow finding can be graded.".into()));
    }
    Ok(Redirect::to(&format!("{}/shadow", links::ledger(&ledger.name))))
}

pub async fn export(InLedger(viewer, ledger): InLedger) -> Result<impl IntoResponse> {
    let csv = viewer
        .dashboard
        .store
        .ledgers
        .export(&ledger)
        .await?
        .to_csv()
        .map_err(anyhow::Error::from)?;
    let file = format!("attachment; filename=\"{}-outcomes.csv\"", ledger.name.parts().1);
    // Without a byte order mark, Excel does not take the file for UTF-8.
    Ok((
        [(CONTENT_TYPE, "text/csv; charset=utf-8".into()), (CONTENT_DISPOSITION, file)],
        format!("\u{feff}{csv}"),
    ))
}
