//! The pack for Next.js route handlers.

mod auth;
mod body;
mod flow;
mod handler;
mod middleware;
mod transaction;

use anyhow::Result;

use crate::introduced::Fault;
use crate::script::{Modules, Script};

pub fn faults(script: &Script, modules: &Modules<'_>) -> Result<Vec<Fault>> {
    let settings = &modules.settings().packs.route;
    let mut faults = Vec::new();
    for handler in handler::handlers(script) {
        faults.extend(body::fault(&handler, modules)?);
        // A handler that lacks the admin check would otherwise be told twice.
        match auth::admin_first(&handler, modules)? {
            Some(fault) => faults.push(fault),
            None => faults.extend(auth::missing(&handler, modules)?),
        }
        faults.extend(transaction::fault(&handler, settings));
    }
    Ok(faults)
}

/// A route's directory of routes (`app` or `pages`) by what lies before it, and its URL's path.
fn locate(path: &str) -> Option<(String, String)> {
    let segments: Vec<_> = path.split('/').collect();
    let router = if path.contains("pages/api/") { "pages" } else { "app" };
    let api = segments.iter().position(|segment| *segment == "api").unwrap_or(segments.len());
    let start = segments[..api].iter().rposition(|segment| *segment == router)?;
    let names = segments[start + 1..].iter().map(|segment| {
        segment
            .rsplit_once('.')
            .filter(|_| !segment.ends_with(']'))
            .map_or(*segment, |(stem, _)| stem)
    });
    // Route groups, such as `(shop)`, are not part of the URL.
    let url = names
        .filter(|name| !name.starts_with('(') && !matches!(*name, "route" | "index"))
        .flat_map(|name| ["/", name]);
    Some((segments[..start].iter().flat_map(|segment| [segment, "/"]).collect(), url.collect()))
}

pub fn is_admin(path: &str) -> bool {
    locate(path).is_some_and(|(_, url)| format!("{url}/").contains("/api/admin/"))
}
