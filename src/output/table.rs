//! Rows of text, for a terminal or a spreadsheet.

use std::fmt::Display;

use anyhow::Result;
use reticent_domain::ledger::sheet::inert;
use reticent_domain::text::one_line;

/// Its first row is the heading.
pub struct Table(Vec<Vec<String>>);

impl Table {
    pub fn new<'a>(heading: impl IntoIterator<Item = &'a str>) -> Self {
        Self(vec![heading.into_iter().map(str::to_owned).collect()])
    }

    pub fn push(&mut self, row: impl IntoIterator<Item = String>) {
        self.0.push(row.into_iter().map(|cell| one_line(&cell)).collect());
    }

    /// For a row whose cells differ in type.
    pub fn push_mixed(&mut self, row: &[&dyn Display]) {
        self.push(row.iter().map(ToString::to_string));
    }

    pub fn is_empty(&self) -> bool {
        self.0.len() == 1
    }

    pub fn aligned_or(&self, when_empty: &str) -> String {
        if self.is_empty() { when_empty.into() } else { self.aligned() }
    }

    /// Columns of numbers stand to the right.
    pub fn aligned(&self) -> String {
        let layout = |column: usize| {
            let cells = || self.0.iter().map(move |row| &row[column]);
            let width = cells().map(|cell| cell.chars().count()).max().unwrap_or(0);
            (width, cells().any(|cell| cell.parse::<f64>().is_ok() || cell == "unknown"))
        };
        let layouts: Vec<_> = (0..self.0[0].len()).map(layout).collect();
        let pad = |(cell, &(width, is_numeric)): (&String, &(usize, bool))| {
            if is_numeric { format!("{cell:>width$}  ") } else { format!("{cell:width$}  ") }
        };
        let line = |row: &Vec<String>| {
            format!("{}\n", row.iter().zip(&layouts).map(pad).collect::<String>().trim_end())
        };
        self.0.iter().map(line).collect()
    }

    pub fn csv(&self) -> Result<String> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        for row in &self.0 {
            writer.write_record(row.iter().map(|cell| inert(cell)))?;
        }
        Ok(String::from_utf8(writer.into_inner()?)?)
    }
}
