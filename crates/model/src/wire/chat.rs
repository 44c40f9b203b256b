//! Chat Completions, as Gemini, Ollama, llama.cpp, vLLM and most gateways speak it.

use reticent_domain::usage::Tokens;
use serde_json::{Value, json};

use super::{effort, items, result_text, text, tokens, tool_call};
use crate::conversation::{Reply, Request, Stop, Turn};

/// `cap` is the name that this server has for the limit on output tokens.
pub fn request(request: &Request<'_>, model: &str, cap: &str) -> Value {
    let prompt = request.prompt;
    // One message, since some chat templates insist that the roles alternate.
    let opening = format!("{}\n{}", prompt.shared, prompt.tail);
    let mut messages = vec![
        json!({"role": "system", "content": prompt.system}),
        json!({"role": "user", "content": opening}),
    ];
    for turn in request.turns {
        match turn {
            Turn::Replay(message) => messages.push(message.clone()),
            Turn::Said(text) => messages.push(json!({"role": "assistant", "content": text})),
            Turn::Feedback { results, note } => {
                messages.extend(results.iter().map(|result| {
                    json!({"role": "tool", "tool_call_id": result.id, "content": result_text(result)})
                }));
                messages.extend(note.iter().map(|note| json!({"role": "user", "content": note})));
            }
        }
    }
    let tools: Value =
        prompt.tools.iter().map(|tool| json!({"type": "function", "function": tool})).collect();
    let mut body = json!({"model": model, cap: request.max_output_tokens, "tools": tools, "messages": messages});
    if let Some(thinking) = request.thinking {
        body["reasoning_effort"] = effort(thinking).into();
    }
    body
}

pub fn reply(completion: &Value) -> Option<Reply> {
    let choice = &completion["choices"][0];
    let message = Some(&choice["message"]).filter(|message| message.is_object())?;
    let call = |call: &Value| {
        tool_call(&call["id"], &call["function"]["name"], &call["function"]["arguments"])
    };
    let usage = &completion["usage"];
    let input_tokens = tokens(&usage["prompt_tokens"]);
    Some(Reply {
        raw: message.clone(),
        text: text(&message["content"]),
        calls: items(&message["tool_calls"]).map(call).collect(),
        stop: match choice["finish_reason"].as_str() {
            _ if !text(&message["refusal"]).is_empty() => Stop::Refused,
            Some("content_filter") => Stop::Refused,
            Some("length") => Stop::CutOff,
            _ => Stop::Finished,
        },
        tokens: usage.is_object().then(|| Tokens {
            input_tokens,
            cache_read_tokens: tokens(&usage["prompt_tokens_details"]["cached_tokens"]),
            cache_write_tokens: tokens(&usage["prompt_tokens_details"]["cache_write_tokens"]),
            // Gemini bills thinking, and shows it only in the total.
            output_tokens: tokens(&usage["completion_tokens"])
                .max(tokens(&usage["total_tokens"]).saturating_sub(input_tokens)),
        }),
    })
}
