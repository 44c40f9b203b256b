//! The old and the new behaviour, in one graph.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// More than this, and a picture is harder to read than the diff.
pub const MAX_NODES: usize = 25;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Graph {
    pub title: String,
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Node {
    /// The same in every version, for the same node.
    pub id: String,
    pub label: String,
    /// The label before the change, of a node that has changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub was: Option<String>,
    pub shape: Shape,
    pub mark: Mark,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Edge {
    pub from: String,
    pub to: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    pub mark: Mark,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Shape {
    Start,
    Step,
    Decision,
    Outcome,
    Assumption,
    Fold,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Mark {
    Unchanged,
    Added,
    Removed,
    Changed,
}
