//! Times the SQL pack on a folder of migrations, taken as one change that adds them all.
//!
//! `cargo bench -p reticent-packs -- FOLDER`. Without a folder, it makes up 434 migrations.

use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use reticent_domain::diff::{Content, Edit, FileChange, FileDiff, FileStatus, Hunk, Line, Side};
use reticent_domain::settings::ReviewSettings;
use reticent_packs::Tree;
use reticent_syntax::SourceFile;

const ROUNDS: usize = 9;

/// A repository with nothing else in it.
struct Empty;

impl Tree for Empty {
    fn read(&self, _: Side, paths: &[String]) -> Result<Vec<Option<String>>> {
        Ok(vec![None; paths.len()])
    }

    fn files(&self, _: Side, _: &str) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    fn containing(&self, _: &[&str], _: &[&str]) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}

fn added(name: &str, text: String) -> SourceFile {
    let file = FileChange {
        path: format!("migrations/{name}"),
        status: FileStatus::Added,
        content: Content::Text,
    };
    let lines = text.lines().map(|line| Line(Edit::Added, line.into())).collect();
    SourceFile {
        diff: FileDiff { file, hunks: vec![Hunk { base_start: 1, head_start: 1, lines }] },
        base: String::new(),
        head: text,
    }
}

fn made_up(number: usize) -> SourceFile {
    let columns: String =
        (0..12).map(|column| format!("    column_{column} text NOT NULL,\n")).collect();
    let text = format!(
        "CREATE TABLE t{number} (\n{columns}    id bigint\n);\nCREATE INDEX i{number} ON older (id);\n"
    );
    added(&format!("{number}.sql"), text)
}

fn read(folder: &Path) -> Result<Vec<SourceFile>> {
    let mut sources = Vec::new();
    for entry in walkdir::WalkDir::new(folder) {
        let path = entry?.into_path();
        if path.is_file() && path.extension().is_some_and(|extension| extension == "sql") {
            sources.push(added(
                &path.strip_prefix(folder)?.to_string_lossy(),
                std::fs::read_to_string(&path)?,
            ));
        }
    }
    Ok(sources)
}

fn main() -> Result<()> {
    let sources = match std::env::args().skip(1).find(|argument| !argument.starts_with('-')) {
        Some(folder) => read(Path::new(&folder))?,
        None => (0..434).map(made_up).collect(),
    };
    let mut times = Vec::new();
    let mut findings = 0;
    for _ in 0..ROUNDS {
        let start = Instant::now();
        findings =
            reticent_packs::check(&sources, &Empty, &ReviewSettings::default())?.findings.len();
        times.push(start.elapsed());
    }
    times.sort();
    println!(
        "{} migrations, {findings} findings: {:.0?} (median of {ROUNDS}, one thread)",
        sources.len(),
        times[ROUNDS / 2]
    );
    Ok(())
}
