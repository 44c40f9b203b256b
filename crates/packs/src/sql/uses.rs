//! Finds code at head that uses a table or a column, in raw SQL or through Prisma.

use anyhow::Result;
use reticent_domain::diff::Side;
use reticent_domain::text::line_at;
use reticent_syntax::{self as syntax, OTHER_ENDINGS, SCRIPT_ENDINGS};

use super::Migrations;
use super::folder::is_for_postgres;
use super::query::{Query, mentions_another_database, queries_in};
use crate::catalogue::is_test;
use crate::prisma::File;
use crate::script::{Script, data};
use crate::{Context, contains_any};

const MAX_FILES: usize = 300;
const NOT_LIVE_CODE: &[&str] = &["node_modules/", "vendor/", "generated", "migrat", "examples/"];

#[derive(Default)]
pub struct Uses {
    /// Parsed when they are first needed.
    schemas: Option<Schemas>,
}

/// Prisma's schemas for PostgreSQL, each with its text.
struct Schemas {
    base: Vec<(File, String)>,
    head: Vec<(File, String)>,
}

impl Uses {
    /// The end of a sentence that cites one use.
    pub fn find(
        &mut self,
        table: &str,
        column: Option<&str>,
        context: Context<'_>,
    ) -> Result<Option<String>> {
        if let Some(place) = in_raw_sql(table, column, context)? {
            return Ok(Some(format!("the query at {place} still uses it")));
        }
        let schemas = match &mut self.schemas {
            Some(schemas) => schemas,
            unread => unread.insert(Schemas::read(context)?),
        };
        through_prisma(table, column, schemas, context)
    }
}

impl Schemas {
    fn read(context: Context<'_>) -> Result<Self> {
        let mut paths = context.tree.containing(&["model "], &[".prisma"])?;
        paths.retain(|path| !is_test(path) && is_for_postgres(path));
        let is_ours = |(file, _): &(File, String)| {
            file.provider.as_ref().is_none_or(|provider| provider.starts_with("postgres"))
        };
        let at = |side| -> Result<_> {
            let texts = context.tree.texts(side, paths.clone())?.into_iter();
            let files =
                texts.filter_map(|(path, text)| Some((File::parse(&path, &text).ok()?, text)));
            Ok(files.filter(is_ours).collect())
        };
        Ok(Self { base: at(Side::Base)?, head: at(Side::Head)? })
    }
}

fn place(path: &str, text: &str, byte: usize) -> String {
    format!("`{path}:{}`", line_at(text, byte))
}

fn live_files(
    words: &[&str],
    endings: &[&str],
    context: Context<'_>,
) -> Result<Vec<(String, String)>> {
    let mut paths = context.tree.containing(words, endings)?;
    paths.retain(|path| {
        let lower = path.to_lowercase();
        !is_test(&lower)
            && is_for_postgres(path)
            && !mentions_another_database(path)
            && !context.packs.covers(&Migrations, path)
            && !contains_any(&lower, NOT_LIVE_CODE)
    });
    if paths.len() > MAX_FILES {
        context.is_search_cut.set(true);
    }
    paths.truncate(MAX_FILES);
    context.tree.texts(Side::Head, paths)
}

fn in_raw_sql(table: &str, column: Option<&str>, context: Context<'_>) -> Result<Option<String>> {
    let words: Vec<_> = std::iter::once(table).chain(column).collect();
    let files = live_files(&words, &[SCRIPT_ENDINGS, OTHER_ENDINGS, &[".sql"]].concat(), context)?;
    Ok(files.into_iter().find_map(|(path, text)| {
        let queries = match syntax::parse_loosely(&path, &text) {
            Some(tree) => queries_in(tree.root_node(), &text, table),
            None => Query::all(&text, 0),
        };
        Some(place(&path, &text, queries.iter().find_map(|query| query.use_of(table, column))?))
    }))
}

fn through_prisma(
    table: &str,
    column: Option<&str>,
    Schemas { base, head }: &Schemas,
    context: Context<'_>,
) -> Result<Option<String>> {
    let mapping: Vec<_> = head
        .iter()
        .flat_map(|(file, text)| file.models_of(table).map(move |model| (file, text, model)))
        .collect();
    // With two schemas that map the name, it is not known which one the migration belongs to.
    if let [(file, text, model)] = mapping[..] {
        let range = match column {
            Some(column) => model.field_of(column).map(|field| &field.range),
            None => Some(&model.range),
        };
        if let Some(range) = range {
            return Ok(Some(format!(
                "the Prisma schema still maps it at {}",
                place(&file.path, text, range.start)
            )));
        }
    }

    for model in base.iter().flat_map(|(file, _)| file.models_of(table)) {
        let field = match column.map(|column| model.field_of(column)) {
            Some(None) => continue,
            field => field.flatten().map(|field| field.name.as_str()),
        };
        let mut successors =
            head.iter().flat_map(|(file, _)| &file.models).filter(|other| other.name == model.name);
        if successors.any(|other| {
            field.is_none_or(|name| other.fields.iter().any(|field| field.name == name))
        }) {
            continue;
        }
        let words: Vec<_> = std::iter::once(model.name.as_str()).chain(field).collect();
        for (path, text) in live_files(&words, SCRIPT_ENDINGS, context)? {
            let Ok(script) = Script::parse(&path, &text) else { continue };
            if let Some(byte) = data::prisma_use(&script, &model.name, field) {
                return Ok(Some(format!(
                    "the Prisma call at {} still uses it",
                    place(&path, &text, byte)
                )));
            }
        }
    }
    Ok(None)
}
