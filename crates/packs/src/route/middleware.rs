//! Whether Next.js middleware may check who is calling a route.

use anyhow::Result;
use reticent_syntax::Walk;

use super::auth::{AuthSearch, MAX_DEPTH};
use super::locate;
use crate::contains_any;
use crate::script::Script;

/// Next.js 16 renamed `middleware` to `proxy`.
const FILES: &[&str] = &["middleware.ts", "middleware.js", "proxy.ts", "proxy.js"];

/// True in doubt.
pub fn may_protect(route: &str, search: &AuthSearch<'_>) -> Result<bool> {
    let Some((project, url)) = locate(route) else { return Ok(false) };
    let middleware = match search
        .modules
        .first_of(FILES.iter().map(|name| format!("{project}{name}")).collect())?
    {
        Some(Some(middleware)) => middleware,
        unread => return Ok(unread.is_some()),
    };
    let root = middleware.root();
    let is_from_an_auth_library = |statement: tree_sitter::Node<'_>| {
        let module = statement.field("source").map_or("", |source| middleware.word(source));
        let is_passed_on = statement.kind() == "export_statement" && !module.is_empty();
        is_passed_on
            || (!module.starts_with(['.', '~'])
                && !module.starts_with("@/")
                && contains_any(module, &["auth", "clerk"]))
    };
    let checks = root.parts().into_iter().any(is_from_an_auth_library)
        || search.any_call(&middleware, root, MAX_DEPTH)?;
    Ok(checks
        && matchers(&middleware)
            .is_none_or(|matchers| matchers.iter().any(|matcher| may_match(matcher, &url))))
}

/// `None` when it runs on every path, or its matchers cannot be read.
fn matchers(middleware: &Script) -> Option<Vec<&str>> {
    let (_, matcher) = middleware
        .entries(middleware.declared("config")?)?
        .into_iter()
        .find(|(key, _)| *key == "matcher")?;
    let matchers = if matcher.kind() == "array" { matcher.parts() } else { vec![matcher] };
    matchers
        .into_iter()
        .map(|matcher| (matcher.kind() == "string").then(|| middleware.word(matcher)))
        .collect()
}

/// Only a matcher's fixed start and its list of exceptions, as in `/((?!api|_next).*)`, are read.
fn may_match(matcher: &str, url: &str) -> bool {
    let Some(end) = matcher.find([':', '(', '*']) else {
        return url == matcher.trim_end_matches('/');
    };
    let Some(rest) = format!("{url}/").strip_prefix(&matcher[..end]).map(str::to_owned) else {
        return false;
    };
    let exceptions = matcher[end..]
        .strip_prefix("((?!")
        .and_then(|list| list.split(')').next())
        .unwrap_or_default();
    !exceptions.split('|').any(|exception| !exception.is_empty() && rest.starts_with(exception))
}
