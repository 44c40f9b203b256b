//! Reads a Jupyter notebook's source, and nothing of its outputs, which may hold anybody's data.

use itertools::Itertools;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::text::original_of;

/// Of the whole file. `limits.max_file_bytes` is for its source.
pub const MAX_BYTES: u64 = 50_000_000;

#[derive(Deserialize)]
struct Notebook<'a> {
    #[serde(borrow)]
    cells: Vec<Cell<'a>>,
}

#[derive(Deserialize)]
struct Cell<'a> {
    cell_type: String,
    /// A text, or a list of its lines.
    #[serde(borrow)]
    source: &'a RawValue,
}

pub fn is_notebook(path: &str) -> bool {
    original_of(path).to_lowercase().ends_with(".ipynb")
}

/// The cells' source, each line at its own number in the file, with blank lines for the rest.
/// `None` when it is not a notebook.
pub fn source(json: &str) -> Option<String> {
    let Notebook { cells } = serde_json::from_str(json).ok()?;
    let (mut out, mut read) = (String::new(), 0);
    let mut write = |place: &RawValue, text: &str| {
        let offset = place.get().as_ptr().addr() - json.as_ptr().addr();
        out.extend(json[read..offset].matches('\n'));
        read = offset;
        // What shares a line of the file has to share one here.
        if !out.is_empty() && !out.ends_with('\n') {
            out.push_str("\\n");
        }
        out.push_str(&text.lines().join("\\n"));
    };
    for Cell { cell_type, source } in cells {
        write(source, if cell_type == "code" { "# %%" } else { "# %% [markdown]" });
        for part in serde_json::from_str(source.get()).unwrap_or(vec![source]) {
            write(part, &serde_json::from_str::<String>(part.get()).ok()?);
        }
    }
    Some(out + "\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_source_keeps_its_lines_and_the_outputs_go() {
        let json = r#"{"cells": [{"cell_type": "code", "outputs": [
            {"text": ["a row\n"], "source": ["not code"]}],
            "source": [
             "name = \"a\"\n",
             "print(name)"]},
            {"cell_type": "markdown", "source": "One\nTwo"}]}"#;
        let expected = "\n\n# %%\nname = \"a\"\nprint(name)\n# %% [markdown]\\nOne\\nTwo\n";
        assert_eq!(source(json).unwrap(), expected);
        assert_eq!(source(&json.replace('\n', "\r\n")).unwrap(), expected);
        assert_eq!(source(r#"{"worksheets": []}"#), None);
    }
}
