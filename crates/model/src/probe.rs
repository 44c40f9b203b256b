//! One small call that shows whether a model can be reached, and can use a tool.

use reticent_domain::settings::{ModelName, Thinking};
use serde_json::json;

use crate::client::Models;
use crate::conversation::{Prompt, Request, Tool};
use crate::failure::CallError;

impl Models {
    /// Says whether the model called the tool.
    pub async fn probe(
        &self,
        model: &ModelName,
        thinking: Option<Thinking>,
        max_output_tokens: u64,
    ) -> Result<bool, CallError> {
        let schema = json!({"type": "object", "properties": {}, "required": [], "additionalProperties": false});
        let tools =
            [Tool { name: "confirm", description: "Confirms that tools work.".into(), schema }];
        let prompt = Prompt {
            tools: &tools,
            system: "This is a test.",
            shared: "Say nothing.",
            tail: "Call the tool `confirm`.",
        };
        let reply = self
            .call(model, &Request { prompt, turns: &[], thinking, max_output_tokens }, &mut None)
            .await?;
        Ok(reply.calls.iter().any(|call| call.name == "confirm"))
    }
}
