//! `prisma/missing-inverse-relation`

use reticent_domain::diff::Side;
use reticent_domain::finding::Severity;

use super::Schema;
use super::file::{Field, File, Model};
use crate::introduced::Fault;

pub const RULE: &str = "prisma/missing-inverse-relation";

fn inverse<'a>(model: &Model, field: &Field, other: &'a Model) -> Option<&'a Field> {
    let is_itself = |candidate: &Field| other.name == model.name && candidate.name == field.name;
    other.fields.iter().find(|candidate| {
        candidate.kind == model.name
            && candidate.relation == field.relation
            && !is_itself(candidate)
    })
}

/// When the change removed the other side, the fault is put on the removed line.
pub fn faults<'a>(
    base: &Schema<'a>,
    head: &Schema<'a>,
    is_changed: impl Fn(&File) -> bool,
) -> Vec<(&'a File, Side, Fault)> {
    let fault = |file: &'a File, model: &Model, field: &Field| {
        let (_, other) =
            head.model(&field.kind).filter(|(_, other)| inverse(model, field, other).is_none())?;
        let same = |old: &&Field| {
            (&old.name, &old.kind, &old.relation) == (&field.name, &field.kind, &field.relation)
        };
        let before = base
            .model(&model.name)
            .and_then(|(_, old)| Some((old, old.fields.iter().find(same)?)))
            .zip(base.model(&field.kind));
        let (file, side, range) = match before {
            None => (file, Side::Head, &field.range),
            Some(((old, old_field), (other_file, old_other))) => {
                let removed = inverse(old, old_field, old_other)?;
                if is_changed(other_file) {
                    (other_file, Side::Base, &removed.range)
                } else {
                    (file, Side::Head, &field.range)
                }
            }
        };
        let named = if field.relation.is_empty() {
            String::new()
        } else {
            format!(" with `@relation(\"{}\")`", field.relation)
        };
        let fault = Fault::new(RULE, Severity::High, range.clone(), "").saying(
            format!("`{}.{}` has no opposite field on `{}`", model.name, field.name, other.name),
            format!(
                "Prisma needs a relation on both of its models, so `prisma generate` and `prisma migrate` now fail. \
                 Give `{}` a field of type `{}` or `{1}[]`{named}, or remove `{1}.{}`.",
                other.name, model.name, field.name
            ),
        );
        Some((file, side, fault))
    };
    head.models()
        .flat_map(|(file, model)| {
            model.fields.iter().filter_map(move |field| fault(file, model, field))
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::Fixture;

    const SOURCE: &str = "datasource db {\n  provider = \"mysql\"\n}\n";
    const USER: &str =
        "model User {\n  id Int @id\n  //\n  posts Post[]\n  score Float @default(-0.5)\n}\n";
    const POST: &str =
        "model Post {\n  id Int @id\n  author User @relation(fields: [id], references: [id])\n}\n";

    fn blog() -> Fixture {
        Fixture::default().beside("db/schema.prisma", SOURCE).beside("db/models/user.prisma", USER)
    }

    #[test]
    fn a_relation_may_have_its_sides_in_two_files() {
        assert_eq!(blog().writes("db/models/post.prisma", POST).lines(RULE), [0; 0]);
        assert_eq!(blog().writes("db/like.prisma", &POST.replace("Post", "Like")).lines(RULE), [3]);
    }

    #[test]
    fn a_named_relation_needs_an_opposite_of_the_same_name() {
        let with = |fields: &str| {
            blog()
                .beside("db/post.prisma", POST)
                .writes("db/post.prisma", &POST.replace('}', &format!("{fields}\n}}")))
                .lines(RULE)
        };
        assert_eq!(with("editor User @relation(\"Edits\", fields: [id], references: [id])"), [4]);
        assert_eq!(with("parent Post? @relation(\"Tree\")"), [4]);
        assert_eq!(
            with(
                "parent Post? @relation(\"Tree\")\nchildren Post[] @relation(name: \"Tree\")\nrole Role"
            ),
            [0; 0]
        );
    }

    #[test]
    fn removing_one_side_is_reported_on_the_removed_line() {
        let change = blog()
            .beside("db/post.prisma", POST)
            .writes("db/models/user.prisma", &USER.replace("  posts Post[]\n", ""));
        let findings = change.findings(RULE);
        assert_eq!(
            (findings.len(), findings[0].side, findings[0].quote.as_str()),
            (1, Side::Base, "  posts Post[]")
        );
    }

    #[test]
    fn an_old_fault_and_another_schemas_models_are_left_alone() {
        let like = POST.replace("Post", "Like");
        assert_eq!(
            blog()
                .beside("db/like.prisma", &like)
                .writes("db/like.prisma", &format!("// Likes\n{like}"))
                .lines(RULE),
            [0; 0]
        );
        assert_eq!(
            blog().writes("db/other/schema.prisma", &format!("{SOURCE}{like}")).lines(RULE),
            [0; 0]
        );
    }
}
