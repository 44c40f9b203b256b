//! Routes REST requests, and answers those about repositories and pull requests.

use serde_json::{Value, json};

use super::auth::{self, Caller, MAINTAINER};
use super::server::{Answer, Request, refuse};
use super::state::{Repository, State};
use super::{PullId, app, checks, history, people, registration, reviews};

pub fn route(state: &mut State, request: &Request) -> Answer {
    let segments: Vec<&str> = request.path.split('/').skip(1).collect();
    let is_app = matches!(request.caller, Caller::App);
    if let Caller::SignedIn(login) = &request.caller {
        return match &segments[..] {
            ["user"] => Ok((200, json!({"login": login}))),
            ["user", "installations"] => people::installations(state),
            ["user", "installations", id, "repositories"]
                if id.parse() == Ok(state.installation_id()) =>
            {
                people::repositories(state, login, request)
            }
            _ => refuse(404, "Not Found"),
        };
    }
    match (request.method.as_str(), &segments[..]) {
        (_, ["app", ..] | ["repos", _, _, "installation"]) if !is_app => {
            refuse(401, "A JSON web token could not be decoded")
        }
        ("POST", ["app", "installations", id, "access_tokens"])
            if id.parse() == Ok(state.installation_id()) =>
        {
            auth::mint(state, &request.body)
        }
        ("GET", ["app", "installations", id]) if id.parse() == Ok(state.installation_id()) => {
            app::installation(state)
        }
        ("POST", ["app-manifests", code, "conversions"]) => registration::convert(state, code),
        ("GET", ["app"]) => Ok((200, registration::describe(state))),
        ("GET", ["app", "installations"]) => Ok((200, registration::installations(state))),
        ("GET", ["app", "hook", "config"]) => Ok((200, json!({"url": state.webhook_url}))),
        ("GET", ["app", "hook", "deliveries"]) => app::deliveries(state, request),
        ("POST", ["app", "hook", "deliveries", id, "attempts"]) => app::redeliver(state, id),
        ("GET", ["installation", "repositories"])
            if matches!(request.caller, Caller::Installation(_)) =>
        {
            app::repositories(state, request)
        }
        ("GET", ["repos", owner, name, "installation"]) => {
            match state.repos.get(&format!("{owner}/{name}")) {
                Some(repo) if repo.is_installed => {
                    Ok((200, json!({"id": state.installation_id()})))
                }
                _ => refuse(404, "Not Found"),
            }
        }
        (_, ["repos", ..]) if is_app => refuse(401, "Bad credentials"),
        (_, ["repos", owner, name, rest @ ..]) => {
            in_repository(state, request, &format!("{owner}/{name}"), rest)
        }
        _ => refuse(404, "Not Found"),
    }
}

fn in_repository(state: &mut State, request: &Request, name: &str, segments: &[&str]) -> Answer {
    let Some(repo) = state.repos.get(name).filter(|repo| request.caller.sees(repo)) else {
        return refuse(404, "Not Found");
    };
    let permission =
        if segments.first() == Some(&"check-runs") { "checks" } else { "pull_requests" };
    if request.method != "GET" && !request.caller.may_write(repo, permission) {
        return refuse(403, "Resource not accessible by integration");
    }
    let pull = |number: &str| match number.parse() {
        Ok(number) if (1..=repo.pulls.len() as i64).contains(&number) => {
            Ok(PullId { repo: name.into(), number })
        }
        _ => refuse(404, "Not Found"),
    };
    match (request.method.as_str(), segments) {
        ("GET", []) => Ok((
            200,
            json!({"id": repo.id, "full_name": name, "private": repo.is_private, "default_branch": "main", "topics": repo.topics}),
        )),
        ("GET", ["compare", range]) => compare(repo, range),
        ("GET", ["pulls", number]) => Ok((200, describe_pull(repo, name, pull(number)?.number))),
        ("GET", ["pulls"]) => history::pulls(repo, request),
        ("GET", ["pulls", number, "comments"]) => {
            history::comments(&repo.pulls[pull(number)?.number as usize - 1], request)
        }
        ("GET", ["pulls", number, "reviews"]) => {
            history::reviews(&repo.pulls[pull(number)?.number as usize - 1], request)
        }
        ("PATCH", ["pulls", number]) => {
            let pull = pull(number)?;
            edit_body(state, &pull, &request.body)
        }
        ("GET", ["issues", number]) => describe_issue(repo, name, number.parse().unwrap_or(0)),
        ("POST", ["pulls", number, "reviews"]) => {
            let pull = pull(number)?;
            reviews::create_review(state, &pull, request)
        }
        ("PUT", ["pulls", number, "reviews", id]) => {
            let pull = pull(number)?;
            reviews::edit_review(state, &pull, id, request)
        }
        ("DELETE", ["issues", "comments", id]) => reviews::delete_remark(state, name, id),
        ("POST", ["pulls", number, "comments"]) => {
            let pull = pull(number)?;
            reviews::create_comment(state, &pull, request)
        }
        ("POST", ["pulls", number, "comments", root, "replies"]) => {
            let pull = pull(number)?;
            reviews::reply(state, &pull, root, request)
        }
        ("POST", ["issues", number, "comments"]) => {
            let pull = pull(number)?;
            reviews::remark(state, &pull, request)
        }
        ("GET", ["collaborators", login, "permission"]) => {
            let (permission, role) =
                if *login == MAINTAINER { ("write", "maintain") } else { ("read", "triage") };
            Ok((200, json!({"permission": permission, "role_name": role})))
        }
        ("GET", ["commits"])
            if !request.query.contains_key("sha") && request.number("per_page", 30) == 1 =>
        {
            let tip = repo
                .git
                .tip_of("main")
                .ok_or((409, json!({"message": "Git Repository is empty."})))?;
            Ok((200, json!([{"sha": tip}])))
        }
        ("GET", ["commits"]) => {
            let [count, commit, path] =
                ["per_page", "sha", "path"].map(|name| request.query[name].as_str());
            let log = repo.git.git(&[
                "--literal-pathspecs",
                "log",
                "--format=%H",
                "-n",
                count,
                commit,
                "--",
                path,
            ]);
            Ok((200, log.lines().map(|sha| json!({"sha": sha})).collect()))
        }
        ("PATCH" | "DELETE", ["pulls", "comments", id]) => {
            reviews::change_comment(state, name, id, request)
        }
        ("GET", ["commits", commit, "check-runs"]) => {
            Ok((200, checks::list(repo, commit, request)))
        }
        ("POST", ["check-runs"]) => checks::create(state, name, &request.body),
        ("PATCH", ["check-runs", id]) => checks::update(state, name, id, &request.body),
        _ => refuse(404, "Not Found"),
    }
}

fn describe_pull(repo: &Repository, name: &str, number: i64) -> Value {
    let pull = &repo.pulls[number as usize - 1];
    let author = pull.author.as_deref().unwrap_or(MAINTAINER);
    let home = json!({"id": repo.id, "full_name": name, "private": repo.is_private});
    let fork = json!({"id": 1, "full_name": "fork/fork", "private": repo.is_private});
    json!({
        "number": number,
        "user": history::user(author),
        "author_association": "CONTRIBUTOR",
        "labels": pull.labels.iter().map(|name| json!({"name": name})).collect::<Value>(),
        "state": if pull.is_open { "open" } else { "closed" },
        "merged": pull.merged_at.is_some(),
        "draft": pull.is_draft,
        "locked": pull.is_locked,
        "title": pull.title,
        "body": pull.body,
        "base": {"ref": pull.base_branch, "sha": repo.base_of(pull), "repo": home},
        "head": {"ref": pull.head_branch, "sha": pull.stale_head.as_ref().unwrap_or(&pull.head), "repo": fork},
    })
}

/// It overwrites whatever is there.
fn edit_body(state: &mut State, id: &PullId, request: &Value) -> Answer {
    let Some(body) = request["body"].as_str().filter(|body| body.chars().count() <= 65_536) else {
        return refuse(422, "Validation Failed");
    };
    let pull = state.pull(id);
    let before = pull.body.replace(body.into()).unwrap_or_default();
    pull.bodies.extend((pull.bodies.last() != Some(&before)).then_some(before));
    pull.bodies.extend(pull.racing_edit.take().into_iter().chain([body.into()]));
    Ok((200, describe_pull(&state.repos[&id.repo], &id.repo, id.number)))
}

/// A pull request is an issue too.
fn describe_issue(repo: &Repository, name: &str, number: i64) -> Answer {
    let url = |repo: &str, number: i64| {
        format!("https://github.invalid/api/v3/repos/{repo}/issues/{number}")
    };
    let mut answer = json!({"url": url(name, number), "title": format!("Title of {number}")});
    match repo.issues.get(&number) {
        Some(issue) => {
            answer["body"] = issue.body.clone().into();
            answer["parent_issue_url"] =
                json!(issue.parent.as_ref().map(|(repo, number)| url(repo, *number)));
        }
        None if (1..=repo.pulls.len() as i64).contains(&number) => {
            answer["pull_request"] = json!({})
        }
        None => return refuse(404, "Not Found"),
    }
    Ok((200, answer))
}

fn compare(repo: &Repository, range: &str) -> Answer {
    let Some((base, head)) = range.split_once("...") else { return refuse(404, "Not Found") };
    let merge_base =
        repo.git.try_git(&["merge-base", base, head]).or(refuse(404, "No common ancestor"))?;
    let log =
        repo.git.git(&["log", "-z", "--reverse", "--format=%H %B", &format!("{base}..{head}")]);
    let commits = log.split_terminator('\0').filter_map(|commit| commit.split_once(' '));
    let commits: Value = commits
        .map(|(sha, message)| json!({"sha": sha, "commit": {"message": message.trim()}}))
        .collect();
    Ok((200, json!({"merge_base_commit": {"sha": merge_base}, "commits": commits})))
}
