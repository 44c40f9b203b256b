//! Reads and writes JSON. An error names the file and the line.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use reticent_domain::text::decode_exactly;
use serde::de::value::StringDeserializer;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize};

const MAX_BYTES: u64 = 128 << 20;

pub fn read_text(path: &Path) -> Result<String> {
    let (name, cannot_read) = (path.display(), || format!("cannot read {}", path.display()));
    ensure!(
        fs::metadata(path).with_context(cannot_read)?.len() <= MAX_BYTES,
        "{name} is over {} MiB",
        MAX_BYTES >> 20
    );
    let bytes = fs::read(path).with_context(cannot_read)?;
    decode_exactly(&bytes)
        .map_err(|line| anyhow!("{name}, line {line}: it is not UTF-8 text; save it as UTF-8"))
}

/// `text` starts at `first_line` of the file at `path`.
pub(crate) fn parse<T: DeserializeOwned>(text: &str, path: &Path, first_line: usize) -> Result<T> {
    serde_json::from_str(text).map_err(|error| {
        let message = error.to_string();
        let problem = message.rsplit_once(" at line ").map_or(&*message, |(problem, _)| problem);
        anyhow!(
            "{}, line {}: {problem}",
            path.display(),
            first_line + error.line().saturating_sub(1)
        )
    })
}

pub fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    parse(&read_text(path)?, path, 1)
}

/// Each `<key>.json` in a folder, by its key.
pub fn read_folder<T: DeserializeOwned>(folder: &Path) -> Result<BTreeMap<String, T>> {
    let mut all = BTreeMap::new();
    for entry in
        fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?
    {
        let path = entry?.path();
        let is_json =
            path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
        let key = path.file_stem().unwrap_or_default().to_string_lossy();
        // Archives made on macOS have a `._` file beside each.
        if is_json && !key.starts_with('.') {
            all.insert(key.into_owned(), read(&path)?);
        }
    }
    Ok(all)
}

/// Whole or not at all, so that an interrupted run leaves no half of a file.
pub fn write_text(path: &Path, text: &str) -> Result<()> {
    let write = || {
        let folder =
            path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        let create = |temporary: &Path| fs::File::create_new(temporary);
        let mut file = tempfile::Builder::new().make_in(folder, create)?;
        file.write_all(text.as_bytes())?;
        anyhow::Ok(file.persist(path)?)
    };
    write().map(drop).with_context(|| format!("cannot write {}", path.display()))
}

pub fn write(path: &Path, value: &impl Serialize) -> Result<()> {
    write_text(path, &(serde_json::to_string_pretty(value)? + "\n"))
}

/// For a label that a person may have typed.
pub(crate) fn any_case<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    let word = Option::<String>::deserialize(deserializer)?.filter(|word| !word.is_empty());
    word.map(|word| T::deserialize(StringDeserializer::new(word.trim().to_lowercase()))).transpose()
}

pub(crate) fn required_in_any_case<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    deserializer: D,
) -> Result<T, D::Error> {
    any_case(deserializer)?.ok_or(D::Error::custom("a label is empty"))
}

pub(crate) fn null_as_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}
