//! The forms in which a review is shown.

pub mod artifacts;
mod progress;
mod sarif;
mod text;

use std::io::{ErrorKind, Write};

use anyhow::Result;
use reticent_domain::publish::summary;
use reticent_domain::report::Report;

pub use progress::Progress;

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
