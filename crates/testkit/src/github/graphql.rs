//! Runs a query against a JSON picture of the state, so that only what it selects comes back.

use apollo_compiler::ast::{self, Definition, Field, Selection};
use serde_json::{Map, Value, json};

use super::auth::Caller;
use super::server::{Answer, Request, refuse};
use super::state::{Comment, Pull, State};

pub fn execute(state: &State, request: &Request) -> Answer {
    if matches!(request.caller, Caller::Anonymous | Caller::App) {
        return refuse(401, "This endpoint requires you to be authenticated.");
    }
    let run = || {
        let document =
            ast::Document::parse(request.body["query"].as_str().unwrap_or_default(), "query")
                .map_err(|e| e.errors.to_string())?;
        let Some(Definition::OperationDefinition(operation)) = document.definitions.first() else {
            return Err("No operation".to_owned());
        };
        select(
            &picture(state, &request.caller),
            &operation.selection_set,
            &request.body["variables"],
        )
    };
    Ok((
        200,
        run().map_or_else(
            |message| json!({"errors": [{"message": message}]}),
            |data| json!({"data": data}),
        ),
    ))
}

fn picture(state: &State, caller: &Caller) -> Value {
    let visible = state.repos.iter().filter(|(_, repo)| caller.sees(repo));
    let repos: Map<_, _> = visible
        .map(|(name, repo)| {
            (name.clone(), json!({"pullRequest": repo.pulls.iter().map(pull).collect::<Value>()}))
        })
        .collect();
    json!({"viewer": {"login": caller.login()}, "repository": repos})
}

fn pull(pull: &Pull) -> Value {
    let thread = |root: &Comment| {
        let comments = pull
            .comments
            .iter()
            .filter(|comment| comment.id == root.id || comment.in_reply_to == Some(root.id));
        json!({"path": root.path, "comments": comments.map(comment).collect::<Value>()})
    };
    json!({"reviewThreads": pull.comments.iter().filter(|comment| comment.in_reply_to.is_none()).map(thread).collect::<Value>()})
}

fn comment(comment: &Comment) -> Value {
    let (kind, login) = comment
        .author
        .strip_suffix("[bot]")
        .map_or(("User", comment.author.as_str()), |app| ("Bot", app));
    json!({
        "fullDatabaseId": comment.id.to_string(),
        "body": comment.body,
        "author": {"__typename": kind, "login": login},
        "originalCommit": {"oid": comment.commit},
    })
}

fn select(value: &Value, selections: &[Selection], variables: &Value) -> Result<Value, String> {
    match value {
        Value::Array(items) => {
            items.iter().map(|item| select(item, selections, variables)).collect()
        }
        Value::Object(object) => {
            let field = |selection: &Selection| {
                let Selection::Field(field) = selection else {
                    return Err("Fragments are not supported".to_owned());
                };
                let value = object
                    .get(field.name.as_str())
                    .ok_or_else(|| format!("Field '{}' doesn't exist", field.name))?;
                Ok((
                    field.name.to_string(),
                    select(&resolve(value, field, variables)?, &field.selection_set, variables)?,
                ))
            };
            selections.iter().map(field).collect::<Result<Map<_, _>, _>>().map(Value::Object)
        }
        scalar => Ok(scalar.clone()),
    }
}

/// Applies a field's arguments.
fn resolve(value: &Value, field: &Field, variables: &Value) -> Result<Value, String> {
    let argument = |name: &str| match field
        .arguments
        .iter()
        .find(|argument| argument.name == name)
        .map(|argument| &*argument.value)
    {
        Some(ast::Value::Variable(variable)) => variables[variable.as_str()].clone(),
        Some(literal) => serde_json::from_str(&literal.to_string()).unwrap(),
        None => Value::Null,
    };
    let text = |name: &str| argument(name).as_str().unwrap_or_default().to_owned();
    let found = match (field.name.as_str(), value) {
        ("repository", _) => value.get(format!("{}/{}", text("owner"), text("name"))),
        ("pullRequest", _) => {
            value.get(argument("number").as_u64().unwrap_or(0).wrapping_sub(1) as usize)
        }
        ("nodes", _) => Some(value),
        (name, Value::Array(all)) => {
            let first = argument("first").as_u64().filter(|first| (1..=100).contains(first));
            let first = first
                .ok_or_else(|| format!("The `{name}` connection needs a `first` from 1 to 100"))?
                as usize;
            let start = text("after").parse().unwrap_or(0);
            let end = all.len().min(start + first);
            let page = json!({"hasNextPage": end < all.len(), "endCursor": end.to_string()});
            return Ok(
                json!({"totalCount": all.len(), "nodes": all[start..end], "pageInfo": page}),
            );
        }
        _ => Some(value),
    };
    found.cloned().ok_or_else(|| format!("Could not resolve `{}`", field.name))
}
