//! `route/missing-auth` and `route/admin-auth-first`, for teams that have named their helpers.

use std::cell::RefCell;
use std::collections::HashSet;
use std::ops::Range;

use anyhow::Result;
use itertools::Itertools;
use reticent_domain::finding::Severity;
use reticent_domain::text::line_at;
use reticent_syntax::Walk;
use tree_sitter::Node;

use super::handler::RouteHandler;
use super::{is_admin, middleware};
use crate::introduced::Fault;
use crate::script::{CallSite, Modules, Script, data, import_of};

pub const MISSING: &str = "route/missing-auth";
pub const ADMIN_FIRST: &str = "route/admin-auth-first";
/// How many functions deep a call may hide an auth helper.
pub const MAX_DEPTH: usize = 3;

fn either(names: &[String]) -> String {
    names.iter().map(|name| format!("`{name}`")).join(" or ")
}

pub fn missing(handler: &RouteHandler<'_>, modules: &Modules<'_>) -> Result<Option<Fault>> {
    let (script, settings) = (handler.script, &modules.settings().packs.route);
    let mut accesses =
        handler.functions().into_iter().flat_map(|function| data::accesses(script, function));
    let Some(access) = accesses
        .find(|access| settings.decides_auth() && access.is_among(&settings.protected_tables))
    else {
        return Ok(None);
    };
    // A webhook's signature and a cron secret say who is calling, too.
    let proves_the_sender = |function| {
        script.calls(function).any(|call| call.checks_a_signature())
            || script.mentions(function, "cron_secret")
    };
    if handler.functions().into_iter().any(proves_the_sender) {
        return Ok(None);
    }
    let search =
        AuthSearch::new(modules, [&settings.auth_helpers[..], &settings.admin_helpers].concat());
    for wrapper in &handler.wrappers {
        // A wrapper that cannot be read may well be the check.
        if search.leads_to_a_helper(script, wrapper, MAX_DEPTH)? != Some(false) {
            return Ok(None);
        }
    }
    if search.any_call(script, handler.function, MAX_DEPTH)?
        || middleware::may_protect(&script.path, &search)?
    {
        return Ok(None);
    }
    Ok(Some(Fault::new(MISSING, Severity::High, handler.range.clone(), handler.name).saying(
        format!("`{}` touches `{}` without an auth check", handler.name, access.table),
        format!(
            "Anyone who can reach this route can {} `{}` (line {}). Neither the handler, its \
             wrappers nor the middleware calls {}.",
            if access.is_write { "change" } else { "read" },
            access.table,
            line_at(&script.text, access.call.node.start_byte()),
            either(&settings.auth_helpers),
        ),
    )))
}

pub struct AuthSearch<'m> {
    pub modules: &'m Modules<'m>,
    pub helpers: Vec<String>,
    /// By file, bytes and depth. Without it, functions that call each other take exponential time.
    fruitless: RefCell<HashSet<(String, Range<usize>, usize)>>,
}

impl<'m> AuthSearch<'m> {
    fn new(modules: &'m Modules<'m>, helpers: Vec<String>) -> Self {
        Self { modules, helpers, fruitless: RefCell::default() }
    }

    pub fn any_call(&self, script: &Script, within: Node<'_>, depth: usize) -> Result<bool> {
        let place = (script.path.clone(), within.byte_range(), depth);
        if self.fruitless.borrow().contains(&place) {
            return Ok(false);
        }
        for call in script.calls(within) {
            if self.leads_to_a_helper(script, &call, depth)? == Some(true) {
                return Ok(true);
            }
        }
        self.fruitless.borrow_mut().insert(place);
        Ok(false)
    }

    /// `None` when the called function is not in this repository.
    fn leads_to_a_helper(
        &self,
        script: &Script,
        call: &CallSite<'_>,
        depth: usize,
    ) -> Result<Option<bool>> {
        let imported_as = call.bare_name().and_then(|name| import_of(script, name));
        if call.is_any(&self.helpers)
            || imported_as.is_some_and(|(_, name)| self.helpers.iter().any(|helper| helper == name))
        {
            return Ok(Some(true));
        }
        let ([name], 1..) = (&call.names[..], depth) else { return Ok(None) };
        match script.declared(name) {
            Some(function) => self.any_call(script, function, depth - 1).map(Some),
            None => self
                .modules
                .imported(script, name)?
                .map(|found| self.any_call(&found.script, found.node(), depth - 1))
                .transpose(),
        }
    }
}

pub fn admin_first(handler: &RouteHandler<'_>, modules: &Modules<'_>) -> Result<Option<Fault>> {
    let (script, helpers) = (handler.script, &modules.settings().packs.route.admin_helpers);
    if helpers.is_empty() || !is_admin(&script.path) || !modules.settings().is_enabled(ADMIN_FIRST)
    {
        return Ok(None);
    }
    let search = AuthSearch::new(modules, helpers.clone());
    for wrapper in &handler.wrappers {
        if search.leads_to_a_helper(script, wrapper, MAX_DEPTH)? == Some(true) {
            return Ok(None);
        }
    }
    let mut first = handler.function.field("body");
    while let Some(block) =
        first.filter(|node| matches!(node.kind(), "statement_block" | "try_statement"))
    {
        first = block.parts().first().copied();
    }
    let Some(first) = first else { return Ok(None) };
    // In `if (preview) await requireAdmin()`, it only runs sometimes.
    if search.any_call(script, first.field("condition").unwrap_or(first), MAX_DEPTH)? {
        return Ok(None);
    }
    let (severity, consequence) = if search.any_call(script, handler.function, MAX_DEPTH)? {
        (Severity::Medium, "The check only comes later, so all before it runs for any caller.")
    } else {
        (Severity::High, "Nothing in this handler or around it does.")
    };
    Ok(Some(Fault::new(ADMIN_FIRST, severity, handler.range.clone(), handler.name).saying(
        format!("`{}` does not start with the admin check", handler.name),
        format!(
            "A handler under `api/admin` must call {} in its first statement. {consequence}",
            either(helpers)
        ),
    )))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::Fixture;

    const SETTINGS: &str = "[packs.route]\nauth_helpers = ['requireUser']\nadmin_helpers = ['requireAdmin']\nprotected_tables = ['invoices']";
    const READ: &str = "return prisma.invoice.findMany();";

    fn route(path: &str, code: &str) -> Fixture {
        let helpers = "export const withUser = (next) => async (req) => next(await signedIn(req));\n\
            function signedIn(req) { return requireUser(req); }\nexport const withLog = (next) => next;";
        let code = format!("import {{ withUser, withLog }} from '@/lib/wrap';\n{code}");
        Fixture::default()
            .with_settings(SETTINGS)
            .beside("web/lib/wrap.ts", helpers)
            .writes(&format!("web/app/(shop)/api/{path}/route.ts"), &code)
    }

    fn get(body: &str) -> String {
        format!("export async function GET(req) {{ {body} }}")
    }

    #[test]
    fn a_protected_table_needs_a_helper_however_it_is_reached() {
        let unprotected = [
            get(READ),
            get("return db.select().from(invoices);"),
            get("return supabase.from('invoices').select();"),
            get("return sql`SELECT * FROM teams JOIN invoices ON true`;"),
            get("return load(); } function load() { return db.query.invoices.findMany();"),
            format!("export const GET = withLog(() => {{ {READ} }});"),
        ];
        for code in unprotected {
            assert_eq!(route("bills", &code).lines(MISSING), [2], "{code}");
            assert_eq!(route("bills", &code).with_settings("").lines(MISSING), [0; 0]);
        }
        let fine = [
            get(&format!("await requireUser(req); {READ}")),
            get(&format!("stripe.webhooks.constructEvent(a, b, c); {READ}")),
            get(&format!("if (req.key !== process.env.CRON_SECRET) return; {READ}")),
            get("return prisma.article.findMany();"),
            get("return stripe.invoices.update(id);"),
            format!("export const GET = withLog(withUser(() => {{ {READ} }}));"),
            format!("export const GET = fromAPackage(() => {{ {READ} }});"),
        ];
        for code in fine {
            assert_eq!(route("bills", &code).lines(MISSING), [0; 0], "{code}");
        }
    }

    #[test]
    fn a_function_that_calls_itself_over_and_over_is_searched_once() {
        let code =
            format!("{}\nfunction f() {{ {} }}", get(&format!("f(); {READ}")), "f();".repeat(300));
        assert_eq!(route("bills", &code).lines(MISSING), [2]);
    }

    #[test]
    fn middleware_counts_where_it_checks_and_its_matcher_applies() {
        let checks = "export const middleware = (req) => requireUser(req);";
        let cases = [
            (checks, "", true),
            (checks, "['/account', '/api/:path*']", true),
            (checks, "'/((?!_next|favicon.ico).*)'", true),
            (checks, "'/((?!api|_next).*)'", false),
            (checks, "['/api/billing/:path*']", false),
            ("export { default } from 'next-auth/middleware';", "", true),
            ("export const middleware = (req) => addHeaders(req);", "", false),
        ];
        for (middleware, matcher, protects) in cases {
            let config = if matcher.is_empty() {
                String::new()
            } else {
                format!("export const config = {{ matcher: {matcher} }};")
            };
            let change = route("bills", &get(READ))
                .beside("web/middleware.ts", &format!("{middleware}\n{config}"));
            assert_eq!(change.lines(MISSING).is_empty(), protects, "{middleware} {matcher}");
        }
    }

    #[test]
    fn an_admin_handler_starts_with_the_admin_helper() {
        let severities = |code: &str| {
            Vec::from_iter(
                route("admin/users", code)
                    .findings(ADMIN_FIRST)
                    .iter()
                    .map(|finding| finding.severity),
            )
        };
        assert_eq!(
            severities(&get("const id = req.id; await requireAdmin();")),
            [Severity::Medium]
        );
        assert_eq!(severities(&get("if (live) await requireAdmin();")), [Severity::Medium]);
        assert_eq!(severities(&get("await requireUser();")), [Severity::High]);
        for body in [
            "/* first */ const admin = await requireAdmin();",
            "try { await requireAdmin(); } catch {}",
            "if (!(await requireAdmin())) return;",
        ] {
            assert_eq!(severities(&get(body)), [], "{body}");
        }
        assert_eq!(severities("export const GET = requireAdmin(async () => list());"), []);
        assert_eq!(
            severities(&get("await guard(); } function guard() { return requireAdmin();")),
            []
        );
        let only_auth = format!("disabled_rules = ['{ADMIN_FIRST}']\n{SETTINGS}");
        assert_eq!(route("admin", &get(READ)).with_settings(&only_auth).lines(MISSING), [2]);
        assert_eq!(route("administrivia", &get("list();")).lines(ADMIN_FIRST), [0; 0]);
    }
}
