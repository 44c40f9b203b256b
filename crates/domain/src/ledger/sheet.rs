//! Finds the table in a file that a spreadsheet or a database has saved, and keeps cells inert.

use csv::{ReaderBuilder, StringRecord, Trim};
use itertools::Itertools;

const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// Titles and empty rows above the heading.
const MAX_ROWS_ABOVE: usize = 20;

/// A cell that a spreadsheet would run as a formula gets an apostrophe in front.
pub fn inert(cell: &str) -> String {
    if could_run(cell) { format!("'{cell}") } else { cell.to_owned() }
}

fn could_run(cell: &str) -> bool {
    cell.trim_start_matches(|c: char| c == '\'' || c.is_whitespace())
        .starts_with(['=', '+', '-', '@'])
}

/// Undoes [`inert`].
fn as_it_was(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|rest| could_run(rest)).unwrap_or(cell)
}

/// `PR URL` and `pr-url` are `pr_url`.
fn column_name(cell: &str) -> String {
    cell.to_lowercase().replace([' ', '-'], "_")
}

pub(super) struct Sheet {
    columns: Vec<String>,
    rows: Vec<StringRecord>,
}

pub(super) struct Row<'a> {
    columns: &'a [String],
    cells: &'a StringRecord,
}

impl Sheet {
    /// The heading is the row, under any usual separator, that names most of the `required` columns.
    pub fn read(text: &str, required: &[&str]) -> Result<Self, String> {
        let records = |separator: u8| {
            let mut reader = ReaderBuilder::new();
            reader.delimiter(separator).has_headers(false).flexible(true).trim(Trim::All);
            reader.from_reader(text.as_bytes()).into_records()
        };
        let mut best = (required.to_vec(), b',', 0, Vec::new());
        for separator in SEPARATORS {
            for (index, row) in records(separator).take(MAX_ROWS_ABOVE).flatten().enumerate() {
                let columns: Vec<_> = row.iter().map(column_name).collect();
                let mut missing = required.to_vec();
                missing.retain(|name| columns.iter().all(|column| column != name));
                if missing.len() < best.0.len() {
                    best = (missing, separator, index, columns);
                }
            }
        }
        let (missing, separator, index, columns) = best;
        if !missing.is_empty() {
            return Err(format!("its heading lacks the columns {}", missing.join(", ")));
        }
        let is_doubled = |name: &&&str| columns.iter().filter(|column| column == name).count() > 1;
        if let Some(name) = required.iter().find(is_doubled) {
            return Err(format!("its heading has the column {name} twice"));
        }
        let mut rows: Vec<_> =
            records(separator).skip(index + 1).try_collect().map_err(|error| error.to_string())?;
        // Files that were joined repeat the heading.
        let is_heading =
            |row: &StringRecord| row.iter().map(column_name).eq(columns.iter().cloned());
        rows.retain(|row| row.iter().any(|cell| !cell.is_empty()) && !is_heading(row));
        Ok(Self { columns, rows })
    }

    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        self.rows.iter().map(|cells| Row { columns: &self.columns, cells })
    }
}

impl<'a> Row<'a> {
    /// Empty where the column is absent, or the database had no value.
    pub fn get(&self, column: &str) -> &'a str {
        let cell = self
            .columns
            .iter()
            .position(|name| name == column)
            .and_then(|index| self.cells.get(index));
        as_it_was(cell.filter(|cell| !matches!(*cell, "NULL" | "\\N")).unwrap_or_default())
    }

    pub fn line(&self) -> u64 {
        self.cells.position().map_or(0, csv::Position::line)
    }

    /// Whether a later line of one of its cells looks like a row.
    pub fn has_swallowed(&self, is_like_a_row: impl Fn(&str) -> bool) -> bool {
        let has_cells = |line: &str| {
            SEPARATORS
                .iter()
                .any(|&mark| line.split(char::from(mark)).count() >= self.columns.len().min(5))
        };
        self.cells
            .iter()
            .flat_map(|cell| cell.lines().skip(1))
            .any(|line| has_cells(line) && is_like_a_row(line))
    }

    pub fn has_stray_cells(&self) -> bool {
        self.cells.iter().skip(self.columns.len()).any(|cell| !cell.is_empty())
    }
}
