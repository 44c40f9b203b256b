//! People's reactions become outcomes, and outcomes decide where the reviewer speaks.

mod commands;
mod outcomes;
mod voices;

use reticent_testkit::github::PullId;
use serde_json::Value;

use crate::world::{Deployment, shop};

const RULE: &str = "correctness/logic-error";

/// The shop's reviewer, with a finding under [`RULE`] that the ledger may hide, as it is not high.
fn milder_reviewer() -> reticent_testkit::model::Reviewer {
    let mut milder = shop::empty_cart();
    milder["severity"] = "medium".into();
    reticent_testkit::model::Reviewer::finding([
        milder,
        shop::query_per_item(),
        shop::owner_check_removed(),
    ])
}
const HEADING: &str = "pr_url,file_path,rule_id,posted_at,resolution,reviewer_note\n";
/// The cart, with the division by zero and without the queries.
const AVERAGE: (&str, &str) = (
    shop::CART,
    "def total(items):\n    return sum(item.price for item in items)\n\n\ndef average(items):\n    return total(items) / len(items)\n",
);

/// Rows for an import, from long ago.
fn rows(repo: &str, file: &str, rule: &str, resolution: &str, count: usize) -> String {
    let row = |number| {
        format!(
            "https://github.com/{repo}/pull/{number},{file},{rule},2026-01-05T10:00:00Z,{resolution},\n"
        )
    };
    (1001..).take(count).map(row).collect()
}

impl Deployment {
    pub async fn import(&self, rows: &str) {
        std::fs::write(self.folder.path().join("outcomes.csv"), format!("{HEADING}{rows}"))
            .unwrap();
        self.run(&["ledger", "import", "outcomes.csv"]).await.exits(0);
    }

    async fn explain(&self, file: &str, rule: &str) -> Value {
        self.run(&["ledger", "explain", Self::REPO, file, rule, "--format", "json"])
            .await
            .exits(0)
            .json()
    }

    /// Closes the pull request, and waits until its reactions have been read.
    pub async fn close(&self, pull: &PullId, is_merged: bool) {
        self.until_idle().await;
        let received = self.number("SELECT COUNT(*) FROM deliveries").await;
        {
            let mut state = self.github.state();
            (state.pull(pull).is_open, state.pull(pull).merged_at) =
                (false, is_merged.then(jiff::Timestamp::now));
        }
        self.tell(pull, "closed").await;
        self.until(&format!("SELECT COUNT(*) - {received} FROM deliveries")).await;
        self.until_idle().await;
    }

    /// What `review_outcomes` has on a pull request: each rule with its resolution and note.
    async fn outcomes(&self, pull: &PullId) -> Vec<String> {
        self.until_idle().await;
        let select = sqlx::query_scalar(
            "SELECT rule_id || ' ' || COALESCE(resolution, 'undecided') || COALESCE(': ' || reviewer_note, '')
             FROM review_outcomes WHERE pr_url = $1 ORDER BY rule_id",
        );
        select.bind(self.github.pull_url(pull)).fetch_all(&self.database).await.unwrap()
    }
}
