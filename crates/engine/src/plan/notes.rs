//! What a plan tells the author, beside any finding.

use reticent_domain::diff::FileChange;
use reticent_domain::settings::{Layer, ReviewSettings, SETTINGS_FILE, Scope, resolve};
use reticent_domain::text::split_path;

use crate::change::Change;
use crate::configure::{MAX_SETTINGS_BYTES, Operator, text_of};
use crate::prompts::PROMPTS_DIRECTORY;
use crate::select::ATTRIBUTES_FILE;

const LENSES_ARE_OFF: &str = "The lenses are off, so only the parser rules ran. To switch them on, choose a \
    model with `--model PROVIDER/NAME` or `RETICENT_MODEL`, and set that provider's key.";

pub fn lenses_are_off(settings: &ReviewSettings) -> Option<String> {
    (settings.model.is_none() && settings.scope == Scope::All).then(|| LENSES_ARE_OFF.to_owned())
}

/// A change cannot set up its own review, but its readers should know that it alters later ones.
pub async fn changes_to_the_review(
    change: &Change,
    changed: &[FileChange],
    operator: &Operator,
) -> anyhow::Result<Vec<String>> {
    let steers = |path: &str| {
        path == SETTINGS_FILE
            || path.starts_with(PROMPTS_DIRECTORY)
            || split_path(path).1 == ATTRIBUTES_FILE
    };
    let note = |file: &FileChange| {
        format!("This change edits `{}`, which takes effect once it is merged.", file.path)
    };
    let mut notes: Vec<_> =
        changed.iter().filter(|file| file.paths().any(steers)).map(note).collect();
    if changed.iter().any(|file| file.path == SETTINGS_FILE) {
        let blob = change.objects.read_one(&change.head, SETTINGS_FILE, MAX_SETTINGS_BYTES).await?;
        let checked = text_of(blob, SETTINGS_FILE)
            .and_then(|text| Layer::parse(SETTINGS_FILE, &text.unwrap_or_default()))
            .and_then(|layer| resolve(&operator.file, &[layer], &operator.overrides));
        notes.extend(checked.err().map(|error| {
            operator.redactor.text(&format!("It would then stop all reviews: {error}"))
        }));
    }
    Ok(notes)
}
