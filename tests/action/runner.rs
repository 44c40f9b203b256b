//! Runs a composite action's own steps, as GitHub's runner does.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use regex::{Captures, Regex};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::Command;

use crate::world::Outcome;

#[derive(Default)]
pub struct Job {
    pub has_failed: bool,
    pub log: String,
    pub summary: String,
    pub outputs: HashMap<String, String>,
    /// The files that were uploaded, by their names.
    pub uploaded: HashMap<String, String>,
}

/// Only a property's path is understood, so that an action cannot come to need more unnoticed.
fn look_up(expression: &str, contexts: &Value) -> String {
    assert!(Regex::new(r"^[\w.-]+$").unwrap().is_match(expression), "cannot evaluate {expression}");
    match expression.split('.').fold(contexts, |value, key| &value[key]) {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

fn expand(template: &Value, contexts: &Value) -> String {
    let expression = Regex::new(r"\$\{\{ (.*?) \}\}").unwrap();
    let template = template.as_str().unwrap_or_default();
    expression.replace_all(template, |found: &Captures| look_up(&found[1], contexts)).into()
}

fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn is_due(step: &Value, has_failed: bool, contexts: &Value) -> bool {
    let condition = step["if"].as_str().unwrap_or("success()");
    condition.split(" && ").all(|term| match term {
        "success()" => !has_failed,
        "always()" => true,
        path => !look_up(path, contexts).is_empty(),
    })
}

/// `action` is its folder in this repository, and `github` the context of that name.
pub async fn run(action: &str, with: &[(&str, &str)], github: Value) -> Job {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(action);
    let action: Value =
        serde_saphyr::from_str(&fs::read_to_string(path.join("action.yml")).unwrap()).unwrap();
    let mut contexts = json!({"github": github});
    for (name, input) in entries(&action["inputs"]) {
        contexts["inputs"][name] = expand(&input["default"], &contexts).into();
    }
    for (name, value) in with {
        assert!(action["inputs"][name].is_object(), "{name} is no input");
        contexts["inputs"][name] = (*value).into();
    }

    let (temporary, mut job) = (TempDir::new().unwrap(), Job::default());
    for step in action["runs"]["steps"].as_array().unwrap() {
        if !is_due(step, job.has_failed, &contexts) {
            continue;
        }
        if let Some(other) = step["uses"].as_str() {
            assert!(other.starts_with("actions/upload-artifact@"), "cannot run {other}");
            for entry in fs::read_dir(expand(&step["with"]["path"], &contexts)).unwrap() {
                let entry = entry.unwrap();
                job.uploaded.insert(
                    entry.file_name().into_string().unwrap(),
                    fs::read_to_string(entry.path()).unwrap(),
                );
            }
            continue;
        }
        for (name, value) in run_script(step, &contexts, &path, temporary.path(), &mut job).await {
            contexts["steps"][step["id"].as_str().unwrap()]["outputs"][name] = value.into();
        }
    }
    job.outputs = entries(&action["outputs"])
        .map(|(name, output)| (name.clone(), expand(&output["value"], &contexts)))
        .collect();
    job
}

async fn run_script(
    step: &Value,
    contexts: &Value,
    action: &Path,
    temporary: &Path,
    job: &mut Job,
) -> Vec<(String, String)> {
    let script = step["run"].as_str().unwrap();
    assert!(!script.contains("${{"), "an expression is interpolated into {script}");
    let [outputs, summary]: [PathBuf; 2] = ["outputs", "summary"].map(|name| temporary.join(name));
    [&outputs, &summary].into_iter().for_each(|file| fs::write(file, "").unwrap());

    let mut command = Command::new(step["shell"].as_str().unwrap());
    command.args(["--noprofile", "--norc", "-eo", "pipefail", "-c", script]).current_dir(temporary);
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    command.envs([("RUNNER_OS", "Linux"), ("RUNNER_ARCH", "X64")]);
    command.envs([
        ("RUNNER_TEMP", temporary),
        ("GITHUB_ACTION_PATH", action),
        ("GITHUB_OUTPUT", &outputs),
        ("GITHUB_STEP_SUMMARY", &summary),
    ]);
    for name in ["actor", "api_url", "event_name", "repository", "server_url", "triggering_actor"] {
        command.env(format!("GITHUB_{}", name.to_uppercase()), look_up(name, &contexts["github"]));
    }
    command.envs(entries(&step["env"]).map(|(name, value)| (name, expand(value, contexts))));
    let Outcome { code, stdout, stderr } = Outcome::of(&mut command).await;

    job.has_failed |= code != 0;
    job.log += &(stdout + &stderr);
    job.summary += &fs::read_to_string(summary).unwrap();
    let outputs = fs::read_to_string(outputs).unwrap();
    outputs
        .lines()
        .map(|line| line.split_once('=').unwrap())
        .map(|(name, value)| (name.into(), value.into()))
        .collect()
}
