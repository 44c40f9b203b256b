//! Each model that the settings name, with one small call.

use std::collections::BTreeMap;

use anyhow::Result;
use reticent_model::{CallError, Prices};

use super::{Chart, Verdict, bad};
use crate::process::Process;

pub async fn examine(process: &Process, chart: &mut Chart) -> Result<()> {
    let settings = process.settings();
    let models = process.secrets.models(&process.operator);
    if let Err(problem) = models.check(&settings.review) {
        return chart
            .note("Models", Verdict::Bad(problem, "A worker does not start without it.".into()));
    }
    let choices = settings
        .review
        .passes
        .keys()
        .map(String::as_str)
        .chain([""])
        .filter_map(|pass| settings.review.model_named(pass, None));
    let mut distinct = BTreeMap::new();
    for choice in choices {
        for model in [choice.model].into_iter().chain(choice.fallback) {
            distinct.insert(model.to_string(), (model, choice.thinking));
        }
    }
    if distinct.is_empty() {
        let remedy = "Set RETICENT_MODEL, and its provider's key.".into();
        return chart.note(
            "Models",
            Verdict::Doubtful("none is set, so only the parser rules run".into(), remedy),
        );
    }
    let prices = Prices::new(&settings.prices);
    for (name, (model, thinking)) in distinct {
        let verdict = match models
            .probe(&model, thinking, settings.review.limits.max_output_tokens.get())
            .await
        {
            Ok(false) => Verdict::Bad(
                "it answered, but did not call the tool that it was asked to".into(),
                "Choose a model that can call tools, or switch them on in its server.".into(),
            ),
            Ok(true) if prices.of(&model).is_some() => {
                Verdict::Good("answers, and calls tools".into())
            }
            Ok(true) => Verdict::Doubtful(
                "answers and calls tools, but has no price".into(),
                format!("Set `prices.\"{name}\"`, or only the budgets in tokens hold."),
            ),
            Err(error) => {
                let remedy = match error {
                    CallError::Transient(..) | CallError::Interrupted(_) | CallError::TimedOut => {
                        "Check its URL and HTTPS_PROXY, and the provider's status."
                    }
                    CallError::Rejected(_) => {
                        "Check the provider's key, the model's name and `thinking`."
                    }
                    CallError::Unpaid(_) => "Check the account's credit and spending limit.",
                    CallError::Garbled => "Check its URL, and the provider's `api` setting.",
                };
                bad(error, remedy)
            }
        };
        chart.note(&name, verdict)?;
    }
    Ok(())
}
