//! `job/call-without-timeout`

use anyhow::Result;
use reticent_domain::finding::Severity;
use reticent_syntax::{SCRIPT_ENDINGS, Walk};
use tree_sitter::Node;

use crate::contains_any;
use crate::introduced::Fault;
use crate::script::{CallSite, Modules, Script, import_of, inner, is_function, parameters};

pub const RULE: &str = "job/call-without-timeout";
/// The modules whose `fetch` has no deadline of its own.
const PLAIN_FETCHES: &[&str] = &["node-fetch", "undici", "cross-fetch", "isomorphic-fetch"];

pub fn fault(script: &Script, call: &CallSite<'_>, modules: &Modules<'_>) -> Result<Option<Fault>> {
    let Some(first) = call.arguments.first().map(|first| inner(*first)) else { return Ok(None) };
    let (options, remedy) = match call.names[..] {
        ["fetch"] | ["globalThis", "fetch"]
            if is_plain_fetch(script, call) && is_outside_url(script, first) =>
        {
            (1, "signal: AbortSignal.timeout(…)")
        }
        ["axios"] if first.kind() == "object" => (0, "timeout"),
        ["axios", "get" | "delete" | "head"] => (1, "timeout"),
        ["axios", "post" | "put" | "patch"] => (2, "timeout"),
        _ => return Ok(None),
    };
    let may_have_one = call.arguments.get(options).is_some_and(|options| {
        script.entries(*options).is_none_or(|entries| {
            entries
                .iter()
                .any(|(key, _)| matches!(*key, "signal" | "timeout" | "dispatcher" | "..."))
        })
    });
    if may_have_one
        || is_raced(script, call.node)
        || (call.names[0] == "axios" && !is_plain_axios(script, modules)?)
    {
        return Ok(None);
    }
    let up_to_the_url = call.callee.start_byte()..first.end_byte().min(line_end(script, first));
    Ok(Some(Fault::new(RULE, Severity::Medium, up_to_the_url, call.path()).saying(
        "This outside call has no timeout",
        format!(
            "If the other side accepts the connection and then stalls, `{}` waits for minutes or \
             for ever, and holds up the job and the work queued behind it. \
             Pass `{remedy}` in its options.",
            call.path()
        ),
    )))
}

fn line_end(script: &Script, node: Node<'_>) -> usize {
    script.text[node.start_byte()..]
        .find('\n')
        .map_or(script.text.len(), |length| node.start_byte() + length)
}

fn is_plain_fetch(script: &Script, call: &CallSite<'_>) -> bool {
    let is_a_parameter = call
        .node
        .above()
        .filter(|above| is_function(*above))
        .flat_map(parameters)
        .any(|parameter| script.bound(parameter).contains(&"fetch"));
    let is_a_variable = script.root().below().any(|node| {
        matches!(node.kind(), "variable_declarator" | "function_declaration")
            && node.field("name").is_some_and(|name| script.bound(name).contains(&"fetch"))
    });
    let is_a_method = call.names.len() == 1 && call.bare_name().is_none();
    !is_a_parameter
        && !is_a_variable
        && !is_a_method
        && import_of(script, "fetch").is_none_or(|(module, _)| PLAIN_FETCHES.contains(&module))
}

/// A `Request` can carry its own signal, and a relative URL is browser code.
fn is_outside_url(script: &Script, first: Node<'_>) -> bool {
    let word = script.word(first).to_lowercase();
    let is_request = !matches!(first.kind(), "template_string" | "string")
        && (word.ends_with("request") || word == "req" || word.starts_with("new request"));
    !is_request && !word.starts_with(['/', '.'])
}

fn is_plain_axios(script: &Script, modules: &Modules<'_>) -> Result<bool> {
    let is_the_package = import_of(script, "axios")
        .map_or(script.declared("axios").is_none(), |(module, _)| module == "axios");
    Ok(is_the_package
        && modules.context.tree.containing(&["axios.defaults.timeout"], SCRIPT_ENDINGS)?.is_empty())
}

/// Whether something around the call gives up on it: `withTimeout(fetch(…))`, or `Promise.race`.
fn is_raced(script: &Script, node: Node<'_>) -> bool {
    let gives_up = |call: CallSite<'_>| {
        call.name() != "setTimeout"
            && contains_any(&call.name().to_lowercase(), &["timeout", "deadline"])
    };
    let scope = node.above().find(|above| is_function(*above)).unwrap_or(script.root());
    node.above()
        .filter_map(|above| script.call(above))
        .any(|call| call.name() == "race" || gives_up(call))
        || script.calls(scope).any(|call| call.name() == "race")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::Fixture;

    const JOB: &str = "app/api/cron/sync/route.ts";

    #[test]
    fn a_call_with_no_deadline_is_reported() {
        for code in [
            "await fetch(`${API}/a`, { method: 'POST' })",
            "fetch(url).then(read)",
            "axios.post(url, { timeout: 5 })",
            "axios({ url })",
        ] {
            assert_eq!(Fixture::default().writes(JOB, code).lines(RULE), [1], "{code}");
        }
    }

    #[test]
    fn a_call_that_has_or_may_have_one_is_not() {
        let calls = [
            "fetch(url, { signal: AbortSignal.timeout(5000) })",
            "fetch(url, options); fetch(url, { ...options }); fetch(request)",
            "withTimeout(fetch(url), 5000)",
            "const answer = fetch(url); await Promise.race([answer, deadline])",
            "import { fetch } from '@/lib/http'; fetch(url)",
            "const run = ({ fetch }) => fetch(url); cache.fetch(key); this.fetch(url)",
            "'use client'; fetch(url)",
            "axios.post(url, data, { timeout })",
            "import axios from '@/lib/axios'; axios.get(url)",
        ];
        for code in calls {
            assert_eq!(Fixture::default().writes(JOB, code).lines(RULE), [0; 0], "{code}");
        }
        assert_eq!(
            Fixture::default()
                .beside("setup.ts", "axios.defaults.timeout = 1")
                .writes(JOB, "axios.get(url)")
                .lines(RULE),
            [0; 0]
        );
    }

    #[test]
    fn of_two_calls_only_the_new_one_is_reported_and_a_moved_one_is_not() {
        let old = Fixture::default().beside(JOB, "fetch(a);\n");
        assert_eq!(old.clone().writes(JOB, "fetch(b);\nfetch(a);\n").lines(RULE), [1]);
        assert_eq!(old.clone().writes(JOB, "fetch(renamed, { method });\n").lines(RULE), [0; 0]);
        assert_eq!(
            old.writes(JOB, "run();\n")
                .writes("app/api/cron/sync/run.ts", "fetch(a);\n")
                .lines(RULE),
            [0; 0]
        );
    }
}
