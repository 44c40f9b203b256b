//! A folder of migrations: which database it is for, and what its earlier migrations did.

use std::cell::OnceCell;

use itertools::Itertools;

use anyhow::Result;
use reticent_domain::diff::Side;
use reticent_domain::text::{ancestors, split_path};
use reticent_syntax::SourceFile;

use super::Migrations;
use super::migration::{self, Operation};
use super::query::words;
use crate::{Context, contains_any, prisma};

const OTHER_DATABASES: &[&str] = &[
    "mysql",
    "mariadb",
    "sqlite",
    "sqlite3",
    "d1",
    "clickhouse",
    "mssql",
    "sqlserver",
    "oracle",
    "duckdb",
    "cassandra",
    "snowflake",
    "bigquery",
    "redshift",
    "cockroach",
    "cockroachdb",
    "spanner",
    "h2",
];
const WAYS_DOWN: &[&str] = &["down", "downs", "rollback", "rollbacks", "revert", "undo"];
/// Words that no PostgreSQL migration holds outside its strings and comments.
const FOREIGN_WORDS: &[&str] = &[
    "auto_increment",
    "autoincrement",
    "pragma",
    "innodb",
    "mergetree",
    "replacingmergetree",
    "lowcardinality",
    "tinyint",
    "nvarchar",
    "varchar2",
    "longtext",
];

pub fn is_for_postgres(path: &str) -> bool {
    let path = path.to_lowercase();
    let (directory, name) = split_path(&path);
    // A name may describe its purpose, as in `import_from_mysql`; only a part between dots is a label.
    let mut labels = directory.split(['/', '.', '-', '_']).chain(name.split('.'));
    goes_up(&path) && !labels.any(|label| OTHER_DATABASES.contains(&label))
}

pub fn goes_up(path: &str) -> bool {
    let path = path.to_lowercase();
    let (directory, name) = split_path(&path);
    let stem = name.trim_end_matches(".sql");
    let is_flyway_undo = stem
        .strip_prefix('u')
        .and_then(|rest| rest.split_once("__"))
        .is_some_and(|(version, _)| version.starts_with(|c: char| c.is_ascii_digit()));
    // `004_down` and `004_a.down` go down, but `004_scale_down` goes up.
    let label =
        stem.rsplit('.').next().unwrap_or(stem).trim_start_matches(|c: char| !c.is_alphabetic());
    let is_down = directory.split('/').chain([label]).any(|word| WAYS_DOWN.contains(&word));
    !is_down && !is_flyway_undo
}

/// The folder that holds all the migrations, where each may have a folder of its own.
pub fn root_of(path: &str) -> &str {
    let name = split_path(path).1.to_lowercase();
    let directories: Vec<_> = ancestors(path).collect();
    let levels_up = usize::from(matches!(name.as_str(), "up.sql" | "migration.sql"));
    directories[directories.len().saturating_sub(1 + levels_up)]
}

/// Sorts `V9` before `V10`.
pub fn order(path: &str) -> Vec<(u128, String)> {
    let runs = path
        .as_bytes()
        .chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit())
        .map(String::from_utf8_lossy);
    runs.map(|run| run.parse().map_or((0, run.into_owned()), |number| (number, String::new())))
        .collect()
}

pub struct Folder {
    pub is_foreign: bool,
    /// The migrations that the change leaves alone, oldest first.
    earlier: Vec<String>,
    history: OnceCell<Vec<Operation>>,
}

impl Folder {
    pub fn read(root: &str, changed: &[&SourceFile], context: Context<'_>) -> Result<Self> {
        let mut paths = context.tree.files(Side::Base, root)?;
        paths.retain(|path| {
            root_of(path) == root
                && context.packs.covers(&Migrations, path)
                && is_for_postgres(path)
                && !changed.iter().any(|source| source.diff.file.paths().contains(path.as_str()))
        });
        paths.sort_by_cached_key(|path| order(path));
        let earlier: Vec<_> =
            context.tree.read(Side::Base, &paths)?.into_iter().flatten().collect();
        let is_foreign = match declared_database(root, context)? {
            Some(database) => !database.starts_with("postgres") && database != "pg",
            None => changed
                .iter()
                .map(|source| &source.head)
                .chain(&earlier)
                .any(|text| looks_foreign(text)),
        };
        Ok(Self { is_foreign, earlier, history: OnceCell::new() })
    }

    /// Parsed on first use, since most changes give the rules no reason to ask.
    pub fn history(&self) -> &[Operation] {
        self.history.get_or_init(|| {
            self.earlier.iter().filter_map(|text| migration::operations(text)).flatten().collect()
        })
    }
}

/// What Prisma, Drizzle or Wrangler says that the folder is for.
fn declared_database(root: &str, context: Context<'_>) -> Result<Option<String>> {
    let parent = ancestors(root.trim_end_matches('/')).last().unwrap_or_default();
    let paths = [
        format!("{root}migration_lock.toml"),
        format!("{root}meta/_journal.json"),
        format!("{parent}schema.prisma"),
        format!("{parent}wrangler.toml"),
    ];
    let [lock, journal, schema, wrangler] = &context.tree.read(Side::Head, &paths)?[..] else {
        return Ok(None);
    };
    let from_lock =
        || Some(lock.as_ref()?.parse::<toml::Table>().ok()?.get("provider")?.as_str()?.to_owned());
    let from_journal = || {
        Some(
            serde_json::from_str::<serde_json::Value>(journal.as_ref()?).ok()?["dialect"]
                .as_str()?
                .to_owned(),
        )
    };
    Ok(from_lock()
        .or_else(from_journal)
        .or(wrangler.as_ref().filter(|text| text.contains("d1_databases")).map(|_| "d1".into()))
        .or_else(|| prisma::File::parse(&paths[2], schema.as_ref()?).ok()?.provider))
}

fn looks_foreign(text: &str) -> bool {
    // Splitting into words takes far longer than this first look.
    let lower = text.to_lowercase();
    let is_suspect = lower.contains('`') || contains_any(&lower, FOREIGN_WORDS);
    is_suspect
        && words(text).iter().any(|word| word == "`" || FOREIGN_WORDS.contains(&word.as_str()))
}
