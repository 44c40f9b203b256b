//! Git over HTTP, served by git's own `http-backend`.

use std::io::Write;
use std::process::Stdio;
use std::sync::Mutex;

use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::auth::Caller;
use super::state::State;
use crate::header;

pub fn serve(
    state: &Mutex<State>,
    method: &Method,
    uri: &Uri,
    headers: &HeaderMap,
    body: &[u8],
) -> Response {
    let Some((name, rest)) = uri.path()[1..].split_once(".git/") else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let credentials = BASE64_STANDARD
        .decode(header(headers, "authorization").trim_start_matches("Basic "))
        .unwrap_or_default();
    let credentials = String::from_utf8(credentials).unwrap();
    let git = {
        let mut state = state.lock().unwrap();
        if state.is_down || state.take_fault("GIT", rest).is_some() {
            return StatusCode::SERVICE_UNAVAILABLE.into_response();
        }
        let caller = Caller::from_token(&state, credentials.trim_start_matches("x-access-token:"));
        let Some((caller, repo)) =
            caller.zip(state.repos.get(name)).filter(|(caller, repo)| caller.sees(repo))
        else {
            return (StatusCode::UNAUTHORIZED, [("www-authenticate", "Basic realm=\"GitHub\"")])
                .into_response();
        };
        let git = repo.git.clone();
        let grant = if let Caller::Installation(grant) = caller { Some(grant) } else { None };
        state.git_requests.push((name.to_owned(), grant));
        git
    };
    let mut backend = git
        .command()
        .args(["-c", "uploadpack.allowFilter=true"])
        .arg("http-backend")
        .env("GIT_PROJECT_ROOT", git.path())
        .envs([
            ("GIT_HTTP_EXPORT_ALL", "1"),
            ("PATH_INFO", &format!("/.git/{rest}")),
            ("REQUEST_METHOD", method.as_str()),
            ("QUERY_STRING", uri.query().unwrap_or_default()),
            ("CONTENT_TYPE", header(headers, "content-type")),
            ("HTTP_CONTENT_ENCODING", header(headers, "content-encoding")),
            ("GIT_PROTOCOL", header(headers, "git-protocol")),
        ])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    backend.stdin.take().unwrap().write_all(body).unwrap();
    let output = backend.wait_with_output().unwrap().stdout;
    state.lock().unwrap().fetches +=
        usize::from(output.windows(9).any(|word| word == b"packfile\n"));
    let split = output.windows(4).position(|window| window == b"\r\n\r\n").unwrap();
    let mut response = Response::builder();
    for (name, value) in std::str::from_utf8(&output[..split])
        .unwrap()
        .lines()
        .filter_map(|line| line.split_once(": "))
    {
        response = if name == "Status" {
            response.status(&value[..3])
        } else {
            response.header(name, value)
        };
    }
    response.body(output[split + 4..].to_vec().into()).unwrap()
}
