//! The pack for Next.js route handlers.

mod auth;
mod body;
mod flow;
mod handler;
mod middleware;
mod transaction;

use anyhow::Result;
use reticent_domain::glob::Pattern;
use reticent_domain::settings::PackSettings;
use reticent_syntax::SourceFile;

use crate::introduced::Fault;
use crate::script::{self, Modules, Script};
use crate::{Checked, Context, Pack};

pub struct Routes;

impl Pack for Routes {
    fn name(&self) -> &'static str {
        "route"
    }

    fn rules(&self) -> &'static [&'static str] {
        &[body::RULE, auth::MISSING, auth::ADMIN_FIRST, transaction::RULE]
    }

    fn usual_paths(&self) -> &'static [&'static str] {
        &["**/app/**/route.{ts,tsx,js,jsx}", "**/pages/api/**/*.{ts,js}"]
    }

    fn chosen_paths<'a>(&self, settings: &'a PackSettings) -> Option<&'a [Pattern]> {
        settings.route.paths.as_deref()
    }

    fn parses(&self, path: &str) -> bool {
        reticent_syntax::is_script(path) && !path.ends_with(".d.ts")
    }

    /// An application may well have a route called `test`.
    fn is_a_test(&self, path: &str) -> bool {
        crate::catalogue::has_test_name(path)
    }

    fn open_rules(
        &self,
        path: &str,
        PackSettings { route, .. }: &PackSettings,
    ) -> Vec<&'static str> {
        let rules = [
            (auth::MISSING, !route.decides_auth()),
            (auth::ADMIN_FIRST, route.admin_helpers.is_empty() && is_admin(path)),
            (transaction::RULE, route.transactional_tables.is_empty()),
        ];
        rules.into_iter().filter_map(|(rule, is_open)| is_open.then_some(rule)).collect()
    }

    fn check(
        &self,
        sources: &[&SourceFile],
        context: Context<'_>,
        checked: &mut Checked,
    ) -> Result<()> {
        script::check(sources, context, faults, checked)
    }
}

fn faults(script: &Script, modules: &Modules<'_>) -> Result<Vec<Fault>> {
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
