//! `route/unvalidated-body`

use anyhow::Result;
use reticent_domain::finding::Severity;
use reticent_domain::text::line_at;
use tree_sitter::Node;

use super::flow::{first_unchecked_use, is_check};
use super::handler::RouteHandler;
use crate::introduced::Fault;
use crate::script::{CallSite, Modules, is_function};

pub const RULE: &str = "route/unvalidated-body";

pub fn fault(handler: &RouteHandler<'_>, modules: &Modules<'_>) -> Result<Option<Fault>> {
    let script = handler.script;
    let is_a_schema = |argument: &Node<'_>| {
        !is_function(*argument)
            && argument.kind() != "call_expression"
            && script.mentions(*argument, "schema")
    };
    let may_validate = |wrapper: &CallSite<'_>| {
        is_check(wrapper, &modules.settings().packs.route.validators)
            || wrapper.arguments.iter().any(is_a_schema)
    };
    // A signed body comes from a sender that we trust.
    let is_signed = handler.wrappers.iter().any(CallSite::checks_a_signature)
        || script.calls(handler.function).any(|call| call.checks_a_signature());
    if is_signed || handler.wrappers.iter().any(may_validate) {
        return Ok(None);
    }
    let Some((read, call)) = first_unchecked_use(handler, modules)? else { return Ok(None) };
    let (callee, line) = (call.path(), line_at(&script.text, call.node.start_byte()));
    Ok(Some(Fault::new(RULE, Severity::Medium, read.byte_range(), handler.name).saying(
        "The request body is used without validation",
        format!(
            "Whatever the client sends reaches `{callee}` on line {line} unchecked, so a missing \
             field or a value of another type, such as an object in place of a string, goes \
             straight through. Parse the body with a schema first: a TypeScript type checks \
             nothing at run time."
        ),
    )))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::Fixture;

    const ROUTE: &str = "src/app/api/users/route.ts";

    fn post(body: &str) -> String {
        format!(
            "import {{ save }} from '@/lib/users';\nexport async function POST(req: Request) {{\n{body}\n}}\n"
        )
    }

    fn lines(code: &str) -> Vec<u32> {
        Fixture::default().writes(ROUTE, code).lines(RULE)
    }

    #[test]
    fn a_body_that_reaches_a_call_unchecked_is_reported_where_it_is_read() {
        let bodies = [
            "const body = (await req.json()) as User;\nawait db.user.create({ data: body });",
            "const { name }: User = await req.json();\nconst data = { name: name.trim() };\nawait save(data);",
            "await save(await req.json());",
            "const raw = await req.text(); await invalidateCache(JSON.parse(raw).id);",
            "let body;\ntry { body = JSON.parse(await req.text()); } catch { return; }\nawait fetch(`${API}/${body.id}`);",
            "const body = await req.json();\nawait save(body);\nschema.parse(body);",
            "const { id, role } = await req.json();\nif (typeof id !== 'string') return;\nawait save(id, role);",
            "const form = await req.formData();\nawait save(form.get('name') as string);",
        ];
        for body in bodies {
            assert_eq!(lines(&post(body)), [if body.starts_with("let") { 4 } else { 3 }], "{body}");
        }
    }

    #[test]
    fn a_schema_or_real_checks_are_validation() {
        let bodies = [
            "await save(schema.parse(await req.json()));",
            "const body = await req.json().catch(() => ({}));\nif (!schema.safeParse(body).success) return;\nawait save(body);",
            "const { a, b } = await req.json();\nassertUser({ a, b });\nawait save(a, b);",
            "const body = await req.json();\nif (typeof body.name !== 'string') return;\nawait save(body.name);",
            "const { role } = await req.json();\nif (!ROLES.includes(role)) return;\nawait save(role);",
            "const body = await req.json();\nconsole.log(body);\nreturn Response.json(body);",
            "const answer = await fetch(URL);\nawait save(await answer.json());",
            "const { id } = await req.json();\nawait Promise.all(ids.map((id) => save(id)));",
            "await save(await req.json().then(schema.parse));",
            "const body = await req.json();\nreq.log.info(body);\nawait save(body.map((item) => schema.parse(item)));",
            "await forward(new Request(url, { body: JSON.stringify(await req.json()) }));",
            "await verifySignature(req);\nawait save(await req.json());",
        ];
        for body in bodies {
            assert_eq!(lines(&post(body)), [0; 0], "{body}");
        }
    }

    #[test]
    fn a_helper_that_validates_is_followed_through_its_import() {
        let with = |helper: &str| {
            let library = Fixture::default()
                .beside("src/lib/users/index.ts", "export * from './save';")
                .beside("src/lib/users/save.ts", helper);
            library.writes(ROUTE, &post("await save(await req.json());")).lines(RULE)
        };
        assert_eq!(
            with("export const save = (data) => db.user.create({ data: user.parse(data) });"),
            [0; 0]
        );
        assert_eq!(with("export const save = (data) => db.user.create({ data });"), [3]);
    }

    #[test]
    fn every_way_of_exporting_a_handler_is_understood() {
        let handler = "async ({ req }) => save(await req.json())";
        assert_eq!(
            lines(&format!(
                "export const PUT = withAuth({handler}, {{ plan: 'pro' }});\nexport const PATCH = PUT;"
            )),
            [1]
        );
        assert_eq!(lines(&format!("const run = {handler};\nexport {{ run as POST }};")), [1]);
        assert_eq!(lines(&format!("export const POST = withBody(userSchema, {handler});")), [0; 0]);
        let pages = |body: &str| {
            Fixture::default()
                .writes(
                    "pages/api/a.js",
                    &format!("export default function (req, res) {{ {body} }}"),
                )
                .lines(RULE)
        };
        assert_eq!(
            (pages("save(req.body.name);"), pages("schema.parse(req.body); save(req.body.name);")),
            (vec![1], vec![])
        );
    }

    #[test]
    fn an_old_fault_stays_unreported_but_a_removed_schema_does_not() {
        let (careless, careful) = (
            post("await save(await req.json());"),
            post("await save(schema.parse(await req.json()));"),
        );
        assert_eq!(
            Fixture::default()
                .beside(ROUTE, &careless)
                .writes(ROUTE, &careless.replace("req", "request"))
                .lines(RULE),
            [0; 0]
        );
        assert_eq!(
            Fixture::default().beside(ROUTE, &careful).writes(ROUTE, &careless).lines(RULE),
            [3]
        );
    }
}
