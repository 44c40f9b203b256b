//! Chat Completions, with a cache that needs no breakpoints.

use axum::Json;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::cache::{Bill, Segment, THINKING_TOKENS};
use super::{Parsed, Said, items, only_fields, require, text};

/// The cache works in steps of 128 tokens.
const STEP_CHARS: usize = 512;

fn thought_signature() -> Value {
    json!({"google": {"thought_signature": "signed-by-the-provider"}})
}

pub fn parse(body: &Value, is_gemini: bool) -> Result<Parsed, String> {
    only_fields(
        body,
        &["model", "messages", "tools", "max_tokens", "max_completion_tokens", "reasoning_effort"],
    )?;
    require(
        items(&body["tools"]).all(|tool| tool["function"]["name"].is_string()),
        "tools[].function is required",
    )?;
    let messages: Vec<_> = items(&body["messages"]).collect();
    require(messages.len() >= 2, "messages is too short")?;
    let calls: Vec<_> = messages.iter().flat_map(|message| items(&message["tool_calls"])).collect();
    let answered = messages
        .iter()
        .filter(|message| message["role"] == "tool")
        .map(|message| &message["tool_call_id"]);
    require(
        answered.eq(calls.iter().map(|call| &call["id"])),
        "tool_calls must be followed by their tool messages",
    )?;
    let parses = |call: &&Value| {
        serde_json::from_str::<Value>(&text(&call["function"]["arguments"])).is_ok()
    };
    require(calls.iter().all(parses), "Failed to parse tool call arguments as JSON")?;
    require(
        !is_gemini || calls.iter().all(|call| call["extra_content"] == thought_signature()),
        "Function call is missing a thought_signature",
    )?;

    let prompt: Vec<char> = format!("{}{}", body["tools"], body["messages"]).chars().collect();
    let segments = prompt.chunks(STEP_CHARS).map(|step| Segment {
        text: String::from_iter(step),
        is_breakpoint: step.len() == STEP_CHARS,
    });
    let last_reply = messages
        .iter()
        .rposition(|message| message["role"] == "assistant")
        .unwrap_or(messages.len());
    Ok(Parsed {
        opening: text(&messages[1]["content"]),
        turn: messages.iter().filter(|message| message["role"] == "assistant").count(),
        feedback: messages
            .iter()
            .skip(last_reply + 1)
            .map(|message| text(&message["content"]))
            .collect(),
        segments: segments.collect(),
    })
}

pub fn answer(said: &Said, bill: Bill, _request: &Value) -> Response {
    Json(completion(said, bill)).into_response()
}

/// Gemini signs its calls, and leaves thinking out of `completion_tokens`.
pub fn answer_as_gemini(said: &Said, bill: Bill, _request: &Value) -> Response {
    let mut completion = completion(said, bill);
    for call in
        completion["choices"][0]["message"]["tool_calls"].as_array_mut().into_iter().flatten()
    {
        call["extra_content"] = thought_signature();
    }
    completion["usage"]["completion_tokens"] = (bill.output - THINKING_TOKENS).into();
    Json(completion).into_response()
}

fn completion(said: &Said, bill: Bill) -> Value {
    let mut message =
        json!({"role": "assistant", "content": Some(&said.text).filter(|text| !text.is_empty())});
    if !said.calls.is_empty() {
        let call = |(id, name, json): &(String, String, String)| json!({"id": id, "type": "function", "function": {"name": name, "arguments": json}});
        message["tool_calls"] = said.calls.iter().map(call).collect();
    }
    let finish_reason = match said {
        Said { refused: true, .. } => "content_filter",
        Said { cut_off: true, .. } => "length",
        _ if said.calls.is_empty() => "stop",
        _ => "tool_calls",
    };
    json!({
        "object": "chat.completion",
        "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
        "usage": {
            "prompt_tokens": bill.input(),
            "prompt_tokens_details": {"cached_tokens": bill.read},
            "completion_tokens": bill.output,
            "total_tokens": bill.input() + bill.output,
        },
    })
}
