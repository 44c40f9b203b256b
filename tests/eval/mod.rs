//! Measuring reviews: on a corpus, from a repository's history, and in the service.

mod agent;
mod corpus;
mod experiments;
mod instruments;
mod mining;
mod scoring;

use std::path::Path;

use reticent_testkit::model::KEY;
use serde_json::Value;

use crate::world::{Desk, Outcome};

impl Desk {
    /// `reticent eval`, in the desk's folder and with the stand-in model.
    async fn eval(&self, args: &[&str]) -> Outcome {
        let mut command = self.command(&["eval"]);
        command.args(args).current_dir(&self.folder).envs([
            ("RETICENT_MODEL", "anthropic/main"),
            ("RETICENT_MODEL_URL", &self.model.origin),
            ("ANTHROPIC_API_KEY", KEY),
        ]);
        Outcome::of(&mut command).await
    }

    fn write(&self, name: &str, text: impl ToString) {
        std::fs::create_dir_all(Path::new(&self.path(name)).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), text.to_string()).unwrap();
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }
}

/// Precision and recall, grounded and then augmented.
fn ratios(metrics: &Value) -> [Option<f64>; 4] {
    ["grounded_precision", "grounded_recall", "augmented_precision", "augmented_recall"]
        .map(|name| metrics[name].as_f64())
}
