//! The forms in which a review is shown.

pub mod artifacts;
pub mod description;
pub mod estimate;
mod progress;
mod sarif;
mod table;
mod text;

use std::io::{ErrorKind, Write};

use anyhow::Result;
pub use progress::Progress;
use reticent_domain::publish::summary;
use reticent_domain::report::Report;
use reticent_domain::text::one_line;
pub use table::Table;

use crate::args::Format;

pub fn render(report: &Report, format: Format) -> Result<String> {
    Ok(match format {
        Format::Text => text::render(report),
        Format::Json => format!("{}\n", serde_json::to_string_pretty(report)?),
        Format::Markdown => summary::document(report),
        Format::Sarif => format!("{:#}\n", sarif::render(report)),
    })
}

/// Colours only reach a terminal. A reader that has seen enough, such as `head`, is no error.
pub fn print(text: &str) -> Result<()> {
    match anstream::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

pub fn warn(text: &str) {
    anstream::eprintln!("warning: {}", one_line(text));
}

/// A time in milliseconds since the epoch, as people read it.
pub fn time(milliseconds: i64) -> String {
    let time = jiff::Timestamp::from_millisecond(milliseconds).unwrap_or_default();
    time.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()
}
